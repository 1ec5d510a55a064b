"""Files of segment speeds."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hexhail.tables.header import to_letters
from hexhail.tables.numbers import read_code, read_number
from hexhail.tables.text import Line, csv_lines, opened_text
from topology.errors import HexhailError

Speeds = Mapping[tuple[int, int], float]
"""km/h, from one OpenStreetMap node to the next."""

COLUMNS = ("from_node", "to_node", "speed_kmh")
MAX_LINES = 3_000_000
MAX_KMH = 300
_WANTED = [*map(to_letters, COLUMNS)]
_NODE = re.compile(r"\d{1,18}", re.ASCII)
_WORD = re.compile(r"[^\W\d][\w ()/]*")


def write_speeds(file: Path, speeds: Speeds) -> None:
    file.write_text("".join(f"{start},{end},{kmh:.2f}\n" for (start, end), kmh in speeds.items()))


def read_speeds(file: Path) -> Speeds:
    with opened_text(file) as text:
        speeds = _parse(csv_lines(text, _score))
    if not speeds:
        raise HexhailError(f"{file} has no speeds: to remove all traffic, use --clear")
    return speeds


def _score(row: Sequence[str]) -> int:
    """Scores a row as the table's start. The header is optional, so a row with two node ids counts too."""
    names = sum(to_letters(field) in _WANTED for field in row)
    numbers = sum(_NODE.fullmatch(read_code(field)) is not None for field in row[:2])
    # Unknown names count as a header too. Skipped as a title, they could hide that the units differ.
    return 2 if names or numbers == 2 or (len(row) >= 3 and all(map(_WORD.fullmatch, row[:3]))) else 0


def _parse(lines: Iterable[Line]) -> Speeds:
    speeds: dict[tuple[int, int], float] = {}
    places, width = [0, 1, 2], 0
    for number, fields in lines:
        if number > MAX_LINES:
            raise ValueError(f"is over the limit of {MAX_LINES:,} lines")
        if not width:
            width = len(fields)
            if not any(_NODE.fullmatch(read_code(field)) for field in fields):
                places = _columns(fields)
                continue
            if any(fields[3:]):
                raise ValueError(f"more than three columns need a header with {', '.join(COLUMNS)}")
        if len(fields) <= max(places) or any(fields[width:]):
            raise ValueError(f"line {number} has {len(fields)} fields, not {max(width, 3)}")
        start, end, speed = (read_code(fields[place]) for place in places)
        if wrong := [node for node in (start, end) if not _NODE.fullmatch(node)]:
            raise ValueError(f"line {number}: {wrong[0]!r:.40} is not a node's id")
        if (kmh := _to_kmh(speed)) is None:
            raise ValueError(f"line {number}: {speed!r:.40} is not a speed from 0 to {MAX_KMH} km/h")
        if speeds.setdefault((int(start), int(end)), kmh) != kmh:
            raise ValueError(f"line {number} gives the segment {start} to {end} a second speed")
    return speeds


def _to_kmh(field: str) -> float | None:
    try:
        kmh = read_number(field)
    except ValueError:
        return None
    return kmh if kmh is not None and 0 <= kmh <= MAX_KMH else None


def _columns(header: list[str]) -> list[int]:
    names = [*map(to_letters, header)]
    if any(names.count(name) != 1 for name in _WANTED):
        raise ValueError(f"a header must have each of {', '.join(COLUMNS)} once")
    return [names.index(name) for name in _WANTED]
