"""Finds a CSV file's separator, and its header below any titles."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

DELIMITERS = (",", ";", "\t", "|")
MAX_HEADER_ROW = 20


class Header(NamedTuple):
    delimiter: str
    row: int
    """From 1, among the rows that are not blank."""
    names: Sequence[str]


def to_letters(name: str) -> str:
    """A column's name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


def find_header(
    first_rows: Callable[[str], Iterable[Sequence[str]]], score: Callable[[Sequence[str]], int]
) -> Header | None:
    """Tries each delimiter, and returns the first row with the best score: the most known column names.

    A CSV sniffer would not do. One title, or one row with a surplus field, makes it pick a wrong delimiter.
    """
    candidates: list[tuple[int, Header]] = []
    for delimiter in DELIMITERS:
        for row, names in enumerate(first_rows(delimiter), 1):
            candidates.append((score(names), Header(delimiter, row, names)))
        if any(known > 1 for known, _ in candidates):
            break
    return max(candidates, key=lambda each: each[0])[1] if candidates else None
