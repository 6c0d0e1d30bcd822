"""The comparison of cuBLAS's math modes, for a site's recipe to call."""

PARAMETERS = {
    "size": (8192, "rows and columns of the matrices"),
    "repeat": (5, "products to time in each mode"),
}

_SAMPLES = 16  # elements of the product that the CPU works out, in FP64

# The largest error allowed, relative to a typical element. TF32 keeps 10 bits of each operand.
_TOLERANCE = {"pedantic": 1e-4, "default": 1e-4, "fast": 1e-2}

def _exact_product(a, b, n):
    """Returns the first elements of the product's first column."""
    count = min(_SAMPLES, n)
    sums = [0.0] * count
    for k, factor in enumerate(b.values(n)):
        for i, value in enumerate(a.values(count, offset = k * n)):
            sums[i] += value * factor
    return sums

def _compare_modes(dev, n, repeat):
    a, b, c = [dev.alloc(4 * n * n) for _ in range(3)]
    a.randomize(1)
    b.randomize(2)
    exact = _exact_product(a, b, n)
    typical = math.sqrt(n) / 3
    rows = []
    for mode, tolerance in _TOLERANCE.items():
        dev.set_math_mode(mode)
        dev.gemm(a, b, c, n, n, n)  # loads the kernel
        c.fill(0)
        tflops = dev.gemm(a, b, c, n, n, n, repeat = repeat).tflops
        got = c.values(len(exact))
        if None in got:
            error = None
            check("mathmode.error." + mode, False, gpu = dev, detail = "the product is not finite", action = "run gpush sdc")
        else:
            error = max([abs(x - y) for x, y in zip(got, exact)]) / typical
            check.at_most("mathmode.error." + mode, error, tolerance, gpu = dev, action = "run gpush sdc")
        record("mathmode.rate." + mode, tflops, unit = "TFLOP/s", gpu = dev)
        rows.append(struct(mode = mode, tflops = tflops, error = error))
    dev.reset_context()
    return rows

def mathmode(**parameters):
    """Returns each mode's rate and error, by GPU. Takes the parameters of `gpush mathmode`."""
    p = resolve_params(PARAMETERS, parameters)
    if p.size < 1:
        fail("size must be 1 or more")
    gpu.current()  # says why, if there is no GPU
    return {dev: _compare_modes(dev, p.size, p.repeat) for dev in gpu.devices()}
