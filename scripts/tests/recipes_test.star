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
    phases = ["bench.memory", "bench.host_copy", "bench.peer_copy", "stress.memory", "stress.units", "stress.burn", "stress.cpu"]
    r = run("burnin", duration = "30s")
    assert.eq(set([s.name for s in r.steps]), set(phases))
    assert.true(max([s.to_s - s.from_s for s in r.steps]) > 15, "the burn gets most of the run")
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
