"""Accept a node into the training cluster: the site's inventory rules, then the burn-in."""

load("@gpush//lib/burnin.star", "burnin")
load("lib/site.star", "NODE", "check_inventory")

p = params(
    duration = (time.hour, "of the burn-in"),
    min_driver = ("550.54", "the oldest driver that the cluster's jobs run on"),
)

# An hour of load is wasted on a node that will be sent back anyway.
if check_inventory(p.min_driver):
    burnin(
        duration = p.duration,
        expect_gpus = NODE.gpus,
        expect_nvlinks = NODE.nvlinks,
        max_below_median_pct = 7,  # the slowest GPU sets the pace of a training job
    )
