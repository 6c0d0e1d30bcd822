"""Cycle through every load for hours or days, so that the GPUs heat and cool many times."""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "check_state", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/links.star", "host_copies", "memory_bandwidth", "stress_links")
load("@gpush//lib/load.star", "brief_burn", "burn", "load_everything", "test_memory", "test_units")
load("@gpush//lib/results.star", "absorb")

p = params(
    duration = (8 * time.hour, "of the whole run"),
    cycles = (16, "how many times to go through the loads"),
    check_host = (True, "also judge the adapters, DIMMs, CPUs and PCIe ports"),
    **LIMITS
)
if p.cycles < 1:
    fail("cycles must be at least 1")

node = inspect(p)
closing = min(p.duration / 20, 30 * time.second)
for left in range(p.cycles, 0, -1):
    tenth = max((node.started + p.duration - closing - time.now()) / left / 10, time.second / 2)
    burn(node, 4 * tenth)
    test_memory(node, duration = 2 * tenth)
    load_everything(node, 2 * tenth)
    test_units(node, tenth)

    # The links alone draw little power, so this is also when the GPUs cool.
    if len(node.gpus) > 1:
        stress_links(node, tenth)
    elif node.gpus:
        absorb(node, bench.peer_copy(duration = tenth, devices = node.gpus))
    host_copies(node)
    for d in node.gpus:
        check_state(node, d, d.health(), again = True)

# A GPU may have slowed since the last cycle's burn.
memory_bandwidth(node)
brief_burn(node, max(closing, time.second))
conclude(node)
