"""The description of the GPUs, for a site's recipe to call."""

PARAMETERS = {
    "section": ("all", "all, brief, hardware, software, compute, memory, global_memory, shared_memory, cache, constant_memory, features or performance"),
}

def info(**parameters):
    """Returns each GPU's info(), or None for one that does not answer. Takes the parameters of `gpush info`."""
    p = resolve_params(PARAMETERS, parameters)
    gpu.current()  # says why, if there is no GPU
    return {dev: dev.info(p.section) if dev.valid() else None for dev in gpu.devices()}
