"""Cycle through every load for hours or days, so that the GPUs heat and cool many times."""

load("@gpush//lib/soak.star", "PARAMETERS", "soak")

results = soak(**as_dict(params(**PARAMETERS)))
