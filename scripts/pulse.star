"""Swing all GPUs between idle and full power, in step, to try the power supplies.

A node with weak supplies may shut down: give --report a .jsonl journal, which
keeps what happened up to then.
"""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/load.star", "pulse")

p = params(
    duration = (time.minute, "of the whole run"),
    periods = ([2 * time.second, 200 * time.millisecond, 20 * time.millisecond], "of the swings, each in turn"),
    duty = (0.5, "share of each period with load on"),
    **LIMITS
)
if not p.periods:
    fail("periods is empty")

node = inspect(p)
rows = []
for period in p.periods:
    for r in pulse(node, p.duration / len(p.periods), period, p.duty):
        rows.append([r.gpu, period, r.pulses, r.power_w, r.max_power_w])
table(rows, ["gpu", "period", "pulses", "power_w", "max_power_w"])
conclude(node)
