"""Show what each cuBLAS math mode does to the speed and the error of an FP32 matrix product."""

load("@gpush//lib/mathmode.star", "PARAMETERS", "mathmode")

p = params(**PARAMETERS)
results = mathmode(**as_dict(p))
for dev, rows in results.items():
    table(
        [[r.mode, fmt("{:.1f}", r.tflops), fmt("{:.1f}", r.tflops / rows[0].tflops), fmt("{:.1e}", r.error)] for r in rows],
        ["mode", "TFLOP/s", "speed-up", "relative error"],
        title = fmt("{}: {} × {} in FP32", dev, p.size, p.size),
    )
    print()
