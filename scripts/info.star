"""Describe the GPUs, their software and how they are connected. It applies no load."""

load("@gpush//lib/info.star", "PARAMETERS", "info")

p = params(**PARAMETERS)
results = info(**as_dict(p))
for dev, page in results.items():
    print(fmt("== {}: {}", dev, dev.name))
    print(page or "It does not answer.")
    print()

if gpu.count() > 1 and p.section in ["all", "hardware"]:
    print(gpu.topology())
