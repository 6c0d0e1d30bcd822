"""Describe the GPUs, their software and how they are connected. It applies no load."""

p = params(
    section = ("all", "all, brief, hardware, software, compute, memory, global_memory, shared_memory, cache, constant_memory, features or performance"),
)

gpu.current()  # says why, if there is no GPU

for dev in gpu.devices():
    print(fmt("== {}: {}", dev, dev.name))
    print(dev.info(p.section) if dev.valid() else "It does not answer.")
    print()

if gpu.count() > 1 and p.section in ["all", "hardware"]:
    print(gpu.topology())
