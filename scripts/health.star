"""Check a node without loading it, quickly enough for a job prolog.

It reads the inventory, the ECC and remap state, the links, the temperatures, the
kernel log, the adapters and the DIMMs, and makes no CUDA context. A past Xid only
warns on a GPU whose present state is clean. With allow_busy=yes it can run during jobs.
"""

load("@gpush//lib/health.star", "PARAMETERS", "health")

results = health(**as_dict(params(**PARAMETERS)))
