"""What a node says of itself, without any load: inventory, counters, flags and the kernel log."""

load("actions.star", "COOLING", "RESEAT")
load("limits.star", "HEALTH_LIMITS")
load("xids.star", "check_past_xids")

PARAMETERS = {
    "cuda": (False, "also check that CUDA starts, which can take seconds on a node of many GPUs"),
} | HEALTH_LIMITS

# The reasons for lowered clocks that mean trouble.
SLOWDOWNS = check.slowdowns

def health(**parameters):
    """Checks the node without loading it. Takes the parameters of `gpush health`."""
    p = resolve_params(PARAMETERS, parameters)
    node = inspect(p, prolog = True)
    for d in node.gpus:
        _check_idle(node, d, node.before[d])
    if p.cuda:
        _check_cuda(node)

def _check_cuda(node):
    for d in node.gpus:
        answer = attempt(d.attribute, "multiprocessor_count")  # starts the driver's CUDA, and makes no context
        if answer.ok:
            check("cuda.starts", True, gpu = d)
        else:
            check.error("cuda.starts", answer.error.removeprefix("Device.attribute: "), gpu = d)

def inspect(p, prolog = False):
    """Checks the inventory, each GPU's state and the kernel log, and returns the node for the later phases.

    From here on the counters, Xids and slowdowns are watched during every workload, by p's limits.
    With prolog, a past Xid only warns on a GPU whose present state is clean.
    """
    started = time.now()
    devices = gpu.devices()
    states = gpu.watch(**{name: getattr(p, name, None) for name in dir(check.limits)})
    bus = attempt(host.pci_gpus)
    node = struct(
        p = p,
        started = started,
        devices = devices,
        gpus = [],  # those that can be loaded
        before = dict(zip(devices, states)),
        slots = {slot.pci: slot for slot in bus.value or []},
        switches = bool(attempt(host.nvswitches).value),
        logged = {},  # how often each Xid line stood in the kernel log at the start
        flagged = {d: set() for d in devices},  # the names of the state checks that each has missed
        seen = {d: dict(temp_c = None, memory_temp_c = None, throttle_s = {}, others = False) for d in devices},
    )
    _check_inventory(node, bus)
    for d, h in node.before.items():
        if h.error:
            continue  # which health() has put on record
        check_setup(node, d, h)
        if h.mig:
            check.error("gpu.mig", "MIG is on, so the GPU cannot be tested as a whole", gpu = d, action = "turn MIG off (nvidia-smi -mig 0) and test again")
        elif check_alone(node, d, h.processes):
            node.gpus.append(d)
    check_past_xids(node, prolog)
    return node

def _check_inventory(node, bus):
    count, expected = len(node.devices), node.p.expect_gpus
    if expected != None:
        check.at_least("gpu.count", count, expected, unit = "GPUs", action = "find the missing card with lspci and dmesg, and reseat it")
    if count == 0:
        check.error("gpu.accessible", "no GPU is accessible", action = "check CUDA_VISIBLE_DEVICES, and that this job or container was granted a GPU")
    if not bus.ok:
        check.skip("gpu.on_bus", "the PCI bus cannot be read: " + bus.error)
        return

    ours = [d.pci for d in node.devices]
    lost = len([d for d in node.devices if d.pci == None])
    others = [slot for slot in bus.value if slot.pci not in ours]
    dead = [slot for slot in others if slot.initialized == False and slot.driver in (None, "nvidia")]
    hidden = [slot for slot in others if slot.initialized != False]
    left_out = [slot for slot in hidden if slot.accessible != False]
    for slot in dead:
        # A run that was given part of the node does not judge the rest.
        check(
            "gpu.on_bus",
            False,
            warn = len(left_out if slot.accessible else hidden) > lost,
            detail = fmt("the GPU at {} is on the PCI bus, but the driver did not bring it up", slot.pci),
            action = "look for NVRM in the kernel log and reboot; if it stays missing, reseat or return the card",
        )
    if not dead and not lost:
        check("gpu.on_bus", True)
    if len(others) - len(dead) > lost:
        record("gpu.not_tested", ", ".join([slot.pci for slot in others if slot not in dead]))
    for name in set([d.name for d in node.devices]):
        versions = sorted(set([d.vbios for d in node.devices if d.name == name and d.vbios]))
        if len(versions) > 1:
            check("gpu.vbios", False, warn = True, detail = fmt("{} has mixed VBIOS: {}", name, ", ".join(versions)), action = "bring them to one version")

def check_alone(node, d, processes):
    """Returns whether no other process computes on the GPU. One that does is an error."""
    if processes and not node.seen[d]["others"]:
        node.seen[d]["others"] = True
        names = [fmt("{} (pid {}, {:.0f} MiB)", o.name or "a process", o.pid, (o.memory_bytes or 0) / MiB) for o in processes]
        check.error("gpu.busy", "in use by " + ", ".join(names), gpu = d, action = "stop it, or leave this GPU out with --gpus")
    return not processes

def check_state(node, d, h, again = False):
    """Judges a GPU's flags, counters and set-up now. With again, records only what has newly gone wrong."""
    if not h.error:  # which health() has put on record
        check_setup(node, d, d.check_health(), again)

def check_setup(node, d, h, again = False):
    """Judges what depends on the platform or the site: the fabric, the NVLinks, the slot and the settings."""
    if h.error:
        return
    node.flagged[d].update(h.failed)

    def flag(name, bad, detail, action, warn = False):
        if bad == None or name in node.flagged[d] or (again and not bad):
            return  # None is a feature that the card lacks
        if not check(name, not bad, gpu = d, detail = detail if bad else "", action = action, warn = warn):
            node.flagged[d].add(name)

    if h.fabric.state not in (None, "completed") and not again:
        check.error("fabric.state", "not registered with the NVLink fabric: " + h.fabric.state, gpu = d, action = "start Fabric Manager (systemctl start nvidia-fabricmanager)")
    _check_nvlinks(node, d, h, flag)

    flag("remap.spares", h.remap.banks_without_spares, fmt("{} memory banks have no spare row", h.remap.banks_without_spares), "plan to replace the card", warn = True)
    if h.ecc.enabled != None:
        flag("ecc.enabled", not h.ecc.enabled, "ECC is off", "turn it on (nvidia-smi -e 1) and reboot", warn = True)
    if h.inforom.valid != None:
        flag("inforom.valid", not h.inforom.valid, "the InfoROM is corrupt, so the error history cannot be trusted", "ask the vendor to reflash or replace the card", warn = True)
    if h.limits.power_w and h.limits.default_power_w:
        detail = fmt("the power limit is {:.0f} W, where the default is {:.0f} W", h.limits.power_w, h.limits.default_power_w)
        flag("power.limit", h.limits.power_w < h.limits.default_power_w, detail, "restore it (nvidia-smi -pl), unless it is meant", warn = True)
    if h.pcie.max_gen and h.pcie.card_max_gen and h.pcie.max_width:
        width = best_width(node, d, h)
        detail = fmt("the slot is Gen{} x{}, and the card Gen{} x{}", h.pcie.max_gen, width, h.pcie.card_max_gen, h.pcie.max_width)
        flag("pcie.slot", h.pcie.max_gen < h.pcie.card_max_gen or width < h.pcie.max_width, detail, "move the card to a full slot, unless it is meant", warn = True)

def _links_up(h):
    return [l.link for l in h.nvlinks if l.up]

def _check_nvlinks(node, d, h, flag):
    like = [len(_links_up(other)) for o, other in node.before.items() if o.name == d.name]
    wanted = node.p.expect_nvlinks if node.p.expect_nvlinks != None else max(like + [1 if node.switches else 0])
    if wanted == 0 or h.mig or h.fabric.state not in (None, "completed"):
        return  # MIG and a fabric that has not started leave sound links down
    up = _links_up(h)
    down = [str(l.link) for l in h.nvlinks if not l.up] or [str(link) for link in range(wanted) if link not in up]
    detail = fmt("{} of {} NVLinks are up; link {} down", len(up), wanted, down[0] + " is" if len(down) == 1 else ", ".join(down) + " are")
    action = check.advice.nvlink
    flag("nvlink.up", len(up) < wanted, detail, action if max(like) else "check that Fabric Manager runs; else " + action)

def best_width(node, d, h):
    """Returns the most lanes that the card and its slot have in common."""
    slot = node.slots.get(d.pci)

    # A virtual machine's slot may claim fewer lanes than the link is seen to have.
    if slot and slot.slot_width and h.pcie.max_width and slot.slot_width >= (h.pcie.width or 0):
        return min(slot.slot_width, h.pcie.max_width)
    return h.pcie.max_width

def check_link(node, d, gen, width):
    """Judges the PCIe link's generation and width. None is a reading not to be judged."""
    h = node.before[d]
    if h.memory_total_bytes == None:
        return  # a GPU that shares the host's memory reports a link that it does not use
    for name, value, best, expected, unit in [
        ("pcie.gen", gen, h.pcie.max_gen, node.p.expect_pcie_gen, "generation"),
        ("pcie.width", width, best_width(node, d, h), node.p.expect_pcie_width, "lanes"),
    ]:
        if expected != None or (value != None and best != None):
            check.at_least(name, value, expected or best, unit = unit, gpu = d, action = RESEAT)

def _check_idle(node, d, h):
    # An idle link may drop its speed. A consumer card's, which has no ECC, may drop lanes too.
    check_link(node, d, h.pcie.max_gen, h.pcie.width if h.ecc.enabled != None else h.pcie.max_width)
    for _ in range(3):  # an impossible reading is dropped, and the next is likely to be sound
        s = d.sample()
        if s.temp_c != None:
            break
    check_temperatures(d, h, s.temp_c, s.memory_temp_c)
    slowed = [reason for reason in s.throttle if reason in SLOWDOWNS]
    check("throttle.now", not slowed, gpu = d, detail = ", ".join(slowed), action = "check cooling and power")

def check_temperatures(d, h, core, memory):
    """Judges temperatures by the GPU's own maximums."""
    if h.limits.temp_c != None:
        check.at_most("temperature.core", core, h.limits.temp_c, unit = "C", gpu = d, action = COOLING)
    else:
        record("temperature.core", core, unit = "C", gpu = d)
    if memory != None and h.limits.memory_temp_c != None:
        check.at_most("temperature.memory", memory, h.limits.memory_temp_c, unit = "C", gpu = d, action = COOLING)
