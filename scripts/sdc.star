"""Hunt for silent data corruption: fresh data through every unit, precision and kernel.

Marginal silicon errs only at some voltages and temperatures. So the run sweeps
from a cold GPU under light load, where the clocks are highest, to a hot one at
full power, and the report says whether wrong results follow the heat. cuBLAS is
used if it is installed.
"""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/load.star", "test_precisions", "test_units")
load("@gpush//lib/results.star", "absorb")

p = params(duration = (10 * time.minute, "of the whole run"), **LIMITS)
percent = p.duration / 100
node = inspect(p)

def apply(workload, share, **arguments):
    if node.gpus:
        absorb(node, workload(share * percent, devices = node.gpus, optional = True, **arguments))

# Cold, and then warmer: each step of load is followed by the units, at the temperature that it left.
test_units(node, 8 * percent)
for intensity in [0.1, 0.3, 0.6, 1.0]:
    apply(stress.burn, 7, intensity = intensity)
    test_units(node, 2 * percent)

# Hot: the other precisions, kernels and cuBLAS.
test_precisions(node, 18 * percent)
apply(stress.burn, 10, kernel = "fma")
apply(stress.gemm, 4, precision = "fp32", size = 4096)
apply(stress.gemm, 4, precision = "bf16", size = 4096)
apply(stress.burn, 6, kernel = "mma")

# Hottest: the units draw little power, so the burn heats the GPU again between their turns.
for _ in range(4):
    apply(stress.burn, 2.5)
    test_units(node, percent)
conclude(node)
