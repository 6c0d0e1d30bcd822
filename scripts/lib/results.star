"""What every phase does with its results."""

load("actions.star", "SLOW")
load("health.star", "SLOWDOWNS", "check_alone")

def absorb(node, results, drop = True):
    """Notes the sensors of a workload's results, and returns those whose figures are fit to judge.

    Wrong values do not spoil the figures. A GPU that is no longer usable gets no more load, and its check says why.
    With drop = False it stays, unless another process is on it.
    """
    fit = []
    for r in results:
        seen = node.seen[r.gpu]
        for name in ("temp_c", "memory_temp_c"):
            readings = [t for t in (seen[name], getattr(r, name)) if t != None]
            seen[name] = max(readings) if readings else None
        margins = [m for m in (seen["temp_margin_c"], r.temp_margin_c) if m != None]
        seen["temp_margin_c"] = min(margins) if margins else None
        for reason, seconds in r.throttle_s.items():
            seen["throttle_s"][reason] = seen["throttle_s"].get(reason, 0) + seconds
        alone = check_alone(node, r.gpu, r.other_processes)
        if r.completed and alone:
            fit.append(r)
        if not r.usable and (drop or not alone) and r.gpu in node.gpus:
            node.gpus.remove(r.gpu)
    return fit

def _slowed_by(r):
    reasons = [reason for reason in r.throttle if reason in SLOWDOWNS]
    return "; slowed by " + ", ".join(reasons) if reasons else ""

def like_rates(results, r, field):
    """Returns the rates of the other GPUs of r's model, as they would be at r's power limit."""
    return [getattr(o, field) * _power_share(r, o) for o in results if o.gpu != r.gpu and o.gpu.name == r.gpu.name]

def _power_share(r, other):
    """Returns the least share of other's rate that a GPU should keep under r's lower power limit.

    A rate falls more slowly than the power above idle does, since the voltage falls too.
    """
    if r.power_limit_w == None or other.power_limit_w == None or r.power_limit_w >= other.power_limit_w:
        return 1.0
    idle = _IDLE_SHARE * other.power_limit_w
    return max(r.power_limit_w - idle, 1) / (other.power_limit_w - idle)

# Of the power limit: what a GPU draws with a context and no work, at most.
_IDLE_SHARE = 0.2

def work_per_clock(r, field):
    """Returns the operations of one SM in one cycle of its measured clock, for a result of stress.burn, or None."""
    return getattr(r, field) * 1e6 / r.sm_count / r.sm_clock_mhz if r.sm_clock_mhz else None

def _only_capped(results, r, field):
    """Reports whether a small card is slow only because its power limit holds its clock down.

    Sound cards of one model draw more or less power at one clock. Sinha and others (arXiv 2208.11035) saw them differ by 22%.
    """
    if not hasattr(r, "sm_count") or not r.power_w or not r.power_limit_w or r.power_limit_w > 300:
        return False
    capped = "sw_power_cap" in r.throttle and r.power_w >= 0.9 * r.power_limit_w and not _slowed_by(r)
    like = [work_per_clock(o, field) or 0 for o in results if o.gpu != r.gpu and o.gpu.name == r.gpu.name]
    return capped and (work_per_clock(r, field) or 0) >= 0.95 * median(like)

def check_among_like(node, name, results, field):
    """Judges each GPU's rate by those of like GPUs."""
    p = node.p
    for r in results:
        like = like_rates(results, r, field)
        if not like:
            check.skip(name, "there is no like GPU to compare it with", gpu = r.gpu)
            continue
        below_median = 100 * (1 - getattr(r, field) / median(like))
        below_best = 100 * (1 - getattr(r, field) / max(like))
        below, limit, whom, warn = below_median, p.max_below_median_pct, "the median of like GPUs", False
        if below_median <= limit and below_best > p.max_below_best_pct:
            below, limit, whom = below_best, p.max_below_best_pct, "the fastest like GPU"
        elif below_median <= limit and below_median > p.warn_below_median_pct:
            limit, warn = p.warn_below_median_pct, True
        detail = "against " + whom + _slowed_by(r) if below > limit else ""
        action = SLOW
        if below > limit and below <= p.max_capped_below_pct and _only_capped(results, r, field):
            warn, detail = True, detail + "; its work per clock is normal, and its power limit holds the clock down"
            action = "sound cards of this kind differ so; max_capped_below_pct=0 makes it a failure"
        check.at_most(name, round(below, 2), limit, warn = warn, unit = "% slower", gpu = r.gpu, detail = detail, action = action)

def check_floor(name, value, floor, unit, d, action, peer = None, detail = "", warn = False):
    """Judges a rate by its floor. Where none is known it keeps the figure and states the skip."""
    if floor == None:
        record(name, round(value, 1), unit = unit, gpu = d)
        check.skip(name, "no floor is known for this GPU", gpu = d)
    else:
        check.at_least(name, round(value, 1), round(floor, 1), unit = unit, gpu = d, peer = peer, detail = detail, action = action, warn = warn)

def share_of(whole, pct):
    """Returns pct percent of whole, which may be None."""
    return None if whole == None else whole * pct / 100

def sweep(first, last, factor):
    """Returns the sizes from first to last, each so many times the one before."""
    if not 0 < first or not first <= last:
        fail("want a min_size above 0, and a max_size that is no smaller")
    sizes = []
    while first < last:
        sizes.append(first)
        first *= factor
    return sizes + [last]
