"""Measure each GPU's memory, and copies to and from the host in every way."""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/links.star", "host_copies", "memory_bandwidth")
load("@gpush//lib/results.star", "absorb")

p = params(sweep = (False, "also measure sizes from 4 KiB to 1 GiB"), **LIMITS)

node = inspect(p)
table(memory_bandwidth(node), ["gpu", "read_gbyte_s", "write_gbyte_s", "copy_gbyte_s", "triad_gbyte_s", "peak_gbyte_s"], title = "Memory")

def rows(way, results):
    return [[way, r.gpu, r.to_gpu_gbyte_s, r.from_gpu_gbyte_s, r.both_gbyte_s, r.latency_us] for r in results]

copies = rows("pinned, copy engine", host_copies(node))
for way, arguments in [("pinned, kernel", {"method": "kernel"}), ("pageable", {"pinned": False}), ("all GPUs together", {"together": True})]:
    if node.gpus:
        copies += rows(way, absorb(node, bench.host_copy(devices = node.gpus, **arguments)))
table(copies, ["way", "gpu", "to_gpu_gbyte_s", "from_gpu_gbyte_s", "both_gbyte_s", "latency_us"], title = "Host copies")

if p.sweep:
    sizes = [4 * KiB << shift for shift in range(0, 19, 2)]
    for r in memory_bandwidth(node, sizes) + (absorb(node, bench.host_copy(sizes = sizes, devices = node.gpus)) if node.gpus else []):
        table(r.points, title = str(r.gpu))
conclude(node)
