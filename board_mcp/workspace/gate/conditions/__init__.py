"""What the machine adds to a run of the checks: ports, turns, and the failures that a person has accepted."""
