"""Show that gpush's checks can fail: plant a fault for each verifier to find.

The kernels are those of the burn-in. Each workload records NAME.planted, which
passes only if it finds the fault where it was put, and nothing else.
"""

p = params(sm = (None, "which SM gets the wrong values; a random one by default", "int"))

sm = p.sm if p.sm != None else time.now().unix_nano // 1000000 % 1000

def show(name, results, where):
    for r in results:
        if r.wrong_values:
            print(fmt("{}: {}: {}", r.gpu, name, where(r)))

def on_sms(r):
    return fmt("planted on SM {}, found on {}", r.planted_sm, ", ".join([fmt("SM {} ({})", f.sm, f.unit) for f in r.faults]))

def counted(r):
    return fmt("planted, and found {} wrong", r.wrong_values)

# One flipped bit, above 4 GiB where there is that much, so that no offset can have been cut to 32 bits.
for d in gpu.devices():
    free = d.health().memory_free_bytes or 8 * GiB
    offset, bit = (4 * GiB if free > 6 * GiB else 0) + 8 * 12345 * (sm % 1000), sm % 64
    results = stress.memory(passes = 1, patterns = ["address"], plant_offset = offset, plant_bit = bit, devices = [d])
    show("memory", results, lambda r: fmt("planted at {:#x} bit {}, found at {:#x} bit {}", offset, bit, r.errors[0].offset, r.errors[0].bits[0]))

# One accumulator that is off by one, in mid-launch, in every burn kernel that the GPU has.
show("burn", stress.burn("100ms", plant_sm = sm), on_sms)
for path, precisions in [
    ("wgmma", ["fp16", "tf32", "fp8", "int8"]),
    ("mma", ["bf16", "fp16", "tf32", "fp8", "int8", "fp64"]),
    ("fma", ["fp32", "fp64"]),
]:
    for precision in precisions:
        show(fmt("burn {} {}", path, precision), stress.burn("100ms", precision, kernel = path, plant_sm = sm, optional = True), on_sms)
show("units", stress.units("100ms", plant_sm = sm), on_sms)

# One flipped bit in each kind of copy, in cuBLAS's products and on the host.
show("device copy", bench.memory(plant = True), counted)
show("host copy", bench.host_copy(plant = True), counted)
show("peer copy", bench.peer_copy(pairs = [(d, d) for d in gpu.devices()], plant = True), counted)
show("gemm", stress.gemm("100ms", "fp32", size = 1024, plant = True, optional = True), counted)
stress.cpu("100ms", cores = 1, plant = True)
