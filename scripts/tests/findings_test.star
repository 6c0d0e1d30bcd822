"""Findings come when they happen, and are not lost when a run ends early."""

def run(recipe, faults, node = "h100x4", params = {}, **options):
    return sim.run(recipe, node = node, faults = faults, params = params, **options)

def snippet(name, faults = [], **options):
    return run("snippets.star", faults, "h100x2", {"name": name}, **options)

def found(r, name, status = "fail"):
    checks = [c for c in r.checks if c.name == name and c.status == status]
    assert.true(checks, fmt("no {} is {}: {}", name, status, r.reason))
    return checks[0]

def failed(r):
    return [p.id for p in r.parts if p.verdict == "fail"]

def test_a_run_that_times_out_keeps_its_findings():
    r = run("burnin", ["ecc-uncorrectable:gpu=2,at=30m"], params = {"duration": "4h"}, timeout = "3h")
    c = found(r, "ecc.uncorrectable")
    assert.eq((r.exit_code, failed(r), c.part, c.gpu), (1, ["gpu2"], "gpu2", 2))
    assert.true(1800 <= c.at_s and c.at_s <= 1860, str(c.at_s))

def test_an_xid_has_its_own_time_and_line():
    c = found(run("burnin", ["xid:gpu=2,code=48,at=3m"]), "xid.new")
    assert.true(179 <= c.at_s and c.at_s <= 181, str(c.at_s))
    assert.contains(c.detail, "NVRM: Xid (PCI:0000:32:00): 48")

def test_an_xid_is_dated_without_the_kernel_log():
    c = found(run("burnin", ["xid:code=48,at=3m", "no-kernel-log"], "h100x1"), "xid.new")
    assert.true(180 <= c.at_s and c.at_s <= 182, str(c.at_s))

def test_a_script_that_forgets_to_look_cannot_pass():
    for name, fault, check_name in [
        ("burn", "xid:code=79,at=5s", "xid.new"),
        ("memory", "ecc-uncorrectable:at=5s", "ecc.uncorrectable"),
        ("memory", "remap-failed:at=19900ms", "remap.failed"),
        ("burn", "needs-reset:at=5s", "gpu.recovery_action"),
        ("burn", "nvlink-down:at=5s", "nvlink.up"),
        ("burn", "pcie-width:at=5s", "pcie.width"),
    ]:
        r = snippet(name, [fault])
        assert.eq((found(r, check_name).part, failed(r)), ("gpu0", ["gpu0"]))

def test_a_limit_that_no_recipe_has_set_only_warns():
    r = snippet("burn", ["ecc-storm", "thermal"])
    assert.eq(r.verdict, "pass")
    found(r, "ecc.correctable", "warn")
    found(r, "throttle.thermal", "warn")

def test_limits_are_the_recipes():
    assert.eq(run("burnin", ["ecc-few"], "h100x1", {"duration": "1m", "max_correctable_per_hour": 0}).verdict, "fail")
    assert.eq(run("burnin", ["ecc-storm"], "h100x1", {"duration": "1m", "max_correctable_per_hour": "1G"}).verdict, "pass")

def test_a_bad_hour_is_not_averaged_away():
    for fault in ["thermal:gpu=1,at=6d21h", "thermal:gpu=1,at=3d,for=1h"]:
        r = run("burnin", [fault], "h100x2", {"duration": "7d"})
        assert.eq((found(r, "throttle.thermal").part, failed(r)), ("gpu1", ["gpu1"]))
    r = run("burnin", ["slow:gpu=1,factor=0.5,at=2h,for=10m"], "h100x2", {"duration": "8h"})
    assert.eq((found(r, "burn.steady").part, failed(r)), ("gpu1", ["gpu1"]))

def test_a_slowdown_that_lasts_to_the_end_fails():
    assert.contains(found(run("burnin", ["thermal:at=597s"], "h100x1"), "throttle.thermal").detail, "still at the end")

def test_a_link_that_falls_back_late_fails():
    r = run("burnin", ["pcie-width:gpu=1,width=1,at=10s"], "h100x8", {"duration": "20s"})
    assert.eq((found(r, "pcie.width").part, failed(r)), ("gpu1", ["gpu1"]))

def test_a_gpu_that_slows_late_in_a_soak_fails():
    assert.eq(failed(run("soak", ["slow:gpu=1,factor=0.3,at=7h30m"], "h100x2", {"cycles": 4})), ["gpu1"])

def test_flops_judges_its_rates():
    short = {"size": 512, "duration": "200ms"}
    assert.eq(failed(run("flops", ["slow:factor=0.1"], "h100x1", short)), ["gpu0"])
    assert.eq(failed(run("flops", ["slow:factor=0.8"], "h100x3", short)), ["gpu0"])

def test_a_lower_power_limit_is_allowed_for_and_no_more():
    brief = {"duration": "1m"}
    r = run("burnin", ["power-limit:gpu=1,factor=0.99", "slow:gpu=1,factor=0.72"], params = brief)
    assert.eq((found(r, "burn.like_gpus").part, failed(r)), ("gpu1", ["gpu1"]))
    for factor in [0.99, 0.7, 0.4]:
        assert.eq(run("burnin", [fmt("power-limit:gpu=1,factor={}", factor)], "h100x2", brief).verdict, "pass")

def test_a_job_that_nobody_waits_for_warns():
    assert.contains(found(snippet("abandoned"), "burn.cut_short", "warn").detail, "cut short")
    assert.eq(snippet("abandoned", strict = True).exit_code, 3)
    assert.eq(snippet("stopped", strict = True).exit_code, 0)

def test_a_value_too_large_for_a_report_is_refused():
    r = snippet("large")
    assert.eq((r.exit_code, r.records), (2, []))
    assert.contains(r.message, "the limit is 4 MiB")

def test_a_parameter_out_of_range_is_a_mistake():
    for name, value in [("expect_pcie_gen", 9), ("max_correctable_per_hour", -1), ("min_power_pct", 900), ("ignore_xids", "-1"), ("slowdown_window", 0)]:
        r = run("burnin", [], params = {name: value})
        assert.eq((r.exit_code, r.checks), (2, []))
        assert.contains(r.message, name)

def test_fail_fast_stops_all_load():
    r = run("burnin", ["remap-failed:gpu=1,at=10m"], "h100x2", {"duration": "1h"}, fail_fast = True)
    assert.eq((r.exit_code, r.cause, [g.verdict for g in r.gpus]), (1, "fail_fast", ["error", "fail"]))
    assert.true(r.ended - r.started < 11 * time.minute)
    assert.eq(run("burnin", [], "h100x1", {"duration": "20s"}, fail_fast = True).exit_code, 0)

def test_checks_about_other_parts():
    r = snippet("parts")
    assert.eq([(p.id, p.kind, p.verdict) for p in r.parts], [
        ("gpu0", "gpu", "pass"),
        ("gpu1", "gpu", "fail"),
        ("mlx5_0", "adapter", "fail"),
        ("cpu1", "socket", "pass"),
        ("psu 2", "other", "fail"),
    ])
    assert.eq([(c.part, c.gpu) for c in r.checks if c.name == "site.node"], [(None, None)])
    assert.eq([f.part for f in r.records], ["psu 2"])

def test_a_bad_core_fails_its_socket_alone():
    r = run("burnin", ["cpu-wrong:core=12"], "h100x1", {"duration": "20s"})
    assert.eq((r.exit_code, failed(r)), (1, ["cpu1"]))

def test_a_site_gives_its_own_advice():
    assert.eq(found(snippet("advice", ["remap-failed"]), "remap.failed").action, "open a ticket")
