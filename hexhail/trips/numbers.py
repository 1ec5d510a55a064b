"""SQL that turns a field into a number or a code."""

from hexhail.trips.columns import LARGEST_AMOUNT

_MISSING = "'', '-', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '\\n'"
_SPACES = r"\s\x{a0}\x{202f}"


def is_missing(field: str) -> str:
    """True for an empty field, and for the ways in which exports spell one."""
    return f"({field} IS NULL OR lower(trim({field}::VARCHAR)) IN ({_MISSING}))"


def to_number(field: str) -> str:
    """A finite DOUBLE, or NULL. A comma is a decimal mark."""
    return _finite(field, f"TRY_CAST(replace({_plain(field)}, ',', '.') AS DOUBLE)")


def to_amount(field: str) -> str:
    """As `to_number`, and with currency signs, grouped thousands and (5.00) for -5.

    1,234 could be either kind of comma, so it is NULL.
    """
    text = rf"regexp_replace(regexp_replace({_plain(field)}, '[$€£]', ''), '^\((.*)\)$', '-\1')"
    amount = _finite(
        field,
        rf"""TRY_CAST(CASE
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
        WHEN NOT {is_missing(field)} THEN regexp_replace(trim({text}), '^(\d+)[.,]0+$', '\1')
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
