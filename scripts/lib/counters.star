"""The error counters, as records named counter.NAME. A .prom report has them as gpush_error_count."""

def _total(counts):
    known = [n for n in counts if n != None]
    return sum(known) if known else None

def _record(counters, **part):
    for name, value in counters.items():
        if value != None:
            record("counter." + name, value, **part)

def record_gpu_counters(d, h):
    """Records what the driver has counted, since it loaded or in the card's life."""
    _record(dict(
        ecc_correctable = h.ecc.correctable,
        ecc_uncorrectable = h.ecc.uncorrectable,
        ecc_lifetime_correctable = h.ecc.lifetime_correctable,
        ecc_lifetime_uncorrectable = h.ecc.lifetime_uncorrectable,
        remapped_rows_correctable = h.remap.correctable,
        remapped_rows_uncorrectable = h.remap.uncorrectable,
        retired_pages = _total([h.retired_pages.correctable, h.retired_pages.uncorrectable]),
        pcie_replays = h.pcie.replays,
        nvlink_retries = _total([l.retries for l in h.nvlinks]),
        nvlink_recoveries = _total([l.recoveries for l in h.nvlinks]),
        nvlink_uncorrected = _total([l.uncorrected for l in h.nvlinks]),
    ), gpu = d)

def record_host_counters():
    """Records what the kernel has counted of each adapter and DIMM."""
    ports = attempt(host.infiniband).value or []
    for part in set([o.part for o in ports if not o.virtual_function]):
        own = [o for o in ports if o.part == part]
        _record(dict(ib_errors = _total([o.errors for o in own]), ib_link_downed = _total([o.link_downed for o in own])), part = part)
    for d in attempt(host.dimms).value or []:
        if d.size_bytes != None or d.correctable or d.uncorrectable:
            _record(dict(dimm_correctable = d.correctable, dimm_uncorrectable = d.uncorrectable), part = d.part)
