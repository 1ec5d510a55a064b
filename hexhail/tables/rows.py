"""A file's rows by their columns' names, and a count of the rows that could not be used."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from hexhail.tables.text import Line

_MOST_REASONS_SHOWN = 20


class Row(NamedTuple):
    where: str
    fields: dict[str, Any]
    problem: str | None = None


def named_rows(lines: Iterator[Line]) -> Iterator[Row]:
    """The first line is the header. Where it comes again, as in files that were joined, it is no row."""
    _, header = next(lines, Line(0, []))
    if twice := next((name for name, times in Counter(header).items() if name and times > 1), None):
        raise ValueError(f"the header has {twice!r:.40} twice")
    while header and not header[-1]:
        header.pop()
    for number, fields in lines:
        if fields[: len(header)] != header:
            surplus = "more fields than the header" if any(fields[len(header) :]) else None
            named = dict(zip(header, chain(fields, [""] * len(header)), strict=False))
            yield Row(f"line {number}", named, surplus)


class SetAside(Counter[str]):
    """How many rows were set aside for each reason."""

    def __init__(self) -> None:
        super().__init__()
        self.first_at: dict[str, str] = {}

    def add(self, reason: str, where: str) -> None:
        self[reason] += 1
        self.first_at.setdefault(reason, where)

    def lines(self) -> Iterator[str]:
        for reason, rows in self.most_common(_MOST_REASONS_SHOWN):
            yield f"{rows:>9,} {reason} (first at {self.first_at[reason]})"
