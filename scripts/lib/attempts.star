"""For the results of attempt()."""

def why(failed):
    """Returns why an attempt failed, without the name of the builtin."""
    return failed.error.partition(": ")[2] or failed.error
