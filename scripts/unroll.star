"""Plot each GPU's arithmetic rate against the unroll factor of a verified loop."""

p = params(
    op = ("fma", "fma, add or mul"),
    dtype = ("f32", "f32, f64, f16 or i32"),
    factors = ([1, 2, 4, 8, 16, 32, 64, 128], "unroll factors to try"),
    full = (True, "also try a loop that is unrolled wholly"),
)

factors = list(p.factors) + (["full"] if p.full else [])
if not factors:
    fail("there is nothing to try: give factors, or full=true")
kernels = {str(factor): kernel.unrolled(p.op, p.dtype, unroll = factor) for factor in factors}
unit = "TOP/s" if p.dtype == "i32" else "TFLOP/s"
gpu.current()  # says why, if there is no GPU

for dev in gpu.devices():
    results = {factor: k.run(dev) for factor, k in kernels.items()}
    rates = {factor: r.tflops for factor, r in results.items()}

    # A wrong answer has failed this check already.
    if all([r.verified for r in results.values()]):
        check("unrolled.results", True, gpu = dev, detail = "every thread gave the CPU's answer")
    for factor, rate in rates.items():
        record("unroll.rate." + factor, rate, unit = unit, gpu = dev)

    title = fmt("{}: {} in {} by unroll factor", dev, p.op, p.dtype)
    peak = {"f32": dev.peak().fp32_tflops, "f64": dev.peak().fp64_tflops}.get(p.dtype)
    if peak and p.op == "fma":
        title += fmt(" (the limit is {:.1f} {})", peak, unit)
    plot(rates, title = title, unit = unit)
    print()
