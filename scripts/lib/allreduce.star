"""The all-reduce within a node, and the search for a GPU that slows it."""

load("actions.star", "RESEAT")
load("changes.star", "conclude")
load("health.star", "inspect")
load("limits.star", "LIMITS")
load("links.star", "blame_pairs", "link_gbyte_s", "nvlinks_are_used", "through_switches")
load("nvlink.star", "links_up")
load("results.star", "absorb", "share_of", "sweep")

PARAMETERS = {
    "library": ("both", "own, nccl or both"),
    "min_size": ("1KiB", "the first size of the sweep", "size"),
    "max_size": ("1GiB", "the last, at which the rate is judged; each GPU needs twice as much memory", "size"),
    "factor": (4, "from one size to the next", "int", (2, None)),
} | LIMITS

def allreduce(**parameters):
    """Returns the slowest rank's result of each library that ran, by its name. Takes the parameters of `gpush allreduce`."""
    p = resolve_params(PARAMETERS, parameters)
    library = p.library.strip().lower()
    if library not in ("own", "nccl", "both"):
        fail(fmt("library is {}: want own, nccl or both", repr(p.library)))
    sizes = sweep(p.min_size, p.max_size, p.factor)
    node = inspect(p)
    results = all_reduce(node, ["own", "nccl"] if library == "both" else [library], sizes, optional = library == "both", compare_pairs = True)
    conclude(node)
    return results

_SWITCHES = "check Fabric Manager, the NVSwitches, and the ACS and IOMMU settings"

# Below this size the time is mostly latency, so the links' rate gives no floor.
_LARGE = 256 * MiB

def _measure(node, library, sizes, **which):
    return [r for r in absorb(node, bench.all_reduce(sizes, library, **which)) if r.bus_gbyte_s]

def all_reduce(node, libraries, sizes = None, optional = False, compare_pairs = False):
    """Measures and judges the all-reduce over all GPUs, and returns each library's slowest rank's result.

    With optional, a missing NCCL is a skip. With compare_pairs, some pairs run even if the whole group is fast enough.
    """
    measured = {}
    for library in libraries:
        results = _measure(node, library, sizes, devices = node.gpus, optional = optional) if node.gpus else []
        if results:
            measured[library] = results

    # gpush's own kernel needs peer access. Without that, NCCL goes through the host, and its rate says nothing of NVLink.
    if "own" not in measured and any([links_up(node.before[d]) for d in node.gpus]) and not nvlinks_are_used(node):
        return {library: _slowest(results) for library, results in measured.items()}

    # A contract quotes nccl-tests. NCCL can add inside the NVSwitches, and so be faster than gpush's own kernel.
    contract = node.p.min_bus_gbyte_s
    bound = "nccl" if "nccl" in libraries else "own"
    if contract != None and bound not in measured and len(node.gpus) > 1:
        own = min([r.bus_gbyte_s for r in measured.get("own", [])] or [0])
        if own >= contract:
            bound = "own"
        else:
            check.error("all_reduce.contract", fmt("min_bus_gbyte_s cannot be judged, since the all-reduce did not run with {}", bound), action = "see all_reduce.completed; NCCL is found on the loader's path, under CUDA_HOME or in a pip package")
    return {library: _judge(node, library, results, sizes, contract if library == bound else None, compare_pairs) for library, results in measured.items()}

def _slowest(results):
    return min(results, key = lambda r: r.bus_gbyte_s)

def _judge(node, library, results, sizes, contract, compare_pairs):
    name, r, gpus = "all_reduce.rate" if library == "own" else "all_reduce.nccl_rate", _slowest(results), [o.gpu for o in results]
    raw = [link_gbyte_s(node, d, r.link) for d in gpus]
    floor = contract
    if contract == None and None not in raw and r.size_bytes >= _LARGE:
        floor = share_of(min(raw), node.p.min_bus_pct)
    if floor != None and r.bus_gbyte_s < floor:
        sleep(1)  # a busy host, or the driver wiping memory, can slow a sound node for a moment
        r = _slowest(_measure(node, library, sizes, devices = gpus) or [r])
    slow = floor != None and r.bus_gbyte_s < floor
    ring = zip(gpus, gpus[1:] + gpus[:1])
    suspect = len(gpus) > 2 and (slow or (compare_pairs and library == "own" and None not in raw and _slow_pairs(node, library, ring)[0]))
    named = _name_slow_gpus(node, name, library, gpus) if suspect else []

    about = dict(unit = "GB/s", detail = fmt("over {} GPUs at {:g} MiB", r.ranks, r.size_bytes / MiB))
    if not named:  # else the figure is one GPU's doing
        for d in gpus:
            record(name, round(r.bus_gbyte_s, 1), unit = "GB/s", gpu = d)
    if floor == None:
        check.skip(name, "no floor is known for these links or this size; min_bus_gbyte_s sets one", value = round(r.bus_gbyte_s, 1), unit = "GB/s")
    elif not (slow and named):
        # No node has confirmed the derived floor, and nothing sets one GPU apart.
        action = _SWITCHES if contract != None else "this floor is an estimate: set min_bus_gbyte_s to make it a failure; " + _SWITCHES
        check.at_least(name, round(r.bus_gbyte_s, 1), round(floor, 1), warn = contract == None, action = action, **about)
    return r

def _slow_pairs(node, library, pairs):
    """Runs the pairs, and returns the results that are well below those of like pairs, each with its floor, and all results."""
    results = _measure(node, library, [_LARGE], pairs = pairs)

    def floor(r):
        like = [o.bus_gbyte_s for o in results if o.link == r.link or (through_switches(node, r.gpu) and through_switches(node, o.gpu))]
        return share_of(max(like), 100 - node.p.max_peer_below_pct)

    return [(r, floor(r)) for r in results if r.bus_gbyte_s < floor(r)], results

def _name_slow_gpus(node, name, library, gpus):
    """Runs every pair, and fails the GPU that is in the most slow ones. The others pass."""
    slow, results = _slow_pairs(node, library, [(a, b) for i, a in enumerate(gpus) for b in gpus[i + 1:]])
    named = dict(zip(blame_pairs(node, [r for r, _ in slow]), slow))
    for d, (r, floor) in named.items():
        count = len(set([o.peer for o, _ in slow if o.gpu == d]))
        detail = fmt("it is slow in {} of its {} pairs", count, len(gpus) - 1)
        check.at_least(name, round(r.bus_gbyte_s, 1), round(floor, 1), unit = "GB/s", gpu = d, detail = detail, action = RESEAT)
    for d in gpus:
        if named and d not in named and any([r.gpu == d for r in results]):
            check(name, True, gpu = d, detail = "it is as fast as the others, in pairs")
    return list(named)
