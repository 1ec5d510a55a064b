"""The rows of a CSV or GeoJSON file, which may be gzipped."""

import re
from collections.abc import Callable, Iterator, Sequence
from io import StringIO
from pathlib import Path
from typing import Any, TextIO

import orjson

from hexhail.tables.rows import Row, named_rows
from hexhail.tables.text import MAX_LINE_CHARACTERS, bounded_lines, csv_lines, opened_text
from topology.errors import HexhailError

MAX_DOCUMENT_CHARACTERS = 256 << 20
GEOMETRY, FEATURE_ID = "geometry", "id"
_SEPARATOR = "\x1e"
"""By RFC 8142 it goes before each feature of a sequence, and a feature may then span lines."""
_JSON = re.compile(r'(\[\s*)*(\{\s*["}]|\[\s*[][])')
"""A title above a CSV header may begin with a bracket too, so the bracket alone is not enough."""
_WGS_84 = ("4326", "CRS84")


def read_rows(file: Path, score: Callable[[Sequence[str]], int]) -> Iterator[Row]:
    """The content gives the format, whatever the name. `score` finds a CSV file's header."""
    # It is read twice, so a pipe would lose rows.
    if not file.is_file():
        raise HexhailError(f"{file} is not a regular file" if file.exists() else f"{file} does not exist")
    with opened_text(file) as text:
        head = text.read(MAX_LINE_CHARACTERS).lstrip(" \t\r\n")
        text.seek(0)
        if head.startswith(_SEPARATOR):
            yield from _sequence(_records(text))
        elif not _JSON.match(head):
            yield from named_rows(csv_lines(text, score))
        elif _has_a_value_per_line(head):
            yield from _sequence(enumerate(bounded_lines(text), 1))
        else:
            yield from _document(text)


def _has_a_value_per_line(head: str) -> bool:
    first, *others = re.split(r"[\r\n]+", head.rstrip(), maxsplit=1)
    try:
        orjson.loads(first)
    except ValueError:
        return False
    return bool(others)


def _document(text: TextIO) -> Iterator[Row]:
    if len(content := text.read(MAX_DOCUMENT_CHARACTERS)) == MAX_DOCUMENT_CHARACTERS:
        raise ValueError("is over the limit of 256 MiB: use CSV, or a feature per line")
    if (features := _features_of(_parse(content, ""))) is None:
        raise ValueError("is not a GeoJSON FeatureCollection")
    return (_feature(f"feature {number}", each) for number, each in enumerate(features, 1))


def _records(text: TextIO) -> Iterator[tuple[int, str]]:
    """What lies between the separators, each with the line on which it begins."""
    began_on, record = 1, StringIO()
    for number, line in enumerate(bounded_lines(text), 1):
        rest, *beginnings = line.split(_SEPARATOR)
        record.write(rest)
        if record.tell() > MAX_LINE_CHARACTERS:
            raise ValueError(f"line {began_on}: a feature is over {MAX_LINE_CHARACTERS:,} characters")
        for beginning in beginnings:
            yield began_on, record.getvalue()
            began_on, record = number, StringIO()
            record.write(beginning)
    yield began_on, record.getvalue()


def _sequence(records: Iterator[tuple[int, str]]) -> Iterator[Row]:
    for number, record in records:
        if record := record.strip():
            features = _features_of(value := _parse(record, f"line {number} is "))
            yield from (
                _feature(f"line {number}", each) for each in ([value] if features is None else features)
            )


def _features_of(value: Any) -> list[Any] | None:
    """None unless it is a feature, or a collection or list of them."""
    if isinstance(value, dict):
        if (crs := value.get("crs")) and not any(name in str(crs) for name in _WGS_84):
            raise ValueError("its crs is not WGS 84: convert it to longitude and latitude")
        value = [value] if value.get("type") == "Feature" else value.get("features")
    return value if isinstance(value, list) else None


def _parse(content: str, subject: str) -> Any:
    try:
        return orjson.loads(content)
    except ValueError as error:
        raise ValueError(f"{subject}not JSON: {error}") from None


def _feature(where: str, feature: Any) -> Row:
    if not isinstance(feature, dict) or not isinstance(fields := feature.get("properties") or {}, dict):
        return Row(where, {}, "not a GeoJSON feature")
    own_id = {} if feature.get("id") is None else {FEATURE_ID: feature["id"]}
    return Row(where, fields | own_id | {GEOMETRY: feature.get("geometry")})
