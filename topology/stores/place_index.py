"""The words of places, in SQLite's full-text index. A place's row id is its number on the Z-order curve.

One thread may write while another searches. A statement takes and gives its rows as one JSON value, because
Python's `sqlite3` would otherwise wait for the interpreter's lock again after each row.
"""

import sqlite3
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from partitioners.cells import Point
from processors.places.place import Place
from processors.places.quadrants import NUMBERS, NUMBERS_PER_SPOT, Located, first_number_at, nearest_first
from processors.places.ranking import Entry, Match, entry_of, likeliest_first, rivals_among
from processors.places.terms import TERM_PUNCTUATION, index_terms, ranks_of, rarest_first

FORMAT = 2
"""Raise it after any change to words or terms too. To remove a place, the index must be given the very terms
that it was given before. For the same reason a file is good for only one version of Unicode."""
_COMPARED_WITHOUT_A_POINT = 200
_MOST_SCATTERED_SHARE = 0.01
_PAGES_MERGED_AT_ONCE = 5000

_TABLES = f"""
    BEGIN;
    CREATE TABLE checkpoint (value BLOB, unicode_version TEXT);
    INSERT INTO checkpoint VALUES (NULL, '{unicodedata.unidata_version}');
    -- `key` is the place's id in hexadecimal, since SQLite's JSON can end a text at a NUL. `entry` is JSON.
    CREATE TABLE places (number INTEGER PRIMARY KEY, key TEXT UNIQUE, entry TEXT);
    CREATE VIRTUAL TABLE terms USING fts5 (
        text, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '{TERM_PUNCTUATION}'"
    );
    INSERT INTO terms (terms, rank) VALUES ('pgsz', 1000), ('hashsize', 16000000);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_GIVEN = "json_extract(value, '$[0]'), json_extract(value, '$[1]')"
_MATCHES = """(
    SELECT rowid AS number FROM terms WHERE terms MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid LIMIT ?
) CROSS JOIN places USING (number)"""


class Prepared(NamedTuple):
    """All that the index needs of a place. Working it out takes most of a write's time in Python."""

    entry: Entry
    terms: str
    spot: int


def prepare(place: Place | None) -> Prepared | None:
    """None for a place that is removed, or has no words."""
    if not (place and (entry := entry_of(place)).texts):
        return None
    return Prepared(entry, index_terms(entry.texts), first_number_at(*entry.point))


class PlaceIndex:
    def __init__(self, file: Path) -> None:
        self._file = file
        self._writing, self._reading = threading.Lock(), threading.Lock()
        self._writer, self._reader = self._connect(), self._connect()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self._file, check_same_thread=False)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        return db

    def checkpoint(self) -> bytes | None:
        if self._writer.execute("PRAGMA user_version").fetchone() != (FORMAT,):
            return None
        stored, unicode_version = self._writer.execute("SELECT * FROM checkpoint").fetchone()
        return stored if unicode_version == unicodedata.unidata_version else None

    def reset(self) -> None:
        self.close()
        self._file.unlink()
        self._writer, self._reader = self._connect(), self._connect()
        self._writer.executescript(_TABLES)

    def close(self) -> None:
        with self._writing, self._reading:
            self._reader.close()
            self._writer.close()

    def write(self, changes: Mapping[bytes, Place | None], checkpoint: bytes) -> None:
        """Stores all the changes, or none. `changes` maps ids to places, and None removes a place."""
        self.write_prepared({key: prepare(place) for key, place in changes.items()}, checkpoint)

    def write_prepared(self, changes: Mapping[bytes, Prepared | None], checkpoint: bytes) -> None:
        wanted = {key.hex(): place for key, place in changes.items() if place}
        with self._writing, self._writer:
            self._writer.execute("UPDATE checkpoint SET value = ?", [checkpoint])
            source = "places WHERE key IN (SELECT value FROM json_each(?))"
            keys, outdated = _json([key.hex() for key in changes]), {}
            for number, key, entry in _select(self._writer, "number, key, json(entry)", source, keys):
                if key in wanted and tuple(entry) == wanted[key].entry:
                    del wanted[key]
                else:
                    outdated[number] = Entry._make(entry)
            self._remove(outdated)
            self._add(wanted)

    def _remove(self, entries: Mapping[int, Entry]) -> None:
        self._writer.execute(
            f"INSERT INTO terms (terms, rowid, text) SELECT 'delete', {_GIVEN} FROM json_each(?)",
            [_in_order({number: index_terms(entry.texts) for number, entry in entries.items()})],
        )
        self._writer.execute(
            "DELETE FROM places WHERE number IN (SELECT value FROM json_each(?))", [_json([*entries])]
        )

    def _add(self, places: Mapping[str, Prepared]) -> None:
        numbers = self._free_numbers([each.spot for each in places.values()])
        rows = sorted(zip(numbers, places, (_json([*each.entry]) for each in places.values()), strict=True))
        self._writer.execute(
            f"INSERT INTO places SELECT {_GIVEN}, json_extract(value, '$[2]') FROM json_each(?)",
            [_json(rows)],
        )
        self._writer.execute(
            f"INSERT INTO terms (rowid, text) SELECT {_GIVEN} FROM json_each(?)",
            [_in_order(dict(zip(numbers, (each.terms for each in places.values()), strict=True)))],
        )

    def _free_numbers(self, spots: Sequence[int]) -> list[int]:
        """One number in each of these spots. A full spot spills into the next."""
        free, numbers = self._first_free(spots), []
        for spot in spots:
            while free[spot] == spot + NUMBERS_PER_SPOT:
                if (spot := (spot + NUMBERS_PER_SPOT) % NUMBERS) not in free:
                    free |= self._first_free([spot])
            numbers.append(free[spot])
            free[spot] += 1
        return numbers

    def _first_free(self, spots: Sequence[int]) -> dict[int, int]:
        last = f"SELECT max(number) FROM places WHERE number BETWEEN value AND value + {NUMBERS_PER_SPOT - 1}"
        rows = _select(self._writer, f"value, ({last})", "json_each(?)", _json(sorted({*spots})))
        return {spot: spot if taken is None else taken + 1 for spot, taken in rows}

    def is_scattered(self) -> bool:
        """Whether enough was written since the last merge to be worth another, which rewrites all terms.

        Writes leave the terms in several segments, and each read of a search must look into every one.
        """
        with self._writing:
            segments = self._writer.execute("SELECT max(pgno) FROM terms_idx GROUP BY segid").fetchall()
        *others, largest = sorted([0, *(pages for (pages,) in segments)])
        return bool(sum(others) > _MOST_SCATTERED_SHARE * largest)

    def merge_some(self) -> bool:
        """Takes a short step toward a single segment. False if there was nothing left to do."""
        with self._writing, self._writer:
            before = self._writer.total_changes
            self._writer.execute(
                "INSERT INTO terms (terms, rank) VALUES ('merge', ?)", [-_PAGES_MERGED_AT_ONCE]
            )
            # The command itself counts as one change.
            return self._writer.total_changes - before > 1

    def search(self, query: str, point: Point | None, most: int) -> list[str]:
        """The best matches' ids. Among equals the nearest comes first."""
        with self._reading, self._reader:
            self._reader.execute("BEGIN")
            numbers: dict[int, None] = {}
            for number in self._ranked(query, point):
                numbers[number] = None
                if len(numbers) == most:
                    break
            source = "places WHERE number IN (SELECT value FROM json_each(?))"
            keys = dict(_select(self._reader, "number, key", source, _json([*numbers])))
        return [bytes.fromhex(keys[number]).decode(errors="replace") for number in numbers]

    def _ranked(self, query: str, point: Point | None) -> Iterator[int]:
        """A place comes again for each lower rank that it has."""
        for terms in ranks_of(query):
            match = _having_all(terms)
            if point is None:
                rows = self._rows(match, 0, NUMBERS - 1, _COMPARED_WITHOUT_A_POINT)
                groups: Iterable[list[Match]] = [[(number, Entry._make(entry)) for number, entry in rows]]
            else:
                groups = rivals_among(self._nearest(match, point), point)
            for rivals in groups:
                yield from likeliest_first(terms, rivals)

    def _nearest(self, match: str, point: Point) -> Iterator[Match]:
        entries: dict[int, list[Any]] = {}

        def read(first: int, last: int, most: int) -> list[Located]:
            entries.update(found := self._rows(match, first, last, most))
            return [(number, entry[0], entry[1]) for number, entry in found]

        return ((number, Entry._make(entries[number])) for number in nearest_first(read, point))

    def _rows(self, match: str, first: int, last: int, most: int) -> list[Any]:
        """Each number with the fields of its entry."""
        return _select(self._reader, "number, json(entry)", _MATCHES, match, first, last, most)


def _having_all(terms: set[str]) -> str:
    """FTS5's expression for the places that have all these terms.

    A plain AND steps through all its lists together, and so reads nearly the whole list of "street". Here the
    two rarest lists are joined first, and the others are looked up only at the places that those two share.
    FTS5 would merge the two ANDs into one, if no OR stood between them. No place has the term `_`.
    """
    # A term has no quotes of its own, so FTS5 takes it as text.
    quoted = [f'"{term}"' for term in rarest_first(terms)]
    rarest, others = " AND ".join(quoted[:2]), " AND ".join(quoted[2:])
    return f'({rarest} OR "_") AND {others}' if others else rarest


def _select(db: sqlite3.Connection, columns: str, source: str, *values: object) -> list[Any]:
    statement = f"SELECT json_group_array(json_array({columns})) FROM {source}"
    rows: list[Any] = orjson.loads(db.execute(statement, values).fetchone()[0])
    return rows


def _in_order(terms: Mapping[int, str]) -> str:
    """FTS5 writes a new segment whenever a row id is below the one before."""
    return _json(sorted(terms.items()))


def _json(value: object) -> str:
    return orjson.dumps(value).decode()
