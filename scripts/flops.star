"""Measure arithmetic in each precision: gpush's kernels, cuBLAS and the theoretical peak.

gpush's kernels keep their operands on chip, so they are no general matrix
product and can run faster than cuBLAS. Every result of both is verified.
"""

load("@gpush//lib/flops.star", "PARAMETERS", "flops")

results = flops(**as_dict(params(**PARAMETERS)))
table([as_dict(r).values() for r in results], ["gpu", "precision", "kernel", "gpush", "cuBLAS", "peak", "power_w"], title = "TFLOP/s")
