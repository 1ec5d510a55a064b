"""Reads a whole spreadsheet of drivers into `set_profile` actions."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from pathlib import Path

import orjson

from hexhail.tables.columns import what_was_taken
from hexhail.tables.dates import read_date, settle_order
from hexhail.tables.numbers import read_code, says_nothing
from hexhail.tables.rows import Row, SetAside, named_rows
from hexhail.tables.text import csv_lines, opened_text
from hexhail.tools.drivers.columns import Chosen, Columns, count_known, find_columns
from processors.schema.inputs import RawProfile, read_profile
from processors.schema.records import InvalidRecordError

MAX_ROWS = 1_000_000
_OPERATOR = "drivers-load"
_KEPT_AS_TEXT = re.compile(r"""^(?:="(.*)"|'(\d+))$""")
"""How exports keep a spreadsheet from dropping leading zeros."""
_FORMATTED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+|[1-9]\d?\d?([.,\xa0\u202f]\d{3})+", re.I)
_ONE_WORD = re.compile(r"\w\S*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.I)


@dataclass
class DriverFile:
    columns: Columns
    unused: list[str]
    profiles: dict[str, RawProfile] = field(default_factory=dict)
    set_aside: SetAside = field(default_factory=SetAside)
    repeats: list[str] = field(default_factory=list)
    """Each row that has an earlier row's id, in words."""

    def add(self, row: Row, date_order: str) -> None:
        try:
            profile = _to_profile(row, self.columns, date_order)
        except InvalidRecordError as error:
            self.set_aside.add(str(error), row.where)
            return
        if (driver_id := profile["driverId"]) in self.profiles:
            self.repeats.append(f"{driver_id!r} at {row.where}")
        self.profiles[driver_id] = profile

    def report(self, today: date) -> Iterator[str]:
        yield what_was_taken({what: " + ".join(names) for what, names in self.columns.items()}, self.unused)
        yield f"{len(self.profiles):,} drivers, {self.set_aside.total():,} rows set aside"
        yield from self.set_aside.lines()
        if self.repeats:
            first = self.repeats[0]
            yield f"{len(self.repeats):,} rows repeat an earlier id, and replace its row (first {first})"
        last_days = [profile.get("licensedUntil") for profile in self.profiles.values()]
        lapsed = sum(day < today.isoformat() for day in last_days if day)
        yield f"{last_days.count(None):,} have no licence date, and {lapsed:,} have one before {today}"


def read_drivers(path: Path, chosen: Chosen, date_order: str | None) -> DriverFile:
    """Raises `HexhailError` for a file that is broken or ambiguous as a whole."""
    with opened_text(path) as text:
        rows: list[Row] = []
        for row in named_rows(csv_lines(text, partial(count_known, chosen))):
            if not rows:
                names = [name for name in row.fields if name]
                columns = find_columns(names, chosen)
                used = {name for sources in columns.values() for name in sources}
            if len(rows) == MAX_ROWS:
                raise ValueError(f"it has over {MAX_ROWS:,} rows: split it")
            rows.append(row._replace(fields={name: row.fields[name] for name in used}))
        if not rows:
            raise ValueError("it has no drivers")
        # The fields of a row that has too many may be in the wrong columns.
        whole = (row for row in rows if not row.problem)
        dates = ((row.where, _text_of(row, columns, "licensedUntil")) for row in whole)
        date_order = settle_order(dates, date_order)
    file = DriverFile(columns, [name for name in names if name not in used])
    for row in rows:
        file.add(row, date_order)
    return file


def _text_of(row: Row, columns: Columns, what: str) -> str:
    cells = (_KEPT_AS_TEXT.sub(r"\1\2", row.fields[name]).strip(" \0") for name in columns.get(what, ()))
    # Na and Nan are people's names too.
    is_name = what == "name"
    return " ".join(
        cell for cell in cells if not says_nothing(cell) or (is_name and cell.lower() in ("na", "nan"))
    )


def _to_profile(row: Row, columns: Columns, date_order: str) -> RawProfile:
    """Raises `InvalidRecordError`, whose words are the same for all rows with that fault."""
    if row.problem:
        raise InvalidRecordError(row.problem)
    given = {what: text for what in columns if (text := _text_of(row, columns, what))}
    if not (driver_id := given.pop("driverId", None)):
        raise InvalidRecordError("the id is missing")
    if _FORMATTED_NUMBER.fullmatch(driver_id):
        raise InvalidRecordError("the id was written as a number, like 1.2E+11 or 1,200: format it as text")
    if _TOTAL.fullmatch(driver_id) or (not given and not _ONE_WORD.fullmatch(driver_id)):
        raise InvalidRecordError("a total or a note")
    given = {what: " ".join(text.split()) for what, text in given.items()}
    if written := given.get("licensedUntil"):
        if (last_day := read_date(written, date_order)) is None:
            raise InvalidRecordError("the licence date cannot be read: write it as 2027-03-31")
        given["licensedUntil"] = last_day.isoformat()
    action = {"action": "set_profile", "driverId": read_code(driver_id), "operatorId": _OPERATOR}
    return read_profile(orjson.dumps(action | given))
