"""Turns a field into a number or a code: `read_…` in Python, and `to_…` as SQL for DuckDB."""

import math
import re

LARGEST_AMOUNT = 10**11
_MISSING = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n")
_WHOLE = r"^(\d+)[.,]0+$"
_SIGNS = "[$€£¥￥円₩₫₹]"
_SIGNS_OF_WHOLE_AMOUNTS = "[¥￥円₩₫]"
"""The yuan shares the yen's sign, and never has three decimals either."""
_SPACES = r"\s\x{a0}\x{202f}"


def says_nothing(field: str) -> bool:
    """As `is_missing`."""
    return field.strip().lower() in _MISSING


def read_number(field: str) -> float | None:
    """None if it is missing. Raises `ValueError` unless it is finite. A comma is a decimal mark."""
    if says_nothing(field):
        return None
    number = float("".join(field.split()).replace("\N{MINUS SIGN}", "-").replace(",", "."))
    if not math.isfinite(number):
        raise ValueError(f"{field!r:.40} is not a finite number")
    return number


def read_code(field: str) -> str:
    """The field as a code. A spreadsheet may have written the code 2 as 2.0."""
    return re.sub(_WHOLE, r"\1", field.strip())


def is_missing(field: str) -> str:
    """True for an empty field, and for the ways in which exports spell one."""
    spellings = ", ".join(f"'{each}'" for each in _MISSING)
    return f"({field} IS NULL OR lower(trim({field}::VARCHAR)) IN ({spellings}))"


def to_number(field: str) -> str:
    """A finite DOUBLE, or NULL. A comma is a decimal mark."""
    return _finite(field, f"TRY_CAST(replace({_plain(field)}, ',', '.') AS DOUBLE)")


def to_amount(field: str) -> str:
    """As `to_number`, and with currency signs, grouped thousands and (5.00) for -5.

    1,234 could be either kind of comma, so it is NULL unless its sign shows a currency with no decimals.
    """
    text = rf"regexp_replace(regexp_replace({_plain(field)}, '{_SIGNS}', ''), '^\((.*)\)$', '-\1')"
    amount = _finite(
        field,
        rf"""TRY_CAST(CASE
            WHEN regexp_full_match({text}, '-?[1-9]\d?\d?([.,]\d{{3}})+') AND (
                regexp_matches({field}::VARCHAR, '{_SIGNS_OF_WHOLE_AMOUNTS}|,.*,|\.\d+\.')
                AND NOT (contains({text}, ',') AND contains({text}, '.'))
            ) THEN regexp_replace({text}, '[.,]', '', 'g')
            WHEN regexp_full_match({text}, '-?[1-9]\d?\d?,\d{{3}}') THEN NULL
            WHEN regexp_matches({text}, ',\d{{3}}\.') THEN replace({text}, ',', '')
            WHEN regexp_matches({text}, '\.\d{{3}},') THEN replace(replace({text}, '.', ''), ',', '.')
            ELSE replace({text}, ',', '.')
        END AS DOUBLE)""",
    )
    # Clamped and then compared, since a CASE would work the amount out twice.
    largest = f"{LARGEST_AMOUNT}::DOUBLE"
    return f"nullif(nullif(least(greatest({amount}, -{largest}), {largest}), {largest}), -{largest})"


def to_text(field: str) -> str:
    """A code that a spreadsheet has written as 2.0 is 2."""
    text = f"{field}::VARCHAR"
    return rf"""CASE
        WHEN length({text}) = 1 AND {text} > '/' THEN {text}
        WHEN NOT {is_missing(field)} THEN regexp_replace(trim({text}), '{_WHOLE}', '\1')
    END"""


def to_zone(field: str) -> str:
    """An INTEGER, or NULL. A plain cast would round 1.5 to another zone."""
    number = to_number(field)
    return f"CASE WHEN {number} % 1 = 0 THEN TRY_CAST({number} AS INTEGER) END"


def _plain(field: str) -> str:
    return f"replace(regexp_replace({field}::VARCHAR, '[{_SPACES}]', '', 'g'), '\N{MINUS SIGN}', '-')"


def _finite(field: str, fallback: str) -> str:
    # COALESCE is lazy: only the fields that the plain cast refuses pay for the fallback's regexes.
    number = f"coalesce(TRY_CAST({field} AS DOUBLE), {fallback})"
    return f"nullif(nullif(nullif({number}, 'nan'::DOUBLE), 'inf'::DOUBLE), '-inf'::DOUBLE)"
