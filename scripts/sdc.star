"""Hunt for silent data corruption: known answers from every unit, precision and kernel.

Marginal silicon errs only at some voltages and temperatures, so the load also
runs at lower intensity, where the clocks are highest. cuBLAS is used if it is
installed.
"""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/load.star", "test_precisions", "test_units")
load("@gpush//lib/results.star", "absorb")

p = params(duration = (10 * time.minute, "of the whole run"), **LIMITS)

node = inspect(p)
test_units(node, p.duration / 4)
test_precisions(node, p.duration / 4)
for workload, arguments in [
    (stress.burn, {}),
    (stress.burn, {"intensity": 0.3}),
    (stress.burn, {"kernel": "mma"}),
    (stress.burn, {"kernel": "fma"}),
    (stress.gemm, {"precision": "bf16", "size": 4096}),
    (stress.gemm, {"precision": "fp32", "size": 4096}),
]:
    if node.gpus:
        absorb(node, workload(p.duration / 12, devices = node.gpus, optional = True, **arguments), drop = False)
conclude(node)
