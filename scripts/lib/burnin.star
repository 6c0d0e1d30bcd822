"""The burn-in, for a site's recipe to extend."""

load("allreduce.star", "all_reduce")
load("changes.star", "conclude")
load("health.star", "inspect")
load("limits.star", "LIMITS")
load("links.star", "host_copies", "memory_bandwidth", "peer_copies", "stress_links")
load("load.star", "brief_burn", "burn", "links_can_share", "load_everything", "pulse", "test_library", "test_memory", "test_precisions", "test_units")

PARAMETERS = {
    "duration": (10 * time.minute, "of the whole run, at least 20s"),
    "pulse": (False, "also swing the power, which can shut down a node with weak supplies"),
    "check_host": (True, "also judge the adapters, DIMMs, CPUs and PCIe ports"),
} | LIMITS

def burnin(**parameters):
    """Accepts or rejects the node, and returns each phase's results. Takes the parameters of `gpush burnin`."""
    p = resolve_params(PARAMETERS, parameters)
    if p.duration < 20 * time.second:
        fail(fmt("duration is {}: the burn-in needs at least 20s", p.duration))

    # 1. Is every GPU there, free, and clean by its own counters and the kernel log? Are the adapters and the host?
    phase("health", of = 7, time_left = p.duration)
    node = inspect(p)
    end = node.started + p.duration

    # 2. Do its memory, its PCIe link and its NVLinks run at full speed? Does the all-reduce?
    phase("bandwidth")
    results = _bandwidth(node)

    # They are measured again at the end, when hot, if there is time for that.
    took = time.now() - node.started
    again = took < p.duration / 8
    if again:
        end -= took

    # NCCL takes some seconds to start, which a short run spends only on a contract.
    with_nccl = p.duration >= 5 * time.minute or p.min_bus_gbyte_s != None
    results["all_reduce"] = all_reduce(node, ["own", "nccl"] if with_nccl else ["own"], optional = True).values()

    # A long run ends with a short burn, in case a GPU has slowed since the main one.
    closing = 30 * time.second if p.duration >= 10 * time.minute else None
    if closing:
        end -= closing

    # The links between GPUs are loaded for a tenth of the run or more: half by themselves, and half with all else.
    linked = p.duration / (20 if links_can_share(node) else 10) if len(node.gpus) > 1 else None
    if linked:
        end -= linked

    def part(pct, least):
        return max((end - time.now()) / 100 * pct, least * time.second)

    # 3. Does every bit of memory hold what is written, and every unit of every SM compute right?
    phase("memory")
    results["memory"] = test_memory(node, duration = part(12, 1.5))

    # A defect of one input in 2^28 takes a unit some tenths of a second to meet. A run of a minute or more makes time for that.
    thorough = p.duration >= time.minute
    phase("every unit and precision")
    results["units"] = test_units(node, part(8, 15 if thorough else 0.3))
    results["precisions"] = test_precisions(node, part(8, 7.5 if thorough else 1))
    beyond = [d for d in node.gpus if any([r.gpu == d and r.needs_library for r in results["precisions"]])]
    if beyond:
        test_library(node, part(40, 1), beyond)

    # 4. Does it hold its speed at full power, and stay right with the whole node under load?
    phase("full power")
    results["pulse"] = pulse(node, part(8, 2)) if p.pulse else []
    results["burn"] = burn(node, part(82, 4))
    phase("the whole node at once")
    results["together"] = load_everything(node, max(part(100, 1), p.duration / 20))
    phase("links and speed, when hot")
    results["links"] = stress_links(node, linked) if linked else []
    if again:
        _bandwidth(node)
    if closing:
        brief_burn(node, closing)

    # 5. ECC, link errors, Xids and slowdowns were judged as they came. What are the totals, and the state now?
    conclude(node)
    return struct(**results)

def _bandwidth(node):
    return dict(bandwidth = memory_bandwidth(node), host_copy = host_copies(node), peer_copy = peer_copies(node))
