"""SQL that turns a field into a wall time, and the choice between month-first and day-first dates."""

import duckdb

from topology.errors import HexhailError

# Formats are matched once each run of punctuation has become one space.
# %y comes first, because %Y would take 16 for the year 16.
DATE_ORDERS = {"mdy": ("%m %d %y", "%m %d %Y"), "dmy": ("%d %m %y", "%d %m %Y")}
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")
_NAMED_MONTH = ("%d %b %y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M:%S %p", "%I:%M %p", "%I:%M:%S%p", "%I:%M%p")

_DAY_AND_TIME = r"\s*\d{4}-\d\d-\d\d[T ]\d\d:\d\d"
_WALL = _DAY_AND_TIME + r"(:\d\d(\.\d+)?)?\s*"
_INSTANT = f"({_DAY_AND_TIME}" + r":\d\d(\.\d+)?)(Z| UTC| ?[+-]\d\d(:?\d\d)?)\s*"


def to_iso_time(field: str, field_type: str, zone: str | None) -> str:
    """A TIMESTAMP from a typed column or from ISO 8601 text, else NULL.

    An instant is given in the zone. With none, text keeps its own wall time, and a typed column is in UTC.
    """
    local = f"timezone('{zone or 'UTC'}', {_to_instant(field, field_type)})"
    if field_type == "TIMESTAMP WITH TIME ZONE":
        return local
    if field_type.startswith("TIMESTAMP"):
        return f"TRY_CAST({field} AS TIMESTAMP)"
    # DuckDB's cast is too lenient to go unguarded: it ignores PM, and puts 10/03/16 in the year 10.
    text = f"{field}::VARCHAR"
    if zone is None:
        local = f"TRY_CAST(regexp_extract({text}, '^{_INSTANT}$', 1) AS TIMESTAMP)"
    return f"""CASE
        WHEN {text} LIKE '____-__-__ __:__:__' OR regexp_full_match({text}, '{_WALL}')
        THEN TRY_CAST({text} AS TIMESTAMP) ELSE {local}
    END"""


def to_offset_min(field: str, field_type: str, zone: str | None) -> str:
    """The offset from UTC of what `to_iso_time` gives for an instant. NULL for a wall time."""
    instant = _to_instant(field, field_type)
    minutes = f"date_diff('minute', timezone('UTC', {instant}), {to_iso_time(field, field_type, zone)})"
    return f"CASE WHEN {instant} NOT NULL THEN {minutes} END"


def _to_instant(field: str, field_type: str) -> str:
    if field_type.startswith("TIMESTAMP"):
        return field if field_type == "TIMESTAMP WITH TIME ZONE" else "NULL::TIMESTAMPTZ"
    text = f"{field}::VARCHAR"
    tight = rf"regexp_replace(trim({text}), ' ([+-])', '\1')"
    has_offset = f"length({text}) > 19 AND regexp_full_match({text}, '{_INSTANT}')"
    return f"CASE WHEN {has_offset} THEN TRY_CAST({tight} AS TIMESTAMPTZ) END"


def to_written_time(text: str, date_order: str) -> str:
    """A TIMESTAMP from text as people and spreadsheets write it, else NULL."""
    words = rf"trim(regexp_replace({text}, '[-/.,\s\x{{a0}}\x{{202f}}]+', ' ', 'g'))"

    def parse(dates: tuple[str, ...]) -> str:
        return f"try_strptime({words}, {[f'{date} {clock}' for date in dates for clock in _CLOCKS]})"

    return rf"""CASE
        WHEN NOT contains({text}, ':') THEN NULL
        WHEN regexp_matches({text}, '^\s*\d{{4}}') THEN {parse(_YEAR_FIRST)}
        ELSE coalesce({parse(DATE_ORDERS[date_order])}, {parse(_NAMED_MONTH)})
    END"""


def infer_date_order(connection: duckdb.DuckDBPyConnection, file_name: str, rows: str) -> str:
    """The order that `pickup_time_text` and `dropoff_time_text` of the query `rows` settle.

    A date that exists in one order only settles it. Failing that, a trip over midnight does: from 3/10
    to 3/11 is a day in one order and a month in the other.
    """
    readings = ", ".join(
        f"{to_written_time(f'{end}_time_text', order)} AS {end}_{order}"
        for end in ("pickup", "dropoff")
        for order in DATE_ORDERS
    )

    def first(end: str, condition: str) -> str:
        return f"arg_min({end}_time_text, row_position) FILTER ({condition})"

    def either_end(condition: str) -> str:
        return f"coalesce({', '.join(first(end, condition.format(end)) for end in ('pickup', 'dropoff'))})"

    only_mdy, only_dmy, overnight_mdy, overnight_dmy, ambiguous = connection.execute(f"""
        SELECT
            {either_end("{0}_mdy IS NOT NULL AND {0}_dmy IS NULL")},
            {either_end("{0}_dmy IS NOT NULL AND {0}_mdy IS NULL")},
            {first("pickup", "days_mdy = 1 AND days_dmy <> 1")},
            {first("pickup", "days_dmy = 1 AND days_mdy <> 1")},
            {either_end("{0}_mdy <> {0}_dmy")}
        FROM (
            SELECT *, dropoff_mdy::DATE - pickup_mdy::DATE AS days_mdy,
                dropoff_dmy::DATE - pickup_dmy::DATE AS days_dmy
            FROM (
                SELECT *, {readings} FROM ({rows})
                WHERE pickup_time_text IS NOT NULL OR dropoff_time_text IS NOT NULL
            )
        )
    """).fetchall()[0]

    remedy = "pass --date-order mdy (month first) or --date-order dmy (day first)"
    if only_mdy and only_dmy:
        raise HexhailError(f"{file_name} has dates in both orders, {only_mdy!r} and {only_dmy!r}: {remedy}")
    if only_mdy or only_dmy:
        return "mdy" if only_mdy else "dmy"
    if bool(overnight_mdy) != bool(overnight_dmy):
        return "mdy" if overnight_mdy else "dmy"
    if ambiguous:
        raise HexhailError(f"{file_name} has the ambiguous date {ambiguous!r}: {remedy}")
    # Every date reads the same in both orders.
    return "mdy"
