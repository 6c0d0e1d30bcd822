"""The test of the network between nodes, for a site's recipe to extend."""

load("changes.star", "conclude")
load("health.star", "inspect")
load("limits.star", "LIMITS")
load("results.star", "share_of", "sweep")

PARAMETERS = {
    "rendezvous": ("", "a directory that all nodes of the job share"),
    "rank": (None, "this node's number, from 0; by default from Slurm or an indexed Kubernetes Job", "int", (0, None)),
    "nodes": (None, "how many there are; by default from Slurm", "int", (2, None)),
    "job": ("", "a name that keeps jobs apart which run at the same time; by default Slurm's job and step"),
    "wait": (5 * time.minute, "how long the nodes have to arrive", "duration", ("1s", None)),
    "timeout": (2 * time.minute, "how long a round may take", "duration", ("1s", "1d")),
    "min_size": ("1MiB", "the first size of the all-reduce over all nodes; each next one is four times as large", "size"),
    "max_size": ("1GiB", "the last, at which its rate is judged", "size"),
    "rail_size": ("256MiB", "of the all-reduce between two nodes", "size"),
    "allow_sockets": (False, "pass even if NCCL uses sockets on a node with active InfiniBand"),
    "max_rail_below_pct": (25.0, "fail an adapter whose pairs are this far below the others", "float", (0, 100)),
    "min_rail_pct": (50.0, "warn of all-reduces under this share of their ports' rate", "float", (0, 100)),
    "check_host": (True, "also judge the adapters, DIMMs, CPUs and PCIe ports"),
} | LIMITS

def network(**parameters):
    """Takes this node's part, and returns the result of bench.network. Takes the parameters of `gpush network`."""
    p = resolve_params(PARAMETERS, parameters)
    if not p.rendezvous.strip():
        fail("give rendezvous=DIR, a directory that all nodes of the job share")
    sizes = sweep(p.min_size, p.max_size, 4)
    node = inspect(p)
    r = bench.network(
        p.rendezvous,
        sizes,
        rail_size = p.rail_size,
        rank = p.rank,
        nodes = p.nodes,
        job = p.job,
        wait = p.wait,
        timeout = p.timeout,
        max_below_pct = p.max_rail_below_pct,
        allow_sockets = p.allow_sockets,
        devices = node.gpus,
    )
    for name, value in [("job", r.job), ("nodes", r.nodes), ("rounds", r.rounds), ("bus_bandwidth", r.bus_gbyte_s and round(r.bus_gbyte_s, 2))]:
        record("network." + name, value, unit = "GB/s" if name == "bus_bandwidth" else "")
    _judge_rates(p, r)
    conclude(node)
    return r

_ESTIMATE = "this floor is an estimate; check that GPUDirect RDMA is on (nvidia-peermem or DMA-BUF), and the ACS settings"

def _judge_rates(p, r):
    """bench.network has compared like with like. This is for what all nodes may miss alike."""
    rails = [rail for rail in r.rails if rail.gbit_s and "Socket" not in r.transports]
    for rail in rails:
        if rail.bus_gbyte_s and p.rail_size >= 64 * MiB and not any([f.rank == r.rank and f.adapter == rail.adapter for f in r.findings]):
            floor = share_of(rail.gbit_s / 8, p.min_rail_pct)
            check.at_least("network.port_rate", round(rail.bus_gbyte_s, 2), round(floor, 2), unit = "GB/s", warn = True, part = rail.adapter, action = _ESTIMATE)
    about = dict(unit = "GB/s", detail = fmt("over {} nodes", r.tested))
    if r.bus_gbyte_s == None:
        return  # a check says why
    if p.min_bus_gbyte_s != None:
        # A slow node that has been named explains the miss, and has its own failure.
        explained = any([f.trouble == "slow" and f.certainty in ("named", "either_end") for f in r.findings])
        action = "mend the slow nodes that are named, and test again" if explained else "no node stands out: look at the switches, their links and their routing"
        check.at_least("network.bus_rate", round(r.bus_gbyte_s, 2), p.min_bus_gbyte_s, warn = explained, action = action, **about)
    elif rails and p.max_size >= 256 * MiB and not r.findings:
        floor = share_of(sum([rail.gbit_s for rail in rails]) / 8, p.min_rail_pct)
        check.at_least("network.bus_rate", round(r.bus_gbyte_s, 2), round(floor, 2), warn = True, action = "set min_bus_gbyte_s to make it a failure; " + _ESTIMATE, **about)
