"""Measure and verify the all-reduce over this node's GPUs, as nccl-tests does, and name a GPU that is slow or wrong.

It runs gpush's own kernel, which needs only the driver, and NCCL if that is installed.
"""

load("@gpush//lib/allreduce.star", "PARAMETERS", "allreduce")

results = allreduce(**as_dict(params(**PARAMETERS)))
for name, r in results.items():
    table(r.points, title = fmt("{} over {} GPUs", "NCCL " + r.nccl_version if name == "nccl" else "gpush's own kernel", r.ranks))
