"""Plot each GPU's arithmetic rate against the unroll factor of a verified loop."""

load("@gpush//lib/unroll.star", "PARAMETERS", "rate_unit", "unroll")

p = params(**PARAMETERS)
results = unroll(**as_dict(p))
for dev, by_factor in results.items():
    title = fmt("{}: {} in {} by unroll factor", dev, p.op, p.dtype)
    peak = {"f32": dev.peak().fp32_tflops, "f64": dev.peak().fp64_tflops}.get(p.dtype)
    if peak and p.op == "fma":
        title += fmt(" (the limit is {:.1f} {})", peak, rate_unit(p.dtype))
    plot({factor: r.tflops for factor, r in by_factor.items()}, title = title, unit = rate_unit(p.dtype))
    print()
