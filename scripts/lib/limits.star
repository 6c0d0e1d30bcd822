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

# The floor for the BF16 burn (FP32 on fma), by kernel and compute capability: a
# share of the theoretical rate or, if that is less, so many TFLOP/s for each watt
# of the power limit above what the card draws when idle. Only 9.0 is confirmed
# on hardware; the others leave room for the slowest card of their family.
_BURN_FLOORS = {
    # (share, TFLOP/s per W, idle W)
    "wgmma 9.0": (0.55, 1.05, 120),
    "mma 9.0": (0.38, 0.7, 120),
    "mma 8.0": (0.55, 0.6, 60),
    "mma 8.6": (0.3, 0.3, 25),
    "mma 8.9": (0.3, 0.5, 25),
    "mma 10.0": (0.12, 0.4, 150),
    "mma 12.0": (0.3, 0.4, 25),
    "fma 6.0": (0.4, 0.02, 25),
    "fma 6.1": (0.4, 0.02, 10),
    "fma 7.0": (0.4, 0.03, 25),
    "fma 7.5": (0.4, 0.03, 15),
}

def burn_floor(r):
    """Returns the least TFLOP/s for a result of stress.burn, or None if none is known."""
    floor = _BURN_FLOORS.get(r.kernel + " " + r.capability)

    # The 9.0 parts with few SMs also have slower tensor cores, by an amount that no attribute shows.
    if not floor or r.peak_tflops == None or (r.capability == "9.0" and r.sm_count < 100):
        return None
    share, per_watt, idle_w = floor
    if r.power_limit_w == None:
        return share * r.peak_tflops
    return min(share * r.peak_tflops, per_watt * max(r.power_limit_w - idle_w, 0))

_LANE_GBYTE_S = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}

def pcie_gbyte_s(gen, width):
    """Returns a PCIe link's raw rate one way, or None if it is not known."""
    return _LANE_GBYTE_S[gen] * width if gen in _LANE_GBYTE_S and width else None
