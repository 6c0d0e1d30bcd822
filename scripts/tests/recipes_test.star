"""Each shipped recipe passes a healthy node and fails on what it is there to find."""

def run(recipe, faults = [], node = "h100x2", **params):
    return sim.run(recipe, node = node, faults = faults, params = params)

def with_status(r, status):
    return sorted(set([c.name for c in r.checks if c.status == status]))

def finds(recipe, fault, name, **params):
    assert.eq(run(recipe, **params).verdict, "pass")
    r = run(recipe, [fault], **params)
    assert.eq([g.verdict for g in r.gpus], ["fail", "pass"])
    assert.contains(with_status(r, "fail"), name)
    return r

def test_burnin_runs_every_phase_and_pulses_only_on_request():
    phases = ["bench.memory", "bench.host_copy", "bench.peer_copy", "stress.memory", "stress.units", "stress.burn", "stress.cpu", "stress.links", "bench.all_reduce"]
    r = run("burnin", duration = "30s")
    assert.eq(set([s.name for s in r.steps]), set(phases))
    assert.true(max([s.to_s - s.from_s for s in r.steps]) > 14, "the burn gets half of the run")
    assert.contains([s.name for s in run("burnin", duration = "30s", pulse = "Yes").steps], "stress.pulse")

def test_burnin_expectations():
    for name, value, check_name in [
        ("expect_gpus", 3, "gpu.count"),
        ("expect_nvlinks", 19, "nvlink.up"),
        ("min_tflops", 1000, "burn.rate"),
        ("min_nvlink_copy_pct", 95, "peer_copy.rate"),
    ]:
        assert.eq(with_status(run("burnin", duration = "20s", **{name: value}), "fail"), [check_name])
    assert.eq(with_status(run("burnin", duration = "20s", min_coverage_pct = 99.9), "error"), ["memory.coverage"])

def test_an_expected_link_moves_its_floors():
    assert.contains(with_status(run("burnin", duration = "20s", expect_pcie_gen = 6), "fail"), "pcie.gen")
    assert.eq(run("burnin", ["pcie-width:gpu=all"], duration = "20s", expect_pcie_width = 8).verdict, "pass")

def test_an_unknown_gpu_runs_with_a_stated_skip():
    r = run("burnin", node = "futurex1", duration = "20s")
    assert.eq(r.verdict, "pass")
    assert.contains(with_status(r, "skip"), "burn.rate")
    assert.contains(with_status(r, "pass"), "memory.bandwidth")

def test_ignored_xids():
    assert.eq(run("burnin", ["xid:code=94", "old-xid:code=79"], duration = "20s", ignore_xids = "79, 94").verdict, "pass")

def test_health():
    assert.eq(finds("health", "remap-pending", "remap.pending").steps, [])
    finds("health", "pcie-width", "pcie.width")
    finds("health", "thermal", "throttle.now")
    assert.eq(run("health", node = "a100pciex2").verdict, "pass", "an idle link at Gen1 is normal")
    assert.eq(run("health", ["bad-sensor"]).verdict, "pass")
    assert.eq(run("health", ["mig", "nvlink-down:link=all"]).exit_code, 3)
    assert.eq(run("health", ["missing:gpu=1"], node = "containerx2").verdict, "fail")
    assert.eq(run("health", ["missing:gpu=7"], node = "containerx2").verdict, "pass", "it judges only what it was given")

def test_health_starts_cuda_only_on_request():
    assert.eq(run("health", ["init"]).verdict, "pass")
    assert.contains(with_status(run("health", cuda = True), "pass"), "cuda.starts")
    r = run("health", ["init:code=802"], cuda = True)
    assert.eq((r.exit_code, with_status(r, "error")), (3, ["cuda.starts"]))
    assert.contains(r.reason, "Fabric Manager")

def test_a_past_xid_fails_health_only_with_a_bad_state():
    assert.eq(with_status(run("health", ["old-xid:code=48"]), "warn"), ["xid.past"])
    assert.contains(with_status(run("health", ["old-xid:code=48", "needs-reset"]), "fail"), "xid.past")
    assert.eq(with_status(run("health", ["old-xid:code=48"], xid_since = "30m"), "warn"), [])

def test_memtest():
    assert.contains(finds("memtest", "stuck-bit:offset=0x200000008,bit=9", "memory.results").output, "0x200000008")
    finds("memtest", "alias", "memory.results", patterns = "walking_address")
    finds("memtest", "stuck-bit", "memory.results", patterns = "bit_fade", wait = "5m")

def test_memtest_backs_off_when_memory_comes_in_pieces():
    r = run("memtest", ["cuda-error:call=cuMemAlloc,code=2,skip=2,times=3", "stuck-bit:offset=70GiB"], patterns = "address")
    assert.eq([c.value for c in r.checks if c.name == "memory.coverage"], [99.2, 99.2])
    assert.contains(r.reason, "0x1180000000")

def test_memtest_that_gets_little_memory_does_not_pass():
    assert.eq(run("memtest", ["cuda-error:call=cuMemAlloc,code=2,skip=2"]).exit_code, 3)

def test_memtest_leaves_a_shared_host_its_memory():
    r = run("memtest", node = "gb10x1", patterns = "address")
    assert.eq(r.verdict, "pass")
    assert.contains(r.output, "102.")  # GiB, of 119.7

def test_bandwidth():
    finds("bandwidth", "pcie-gen", "host_copy.to_gpu", sweep = True)

def test_p2p():
    finds("p2p", "peer-corrupt", "peer_copy.results", method = "kernel")
    assert.contains(run("p2p", node = "geforcex2").output, "host")
    assert.contains(run("p2p", node = "h100x1").output, "self")

def test_flops():
    finds("flops", "nan", "flops.results", size = 512, duration = "200ms")
    assert.eq(with_status(run("flops", node = "a100pciex1", size = 512, duration = "200ms"), "skip"), ["flops.completed"])
    assert.eq(run("flops", node = "a100pciex1", precisions = "fp8").exit_code, 3)

def test_a_driver_too_old_for_fp8_is_a_skip():
    r = run("flops", ["cuda-error:call=cuModuleLoadData,code=222,times=1"], "geforcex1", precisions = "fp8,int8", duration = "200ms")
    assert.eq((r.verdict, with_status(r, "skip")), ("pass", ["flops.completed"]))

def test_sdc():
    r = finds("sdc", "sm-wrong:sm=5", "units.results", duration = "1m")
    assert.eq(with_status(r, "fail"), ["burn.results", "gemm.results", "units.results"])

def test_pulse():
    finds("pulse", "power-brake", "throttle.power_brake", duration = "6s")

def test_soak():
    finds("soak", "remap-failed:at=2d", "remap.failed", duration = "3d", cycles = 2)
    assert.eq(run("soak", ["nvml-error:at=30s"], duration = "2m", cycles = 2).exit_code, 3)

def test_selftest():
    finds("selftest", "no-work", "burn.completed")
    assert.contains(with_status(run("selftest", ["sm-wrong:sm=9"], sm = 3), "fail"), "burn.planted")
    assert.contains(with_status(run("selftest"), "pass"), "unrolled.planted")

def test_a_gpu_with_wrong_values_keeps_its_rates_and_its_count():
    r = run("burnin", ["sm-wrong"], node = "h100x1", duration = "2m")
    assert.eq([c.status for c in r.checks if c.name in ("burn.rate", "burn.power")], ["pass", "pass"])
    assert.contains([f.name for f in r.records], "burn.rate_fp8")
    assert.true(max([c.value for c in r.checks if c.name == "burn.results"]) > 10)

def test_every_copy_over_a_link_is_verified():
    def damaged(fault, call):
        return sim.run("copies.star", node = "h100x2", faults = [fault], params = {"call": call}).verdict == "fail"

    # The set-up, the whole first round, the latency's small copies, and the last round.
    for skip in list(range(14)) + [100, 268, 304]:
        assert.true(damaged(fmt("host-corrupt:skip={},times=1", skip), "engine"), fmt("host copy {}", skip))
    assert.true(not damaged("host-corrupt:skip=305", "engine"), "there are no more copies than that")
    for skip in range(13):
        assert.true(damaged(fmt("host-corrupt:skip={},times=1", skip), "kernel"), fmt("kernel copy {}", skip))
        assert.true(damaged(fmt("peer-corrupt:skip={},times=1", skip), "peer"), fmt("peer copy {}", skip))
    for skip in [4, 100, 203, 204, 600]:
        assert.true(damaged(fmt("host-corrupt:skip={},times=1", skip), "small"), fmt("small copy {}", skip))

def test_blackwell_burns_in_through_cublas_too():
    r = run("burnin", node = "b200x1", duration = "20s")
    records = set([f.name for f in r.records])
    assert.eq((r.verdict, with_status(r, "warn")), ("pass", []))
    assert.true("gemm.rate_bf16" in records and "gemm.rate_fp8" in records)
    assert.true("burn.rate_fp8" not in records, "its own FP8 kernel runs as FP16")
    assert.eq([f.name for f in run("flops", node = "b200x1", precisions = "fp8", size = 512, duration = "200ms").records if not f.name.startswith("counter.")], [])
    assert.true("stress.gemm" not in [s.name for s in run("burnin", duration = "20s").steps])

def test_volta_gets_a_tensor_burn():
    r = run("burnin", node = "v100x1", duration = "20s")
    assert.eq(r.verdict, "pass")
    assert.contains([c.detail for c in r.checks if c.name == "burn.rate"][0], "fp16 on mma")

def test_an_unconfirmed_floor_fails_only_when_it_is_asked_for():
    assert.contains(with_status(run("burnin", ["slow"], node = "v100x1", duration = "20s", min_tflops = 60), "fail"), "burn.rate")
