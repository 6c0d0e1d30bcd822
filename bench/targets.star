"""Print each performance target beside the hardware's limit, cuBLAS and the peers. bench/run.sh runs it.

The targets are for an H100. A missed one is a warning: it says nothing of the hardware.
"""

PRECISIONS = ["fp8", "bf16", "fp16", "tf32", "fp32", "fp64"]
COLLECTIVES = ["all_reduce", "all_gather", "reduce_scatter", "all_to_all"]

# The rows of the copies that host_copies.sh measures, by its names for them.
HOST_COPIES = {
    "host_to_device_ce": "host to GPU, engine",
    "device_to_host_ce": "GPU to host, engine",
    "host_to_device_sm": "host to GPU, kernel",
    "device_to_host_sm": "GPU to host, kernel",
}

# The jobs that agree_overhead.py times.
AGREE_JOBS = ["shipped", "llama"]

# stop.sh sends SIGTERM to a run in each of these phases, and times how soon the GPU is free.
STOP_CASES = ["start", "compile", "memory", "burn", "units", "programs", "gemm"]

def outside_figures():
    """Returns the names of the figures that run.sh measures with other programs, and passes in as parameters."""
    names = ["startup_s", "sim_s", "sim_week_s", "three_second_burn_s"]
    names += [fmt("stop_{}_s", case) for case in STOP_CASES]
    names += ["cuda_memtest_s", "babelstream_copy", "gpu_burn_tflops"]
    for who in ["gpush", "nvbandwidth"]:
        names += [fmt("{}_{}", who, copy) for copy in HOST_COPIES]
    names += ["torch_" + precision for precision in PRECISIONS]
    for job in AGREE_JOBS:
        names += [job + "_deterministic_ms", job + "_agree_ms"]
    names += ["openblas_gflops", "stream_triad"]
    names += [fmt("own_all_reduce_{}", ranks) for ranks in [2, 4, 8]]
    for who in ["nccl", "torch"]:
        names += [fmt("{}_{}_{}", who, collective, ranks) for collective in COLLECTIVES for ranks in [2, 4]]
    return names

# A figure is None if its program is not installed.
p = params(**{name: (None, "measured by run.sh", "float") for name in outside_figures()})
rows = []

def row(work, unit, ours, at_most = None):
    """Adds a row with a figure of gpush's alone, and its target if it has one."""
    target = ""
    met = ""
    if at_most:
        target = fmt("<= {:g}", at_most)
        if ours != None:
            met = yes_or_no(check.at_most(work, ours, at_most, warn = True))
    rows.append([work, unit, fmt("{:.4g}", ours), "", "", "", target, met])

def compare(work, unit, ours, beside, theirs, at_least = None):
    """Adds a row with gpush's figure beside another, theirs. beside names that one. The target is for their ratio."""
    ratio = ours / theirs if ours != None and theirs else None
    target = ""
    met = ""
    if at_least:
        target = fmt(">= {:g}", at_least)
        if ratio != None:
            met = yes_or_no(check.at_least(work, ratio, at_least, warn = True))
    figures = [fmt("{:.4g}", ours), beside, fmt("{:.4g}", theirs), fmt("{:.3f}", ratio)]
    rows.append([work, unit] + figures + [target, met])

def yes_or_no(passed):
    return "yes" if passed else "NO"

def compare_power(work, r):
    compare(work, "W", r.power_w, "the limit", r.power_limit_w, at_least = 0.98)

def measure_start_and_end():
    """Times the start and the end of a burn, and returns the first GPU.

    This must run before anything else, since the start includes loading the driver.
    """
    began = time.now()
    d = gpu.devices()[0]
    stress.burn("1ms", devices = [d])
    row("start to full load", "s", (time.now() - began) / time.second, at_most = 1.5)

    overrun_s = None if p.three_second_burn_s == None else p.three_second_burn_s - 3
    row("end after the duration", "s", overrun_s, at_most = 2)
    for case in STOP_CASES:
        stop_s = getattr(p, fmt("stop_{}_s", case))
        row("SIGTERM to a free GPU: " + case, "s", stop_s, at_most = 1)
    return d

def measure_cublas(d):
    """Returns the best BF16 rate that cuBLAS has given, to gpush or to PyTorch."""
    results = {}
    for precision in PRECISIONS:
        r = bench.gemm(precision, duration = "3s", optional = True, devices = [d])[0]
        results[precision] = r
        torch_tflops = getattr(p, "torch_" + precision)
        compare(fmt("cuBLAS {}, verified", precision), "TFLOP/s", r.tflops, "PyTorch", torch_tflops, at_least = 0.97)
        row("  with the time of the checks", "TFLOP/s", r.overall_tflops)
    return max(p.torch_bf16 or 0, results["bf16"].tflops or 0)

def measure_main_burn(d, cublas_tflops):
    """Returns the burn's result."""
    r = stress.burn("20s", devices = [d])[0]
    compare("burn, " + r.kernel, "TFLOP/s", r.tflops, "cuBLAS BF16", cublas_tflops, at_least = 1.18)
    compare("  beside gpu-burn", "TFLOP/s", r.tflops, "gpu-burn -tc", p.gpu_burn_tflops)
    compare_power("  its power", r)
    compare("  SMs seen", "", r.sms_seen, "all", r.sm_count, at_least = 1)
    return r

# The watch is gpush's reading of a GPU's health while a load runs. A look is one such reading.
WATCHED_S = 3  # The length of each burn that measures the watch's cost.
EXTRA_LOOKS = 30  # The looks that are added to such a burn. Each reads every counter.
USUAL_LOOKS = 3  # The watch's own looks during such a burn. Nine in ten of them only ask for Xids.

def burn_with_looks(d, looks):
    """Returns the rate of a burn that gets the given number of looks on top of the watch's own."""
    burning = stress.burn(WATCHED_S * time.second, background = True, devices = [d])
    for _ in range(looks):
        d.check_health()
        sleep(WATCHED_S / looks)
    return burning.wait()[0].tflops

def measure_cost_of_watching(d):
    """The watch cannot be turned off. So some burns are watched far more often, and what they lose is scaled down."""
    plain = 0
    watched = 0
    for _ in range(2):
        plain += burn_with_looks(d, 0)
        watched += burn_with_looks(d, EXTRA_LOOKS)
    lost_pct = 100 * (1 - watched / plain)
    row("cost of watching the burn", "%", lost_pct * USUAL_LOOKS / EXTRA_LOOKS, at_most = 0.5)

def measure_other_burns(d, cublas_tflops):
    mma = stress.burn("10s", kernel = "mma", optional = True, devices = [d])[0]
    compare("burn, mma", "TFLOP/s", mma.tflops, "cuBLAS BF16", cublas_tflops, at_least = 0.8)
    compare_power("  its power", mma)

    fma = stress.burn("3s", "fp32", devices = [d])[0]
    compare("burn, fma", "TFLOP/s", fma.tflops, "the limit", fma.peak_tflops, at_least = 0.9)
    row("  its power", "W", fma.power_w)

    fp64 = stress.burn("3s", "fp64", kernel = "fma", devices = [d])[0]
    compare("burn, fma in FP64", "TFLOP/s", fp64.tflops, "the limit", fp64.peak_tflops, at_least = 0.9)

def measure_programs(d):
    """The GPU should not have to wait while the CPU compiles the next random program."""
    r = stress.programs("8s", devices = [d])[0]
    compare("random programs", "a minute", r.programs_per_minute, "one a second", 60, at_least = 1)
    compare("  time that the GPU is busy", "%", r.busy_pct, "all", 100, at_least = 0.9)

def measure_memory(d):
    """Returns the memory test's result."""
    r = stress.memory("3s", devices = [d])[0]
    slowest = min(r.patterns, key = lambda pattern: pattern.gbyte_s or 0)
    compare("memory test, slowest pattern", "GB/s", slowest.gbyte_s, "the limit", r.peak_gbyte_s, at_least = 0.9)

    # A pass moves each byte twice: once to write it, and once to verify it.
    passes_per_s = r.patterns[0].gbyte_s * GB / (2 * r.tested_bytes)
    theirs_per_s = 1 / p.cuda_memtest_s if p.cuda_memtest_s else None
    compare("write and verify all memory", "per s", passes_per_s, "cuda_memtest", theirs_per_s, at_least = 100)
    compare("memory covered", "GB", r.tested_bytes / GB, "free", r.free_bytes / GB, at_least = 0.99)

    copy = bench.memory(devices = [d])[0]
    compare("device copy", "GB/s", copy.copy_gbyte_s, "BabelStream", p.babelstream_copy, at_least = 1)
    return r

def show_host_copies():
    for copy, work in HOST_COPIES.items():
        ours = getattr(p, "gpush_" + copy)
        theirs = getattr(p, "nvbandwidth_" + copy)
        compare(work, "GB/s", ours, "nvbandwidth", theirs, at_least = 0.97)

def measure_all_at_once(d, burn_alone, memory_alone):
    """Loads the tensor cores, the memory and the PCIe link at once, and shows each beside its own rate alone."""
    copies_alone = bench.host_copy(together = True, duration = "1s", devices = [d])[0]
    copying = bench.host_copy(together = True, duration = "1m", background = True, devices = [d])
    r = stress.burn("20s", memory_traffic = True, devices = [d])[0]
    copies = copying.stop()[0]
    compare("all at once: tensor", "TFLOP/s", r.tflops, "alone", burn_alone.tflops, at_least = 0.6)
    compare("  memory", "GB/s", r.memory.gbyte_s, "alone", memory_alone.gbyte_s, at_least = 0.5)
    compare("  host to GPU", "GB/s", copies.to_gpu_gbyte_s, "alone", copies_alone.to_gpu_gbyte_s, at_least = 0.9)
    compare("  GPU to host", "GB/s", copies.from_gpu_gbyte_s, "alone", copies_alone.from_gpu_gbyte_s, at_least = 0.9)
    compare_power("  their power", r)

def measure_unrolled(d, dtype, peak_tflops, at_least):
    r = kernel.unrolled(dtype = dtype).run(device = d)
    tflops = r.tflops if r.verified else None
    compare("unrolled FMA " + dtype, "TFLOP/s", tflops, "the limit", peak_tflops, at_least = at_least)

def show_all_reduces(peak_gbyte_s):
    for ranks in [2, 4, 8]:
        rate = getattr(p, fmt("own_all_reduce_{}", ranks))

        # With all ranks on one card, each byte of each rank is read once and written once.
        traffic = None if rate == None else 2 * ranks * rate
        compare(fmt("own all-reduce, {} ranks", ranks), "GB/s", traffic, "the limit", peak_gbyte_s, at_least = 0.8)

def show_nccl():
    for collective in COLLECTIVES:
        for ranks in [2, 4]:
            ours = getattr(p, fmt("nccl_{}_{}", collective, ranks))
            theirs = getattr(p, fmt("torch_{}_{}", collective, ranks))
            work = fmt("NCCL {}, {} ranks", collective.replace("_", "-"), ranks)
            compare(work, "GB/s", ours, "PyTorch", theirs, at_least = 0.95)

def measure_cpu():
    r = stress.cpu("5s")[0]
    compare("CPU load, " + r.instructions, "GFLOP/s", r.gflops, "OpenBLAS DGEMM", p.openblas_gflops, at_least = 0.9)
    row("  its walk of memory", "GB/s", r.memory_gbyte_s)

def measure_host_memory():
    r = [r for r in bench.host_memory() if r.cpus][0]
    compare("host memory, verified", "GB/s", r.gbyte_s, "STREAM's triad", p.stream_triad, at_least = 0.95)
    row("  its latency", "ns", r.latency_ns)

def show_agree():
    """Shows how much longer a training step takes under agree, as agree_overhead.py measured it."""
    for job in AGREE_JOBS:
        agree_ms = getattr(p, job + "_agree_ms")
        deterministic_ms = getattr(p, job + "_deterministic_ms")
        compare(fmt("a step of the {} job under agree", job), "ms", agree_ms, "deterministic PyTorch", deterministic_ms)

        # compare() can check only a minimum. This target is a maximum, so it needs its own row.
        ratio = agree_ms / deterministic_ms if agree_ms else None
        row(fmt("  that ratio, {}", job), "", ratio, at_most = 1.15)

def show_times_without_a_gpu():
    startup_ms = None if p.startup_s == None else 1000 * p.startup_s
    row("gpush -c 'print(1)'", "ms", startup_ms, at_most = 25)
    row("simulated burn-in", "s", p.sim_s, at_most = 5)
    row("simulated week", "s", p.sim_week_s, at_most = 45)

d = measure_start_and_end()
cublas_tflops = measure_cublas(d)
burn = measure_main_burn(d, cublas_tflops)
measure_cost_of_watching(d)
measure_other_burns(d, cublas_tflops)
measure_programs(d)
memory = measure_memory(d)
show_host_copies()
measure_all_at_once(d, burn, memory)
measure_unrolled(d, "f32", d.peak().fp32_tflops, at_least = 0.97)
measure_unrolled(d, "f64", d.peak().fp64_tflops, at_least = 0.9)
show_all_reduces(memory.peak_gbyte_s)
show_nccl()
show_agree()
measure_cpu()
measure_host_memory()
show_times_without_a_gpu()

columns = ["work", "unit", "gpush", "beside", "theirs", "ratio", "target", "met"]
table(rows, columns, title = fmt("{}, driver {}", d.name, gpu.versions().driver))
