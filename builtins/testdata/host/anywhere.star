# What holds on any node with a GPU, real or simulated.
info, stats = host.info(), host.cpu_stats()
assert.true(info.name)
assert.eq(len(stats), info.cores)
assert.true(all([s.idle + s.user > 0 for s in stats]))
memory = host.memory()
assert.true(0 < memory.available_bytes and memory.available_bytes <= memory.total_bytes)

start = time.now()
busy = host.cpu_utilizations(interval = "200ms")
assert.true(time.now() - start >= 200 * time.millisecond)
assert.eq(busy.keys(), [s.core for s in stats])
assert.true(all([u == None or 0 <= u and u <= 100 for u in busy.values() + [host.cpu_utilization()]]))
assert.eq(host.cpu_utilizations([stats[0].core], "20ms").keys(), [stats[0].core])
assert.eq(len(host.cpu_utilizations("all", "20ms")), info.cores)

ids = [s.id for s in host.sensors()]
assert.eq(len(set(ids)), len(ids))
assert.true(all([t.sensor in ids for t in host.cpu_temperatures()]))
print(json.encode([info, memory, host.cpu_temperatures(), host.infiniband(), attempt(host.xids), busy]))
---
on_bus = {d.pci: d for d in host.pci_gpus()}
for dev in gpu.devices():
    assert.eq((on_bus[dev.pci].driver, on_bus[dev.pci].initialized), ("nvidia", True))
assert.true(all([s.kind == "nvswitch" for s in host.nvswitches()]))
---
m = gpu.monitor(interval = "100ms")
assert.true(m.running)
sleep("1050ms")
results = m.stop()
assert.true(not m.running)
assert.eq([r.gpu for r in results], gpu.devices())
r = results[0]
assert.true(r.samples in (10, 11, 12), str(r.samples))
assert.eq(len(r.series.time_s), r.samples)
assert.eq((r.power_w.min, r.max_power_w), (min(r.series.power_w), max(r.series.power_w)))
assert.true(abs(r.mean_power_w - mean(r.series.power_w)) < 1e-6)
assert.eq(json.decode(json.encode(r))["temp_c"]["max"], r.max_temp_c)
sleep("200ms")
assert.eq(m.stop(), results)

table(results)
assert.contains(printed(), "mean_power_w")
table(r.stats)
assert.contains(printed(), "sm_clock_mhz")
plot(r.series.power_w, r.series.time_s, unit = "W")
assert.contains(printed(), " W")
---
assert.eq(gpu.monitor(gpu.device(), "1h").stop()[0].samples, 1)
assert.eq(gpu.monitor([]).stop(), [])
gpu.monitor(interval = "1h")  # the run ends without waiting for it
---
gpu.monitor(interval = "1ms") ### "for interval: .* want 20ms to"
---
for _ in range(20):
    gpu.monitor(gpu.device()).stop()
running = [gpu.monitor(gpu.device()) for _ in range(16)]
gpu.monitor() ### "16 monitors are running already"
---
host.cpu_utilization(99999) ### "no core 99999 is online"
---
host.cpu_utilization(-1) ### "for core: got -1"
---
host.cpu_utilizations(interval = 0) ### "for interval: .* want 20ms to"
---
host.xids(since = "yesterday") ### "for since: "
