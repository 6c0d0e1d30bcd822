"""The bandwidth of memory and host copies, for a site's recipe to call."""

load("changes.star", "conclude")
load("health.star", "inspect")
load("limits.star", "LIMITS")
load("links.star", "host_copies", "memory_bandwidth")
load("results.star", "absorb")

PARAMETERS = {"sweep": (False, "also measure sizes from 4 KiB to 1 GiB")} | LIMITS

def bandwidth(**parameters):
    """Returns the results for the memory, and for each way of copying. Takes the parameters of `gpush bandwidth`."""
    p = resolve_params(PARAMETERS, parameters)
    phase("health", of = 4 if p.sweep else 3)
    node = inspect(p)

    def copies(**arguments):
        return absorb(node, bench.host_copy(devices = node.gpus, **arguments)) if node.gpus else []

    phase("memory")
    results = dict(memory = memory_bandwidth(node), sweeps = [])
    phase("host copies")
    results.update(engine = host_copies(node), kernel = copies(method = "kernel"), pageable = copies(pinned = False), together = copies(together = True))
    if p.sweep:
        phase("every size")
        sizes = [4 * KiB << shift for shift in range(0, 19, 2)]
        results.update(sweeps = memory_bandwidth(node, sizes) + copies(sizes = sizes))
    conclude(node)
    return struct(**results)
