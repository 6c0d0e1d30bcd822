"""What a run has done to the health counters and the sensors."""

load("actions.star", "COOLING", "POWER", "RESEAT", "RETURN")
load("health.star", "check_state", "check_temperatures")
load("xids.star", "check_new_xids")

def conclude(node):
    """Judges all that has changed since inspect."""
    after = {d: d.health() for d in node.devices}
    seconds = (time.now() - node.started) / time.second
    check_new_xids(node, after)
    for d, h in after.items():
        if h.error or node.before[d].error:
            continue
        check_state(node, d, h, again = True)
        _check_counters(node.p, d, node.before[d], h, max(seconds / 3600, 1))
        seen = node.seen[d]
        if seen["temp_c"] != None:
            check_temperatures(d, h, seen["temp_c"], seen["memory_temp_c"])
        _check_slowdown(node, d, h, seconds, "throttle.thermal", ["sw_thermal", "hw_thermal"], COOLING)
        _check_slowdown(node, d, h, seconds, "throttle.power_brake", ["hw_power_brake"], POWER)

def _growth(before, after):
    if before == None or after == None:
        return None
    return after - before if after >= before else after  # a counter that fell was reset

def _check_growth(name, count, limit, d, unit, action, detail = ""):
    """Fails a count above the limit, and warns of one above zero."""
    if count != None:
        few = 0 < count and count <= limit
        check.at_most(name, count, 0 if few else int(limit), warn = few, unit = unit, gpu = d, detail = detail, action = "watch it" if few else action)

def _check_counters(p, d, before, after, hours):
    correctable = _growth(before.ecc.correctable, after.ecc.correctable)
    where = [b.location for a, b in zip(before.ecc.locations, after.ecc.locations) if _growth(a.correctable, b.correctable)]
    _check_growth("ecc.correctable", correctable, p.max_correctable_per_hour * hours, d, "new errors", RETURN, "in " + ", ".join(where) if where else "")

    replays = _growth(before.pcie.replays, after.pcie.replays)
    if replays != None:
        check.at_most("pcie.replays", replays, int(p.max_pcie_replays_per_hour * hours), unit = "new replays", gpu = d, action = RESEAT)

    earlier = {l.link: l.errors for l in before.nvlinks}
    grown = [(_growth(earlier.get(l.link), l.errors), l.link) for l in after.nvlinks]
    grown = [g for g in grown if g[0] != None]
    if grown:
        count, link = max(grown)
        _check_growth("nvlink.errors", count, p.max_nvlink_errors, d, "new errors", RESEAT, fmt("on link {}", link) if count else "")

def _check_slowdown(node, d, after, seconds, name, reasons, action):
    sampled, slowed = 0, 0
    for reason in reasons:
        seen = node.seen[d]["throttle_s"].get(reason, 0)
        counted = _growth(getattr(node.before[d].throttled, reason + "_s"), getattr(after.throttled, reason + "_s"))
        sampled, slowed = max(sampled, seen), max(slowed, counted or seen)

    # The driver's counters are exact, but it takes a sample that saw the slowdown too to fail a GPU.
    pct = round(100 * slowed / seconds, 3) if slowed else 0
    brief = slowed > 0 and (pct <= node.p.max_slowdown_pct or not sampled)
    detail = fmt("slowed for {:.1f} s", slowed) if slowed else ""
    check(name, slowed == 0, value = pct, limit = node.p.max_slowdown_pct, warn = brief, unit = "% of the run", gpu = d, detail = detail, action = action)
