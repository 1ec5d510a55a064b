"""Rebuilds the state of the machines after the loss of a topic. Start at `plan.py`."""
