"""Swing all GPUs between idle and full power, in step, to try the power supplies.

A node with weak supplies may shut down: give --report a .jsonl journal, which
keeps what happened up to then.
"""

load("@gpush//lib/pulse.star", "PARAMETERS", "pulse")

results = pulse(**as_dict(params(**PARAMETERS)))
table(results, ["gpu", "period", "pulses", "power_w", "max_power_w"])
