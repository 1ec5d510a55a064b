"""Reads a day as people and spreadsheets write it, and chooses between month first and day first."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

_ORDERS = {"mdy": "month first", "dmy": "day first"}
_REMEDY = "pass --date-order mdy (month first) or --date-order dmy (day first)"
# Formats are matched once each run of punctuation has become one space.
_BY_ORDER = {"mdy": ("%m %d %y", "%m %d %Y"), "dmy": ("%d %m %y", "%d %m %Y")}
_IN_ANY_ORDER = (
    *("%Y %m %d", "%Y %b %d", "%d %b %y", "%d %b %Y", "%b %d %Y"),
    *("%d %B %y", "%d %B %Y", "%B %d %Y", "%a %d %b %Y", "%A %d %B %Y", "%A %B %d %Y"),
)
_LONGEST_DATE = 60
_TIME_OF_DAY = re.compile(r"[T\s]\d\d?:\d\d.*")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b", re.I)
_DIGITS_ALONE = re.compile(r"^((?:19|20)\d\d)(\d\d)(\d\d)$")


@lru_cache(maxsize=20_000)
def read_date(field: str, order: str) -> date | None:
    """None unless it is a date in that order. A time of day after it is ignored."""
    if len(field) > _LONGEST_DATE:
        return None
    day = _ORDINAL.sub("", _TIME_OF_DAY.sub("", field))
    words = re.sub(r"(?i)\bsept\b", "sep", re.sub(r"[-/.,\s]+", " ", day)).strip()
    for form in (*_IN_ANY_ORDER, *_BY_ORDER[order]):
        with suppress(ValueError):
            return datetime.strptime(_DIGITS_ALONE.sub(r"\1 \2 \3", words), form).date()
    return None


def settle_order(dates: Iterable[tuple[str, str]], given: str | None) -> str:
    """Takes each date's place in the file and its text. Raises `ValueError` if the order stays in doubt.

    A date that exists in one order only settles it.
    """
    proofs: dict[str, str] = {}
    ambiguous = None
    for where, field in dates:
        month_first, day_first = read_date(field, "mdy"), read_date(field, "dmy")
        if month_first == day_first:
            continue
        if month_first and day_first:
            ambiguous = ambiguous or f"{field!r} at {where}"
        else:
            proofs.setdefault("mdy" if month_first else "dmy", f"{field!r} at {where}")
    if len(proofs) == 1:
        ((order, proof),) = proofs.items()
        if given not in (None, order):
            raise ValueError(f"--date-order is {given}, but {proof} can only be {_ORDERS[order]}")
        return order
    if proofs and not given:
        raise ValueError(f"it has dates in both orders, {' and '.join(proofs.values())}: {_REMEDY}")
    if ambiguous and not given:
        raise ValueError(f"the date {ambiguous} is ambiguous, and no other date settles it: {_REMEDY}")
    return given or "mdy"
