"""Print each performance target beside the limit, cuBLAS and the peers. bench/run.sh runs it.

The targets are for an H100. A missed one is a warning: it says nothing of the hardware.
"""

PRECISIONS = ["fp8", "bf16", "fp16", "tf32", "fp32", "fp64"]
OUTSIDE = ["startup_s", "sim_s", "sim_week_s", "three_second_burn_s", "cuda_memtest_s", "babelstream_copy", "gpu_burn_tflops"]
OUTSIDE += [fmt("nvbandwidth_{}_{}", way, by) for way in ["host_to_device", "device_to_host"] for by in ["ce", "sm"]]
OUTSIDE += ["torch_" + precision for precision in PRECISIONS] + ["openblas_gflops"]
OUTSIDE += [fmt("{}_all_reduce_{}", who, ranks) for who in ["own", "nccl", "torch"] for ranks in [2, 4, 8]]

p = params(**{name: (None, "measured by run.sh", "float") for name in OUTSIDE})
rows = []

def row(work, unit, ours, beside = "", theirs = None, at_least = None, at_most = None):
    """Adds a row. A target is a ratio to theirs where there is a peer, and else a value."""
    figure = (ours / theirs if ours != None and theirs else None) if beside else ours
    met = None
    if figure != None and (at_least or at_most):
        met = check(work, figure >= at_least if at_least else figure <= at_most, value = figure, limit = at_least or at_most, warn = True)
    target = fmt(">= {:g}", at_least) if at_least else fmt("<= {:g}", at_most) if at_most else ""
    rows.append([work, unit, fmt("{:.4g}", ours), beside, fmt("{:.4g}", theirs) if beside else "", fmt("{:.3f}", figure) if beside else "", target, {True: "yes", False: "NO", None: ""}[met]])

began = time.now()
d = gpu.devices()[0]
one = {"devices": [d]}
stress.burn("1ms", **one)
row("start to full load", "s", (time.now() - began) / time.second, at_most = 1.5)
row("end after the duration", "s", p.three_second_burn_s and p.three_second_burn_s - 3, at_most = 2)

gemm = {precision: bench.gemm(precision, duration = "3s", optional = True, **one)[0] for precision in PRECISIONS}
for precision, r in gemm.items():
    row("cuBLAS " + precision + ", verified", "TFLOP/s", r.tflops, "PyTorch", getattr(p, "torch_" + precision), at_least = 0.97)
    row("  with the time of the checks", "TFLOP/s", r.overall_tflops)

library = max(p.torch_bf16 or 0, gemm["bf16"].tflops or 0)
burn = stress.burn("20s", **one)[0]
row("burn, " + burn.kernel, "TFLOP/s", burn.tflops, "cuBLAS BF16", library, at_least = 1.18)
row("  beside gpu-burn", "TFLOP/s", burn.tflops, "gpu-burn -tc", p.gpu_burn_tflops)
row("  its power", "W", burn.power_w, "the limit", burn.power_limit_w, at_least = 0.98)
row("  SMs seen", "", burn.sms_seen, "all", burn.sm_count, at_least = 1)

# The watch cannot be turned off. So some burns are watched far more often, and what they lose is scaled down.
def watched_burn(looks):
    burning = stress.burn("3s", background = True, **one)
    for _ in range(looks):
        d.check_health()
        sleep(3 / looks)
    return burning.wait()[0].tflops

LOOKS, LOOKS_DUE = 30, 3  # in 3 s: of everything, and the watch's own, of which nine in ten only ask for Xids
plain, watched = 0, 0
for _ in range(2):
    plain += watched_burn(0)
    watched += watched_burn(LOOKS)
row("cost of watching the burn", "%", 100 * (1 - watched / plain) * LOOKS_DUE / LOOKS, at_most = 0.5)

portable = stress.burn("10s", kernel = "mma", optional = True, **one)[0]
row("burn, mma", "TFLOP/s", portable.tflops, "cuBLAS BF16", library, at_least = 0.8)
row("  its power", "W", portable.power_w, "the limit", portable.power_limit_w, at_least = 0.98)

fma = stress.burn("3s", "fp32", **one)[0]
row("burn, fma", "TFLOP/s", fma.tflops, "the limit", fma.peak_tflops, at_least = 0.9)
row("  its power", "W", fma.power_w)

memory = stress.memory("3s", **one)[0]
slowest = min(memory.patterns, key = lambda pattern: pattern.gbyte_s or 0)
row("memory test, slowest pattern", "GB/s", slowest.gbyte_s, "the limit", memory.peak_gbyte_s, at_least = 0.88)
row("write and verify all memory", "per s", memory.patterns[0].gbyte_s * GB / (2 * memory.tested_bytes), "cuda_memtest", p.cuda_memtest_s and 1 / p.cuda_memtest_s, at_least = 100)
row("memory covered", "GB", memory.tested_bytes / GB, "free", memory.free_bytes / GB, at_least = 0.99)
row("device copy", "GB/s", bench.memory(**one)[0].copy_gbyte_s, "BabelStream", p.babelstream_copy, at_least = 1)

for method, by in [("engine", "ce"), ("kernel", "sm")]:
    r = bench.host_copy(method = method, **one)[0]
    row("host to GPU, " + method, "GB/s", r.to_gpu_gbyte_s, "nvbandwidth", getattr(p, "nvbandwidth_host_to_device_" + by), at_least = 0.97)
    row("GPU to host, " + method, "GB/s", r.from_gpu_gbyte_s, "nvbandwidth", getattr(p, "nvbandwidth_device_to_host_" + by), at_least = 0.97)

# The tensor cores, the memory and the PCIe link at once, each beside its own rate alone.
copies_alone = bench.host_copy(together = True, duration = "1s", **one)[0]
copies = bench.host_copy(together = True, duration = "1m", background = True, **one)
combined = stress.burn("20s", memory_traffic = True, **one)[0]
copies = copies.stop()[0]
row("all at once: tensor", "TFLOP/s", combined.tflops, "alone", burn.tflops, at_least = 0.6)
row("  memory", "GB/s", combined.memory.gbyte_s, "alone", memory.gbyte_s, at_least = 0.5)
row("  host to GPU", "GB/s", copies.to_gpu_gbyte_s, "alone", copies_alone.to_gpu_gbyte_s, at_least = 0.9)
row("  GPU to host", "GB/s", copies.from_gpu_gbyte_s, "alone", copies_alone.from_gpu_gbyte_s, at_least = 0.9)
row("  their power", "W", combined.power_w, "the limit", combined.power_limit_w, at_least = 0.98)

for dtype, peak, share in [("f32", d.peak().fp32_tflops, 0.97), ("f64", d.peak().fp64_tflops, 0.9)]:
    r = kernel.unrolled(dtype = dtype).run(device = d)
    row("unrolled FMA " + dtype, "TFLOP/s", r.tflops if r.verified else None, "the limit", peak, at_least = share)

# With all ranks on one card, each byte of each rank is read once and written once.
for ranks in [2, 4, 8]:
    rate = getattr(p, fmt("own_all_reduce_{}", ranks))
    row(fmt("own all-reduce, {} ranks", ranks), "GB/s", rate and 2 * ranks * rate, "the limit", memory.peak_gbyte_s, at_least = 0.8)
for ranks in [2, 4]:
    ours, theirs = [getattr(p, fmt("{}_all_reduce_{}", who, ranks)) for who in ["nccl", "torch"]]
    row(fmt("NCCL all-reduce, {} ranks", ranks), "GB/s", ours, "PyTorch", theirs, at_least = 0.95)

cpu = stress.cpu("5s")[0]
row("CPU load, " + cpu.instructions, "GFLOP/s", cpu.gflops, "OpenBLAS DGEMM", p.openblas_gflops, at_least = 0.9)
row("  its walk of memory", "GB/s", cpu.memory_gbyte_s)

row("gpush -c 'print(1)'", "ms", p.startup_s and 1000 * p.startup_s, at_most = 25)
row("simulated burn-in", "s", p.sim_s, at_most = 5)
row("simulated week", "s", p.sim_week_s, at_most = 45)
table(rows, ["work", "unit", "gpush", "beside", "theirs", "ratio", "target", "met"], title = fmt("{}, driver {}", d.name, gpu.versions().driver))
