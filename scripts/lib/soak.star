"""The soak test, for a site's recipe to call."""

load("changes.star", "conclude")
load("health.star", "check_state", "inspect")
load("limits.star", "LIMITS")
load("links.star", "host_copies", "memory_bandwidth", "stress_links")
load("load.star", "brief_burn", "burn", "load_everything", "test_memory", "test_units")
load("results.star", "absorb")

PARAMETERS = {
    "duration": (8 * time.hour, "of the whole run"),
    "cycles": (16, "how many times to go through the loads"),
    "check_host": (True, "also judge the adapters, DIMMs, CPUs and PCIe ports"),
} | LIMITS

def soak(**parameters):
    """Returns the results of every cycle's burn, and the last cycle's of the other loads. Takes the parameters of `gpush soak`."""
    p = resolve_params(PARAMETERS, parameters)
    if p.cycles < 1:
        fail("cycles must be at least 1")
    phase("health", of = min(p.cycles + 2, 1000000), time_left = p.duration or None)
    node = inspect(p)
    closing = min(p.duration / 20, 30 * time.second)
    burns, last = [], {}
    for done in range(p.cycles):
        phase(fmt("cycle {}", done + 1))
        tenth = max((node.started + p.duration - closing - time.now()) / (p.cycles - done) / 10, time.second / 2)
        burns += burn(node, 4 * tenth)
        last = dict(memory = test_memory(node, duration = 2 * tenth), together = load_everything(node, 2 * tenth), units = test_units(node, tenth))

        # The links alone draw little power, so this is also when the GPUs cool.
        if len(node.gpus) > 1:
            last.update(links = stress_links(node, tenth))
        else:
            last.update(links = absorb(node, bench.peer_copy(duration = tenth, devices = node.gpus)) if node.gpus else [])
        last.update(host_copy = host_copies(node))
        for d in node.gpus:
            check_state(node, d, d.health(), again = True)

    # A GPU may have slowed since the last cycle's burn.
    phase("speed at the end")
    last.update(bandwidth = memory_bandwidth(node))
    burns += brief_burn(node, max(closing, time.second))
    conclude(node)
    return struct(burn = burns, **last)
