"""Check a node without loading it, quickly enough for a job prolog.

It reads the inventory, the ECC and remap state, the links, the temperatures and
the kernel log, and makes no CUDA context. A past Xid only warns on a GPU whose
present state is clean.
"""

load("@gpush//lib/health.star", "PARAMETERS", "health")

health(**as_dict(params(**PARAMETERS)))
