"""Measure and verify the all-reduce over this node's GPUs, as nccl-tests does, and name a GPU that is slow or wrong.

It runs gpush's own kernel, which needs only the driver, and NCCL if that is installed.
"""

load("@gpush//lib/allreduce.star", "all_reduce")
load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/results.star", "sweep")

p = params(
    library = ("both", "own, nccl or both"),
    min_size = ("1KiB", "the first size of the sweep", "size"),
    max_size = ("1GiB", "the last, at which the rate is judged; each GPU needs twice as much memory", "size"),
    factor = (4, "from one size to the next", "int", (2, None)),
    **LIMITS
)
library = p.library.strip().lower()
if library not in ("own", "nccl", "both"):
    fail(fmt("library is {}: want own, nccl or both", repr(p.library)))
sizes = sweep(p.min_size, p.max_size, p.factor)

node = inspect(p)
for name, r in all_reduce(node, ["own", "nccl"] if library == "both" else [library], sizes, optional = library == "both", compare_pairs = True).items():
    table(r.points, title = fmt("{} over {} GPUs", "NCCL " + r.nccl_version if name == "nccl" else "gpush's own kernel", r.ranks))
conclude(node)
