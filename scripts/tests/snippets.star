"""Short scripts, such as people type after -c, for the tests beside this file."""

def parts():
    check("site.seated", True, part = gpu.device(0))
    check("site.seated", False, part = "gpu1")
    check("site.cable", False, part = host.infiniband()[0])
    check("site.cool", True, part = host.cpu_temperatures()[1])
    check("site.supply", False, part = " psu 2 ")
    record("site.volts", 11.4, part = "psu 2")
    check("site.node", True)

def advice():
    check.advise("remap.failed", "open a ticket")
    stress.burn("1s")

{
    "burn": lambda: stress.burn("1m"),
    "memory": lambda: stress.memory("20s"),
    "abandoned": lambda: stress.burn("1h", background = True),
    "stopped": lambda: stress.burn("1h", background = True).stop(),
    "large": lambda: record("dump", "x" * (10 * MB)),
    "parts": parts,
    "advice": advice,
}[params(name = "burn").name]()
