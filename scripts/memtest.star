"""Test nearly all of each GPU's memory, pattern by pattern.

The patterns are address, random, inversions, inversions_8bit,
inversions_shifting, inversions_random, walking_address, block_move, modulo20
and bit_fade, which runs only if it is named or has a wait.
"""

load("@gpush//lib/changes.star", "conclude")
load("@gpush//lib/health.star", "inspect")
load("@gpush//lib/limits.star", "LIMITS")
load("@gpush//lib/load.star", "test_memory")

p = params(
    passes = (1, "times through every pattern"),
    duration = (None, "run this long instead", "duration"),
    patterns = ([], "only these"),
    wait = (None, "how long bit_fade leaves the memory alone", "duration"),
    fraction = (1.0, "share of the free memory to test"),
    **LIMITS
)

node = inspect(p)
length = {"duration": p.duration} if p.duration else {"passes": p.passes}
for r in test_memory(node, patterns = p.patterns or None, wait = p.wait, fraction = p.fraction, **length):
    table(r.patterns, title = fmt("{}: {:.2f} GiB tested", r.gpu, r.tested_bytes / GiB))
    if r.errors:
        rows = [[fmt("{:#x}", e.offset)] + [fmt("{:016x}", w) for w in (e.expected, e.read, e.reread)] + [e.pattern] for e in r.errors]
        table(rows, ["offset", "expected", "read", "reread", "pattern"])
        table([[bit, n] for bit, n in enumerate(r.bit_errors) if n], ["bit", "errors"])
conclude(node)
