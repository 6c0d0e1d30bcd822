"""What a node of the training cluster must be."""

NODE = struct(model = "H100", gpus = 8, nvlinks = 18)

def check_inventory(min_driver):
    """Checks the driver and each GPU's model, and returns whether all is as ordered."""
    passed = [
        check.at_least(
            "site.driver",
            version(gpu.versions().driver),
            version(min_driver),
            action = "reimage the node",
        ),
    ]
    for d in gpu.devices():
        passed.append(check(
            "site.model",
            NODE.model in d.name,
            value = d.name,
            limit = NODE.model,
            gpu = d,
            action = "move the node to the cluster for its model",
        ))
    return all(passed)
