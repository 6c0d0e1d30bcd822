"""What to do about a failure. check.advise(name, action) gives a check your own site's text."""

RESET = check.advice.reset
RESEAT = check.advice.reseat
RETURN = check.advice.return_card
COOLING = check.advice.cooling
POWER = check.advice.power
SLOW = check.advice.slow
