"""Tells which rows of the ride's table of transitions are ever taken."""

from collections import Counter
from contextlib import contextmanager
from unittest.mock import patch

from processors.dispatcher.ride.transitions import BY_CAUSE_AND_STAGE, TRANSITIONS


def _name(cause, row):
    return f"{cause}: {row.step.__name__}"


ROWS = [_name(cause, row) for row in TRANSITIONS for cause in row.causes]
"""Each cause of each row. A cause that has several rows must take them all."""


@contextmanager
def watching_transitions():
    """Gives how often each of the `ROWS` was taken."""
    taken = Counter()

    def watched(cause, row):
        def step(context, stage, command):
            taken[_name(cause, row)] += 1
            return row.step(context, stage, command)

        return row._replace(step=step)

    rows = {(cause, stage): watched(cause, row) for (cause, stage), row in BY_CAUSE_AND_STAGE.items()}
    with patch.dict(BY_CAUSE_AND_STAGE, rows):
        yield taken
