"""Measure and verify copies between every two GPUs. A lone GPU copies to itself."""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/links.star", "peer_copies")

p = params(method = ("engine", "what drives the copies: engine or kernel"), **LIMITS)

node = inspect(p)
pairs = {(r.gpu, r.peer): r for r in peer_copies(node, p.method)}
for title, field in [("One way, GB/s", "gbyte_s"), ("Both ways at once, GB/s", "both_gbyte_s"), ("Latency, µs", "latency_us"), ("Path", "path")]:
    if pairs:
        rows = [[a] + [getattr(pairs[a, b], field) if (a, b) in pairs else "" for b in node.gpus] for a in node.gpus]
        table(rows, ["from"] + [fmt("to {}", d.index) for d in node.gpus], title = title)
conclude(node)
