"""Measure each GPU's memory, and copies to and from the host in every way."""

load("@gpush//lib/bandwidth.star", "PARAMETERS", "bandwidth")

results = bandwidth(**as_dict(params(**PARAMETERS)))
table(results.memory, ["gpu", "read_gbyte_s", "write_gbyte_s", "copy_gbyte_s", "triad_gbyte_s", "peak_gbyte_s"], title = "Memory")
ways = {"pinned, copy engine": results.engine, "pinned, kernel": results.kernel, "pageable": results.pageable, "all GPUs together": results.together}
rows = [[way, r.gpu, r.to_gpu_gbyte_s, r.from_gpu_gbyte_s, r.both_gbyte_s, r.latency_us] for way, copies in ways.items() for r in copies]
table(rows, ["way", "gpu", "to_gpu_gbyte_s", "from_gpu_gbyte_s", "both_gbyte_s", "latency_us"], title = "Host copies")
for r in results.sweeps:
    table(r.points, title = str(r.gpu))
