"""Measure arithmetic in each precision: gpush's kernels, cuBLAS and the theoretical peak.

gpush's kernels keep their operands on chip, so they are no general matrix
product and can run faster than cuBLAS. Every result of both is verified.
"""

load("@gpush//lib/actions.star", "SLOW")
load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS", "burn_floor")
load("@gpush//lib/results.star", "absorb", "check_among_like", "check_floor")

p = params(
    precisions = (["fp64", "fp32", "tf32", "bf16", "fp16", "fp8", "int8"], "which to measure"),
    duration = (time.second, "of each measurement"),
    size = (8192, "of cuBLAS's square matrices"),
    **LIMITS
)

def judge(results):
    """These runs are short, and the floors are the main burn's, so only a gross gap fails."""
    for r in results:
        if burn_floor(r) != None:
            check_floor("flops.rate", r.median_tflops, burn_floor(r) / 2, "TFLOP/s", r.gpu, SLOW, detail = r.precision, warn = not r.floor_confirmed)
    if len(results) > 1:
        check_among_like(node, "flops.like_gpus", results, "median_tflops")

node = inspect(p)
rows = []
for precision in p.precisions if node.gpus else []:
    own = absorb(node, bench.flops(precision, duration = p.duration, devices = node.gpus, optional = True))
    judge(own)
    library = {}
    if own and precision.lower() != "int8":
        products = bench.gemm(precision, p.size, duration = p.duration, devices = [r.gpu for r in own], optional = True)
        library = {r.gpu: r.median_tflops for r in absorb(node, products)}
    for r in own:
        if r.precision == "fp16" and precision.strip().lower() == "fp8":
            # Its mma runs FP8 as FP16 instructions, so only cuBLAS has an FP8 rate.
            rows.append([r.gpu, "fp8", None, None, library.get(r.gpu), r.gpu.peak().fp8_tflops, None])
            continue
        record("flops." + r.precision, r.median_tflops, unit = "TFLOP/s", gpu = r.gpu)
        rows.append([r.gpu, r.precision, r.kernel, r.median_tflops, library.get(r.gpu), r.peak_tflops, r.power_w])
if not rows:
    check.error("flops.measured", "none of the precisions could be measured", action = "choose others")
table(rows, ["gpu", "precision", "kernel", "gpush", "cuBLAS", "peak", "power_w"], title = "TFLOP/s")
conclude(node)
