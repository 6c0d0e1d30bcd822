"""Measure and verify copies between every two GPUs. A lone GPU copies to itself."""

load("@gpush//lib/p2p.star", "PARAMETERS", "p2p")

results = p2p(**as_dict(params(**PARAMETERS)))
pairs = {(r.gpu, r.peer): r for r in results}
gpus = [d for d in gpu.devices() if any([d in pair for pair in pairs])]
for title, field in [("One way, GB/s", "gbyte_s"), ("Both ways at once, GB/s", "both_gbyte_s"), ("Latency, µs", "latency_us"), ("Path", "path")]:
    if pairs:
        rows = [[a] + [getattr(pairs[a, b], field) if (a, b) in pairs else "" for b in gpus] for a in gpus]
        table(rows, ["from"] + [fmt("to {}", d.index) for d in gpus], title = title)
