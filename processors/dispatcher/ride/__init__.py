"""The ride machine. Start at `transitions.py`, which lists all that can happen to a ride."""
