"""The phases that measure bandwidth: the GPU's memory, its PCIe link and its peers."""

load("actions.star", "RESEAT", "SLOW")
load("health.star", "best_width", "check_link")
load("limits.star", "pcie_gbyte_s")
load("results.star", "absorb", "check_among_like", "check_floor", "share_of")

def memory_bandwidth(node, sizes = None):
    """Measures and judges each GPU's own memory, and returns the results."""
    results = absorb(node, bench.memory(sizes = sizes, devices = node.gpus)) if node.gpus else []
    if sizes == None:  # a size that was asked for may be too small to reach the limit
        for r in results:
            check_floor("memory.bandwidth", r.gbyte_s, share_of(r.peak_gbyte_s, node.p.min_bandwidth_pct), "GB/s", r.gpu, SLOW)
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

    def floor(r):
        h = node.before[r.gpu]
        raw = None if r.integrated else pcie_gbyte_s(node.p.expect_pcie_gen or h.pcie.max_gen, node.p.expect_pcie_width or best_width(node, r.gpu, h))
        return share_of(raw, node.p.min_host_copy_pct)

    results = _confirmed(
        measure(node.gpus),
        lambda r: min(r.to_gpu_gbyte_s, r.from_gpu_gbyte_s) < (floor(r) or 0),
        lambda slow: measure([r.gpu for r in slow]),
    )
    action = "check the PCIe switches above the card, and the IOMMU and ACS settings; else reseat the card"
    for r in results:
        check_link(node, r.gpu, r.pcie_gen, r.pcie_width)
        check_floor("host_copy.to_gpu", r.to_gpu_gbyte_s, floor(r), "GB/s", r.gpu, action)
        check_floor("host_copy.from_gpu", r.from_gpu_gbyte_s, floor(r), "GB/s", r.gpu, action)
    return results

def _nvlink_floor(node, r):
    rates = [l.gbyte_s for l in node.before[r.gpu].nvlinks if l.up and l.gbyte_s]
    if r.path != "direct" or not rates or not (r.link or "").startswith("NV"):
        return None
    return share_of(int(r.link[2:]) * min(rates), node.p.min_nvlink_copy_pct)

def peer_copies(node, method = "engine"):
    """Measures every pair, judges those joined by NVLink, and returns the results."""
    if not node.gpus:
        return []

    def measure(**which):
        return absorb(node, bench.peer_copy(method = method, **which))

    def is_slow(r):
        return r.gbyte_s < (_nvlink_floor(node, r) or 0)

    results = _confirmed(measure(devices = node.gpus), is_slow, lambda slow: measure(pairs = [(r.gpu, r.peer) for r in slow]))
    results = [r for r in results if r.peer in node.gpus]
    for r in results:
        record("peer_copy.matrix", round(r.gbyte_s, 1), unit = "GB/s", gpu = r.gpu, peer = r.peer)
    judged = [r for r in results if _nvlink_floor(node, r) != None]
    slow = [r for r in judged if is_slow(r)]
    blamed = check.blame([(r.gpu, r.peer) for r in slow])
    for d in node.gpus:
        own = [r for r, end in zip(slow, blamed) if end == d] or [r for r in judged if r.gpu == d and r not in slow]
        others = [r.gbyte_s for r in results if r.gpu == d and r.peer != d]
        if own:
            r = min(own, key = lambda r: r.gbyte_s)
            detail = fmt("{} to {} over {}", r.gpu, r.peer, r.link)
            check_floor("peer_copy.rate", r.gbyte_s, _nvlink_floor(node, r), "GB/s", d, RESEAT, r.peer if r.gpu == d else r.gpu, detail)
        elif others:
            record("peer_copy.rate", round(median(others), 1), unit = "GB/s", gpu = d)
            if any([l.up and not l.gbyte_s for l in node.before[d].nvlinks]):
                check.skip("peer_copy.rate", "the driver does not give the speed of its NVLinks", gpu = d)
    return results
