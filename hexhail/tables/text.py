"""Reads a text file row by row. Trip files are too long for that, and DuckDB scans them by the same rules."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

from hexhail.tables.header import MAX_HEADER_ROW, find_header
from topology.errors import HexhailError

MAX_LINE_CHARACTERS = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"


class Line(NamedTuple):
    number: int
    fields: list[str]


@contextmanager
def opened_text(file: Path) -> Iterator[TextIO]:
    """Unpacks gzip. A `ValueError` in the block is raised as the file's fault."""
    try:
        with file.open("rb") as stored:
            plain = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(_GZIP_MAGIC) else stored
            with TextIOWrapper(plain, "utf-8-sig", newline="") as text:
                yield text
    except (OSError, EOFError, zlib.error) as error:
        raise HexhailError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from None
    except UnicodeError:
        raise HexhailError(f"{file} is not text in UTF-8") from None
    except ValueError as error:
        raise HexhailError(f"{file}: {error}") from None


def bounded_lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise ValueError(f"a line is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        yield line


def csv_lines(text: TextIO, score: Callable[[Sequence[str]], int]) -> Iterator[Line]:
    """From the header on, without blank rows. `score` is that of `find_header`."""
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines, head = enumerate(bounded_lines(text), 1), list[tuple[int, str]]()
    filled = []
    for number, line in lines:
        head.append((number, line))
        filled += [(number, line)] * bool(line.strip())
        if len(filled) == MAX_HEADER_ROW:
            break
    header = find_header(lambda by: (_split(line, by) for _, line in filled), score)
    if header is None:
        return
    skipped = filled[header.row - 1][0] - 1
    rest = (line for _, line in chain(head[skipped:], lines))
    rows = csv.reader(rest, delimiter=header.delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            if any(fields := [field.strip() for field in row]):
                yield Line(skipped + rows.line_num, fields)
    except csv.Error as error:
        raise ValueError(f"line {skipped + rows.line_num}: {error}: check its quotes") from None


def _split(line: str, delimiter: str) -> list[str]:
    return [field.strip() for field in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
