"""When a trip began and ended, from the statuses in its driver's pings, in whatever order they arrive."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from msgspec.structs import replace

from partitioners.cells import Point, distance_m
from processors.schema.marks import StatusMark

MAX_MARKS = 24
AT_DROPOFF_M = 300
FLICKER_MS = 8000
"""Farther than that from the drop-off, an `AVAILABLE` ends no trip if an `ON_TRIP` follows within this."""
_ONE_UPLOAD_MS = 1000
_LATEST_RESEND_MS = 30_000
"""From a clock that is still fast, an earlier time within this is taken for a buffer."""


class Statuses(NamedTuple):
    boarded: StatusMark | None = None
    """The first `ON_TRIP`."""
    stopped: StatusMark | None = None
    """The `OFFLINE` or `AVAILABLE` after which the trip did not go on."""
    freed: StatusMark | None = None
    """The first `AVAILABLE` after boarding that was no flicker."""


def condensed(marks: Iterable[StatusMark]) -> list[StatusMark]:
    """In the phone's order, with only the ends of each run of one status. Past the limit the middle goes."""
    in_order = sorted(set(marks), key=lambda mark: (mark.by_phone, mark.sequence, mark))
    runs = ([*run] for _, run in groupby(in_order, lambda mark: mark.status))
    kept = [mark for run in runs for mark in dict.fromkeys((run[0], run[-1]))]
    del kept[MAX_MARKS // 2 : -MAX_MARKS // 2]
    return kept


def with_mark(
    marks: list[StatusMark], new: StatusMark, is_late: bool = False, dropoff: Point | None = None
) -> list[StatusMark]:
    """A late mark is from a buffer, so its time is not that of its arrival."""
    if any(
        (mark.by_phone, mark.sequence, mark.status) == (new.by_phone, new.sequence, new.status)
        for mark in marks
    ):
        return marks
    ahead = [mark for mark in marks if mark.by_phone > new.by_phone]
    # A stage that restarts reports older pings again, so the new mark may be the one from before.
    is_from_before = not is_late and any(_clock_went_back(new, mark) for mark in marks)
    if is_from_before or (ahead and all(_clock_went_back(mark, new) for mark in ahead)):
        # Only the times of arrival can be compared.
        *marks, new = (replace(each, clock_offset_ms=min(each.clock_offset_ms, 0)) for each in (*marks, new))
    if len(marks) >= MAX_MARKS - 2:
        # The oldest flickers go whole. One that lost its `ON_TRIP` to the limit would end the trip.
        marks = [
            each
            for at, each in enumerate(marks)
            if at >= MAX_MARKS // 2 or not _is_flicker(marks, at, dropoff)
        ]
    return condensed([*marks, new])


def _clock_went_back(first: StatusMark, second: StatusMark) -> bool:
    """Whether a fast clock was put back between them: the second came well after, with an earlier time."""
    patience_ms = _ONE_UPLOAD_MS if second.clock_offset_ms <= 0 else _LATEST_RESEND_MS
    return first.by_phone > second.by_phone and first.ping_at < second.ping_at - patience_ms


def may_be_flicker(mark: StatusMark, dropoff: Point | None) -> bool:
    return bool(dropoff and mark.place and distance_m(mark.place, dropoff) > AT_DROPOFF_M)


def read_statuses(marks: Sequence[StatusMark], dropoff: Point | None = None) -> Statuses:
    """Takes them in order."""
    boarded = stopped = None
    for at, mark in enumerate(marks):
        if mark.status == "ON_TRIP":
            boarded, stopped = boarded or mark, None
        elif boarded:
            stopped = stopped or mark
            if mark.status == "AVAILABLE" and not _is_flicker(marks, at, dropoff):
                return Statuses(boarded, stopped, mark)
    return Statuses(boarded, stopped)


def _is_flicker(marks: Sequence[StatusMark], at: int, dropoff: Point | None) -> bool:
    mark, resumed = marks[at], next((each for each in marks[at:] if each.status == "ON_TRIP"), None)
    is_brief = resumed is not None and resumed.by_phone - mark.by_phone <= FLICKER_MS
    return mark.status == "AVAILABLE" and is_brief and may_be_flicker(mark, dropoff)
