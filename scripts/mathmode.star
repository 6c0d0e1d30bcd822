"""Show what each cuBLAS math mode does to the speed and the error of an FP32 matrix product."""

p = params(
    size = (8192, "rows and columns of the matrices"),
    repeat = (5, "products to time in each mode"),
)

SAMPLES = 16  # elements of the product that the CPU works out, in FP64

# The largest error allowed, relative to a typical element. TF32 keeps 10 bits of each operand.
TOLERANCE = {"pedantic": 1e-4, "default": 1e-4, "fast": 1e-2}

def exact_product(a, b, n):
    """Returns the first elements of the product's first column."""
    count = min(SAMPLES, n)
    sums = [0.0] * count
    for k, factor in enumerate(b.values(n)):
        for i, value in enumerate(a.values(count, offset = k * n)):
            sums[i] += value * factor
    return sums

def compare_modes(dev, n):
    a, b, c = [dev.alloc(4 * n * n) for _ in range(3)]
    a.randomize(1)
    b.randomize(2)
    exact = exact_product(a, b, n)
    typical = math.sqrt(n) / 3
    rows = []
    for mode, tolerance in TOLERANCE.items():
        dev.set_math_mode(mode)
        dev.gemm(a, b, c, n, n, n)  # loads the kernel
        c.fill(0)
        tflops = dev.gemm(a, b, c, n, n, n, repeat = p.repeat).tflops
        got = c.values(len(exact))
        if None in got:
            error = None
            check("mathmode.error." + mode, False, gpu = dev, detail = "the product is not finite", action = "run gpush sdc")
        else:
            error = max([abs(x - y) for x, y in zip(got, exact)]) / typical
            check.at_most("mathmode.error." + mode, error, tolerance, gpu = dev, action = "run gpush sdc")
        record("mathmode.rate." + mode, tflops, unit = "TFLOP/s", gpu = dev)
        rows.append((mode, tflops, error))
    dev.reset_context()
    return rows

if p.size < 1:
    fail("size must be 1 or more")
gpu.current()  # says why, if there is no GPU

for dev in gpu.devices():
    rows = compare_modes(dev, p.size)
    table(
        [[mode, fmt("{:.1f}", tflops), fmt("{:.1f}", tflops / rows[0][1]), fmt("{:.1e}", error)] for mode, tflops, error in rows],
        ["mode", "TFLOP/s", "speed-up", "relative error"],
        title = fmt("{}: {} × {} in FP32", dev, p.size, p.size),
    )
    print()
