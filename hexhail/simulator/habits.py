"""How drivers and riders treat a ride."""

from typing import NamedTuple


class Habits(NamedTuple):
    """Each field is a share, from 0 to 1. docs/commands.md says of what, under `simulate` and `replay`."""

    decline: float = 0
    ignore: float = 0
    cancel: float = 0
    go_silent: float = 0
    real_phone: float = 0
    book_ahead: float = 0
    need_van: float = 0
    no_show: float = 0
    follow_advice: float = 0.7
    add_stop: float = 0
    reroute: float = 0
    hail: float = 0
    reserve: float = 0
    share: float = 0


RELIABLE = Habits()
