"""What to do about a failure."""

RESET = "reset the GPU (nvidia-smi -r) or reboot, and test again"
RESEAT = "power the node off and reseat the card; if it recurs, return the card"
RETURN = "take the GPU out of service and return the card, with this report"
COOLING = "check cooling: fans, airflow, inlet temperature and the heat sink"
POWER = "check the power supplies and the card's power cables"
SLOW = "check cooling, power and that no clocks are locked; if it stays slow, return the card"
