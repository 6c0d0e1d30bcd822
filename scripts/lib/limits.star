"""The default limits. Each is a parameter of the recipes that judge by it."""

HEALTH_LIMITS = {
    "expect_gpus": (None, "fail with fewer GPUs than this", "int"),
    "expect_nvlinks": (None, "fail a GPU with fewer NVLinks up than this; by default, than like GPUs", "int"),
    "expect_pcie_gen": (None, "fail a PCIe link below this generation", "int"),
    "expect_pcie_width": (None, "fail a PCIe link with fewer lanes than this", "int"),
    "xid_since": (24 * time.hour, "how far back in the kernel log to look for Xids"),
    "fatal_xids": ([48, 62, 64, 74, 79, 95, 119, 120, 140, 143], "past Xids that fail a GPU; the rest warn"),
    "application_xids": ([13, 31, 43, 45], "past Xids that are an application's fault"),
    "ignore_xids": ([], "Xids and SXids never to count, past or present", "list of int"),
}

LOAD_LIMITS = {
    "max_correctable_per_hour": (100, "new correctable ECC errors; fewer only warn, and a run counts as at least an hour"),
    "max_pcie_replays_per_hour": (1000, "new PCIe replays, counted likewise"),
    "max_nvlink_errors": (100, "new errors on one NVLink; fewer only warn"),
    "max_slowdown_pct": (2.0, "share of the run slowed by heat or the power brake; less only warns"),
    "warn_below_median_pct": (5.0, "warn of a rate this far below the median of like GPUs"),
    "max_below_median_pct": (10.0, "fail a rate this far below it"),
    "max_below_best_pct": (12.0, "or this far below the fastest like GPU"),
    "min_tflops": (None, "floor for the burn; by default derived from the GPU", "float"),
    "min_power_pct": (90.0, "warn if the burn draws less of the power limit"),
    "min_bandwidth_pct": (60.0, "floor for memory bandwidth, of the theoretical"),
    "min_coverage_pct": (90.0, "the memory test must reach this much of all memory"),
    "min_host_copy_pct": (50.0, "floor for host copies, of the PCIe link's raw rate"),
    "min_nvlink_copy_pct": (60.0, "floor for peer copies, of their NVLinks' raw rate"),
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
