"""InfiniBand and RoCE adapters. host.watch follows their links and errors during the run."""

load("attempts.star", "why")
load("limits.star", "pcie_gbyte_s")

_CABLE = check.advice.cable

def _active(port):
    return port.state in ("active", "active_defer")

def _model(port):
    return port.board or port.model

def check_adapters(p):
    """Judges each port's state and rate, and each adapter's PCIe link and firmware."""
    listed = attempt(host.infiniband)
    if not listed.ok:
        check.skip("ib.ports", "the adapters cannot be read: " + why(listed))
        return
    ports = [o for o in listed.value if not o.virtual_function] or listed.value

    # expect_ib_ports and expect_ib_gbit_s are about the network that has the most ports.
    infiniband = [o for o in ports if o.link_layer == "InfiniBand"]
    main = infiniband if 2 * len(infiniband) >= len(ports) else [o for o in ports if o not in infiniband]
    working = sorted([o for o in main if _active(o)], key = lambda o: -(o.rate_gbit_s or 0))
    wanted = p.expect_ib_ports if p.expect_ib_ports != None else (1 if p.expect_ib_gbit_s else None)
    if wanted != None:
        check.at_least("ib.ports", len(working), wanted, unit = "active ports", action = "find the port with ibstat, and check its cable and the subnet manager")

    for port in ports:
        if port.state == None:
            check.error("ib.state", fmt("port {} does not answer", port.port), part = port.part, action = "look for the adapter in the kernel log, and reboot")
        elif not _active(port):
            missing = p.expect_ib_ports - len(working) if p.expect_ib_ports != None and port in main else None
            _check_inactive(port, ports, missing, len(main) - len(working))
        else:
            check("ib.state", True, part = port.part)
            _check_rate(p, port, ports, port in working[:p.expect_ib_ports])
    for port in {o.part: o for o in ports if _active(o)}.values():
        _check_pcie(port)
    _check_firmware({o.part: o for o in ports if o.firmware and _model(o)}.values())

def _check_inactive(port, ports, missing, inactive):
    detail = fmt("port {} is {}", port.port, port.state) + (fmt(" ({})", port.physical_state) if port.physical_state else "")
    action = "start the subnet manager, or check that it reaches this port" if port.state in ("init", "armed") else _CABLE
    like_in_use = any([_active(o) and _model(o) == _model(port) and o.link_layer == port.link_layer for o in ports])
    if missing != None and missing > 0:
        # With more ports down than are missing, nothing says which of them should be up.
        check("ib.state", False, warn = inactive > missing, part = port.part, detail = detail, action = action)
    elif missing == None and (like_in_use or port.link_layer == "InfiniBand"):
        check("ib.state", False, warn = True, part = port.part, detail = detail, action = "set expect_ib_ports to say whether it should be up; if so, " + action)
    else:
        check.skip("ib.state", detail + ", and taken as unused", part = port.part)

def _check_rate(p, port, ports, counted):
    if port.rate_gbit_s == None:
        check.skip("ib.rate", fmt("port {} does not give its rate", port.port), part = port.part)
        return
    about = dict(unit = "Gb/s", part = port.part, action = _CABLE)
    if p.expect_ib_gbit_s != None and counted:
        check.at_least("ib.rate", port.rate_gbit_s, p.expect_ib_gbit_s, detail = fmt("port {}", port.port), **about)
        return

    # Like ports are those of the same model on the same fabric. Beside a contract that is met, a slower one only warns.
    like = [o.rate_gbit_s or 0 for o in ports if o != port and _active(o) and _fabric(o) == _fabric(port)]
    if like:
        check.at_least("ib.rate", port.rate_gbit_s, max(like), warn = p.expect_ib_gbit_s != None, detail = fmt("port {}, against like ports", port.port), **about)
    else:
        record("ib.rate", port.rate_gbit_s, unit = "Gb/s", part = port.part)

def _fabric(port):
    return _model(port), port.link_layer, port.subnet_manager

def _check_pcie(port):
    path = (attempt(host.pcie_path, port.pci).value or []) if port.pci else []
    if not path or not path[0].gen or not path[0].max_gen:
        check.skip("ib.pcie", "its PCIe link cannot be read", part = port.part)
        return
    card = path[0]
    slot = path[1] if len(path) > 1 and path[1].max_gen else None
    gen, width = (min(card.max_gen, slot.max_gen), min(card.max_width, slot.max_width)) if slot else (card.max_gen, card.max_width)
    narrow = 8 * (pcie_gbyte_s(card.gen, card.width) or 1000) < (port.rate_gbit_s or 0)
    has = fmt("its PCIe link is Gen{} x{}", card.gen, card.width)
    if slot and (card.gen < gen or card.width < width):
        check("ib.pcie", False, part = port.part, detail = fmt("{}, and should be Gen{} x{}", has, gen, width), action = "power the node off and reseat the adapter; if it recurs, replace it")
    else:
        detail = fmt("{}, too slow for its {:g} Gb/s", has, port.rate_gbit_s) if narrow else ""
        check("ib.pcie", not narrow, warn = True, part = port.part, detail = detail, action = "move the adapter to a faster slot, unless it is meant")

def _check_firmware(adapters):
    for adapter in adapters:
        versions = [o.firmware for o in adapters if _model(o) == _model(adapter)]
        usual = max(versions, key = lambda v: (len([w for w in versions if w == v]), v))
        if len(versions) > 1:
            check.equal("ib.firmware", adapter.firmware, usual, warn = True, part = adapter.part, action = "bring like adapters to one version")
