"""Whose layout a table has. That decides what its numeric codes mean."""

import re
from collections.abc import Iterable

from hexhail.tables.header import to_letters

NEW_YORK, WASHINGTON, UNKNOWN = "new-york", "washington", "unknown"

# Names that only this city's publisher gives to columns, as letters and digits in lower case.
_OWN_NAMES = {
    NEW_YORK: r"[tl]pep\w+|ratecode(id)?|storeand(fwdflag|forward)|mtatax|(pu|do)locationid|hacklicense",
    WASHINGTON: r"(origin|destination)datetimetr",
    "chicago": r"(pickup|dropoff)communityarea",
}


def is_of_another_city(layout: str) -> bool:
    """Whether the layout is known to belong to a city other than New York."""
    return layout not in (NEW_YORK, UNKNOWN)


def layout_of(names: Iterable[str]) -> str:
    letters = [*map(to_letters, names)]
    fitting = (city for city, own in _OWN_NAMES.items() if any(re.fullmatch(own, name) for name in letters))
    return next(fitting, UNKNOWN)
