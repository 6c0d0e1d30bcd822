"""The self-test, for a site's recipe to call."""

PARAMETERS = {"sm": (None, "which SM gets the wrong values; a random one by default", "int")}

def _on_sms(r):
    places = {}
    for f in r.faults:
        places.setdefault(fmt("SM {}", f.sm) if f.vote == "odd" else f.vote.replace("_", " "), []).append(f.unit)
    return fmt("planted on SM {}, found on {}", r.planted_sm, ", ".join([fmt("{} ({})", place, ", ".join(units)) for place, units in places.items()]))

def _on_all_sms(r):
    return fmt("planted on every SM, and the vote was: {}", ", ".join(set([f.vote.replace("_", " ") for f in r.faults])))

def _counted(r):
    return fmt("planted, and found {} wrong", r.wrong_values)

def selftest(**parameters):
    """Prints where each planted fault was found, and returns the GPUs' results by its name. Takes the parameters of `gpush selftest`."""
    p = resolve_params(PARAMETERS, parameters)
    sm = p.sm if p.sm != None else time.now().unix_nano // 1000000 % 1000
    found = {}

    def show(name, results, where):
        found.setdefault(name, []).extend(results)
        for r in results:
            if r.wrong_values:
                print(fmt("{}: {}: {}", r.gpu, name, where(r)))

    # One flipped bit, above 4 GiB where there is that much, so that no offset can have been cut to 32 bits.
    for d in gpu.devices():
        free = d.health().memory_free_bytes or 8 * GiB
        offset, bit = (4 * GiB if free > 6 * GiB else 0) + 8 * 12345 * (sm % 1000), sm % 64
        results = stress.memory(passes = 1, patterns = ["address"], plant_offset = offset, plant_bit = bit, devices = [d])
        show("memory", results, lambda r: fmt("planted at {:#x} bit {}, found at {:#x} bit {}", offset, bit, r.errors[0].offset, r.errors[0].bits[0]))

    # One wrong bit in one sum, in mid-launch, in every burn kernel that the GPU has.
    burns = stress.burn("100ms", plant_sm = sm)
    show("burn", burns, _on_sms)
    for path, precisions in [
        ("wgmma", ["fp16", "tf32", "fp8", "int8"]),
        ("mma", ["bf16", "fp16", "tf32", "fp8", "int8", "fp64"]),
        ("fma", ["fp32", "fp64"]),
    ]:
        for precision in precisions:
            show(fmt("burn {} {}", path, precision), stress.burn("100ms", precision, kernel = path, plant_sm = sm, optional = True), _on_sms)
    show("units", stress.units("100ms", plant_sm = sm), _on_sms)

    # The vote's other cases: two odd SMs, a wrong known answer, all SMs wrong alike, and no majority.
    for kind, where in [("two", _on_sms), ("anchor", _on_sms), ("alike", _on_all_sms), ("split", _on_all_sms)]:
        show("burn, " + kind, stress.burn("100ms", plant_sm = sm, plant_kind = kind), where)
        show("units, " + kind, stress.units("100ms", plant_sm = sm, plant_kind = kind), where)

    # One flipped bit in each kind of copy, in cuBLAS's products and on the host.
    show("device copy", bench.memory(plant = True), _counted)
    for method in ["engine", "kernel"]:
        show("host copy by " + method, bench.host_copy(method = method, plant = True), _counted)
        show("peer copy by " + method, bench.peer_copy(method = method, pairs = [(d, d) for d in gpu.devices()], plant = True), _counted)
    if gpu.count() > 1:
        show("links", stress.links("100ms", plant = True), _counted)
        show("all-reduce", bench.all_reduce(["1MiB"], plant = True), _counted)
    show("gemm", stress.gemm("100ms", "fp32", size = 1024, plant = True, optional = True), _counted)
    stress.cpu("100ms", cores = 1, plant = True)

    # One wrong answer from the unrolled launcher. It runs in this process, so it comes last and only on GPUs that work.
    for d in [r.gpu for r in burns if not r.error]:
        if not kernel.unrolled().run(d, plant = True).verified:
            print(fmt("{}: unrolled: planted, and found", d))
    return found
