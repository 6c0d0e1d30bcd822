"""Test nearly all of each GPU's memory, pattern by pattern.

The patterns are address, random, inversions, inversions_8bit,
inversions_shifting, inversions_random, walking_address, block_move, modulo20
and bit_fade, which runs only if it is named or has a wait.
"""

load("@gpush//lib/memtest.star", "PARAMETERS", "memtest")

results = memtest(**as_dict(params(**PARAMETERS)))
for r in results:
    table(r.patterns, title = fmt("{}: {:.2f} GiB tested", r.gpu, r.tested_bytes / GiB))
    if r.errors:
        rows = [[fmt("{:#x}", e.offset)] + [fmt("{:016x}", w) for w in (e.expected, e.read, e.reread)] + [e.pattern] for e in r.errors]
        table(rows, ["offset", "expected", "read", "reread", "pattern"])
        table([[bit, n] for bit, n in enumerate(r.bit_errors) if n], ["bit", "errors"])
