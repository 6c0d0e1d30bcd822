"""The host: its identity, and what host.watch can and cannot see of it."""

load("attempts.star", "why")

def check_machine(node, limits):
    """Records what the report's host lacks of the machine, and starts to watch its DIMMs, CPUs, PCIe links and adapters."""
    info = attempt(host.info)
    if not info.ok:
        check.skip("host.identity", "the host cannot be read, nor its DIMMs, CPUs and PCIe errors: " + why(info))
        return
    for name in ["bios_date", "cpu_model", "iommu"]:
        if getattr(info.value, name) != None:
            record("host." + name, getattr(info.value, name))
    if info.value.product and not info.value.serial:
        check.skip("host.serial", "only root may read the machine's serial number")

    host.watch(**limits)
    dimms = attempt(host.dimms)
    if not dimms.ok:
        check.skip("dimm.uncorrectable", why(dimms))
    sockets = attempt(host.cpu_temperatures).value or []
    if not sockets:
        check.skip("cpu.temperature", "the kernel shows no CPU temperature, as in a virtual machine")
    for t in sockets:
        if t.temp_c == None or t.critical_c == None:
            record("cpu.temperature", t.temp_c, unit = "C", part = t.part)
            check.skip("cpu.temperature", "the sensor gives no reading, or no limit to judge it by", part = t.part)
    paths = [attempt(host.pcie_path, d.pci).value or [] for d in node.devices if d.pci]
    if paths and not any([hop.correctable != None for path in paths for hop in path]):
        check.skip("pcie.aer_uncorrectable", "the kernel does not count PCIe errors here: the firmware or a hypervisor keeps them")
