"""The default limits. Each is a parameter of the recipes that judge by it."""

_WATCH = check.limits
_COUNT = (0, None)
_PERCENT = (0, 100)

HEALTH_LIMITS = {
    "expect_gpus": (None, "fail with fewer GPUs than this", "int", _COUNT),
    "expect_nvlinks": (None, "fail a GPU with fewer NVLinks up than this; by default, than its platform should have", "int", _COUNT),
    "expect_pcie_gen": (None, "fail a PCIe link below this generation", "int", (1, 6)),
    "expect_pcie_width": (None, "fail a PCIe link with fewer lanes than this", "int", (1, 32)),
    "expect_driver": ([], "fail on a driver other than these; 580 stands for any 580.x"),
    "expect_vbios": ([], "fail a GPU whose VBIOS is none of these"),
    "expect_ib_ports": (None, "fail with fewer active InfiniBand or RoCE ports than this", "int", _COUNT),
    "expect_ib_gbit_s": (None, "fail a port below this rate; by default, below that of like ports", "float", _COUNT),
    "max_retired_pages": (_WATCH.max_retired_pages, "memory pages that a GPU may have retired in its life", "int", _COUNT),
    "max_uncorrectable_remaps": (_WATCH.max_uncorrectable_remaps, "memory rows that it may have remapped for uncorrectable errors", "int", _COUNT),
    "xid_since": (24 * time.hour, "how far back in the kernel log to look for Xids"),
    "fatal_xids": (_WATCH.fatal_xids, "past Xids that fail a GPU; the rest warn", "list of int", _COUNT),
    "application_xids": (_WATCH.application_xids, "past Xids that are an application's fault", "list of int", _COUNT),
    "ignore_xids": (_WATCH.ignore_xids, "Xids and SXids never to count, past or present", "list of int", _COUNT),
}

LOAD_LIMITS = {
    "max_correctable_per_hour": (_WATCH.max_correctable_per_hour, "new correctable ECC errors in any one hour; fewer only warn", "int", _COUNT),
    "max_pcie_replays_per_hour": (_WATCH.max_pcie_replays_per_hour, "new PCIe replays, or correctable AER errors, in any one hour", "int", _COUNT),
    "max_nvlink_retries_per_s": (_WATCH.max_nvlink_retries_per_s, "CRC errors and replays on one NVLink, over any minute; fewer only warn", "float", _COUNT),
    "max_nvlink_errors": (None, "a limit for their total in the run, in place of that rate", "int", _COUNT),
    "max_ib_errors_per_hour": (_WATCH.max_ib_errors_per_hour, "new errors on an adapter's port in any one hour; fewer only warn", "int", _COUNT),
    "max_dimm_errors_per_hour": (_WATCH.max_dimm_errors_per_hour, "new correctable errors of a DIMM in any one hour; fewer only warn", "int", _COUNT),
    "max_slowdown_pct": (_WATCH.max_slowdown_pct, "share of any slowdown_window slowed by heat or the power brake; less only warns", "float", _PERCENT),
    "slowdown_window": (_WATCH.slowdown_window, "the stretch of time that max_slowdown_pct is a share of", "duration", ("1s", None)),
    "warn_rate_drop_pct": (_WATCH.warn_rate_drop_pct, "warn if 20 s of the burn run this far below the GPU's own best", "float", _PERCENT),
    "max_rate_drop_pct": (_WATCH.max_rate_drop_pct, "fail if they run this far below it", "float", _PERCENT),
    "warn_below_median_pct": (5.0, "warn of a rate this far below the median of like GPUs", "float", _PERCENT),
    "max_below_median_pct": (10.0, "fail a rate this far below it", "float", _PERCENT),
    "max_below_best_pct": (12.0, "or this far below the fastest like GPU", "float", _PERCENT),
    "max_capped_below_pct": (25.0, "up to this far below, only warn of a card of up to 300 W that its power limit holds back", "float", _PERCENT),
    "max_peer_below_pct": (15.0, "fail NVLink copies, or all-reduces, this far below the fastest like pair", "float", _PERCENT),
    "min_tflops": (None, "floor for the burn; by default derived from the GPU", "float", _COUNT),
    "min_power_pct": (90.0, "warn if the burn draws less of the power limit", "float", _PERCENT),
    "min_bandwidth_pct": (60.0, "floor for memory bandwidth, of the theoretical", "float", _PERCENT),
    "min_coverage_pct": (90.0, "the memory test must reach this much of all memory", "float", _PERCENT),
    "min_host_copy_pct": (50.0, "floor for host copies, of the PCIe link's raw rate", "float", _PERCENT),
    "min_nvlink_copy_pct": (60.0, "floor for peer copies, of their NVLinks' raw rate", "float", _PERCENT),
    "min_bus_pct": (50.0, "floor for the all-reduce's bus bandwidth, of the NVLinks' raw rate", "float", _PERCENT),
    "min_memory_gbyte_s": (None, "a contract's floor for memory bandwidth, in place of the derived one", "float", _COUNT),
    "min_host_copy_gbyte_s": (None, "likewise for host copies, each way", "float", _COUNT),
    "min_peer_copy_gbyte_s": (None, "likewise for copies between any two GPUs", "float", _COUNT),
    "min_bus_gbyte_s": (None, "likewise for the bus bandwidth of NCCL's all-reduce", "float", _COUNT),
}

LIMITS = HEALTH_LIMITS | LOAD_LIMITS

def burn_floor(r):
    """Returns the least TFLOP/s for a result of stress.burn, or None if none is known.

    It is a share of the theoretical rate or, if that is less, so many TFLOP/s for
    each watt of the power limit above idle. gpu.architectures() has the figures.
    """
    if not r.floor or r.peak_tflops == None:
        return None
    by_peak = r.floor.peak_share * r.peak_tflops
    if r.power_limit_w == None:
        return by_peak
    return min(by_peak, r.floor.tflops_per_w * max(r.power_limit_w - r.floor.idle_w, 0))

_LANE_GBYTE_S = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}

def pcie_gbyte_s(gen, width):
    """Returns a PCIe link's raw rate one way, or None if it is not known."""
    return _LANE_GBYTE_S[gen] * width if gen in _LANE_GBYTE_S and width else None
