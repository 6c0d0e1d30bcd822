"""The phases that measure bandwidth: the GPU's memory, its PCIe link and its peers."""

load("actions.star", "RESEAT", "SLOW")
load("nvlink.star", "links_due")
load("pcie.star", "check_link", "host_link_gbyte_s", "slot_is_known")
load("results.star", "absorb", "check_among_like", "check_floor", "share_of")

def _contract_or(contract, derived):
    return derived if contract == None else contract

def memory_bandwidth(node, sizes = None):
    """Measures and judges each GPU's own memory, and returns the results."""
    results = absorb(node, bench.memory(sizes = sizes, devices = node.gpus)) if node.gpus else []
    if sizes == None:  # a size that was asked for may be too small to reach the limit
        for r in results:
            floor = _contract_or(node.p.min_memory_gbyte_s, share_of(r.peak_gbyte_s, node.p.min_bandwidth_pct))
            check_floor("memory.bandwidth", r.gbyte_s, floor, "GB/s", r.gpu, SLOW)
        check_among_like(node, "memory.like_gpus", results, "gbyte_s")
    return results

def _confirmed(results, is_slow, measure):
    """Measures what was slow again, since a busy host or the driver wiping memory can slow a sound link for a moment."""
    for _ in range(2):
        slow = [r for r in results if is_slow(r)]
        if slow:
            sleep(1)
            again = {(r.gpu, r.peer): r for r in measure(slow)}
            results = [again.get((r.gpu, r.peer), r) for r in results]
    return results

def host_copies(node):
    """Measures and judges each PCIe link by itself, under load, and returns the results."""

    def measure(devices):
        devices = [d for d in devices if d in node.gpus]
        return absorb(node, bench.host_copy(devices = devices)) if devices else []

    first = measure(node.gpus)

    def like_gens(r):
        return [o.pcie_gen for o in first if o.gpu.name == r.gpu.name]

    def floor(r):
        raw = None if r.integrated else host_link_gbyte_s(node, r.gpu, r.pcie_gen, r.pcie_width, like_gens(r))
        return _contract_or(node.p.min_host_copy_gbyte_s, share_of(raw, node.p.min_host_copy_pct))

    results = _confirmed(first, lambda r: min(r.to_gpu_gbyte_s, r.from_gpu_gbyte_s) < (floor(r) or 0), lambda slow: measure([r.gpu for r in slow]))
    for r in results:
        check_link(node, r.gpu, r.pcie_gen, r.pcie_width, like_gens(r))
        for name, field in [("host_copy.to_gpu", "to_gpu_gbyte_s"), ("host_copy.from_gpu", "from_gpu_gbyte_s")]:
            like = [getattr(o, field) for o in results if o.gpu.name == r.gpu.name and o.numa_local == r.numa_local]
            doubt = _doubt(node, r) if node.p.min_host_copy_gbyte_s == None and max(like) < (floor(r) or 0) else None
            action = "check the PCIe switches above the card, and the IOMMU and ACS settings; else reseat the card"
            if node.before[r.gpu].c2c.enabled:
                action = "check for other traffic to the host's memory; else power the node off and on, and then return the module"
            if doubt:
                action = "set min_host_copy_gbyte_s to make it a failure"
            check_floor(name, getattr(r, field), floor(r), "GB/s", r.gpu, action, detail = doubt or "", warn = bool(doubt))
    return results

def _doubt(node, r):
    """Returns why the floor of host copies may be what is wrong, if no like GPU reaches it, or None."""
    if node.before[r.gpu].c2c.enabled:
        return "the floor for C2C is an estimate"
    if not slot_is_known(node, r.gpu):
        return "the path to the CPU cannot be seen from here, and may have a slower hop"
    if not r.numa_local and (getattr(attempt(host.info).value, "numa_nodes", None) or 1) > 1:
        return "the buffers could not be put on the GPU's own socket"
    return None

def _over_nvlink(r):
    return (r.link or "").startswith("NV")

def through_switches(node, d):
    """Reports whether the GPU's NVLinks end at NVSwitches, so that it reaches every other GPU alike."""
    return any([l.to_switch for l in node.before[d].nvlinks])

def link_gbyte_s(node, d, link):
    """Returns the raw rate, one way, of the NVLinks from a GPU over the path that the topology names so, or None."""
    rates = [l.gbyte_s for l in node.before[d].nvlinks if l.up and l.gbyte_s]
    count = int(link[2:]) if (link or "").startswith("NV") else 0

    # Through switches a pair has all the links that are due, whether or not they are up.
    if through_switches(node, d) and (count or link == None):
        count = max(count, links_due(node, d))
    return count * min(rates) if count and rates else None

def _peer_floor(node, results, r):
    """Returns the least rate for a pair: a contract's, or else a share of its NVLinks' and of the fastest like pair's."""
    p = node.p
    if r.gpu == r.peer or p.min_peer_copy_gbyte_s != None:
        return p.min_peer_copy_gbyte_s if r.gpu != r.peer else None
    raw = link_gbyte_s(node, r.gpu, r.link)
    if r.path != "direct" or raw == None or not _over_nvlink(r):
        return None
    like = [o.gbyte_s for o in results if o.link == r.link and o.gpu.name == r.gpu.name]
    return max(share_of(raw, p.min_nvlink_copy_pct), share_of(max(like), 100 - p.max_peer_below_pct))

def blame_pairs(node, pairs):
    """Returns the GPU at fault in each of the results of bad pairs. Of two that are equally suspect, one whose own links are down comes first."""
    return check.blame([sorted([r.gpu, r.peer], key = lambda d: "nvlink.up" not in node.flagged[d]) for r in pairs])

def peer_copies(node, method = "engine"):
    """Measures every pair, judges those joined by NVLink, and returns the results."""
    if not node.gpus:
        return []

    def measure(**which):
        return absorb(node, bench.peer_copy(method = method, **which))

    first = measure(devices = node.gpus)
    floors = {(r.gpu, r.peer): _peer_floor(node, first, r) for r in first}

    def is_slow(r):
        return r.gbyte_s < (floors[r.gpu, r.peer] or 0)

    results = _confirmed(first, is_slow, lambda slow: measure(pairs = [(r.gpu, r.peer) for r in slow]))
    results = [r for r in results if r.peer in node.gpus]
    for r in results:
        record("peer_copy.matrix", round(r.gbyte_s, 1), unit = "GB/s", gpu = r.gpu, peer = r.peer)
    _check_paths(node, results)
    judged = [r for r in results if floors[r.gpu, r.peer] != None]
    slow = [r for r in judged if is_slow(r)]
    blamed = blame_pairs(node, slow)
    for d in node.gpus:
        own = [r for r, end in zip(slow, blamed) if end == d] or [r for r in judged if r.gpu == d and r not in slow]
        others = [r.gbyte_s for r in results if r.gpu == d and r.peer != d]
        if own:
            r = min(own, key = lambda r: r.gbyte_s)
            detail = fmt("{} to {} over {}", r.gpu, r.peer, r.link or r.path)
            other = r.peer if r.gpu == d else r.gpu
            action = "no other pair says which end is at fault: reseat both cards, and if it recurs test each beside a third" if other in blamed else RESEAT
            check_floor("peer_copy.rate", r.gbyte_s, floors[r.gpu, r.peer], "GB/s", d, action, other, detail)
        elif others:
            record("peer_copy.rate", round(median(others), 1), unit = "GB/s", gpu = d)
            if any([l.up and not l.gbyte_s for l in node.before[d].nvlinks]):
                check.skip("peer_copy.rate", "the driver does not give the speed of its NVLinks", gpu = d)
        elif node.p.min_peer_copy_gbyte_s != None:
            check.skip("peer_copy.rate", "there is no other GPU to copy to", gpu = d)
    return results

def nvlinks_are_used(node):
    """Reports whether copies between GPUs that NVLink joins go over it. Where they do not, it records an error."""
    if not any(["peer_copy.path" in flagged for flagged in node.flagged.values()]) and len(node.gpus) > 1:
        _check_paths(node, absorb(node, bench.peer_copy(sizes = [MiB], devices = node.gpus)))
    return not any(["peer_copy.path" in flagged for flagged in node.flagged.values()])

def _check_paths(node, results):
    """NVLinks that are up and carry nothing have not been tested."""
    staged = [r for r in results if _over_nvlink(r) and r.path == "host"]
    for d, r in dict(zip(blame_pairs(node, staged), staged)).items():
        node.flagged[d].add("peer_copy.path")
        reason = fmt("{} and {} are joined by {}, but CUDA gives no peer access, so their copies went through the host", r.gpu, r.peer, r.link)
        check.error("peer_copy.path", reason, gpu = d, action = "restart Fabric Manager, and check the container's or virtual machine's access to the NVSwitches")

def stress_links(node, duration):
    """Has every GPU send to every other at once, and returns the results. The watch judges the links' errors meanwhile."""
    results = absorb(node, stress.links(duration, devices = node.gpus)) if len(node.gpus) > 1 else []
    for r in results:
        # The copies contend, and over PCIe they share uplinks. So only a gross gap between GPUs on switches is worth a warning.
        like = [o.gbyte_s for o in results if o.gpu != r.gpu and through_switches(node, o.gpu)]
        if like and through_switches(node, r.gpu):
            check.at_least("links.rate", round(r.gbyte_s, 1), round(0.7 * median(like), 1), warn = True, unit = "GB/s", gpu = r.gpu, action = RESEAT)
        else:
            record("links.rate", round(r.gbyte_s, 1), unit = "GB/s", gpu = r.gpu)
    return results
