"""Are all the GPUs there, and of the right versions?"""

load("actions.star", "RESEAT")
load("attempts.star", "why")

def list_gpus(p):
    """Returns gpu.devices(). If the driver cannot list them, it first names any that has left the bus."""
    devices = attempt(gpu.devices)
    if not devices.ok:
        _check_bus(p, [], attempt(host.pci_gpus), listed = False)
    return gpu.devices()

def check_inventory(node, bus):
    """Judges the number of GPUs, those that are missing, and the driver and VBIOS versions."""
    count, p = len(node.devices), node.p
    if p.expect_gpus != None:
        check.at_least("gpu.count", count, p.expect_gpus, unit = "GPUs", action = "find the missing card with lspci and dmesg, and reseat it")
    if count == 0:
        check.error("gpu.accessible", "no GPU is accessible", action = "check CUDA_VISIBLE_DEVICES, and that this job or container was granted a GPU")
    _check_bus(p, node.devices, bus)
    _check_versions(node)

def _check_bus(p, devices, bus, listed = True):
    if not bus.ok:
        check.skip("gpu.on_bus", "the PCI bus cannot be read: " + why(bus))
        return

    ours = [d.pci for d in devices]
    lost = len([d for d in devices if d.pci == None])
    others = [slot for slot in bus.value if slot.pci not in ours]

    # With no driver at all, a GPU that is not brought up is no fault of its own.
    dead = [slot for slot in others if listed and slot.initialized == False and slot.driver in (None, "nvidia")]
    hidden = [slot for slot in others if listed and slot.initialized != False]
    left_out = [slot for slot in hidden if slot.accessible != False]

    # A run that was given part of the node does not judge the rest.
    for slot in dead:
        check(
            "gpu.on_bus",
            False,
            warn = len(left_out if slot.accessible else hidden) > lost,
            detail = fmt("the GPU at {} is on the PCI bus, but the driver did not bring it up", slot.pci),
            action = "look for NVRM in the kernel log and reboot; if it stays missing, reseat or return the card",
        )

    # However long ago it fell off, it is still gone.
    present = ours + [slot.pci for slot in bus.value if listed or slot.initialized != False]
    gone = {x.pci: x for x in attempt(host.xids).value or [] if x.code == 79 and not x.switch and x.pci not in present and 79 not in p.ignore_xids}
    in_use = [slot for slot in hidden if slot.driver != "vfio-pci"]
    for x in gone.values():
        check("gpu.on_bus", False, warn = len(in_use) > lost, detail = fmt("the GPU at {} has fallen off the bus: {}", x.pci, x.line), action = RESEAT)
    if listed and not dead and not lost and not gone:
        check("gpu.on_bus", True)
    if listed and len(others) - len(dead) > lost:
        record("gpu.not_tested", ", ".join([slot.pci for slot in others if slot not in dead]))

def _is_among(version, wanted):
    return any([(version.lower() + ".").startswith(str(w).strip().lower() + ".") for w in wanted])

def _expect(name, version, wanted, action, **part):
    if not version:
        check.error(name, "the version cannot be read", action = "leave the parameter out, or test on the node itself", **part)
    else:
        check(name, _is_among(version, wanted), value = version, limit = ", ".join([str(w) for w in wanted]), action = action, **part)

def _check_versions(node):
    p = node.p
    if p.expect_driver:
        _expect("gpu.driver", gpu.driver_version(), p.expect_driver, "install the expected driver")
    if p.expect_vbios:
        for d in node.devices:
            if d.pci:
                _expect("gpu.vbios", d.vbios, p.expect_vbios, "have the vendor flash the expected VBIOS", gpu = d)
        return
    for name in set([d.name for d in node.devices]):
        versions = sorted(set([d.vbios for d in node.devices if d.name == name and d.vbios]))
        if len(versions) > 1:
            check("gpu.vbios", False, warn = True, detail = fmt("{} has mixed VBIOS: {}", name, ", ".join(versions)), action = "bring them to one version")
