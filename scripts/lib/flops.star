"""The rate of arithmetic in each precision, for a site's recipe to call."""

load("actions.star", "SLOW")
load("changes.star", "conclude")
load("health.star", "inspect")
load("limits.star", "LIMITS", "burn_floor")
load("results.star", "absorb", "check_among_like", "check_floor")

PARAMETERS = {
    "precisions": (["fp64", "fp32", "tf32", "bf16", "fp16", "fp8", "int8"], "which to measure"),
    "duration": (time.second, "of each measurement"),
    "size": (8192, "of cuBLAS's square matrices"),
} | LIMITS

def flops(**parameters):
    """Returns a row of rates for each GPU and precision. Takes the parameters of `gpush flops`."""
    p = resolve_params(PARAMETERS, parameters)
    phase("health", of = 1 + len(p.precisions))
    node = inspect(p)
    rows = []
    for precision in p.precisions if node.gpus else []:
        phase("rate in " + precision[:20])
        rows += _measure(node, precision)
    if not rows:
        check.error("flops.measured", "none of the precisions could be measured", action = "choose others")
    conclude(node)
    return rows

def _measure(node, precision):
    p = node.p
    own = absorb(node, bench.flops(precision, duration = p.duration, devices = node.gpus, optional = True))
    _judge(node, own)
    library = {}
    if own and precision.lower() != "int8":
        products = bench.gemm(precision, p.size, duration = p.duration, devices = [r.gpu for r in own], optional = True)
        library = {r.gpu: r.median_tflops for r in absorb(node, products)}
    rows = []
    for r in own:
        row = dict(gpu = r.gpu, precision = r.precision, kernel = r.kernel, tflops = r.median_tflops, cublas_tflops = library.get(r.gpu), peak_tflops = r.peak_tflops, power_w = r.power_w)
        if r.precision == "fp16" and precision.strip().lower() == "fp8":
            # Its mma runs FP8 as FP16 instructions, so only cuBLAS has an FP8 rate.
            row.update(precision = "fp8", kernel = None, tflops = None, peak_tflops = r.gpu.peak().fp8_tflops, power_w = None)
        else:
            record("flops." + r.precision, r.median_tflops, unit = "TFLOP/s", gpu = r.gpu)
        rows.append(struct(**row))
    return rows

def _judge(node, results):
    """These runs are short, and the floors are the main burn's, so only a gross gap fails."""
    for r in results:
        if burn_floor(r) != None:
            check_floor("flops.rate", r.median_tflops, burn_floor(r) / 2, "TFLOP/s", r.gpu, SLOW, detail = r.precision, warn = not r.floor_confirmed)
    if len(results) > 1:
        check_among_like(node, "flops.like_gpus", results, "median_tflops")
