"""Xids: the errors that the NVIDIA driver reports."""

load("actions.star", "RESEAT", "RESET")

_MEANINGS = {
    13: "graphics engine exception",
    31: "memory page fault",
    43: "GPU stopped processing",
    45: "preemptive cleanup",
    48: "double-bit ECC error",
    62: "internal microcontroller halt",
    63: "memory row remapped",
    64: "memory row could not be remapped",
    74: "NVLink error",
    79: "fallen off the bus",
    92: "high single-bit ECC rate",
    94: "contained memory error",
    95: "uncontained memory error",
    119: "GSP timeout",
    120: "GSP error",
    140: "unrecovered ECC error",
    143: "GPU initialization error",
}

def _name(codes):
    return ", ".join([fmt("Xid {} ({})", c, _MEANINGS[c]) if c in _MEANINGS else fmt("Xid {}", c) for c in sorted(set(codes))])

def _action(codes):
    return RESEAT if 79 in codes else RESET + "; if it recurs, return the card"

def _log(node):
    log = attempt(host.xids)
    return [x for x in log.value or [] if x.code not in node.p.ignore_xids], log.error

def _text(x):
    return (x.pci, x.code, x.message)

def _check_switches(name, lines):
    lines = [x for x in lines if x.switch]
    fatal = [x for x in lines if not x.nonfatal]
    if lines:
        detail = ", ".join(sorted(set([fmt("SXid {} on the NVSwitch at {}", x.code, x.pci) for x in fatal or lines])))
        check(name, False, warn = not fatal, detail = detail, action = "reset all GPUs and NVSwitches, or reboot; if it recurs, return the baseboard")

def check_past_xids(node, prolog):
    """Judges the kernel log from before the run."""
    p = node.p
    lines, error = _log(node)
    for x in lines:
        node.logged[_text(x)] = node.logged.get(_text(x), 0) + 1
    lines = [x for x in lines if x.time >= node.started - p.xid_since]
    if error:
        check.skip("xid.past", "the kernel log cannot be read: " + error)
        return
    _check_switches("sxid.past", lines)
    for d in node.devices:
        ours = [x for x in lines if x.pci == d.pci and x.code not in p.application_xids]
        codes = [x.code for x in ours]
        fatal = [x.code for x in ours if x.code in p.fatal_xids and not x.nonfatal]
        detail = fmt("{} in the kernel log, last at {}", _name(codes), ours[-1].time.format("2006-01-02 15:04:05 MST")) if ours else ""
        check("xid.past", not ours, warn = not fatal or (prolog and not node.flagged[d]), gpu = d, detail = detail, action = _action(codes))

def check_new_xids(node, after):
    """Fails a GPU for any Xid during the run, unless gpush itself caused it. after has each GPU's health."""
    log, unreadable = _log(node)

    # New lines are told by their text, since the log's clock drifts from the host's.
    old, lines = dict(node.logged), []
    for x in log:
        old[_text(x)] = old.get(_text(x), 0) - 1
        if old[_text(x)] < 0 and x.time >= node.started - time.hour:
            lines.append(x)
    _check_switches("sxid.new", lines)
    for d, h in after.items():
        excused = [x.code for x in h.xids if x.ours]
        codes = [x.code for x in h.xids if not x.ours and x.code not in node.p.ignore_xids]
        codes += [x.code for x in lines if x.pci == d.pci and x.code not in excused]
        if node.seen[d]["others"]:  # whose own faults these may be
            codes = [code for code in codes if code not in node.p.application_xids]
        if not codes and not h.error and unreadable and not h.xid_events:
            check.skip("xid.new", "the driver delivers no Xids here, and the kernel log cannot be read", gpu = d)
        elif codes or not h.error:
            check("xid.new", not codes, gpu = d, detail = _name(codes) + " during the run" if codes else "", action = _action(codes))
