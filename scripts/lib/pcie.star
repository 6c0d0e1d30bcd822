"""What each GPU's link to the host should be, on its platform."""

load("actions.star", "RESEAT")
load("limits.star", "pcie_gbyte_s")

def uses_pcie(h):
    """Is False for a GPU that shares the host's memory or reaches the CPU over C2C. Both report a link that they do not use."""
    return h.memory_total_bytes != None and not h.c2c.enabled

def slot_is_known(node, d):
    """Is False in a virtual machine and in a dump, where nothing says what the port above the card can do."""
    slot = node.slots.get(d.pci)
    return bool(slot and slot.slot_width) and node.before[d].virtualization not in ("pass_through", "vgpu")

def best_width(node, d, h):
    """Returns the most lanes that the card and its slot have in common."""
    slot = node.slots.get(d.pci)

    # A virtual machine's slot may claim fewer lanes than the link is seen to have.
    if slot and slot.slot_width and h.pcie.max_width and slot.slot_width >= (h.pcie.width or 0):
        return min(slot.slot_width, h.pcie.max_width)
    return h.pcie.max_width

def _may_be_design(node, d, value, least, like):
    """Clouds give a card half of its lanes, or a slot one generation older. Then all like cards have the same."""
    return not slot_is_known(node, d) and value != None and value >= least and all([other == None or other <= value for other in like])

def due_link(node, d, gen, width, like_gens = []):
    """Returns the generation and the width that the link must reach, given what it and like GPUs were seen to have."""
    h, p = node.before[d], node.p
    due_gen, due_width = h.pcie.max_gen, best_width(node, d, h)
    if due_gen and gen and gen < due_gen and _may_be_design(node, d, gen, due_gen - 1, like_gens):
        due_gen = gen
    if due_width and width and width < due_width and _may_be_design(node, d, width, due_width / 2, [o.pcie.width for o in node.like(d)]):
        due_width = width
    return p.expect_pcie_gen or due_gen, p.expect_pcie_width or due_width

def check_link(node, d, gen, width, like_gens = []):
    """Judges the PCIe link's generation and width. None is a reading not to be judged."""
    h = node.before[d]
    if not uses_pcie(h):
        return
    due_gen, due_width = due_link(node, d, gen, width, like_gens)
    for name, value, best, due, parameter, unit in [
        ("pcie.gen", gen, h.pcie.max_gen, due_gen, "expect_pcie_gen", "generation"),
        ("pcie.width", width, best_width(node, d, h), due_width, "expect_pcie_width", "lanes"),
    ]:
        if getattr(node.p, parameter) != None:
            check.at_least(name, value, due, unit = unit, gpu = d, action = RESEAT)
        elif value != None and best != None and due < best:
            detail = fmt("the slot cannot be seen from here, and may be built so, as in many clouds; {} settles it", parameter)
            action = fmt("if it is meant, set {0}={1}; {0}={2} makes it a failure", parameter, value, best)
            check.at_least(name, value, best, warn = True, unit = unit, gpu = d, detail = detail, action = action)
        elif value != None and best != None:
            check.at_least(name, value, best, unit = unit, gpu = d, action = RESEAT)

def check_slot(node, d, h, flag):
    """Warns of a slot that is slower than its card."""
    if uses_pcie(h) and h.pcie.max_gen and h.pcie.card_max_gen and h.pcie.max_width:
        width = best_width(node, d, h)
        detail = fmt("the slot is Gen{} x{}, and the card Gen{} x{}", h.pcie.max_gen, width, h.pcie.card_max_gen, h.pcie.max_width)
        action = "move the card to a full slot, unless it is meant"
        if h.virtualization in ("pass_through", "vgpu"):
            action = "the host may be built so; expect_pcie_gen makes it a failure"
        flag("pcie.slot", h.pcie.max_gen < h.pcie.card_max_gen or width < h.pcie.max_width, detail, action, warn = True)

def link_gbyte_s(lower, upper):
    """Returns the raw rate that the two ends of a link can reach together, or None."""
    if not lower.max_gen or not upper.max_gen:
        return None
    return pcie_gbyte_s(min(lower.max_gen, upper.max_gen), min(lower.max_width, upper.max_width))

def host_link_gbyte_s(node, d, gen, width, like_gens):
    """Returns the raw rate of the slowest link between the GPU and the CPU, one way, or None."""
    h = node.before[d]
    if h.c2c.enabled:
        rates = [l.gbyte_s for l in h.c2c.links if l.gbyte_s]
        return len(h.c2c.links) * max(rates) if rates else None
    own = pcie_gbyte_s(*due_link(node, d, gen, width, like_gens))
    path = attempt(host.pcie_path, d.pci).value or []
    above = [link_gbyte_s(path[i], path[i + 1]) for i in range(2, len(path) - 1, 2)]
    return own and min([own] + [rate for rate in above if rate])
