"""The phases that load the GPUs. Each workload records wrong results and hangs by itself."""

load("actions.star", "SLOW")
load("limits.star", "burn_floor")
load("results.star", "absorb", "check_among_like", "check_floor", "like_rates", "work_per_clock")

def test_memory(node, **arguments):
    """Runs stress.memory, judges its coverage and returns the results."""
    if not node.gpus:
        return []
    results = stress.memory(devices = node.gpus, **arguments)
    absorb(node, results)
    floor = node.p.min_coverage_pct * arguments.get("fraction", 1)
    for r in results:
        if not r.tested_bytes:
            continue  # its own check says why

        # A GPU that shares the host's memory can be asked for no more than what is free.
        coverage = round(r.total_coverage_pct or r.coverage_pct, 1)
        if coverage >= floor:
            check.at_least("memory.coverage", coverage, floor, unit = "%", gpu = r.gpu)
        else:
            reason = fmt("only {}% of the memory could be tested", coverage)
            check.error("memory.coverage", reason, value = coverage, limit = floor, unit = "%", gpu = r.gpu, action = "stop what holds the rest, and test again")
        record("memory.traffic", round(r.gbyte_s, 1), unit = "GB/s", gpu = r.gpu)
        record("memory.passes", round(r.passes, 2), gpu = r.gpu)
    return results

def test_units(node, duration):
    """Tests each unit of every SM on fresh data, and returns the results."""
    return absorb(node, stress.units(duration, devices = node.gpus)) if node.gpus else []

PRECISIONS = ["fp16", "tf32", "fp8", "int8", "fp64", "fp32"]

def test_precisions(node, duration):
    """Shares the duration among the precisions that the main burn does not use, and returns the results."""
    results = []
    for precision in PRECISIONS:
        if node.gpus:
            for r in absorb(node, stress.burn(duration / len(PRECISIONS), precision, devices = node.gpus, optional = True)):
                results.append(r)
                if r.precision == precision:  # else the GPU ran it as FP16
                    record("burn.rate_" + precision, round(r.tflops, 1), unit = "TFLOP/s", gpu = r.gpu)
    return results

def test_library(node, duration, devices):
    """Runs verified cuBLAS products on GPUs whose main tensor path gpush's own kernels cannot reach."""
    rounds = min(1 + duration // time.minute, 4)  # each has new operands
    for precision in ["bf16", "fp8"]:
        for _ in range(rounds):
            devices = [d for d in devices if d in node.gpus]
            results = stress.gemm(duration / 2 / rounds, precision, size = 4096, devices = devices, optional = True) if devices else []
            for r in absorb(node, results):
                record("gemm.rate_" + precision, round(r.tflops, 1), unit = "TFLOP/s", gpu = r.gpu)
            for r in results:
                if not r.completed and not r.wrong_values:
                    detail = fmt("its main tensor path went untested: gpush's own kernels do not reach it, and cuBLAS did not run in {}: {}", precision, r.error)
                    check("burn.main_path", False, warn = True, gpu = r.gpu, detail = detail, action = "install cuBLAS, or set CUDA_HOME, and test again")
                    devices.remove(r.gpu)

_BRIEF = 45 * time.second

def burn(node, duration):
    """Holds full power, judges the rate that was sustained and returns the results."""
    if duration > 2 * time.minute:
        # A GPU that is slow from the start is named now, not hours later. One that slows down is caught by the watch.
        brief_burn(node, _BRIEF)
        duration -= _BRIEF
    return _burn(node, duration, "worst_tflops")

def brief_burn(node, duration):
    """Is burn, judged by the median rate, so that a few slow seconds do not outweigh the rest."""
    return _burn(node, duration, "median_tflops")

def _burn(node, duration, field):
    results = absorb(node, stress.burn(duration, devices = node.gpus)) if node.gpus else []
    for r in results:
        rate = getattr(r, field)
        floor = node.p.min_tflops if node.p.min_tflops != None else burn_floor(r)
        detail = fmt("{} on {}, {} SMs, mean {:.1f}", r.precision, r.kernel, r.sms_seen, r.tflops)

        # If no such card has confirmed the floor, and no like GPU here reaches it, the floor may be what is wrong.
        doubtful = node.p.min_tflops == None and not r.floor_confirmed and max(like_rates(results, r, field) + [rate]) < (floor or 0)
        action = "this floor is an estimate: set min_tflops to make it a failure; " + SLOW if doubtful else SLOW
        check_floor("burn.rate", rate, floor, "TFLOP/s", r.gpu, action, detail = detail, warn = doubtful)
        if node.p.min_tflops == None:
            _check_per_clock(results, r, field)
        if r.power_w != None and r.power_limit_w != None:
            floor = r.power_limit_w * node.p.min_power_pct / 100
            action = "look for what held it back: locked clocks, heat or the power brake"
            check.at_least("burn.power", round(r.power_w, 1), round(floor, 1), warn = True, unit = "W", gpu = r.gpu, action = action)
        else:
            record("burn.power", r.power_w, unit = "W", gpu = r.gpu)
    check_among_like(node, "burn.like_gpus", results, field)
    return results

def _check_per_clock(results, r, field):
    """A low power limit lowers the floor of the rate, and the clock. It does not lower the work that an SM does in a cycle."""
    work = work_per_clock(r, field)
    if work == None or not r.floor or not r.peak_per_clock:
        return
    floor = r.floor.peak_share * r.peak_per_clock
    like = [work_per_clock(o, field) or 0 for o in results if o.gpu.name == r.gpu.name]
    doubtful = not r.floor_confirmed and max(like) < floor
    action = "this floor is an estimate: set min_tflops to judge the rate by your own; " + SLOW if doubtful else SLOW
    check_floor("burn.per_clock", work, floor, "operations per SM and cycle", r.gpu, action, detail = fmt("at {:.0f} MHz", r.sm_clock_mhz), warn = doubtful)

def links_can_share(node):
    """Reports whether stress.links, which has a process of its own, can run beside other load."""
    return all([node.before[d].compute_mode in (None, "default") for d in node.gpus])

def _start_links(node, duration):
    if len(node.gpus) < 2:
        return None
    if not links_can_share(node):
        check.skip("links.under_load", "in this compute mode a GPU takes only one process, and this takes two")
        return None

    # Kernels of two processes take turns, which would halve the burn. The copy engines work beside it.
    links = stress.links(duration + 15 * time.second, method = "engine", devices = node.gpus, background = True)
    links.wait_for_load()  # since the burn takes the memory that is left
    return links

def load_everything(node, duration):
    """Loads the tensor cores, the hot memory, the PCIe links, the links between GPUs, and the host's CPUs and memory at once. Returns the burn's results."""
    if not node.gpus:
        return []
    links = _start_links(node, duration)
    copies = bench.host_copy(together = True, duration = duration, devices = node.gpus, background = True)

    # A GPU with no memory of its own is testing the host's already.
    shares_memory = any([node.before[d].memory_total_bytes == None for d in node.gpus])
    cpus = stress.cpu(duration, memory = 0 if shares_memory else None, background = True)
    results = stress.burn(duration, memory_traffic = True, devices = node.gpus)
    cpus.stop()
    copies.stop()
    if links:
        absorb(node, links.stop())
    results = absorb(node, results)

    # The loads contend, so the rates scatter: only a gross gap is worth a warning.
    for r in results:
        like = like_rates(results, r, "tflops")
        if like:
            floor = round(0.7 * median(like), 1)
            check.at_least("burn.combined_rate", round(r.tflops, 1), floor, warn = True, unit = "TFLOP/s", gpu = r.gpu, action = SLOW)
    return results

def pulse(node, duration, period = time.second, duty = 0.5):
    """Swings all GPUs between idle and full power, in step, and returns the results."""
    return absorb(node, stress.pulse(duration, period, duty, devices = node.gpus)) if node.gpus else []
