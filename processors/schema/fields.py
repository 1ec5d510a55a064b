"""The field types of users' records, and the spellings that each accepts.

A type is a union of a clean form and a function. Pydantic checks the clean form without entering Python, and
calls the function only for other spellings. Users see the function's error. The kernel reads pings, and the
times and products of all records.
"""

import math
import reprlib
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BeforeValidator, Field, PlainValidator, Strict, StringConstraints, WithJsonSchema
from pydantic_core import to_json
from typing_extensions import TypedDict

from processors import kernel

MAX_ID_CHARACTERS = 128
MAX_PRODUCTS = 16
MAX_ATTRIBUTES = 32
MAX_EXCLUDED = 100
MAX_PARTY = 100
_FLAGS = {"true": True, "1": True, "false": False, "0": False}
MAX_STOPS = 8
MAX_LABEL_CHARACTERS = 200
MAX_NOTE_CHARACTERS = 500
LONGEST_LEAD_S = 86_400
MAX_METADATA_DEPTH = 16
MAX_FARE_LINES = 20
MAX_LINE_NAME_CHARACTERS = 40
# Read as milliseconds this is the year 1973, and as seconds the year 5138. So a smaller time is in seconds.
FIRST_MS = 10**11
LAST_MS = 10**14
_MOST_AMOUNT = 10**12

_Field = TypeVar("_Field")

IN_ORDER = Field(union_mode="left_to_right")
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
"""Lets a setting that is one of a few lower-case words be written in any case."""


def _refuse(expected: str, value: object) -> ValueError:
    return ValueError(f"must be {expected}, not {reprlib.repr(value)}")


def to_identifier(value: object) -> str:
    text = str(value) if type(value) is int else value
    if not isinstance(text, str):
        raise _refuse("text or an integer", value)
    if not text.strip():
        raise ValueError("is empty")
    if len(text) > MAX_ID_CHARACTERS:
        raise ValueError(f"is over {MAX_ID_CHARACTERS} characters")
    return text


def _text(value: object) -> str:
    if not isinstance(value, str | int) or isinstance(value, bool):
        raise _refuse("text", value)
    return str(value)


def _number(value: object) -> float:
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        try:
            if math.isfinite(number := float(value)):
                return number
        except (ValueError, OverflowError):
            pass
    raise _refuse("a finite number", value)


def _within(limit: int) -> Callable[[object], float]:
    def check(value: object) -> float:
        if abs(number := _number(value)) > limit:
            raise _refuse(f"from -{limit} to {limit}", value)
        return number

    return check


def _amount(value: object) -> float:
    if not 0 <= (number := _number(value)) <= _MOST_AMOUNT:
        raise _refuse(f"from 0 to {_MOST_AMOUNT:,}", value)
    return number


def _whole(read: Callable[[object], float]) -> Callable[[object], int]:
    def check(value: object) -> int:
        if not (number := read(value)).is_integer():
            raise _refuse("a whole number", value)
        return int(number)

    return check


def to_time_ms(value: object) -> int | None:
    return kernel.read_time_ms(to_json(value))


def _text_or_none(value: object) -> object:
    return None if value == "" else value


def _number_or_none(value: object) -> object:
    is_nan = value.lower() == "nan" if isinstance(value, str) else value != value
    return None if is_nan else _text_or_none(value)


def _flag(value: object) -> bool:
    if (flag := _FLAGS.get(str(value).strip().lower()) if isinstance(value, int | str) else None) is None:
        raise _refuse("true or false", value)
    return flag


def _party(value: object) -> int:
    if not 0 <= (party := _whole(_number)(value)) <= MAX_PARTY:
        raise _refuse(f"from 1 to {MAX_PARTY}", value)
    return party


def _one_of(*words: str) -> Callable[[object], str]:
    by_folded = {word.lower(): word for word in words}

    def check(value: object) -> str:
        if isinstance(value, str) and (word := by_folded.get(value.strip().lower())):
            return word
        raise _refuse(f"one of {', '.join(words)}", value)

    return check


def to_product(value: object) -> str:
    return kernel.read_product(to_json(value))


def check_passable(value: object, depth: int) -> None:
    """Refuses metadata that Hexhail could not pass through to its outputs unchanged."""
    if isinstance(value, dict | list):
        if depth > MAX_METADATA_DEPTH:
            raise ValueError(f"is nested over {MAX_METADATA_DEPTH} deep")
        for inner in value.values() if isinstance(value, dict) else value:
            check_passable(inner, depth + 1)
    elif isinstance(value, float):
        _number(value)
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError("holds an integer over 64 bits: send it as text")


def _metadata(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _refuse("an object", value)
    check_passable(value, 1)
    return value


def _list_of(read: Callable[[object], str], most: int) -> Callable[[object], list[str]]:
    """A reader of lists. It also accepts a single item with no brackets."""

    def check(value: object) -> list[str]:
        if isinstance(value, str) and read is to_product and any(mark in value for mark in ",;|["):
            raise _refuse("a list", value)
        if len(listed := value if isinstance(value, list) else [value]) > most:
            raise ValueError(f"lists over {most}")
        return [*dict.fromkeys(map(read, listed))]

    return check


class RawFareLine(TypedDict):
    name: str
    cents: int


class RawStop(TypedDict):
    latitude: float
    longitude: float


def _label(value: object, most: int = MAX_LABEL_CHARACTERS) -> str | None:
    if len(label := _text(value).strip()) > most:
        raise ValueError(f"is over {most} characters")
    return label or None


def _note(value: object) -> str | None:
    return _label(value, MAX_NOTE_CHARACTERS)


def _line_name(value: object) -> str:
    if not (name := _text(value).strip()):
        raise ValueError("is empty")
    if len(name) > MAX_LINE_NAME_CHARACTERS:
        raise ValueError(f"is over {MAX_LINE_NAME_CHARACTERS} characters")
    return name


def _objects(value: object, most: int, noun: str, fields: str) -> list[tuple[str, dict[str, object]]]:
    """The objects in a list, each with the words that name it in an error."""
    if not isinstance(value, list):
        raise _refuse(f"a list of objects with {fields}", value)
    if len(value) > most:
        raise ValueError(f"lists over {most}")
    for number, each in enumerate(value, 1):
        if not isinstance(each, dict):
            raise ValueError(f"{noun} {number} {_refuse(f'an object with {fields}', each)}")
    return [(f"{noun} {number}", each) for number, each in enumerate(value, 1)]


def _field_of(where: str, given: dict[str, object], read: Callable[[object], _Field], *names: str) -> _Field:
    if (value := next((given[name] for name in names if given.get(name) is not None), None)) is None:
        raise ValueError(f"{where}: {names[0]} is missing")
    try:
        return read(value)
    except ValueError as error:
        raise ValueError(f"{where}: {names[0]} {error}") from None


def to_stops(value: object) -> list[RawStop]:
    stops = []
    for where, stop in _objects(value, MAX_STOPS, "point", "latitude and longitude"):
        latitude = _field_of(where, stop, _within(90), "latitude", "lat")
        longitude = _field_of(where, stop, _within(180), "longitude", "lon", "lng")
        if latitude == longitude == 0:
            raise ValueError(f"{where} is 0, 0: a receiver without a fix")
        stops.append(RawStop(latitude=latitude, longitude=longitude))
    return stops


def _lead(value: object) -> float:
    if not 0 <= (seconds := _number(value)) <= LONGEST_LEAD_S:
        raise _refuse(f"from 0 to {LONGEST_LEAD_S:,}", value)
    return seconds


def _date(value: object) -> str:
    with suppress(ValueError):
        return date.fromisoformat(value.strip() if isinstance(value, str) else "").isoformat()
    raise _refuse("a date, such as 2027-03-31", value)


def _fare_lines(value: object) -> list[RawFareLine] | None:
    """An empty list counts as absent. A line may be negative, as a discount is, but the sum may not."""
    lines = [
        RawFareLine(
            name=_field_of(where, line, _line_name, "name"),
            cents=_field_of(where, line, _whole(_within(_MOST_AMOUNT)), "cents"),
        )
        for where, line in _objects(value, MAX_FARE_LINES, "line", "name and cents")
    ]
    if not 0 <= (total := sum(line["cents"] for line in lines)) <= _MOST_AMOUNT:
        raise ValueError(f"must add up to between 0 and {_MOST_AMOUNT:,}, not {total}")
    return lines or None


def _shown_as(kind: str, **limits: object) -> WithJsonSchema:
    """The clean form, for the API's OpenAPI document."""
    return WithJsonSchema({"type": kind, **limits})


def _in_any_case(words: object) -> tuple[PlainValidator, WithJsonSchema]:
    return PlainValidator(_one_of(*get_args(words))), _shown_as("string", enum=[*get_args(words)])


_ID = {"minLength": 1, "maxLength": MAX_ID_CHARACTERS}

Status = Literal["AVAILABLE", "ON_TRIP", "OFFLINE"]
Verb = Literal[
    "accept",
    "decline",
    "enroute",
    "start",
    "complete",
    "cancel",
    "assign",
    "arrive",
    "no_show",
    "reschedule",
    "redispatch",
    "tip",
    "reach_stop",
    "reroute",
]
SuspensionVerb = Literal["suspend", "reinstate"]
ProfileVerb = Literal["set_profile", "delete_profile"]
_CleanId = Annotated[str, StringConstraints(strict=True, max_length=MAX_ID_CHARACTERS, pattern=r"\S")]
_CleanProduct = Annotated[str, StringConstraints(strict=True, pattern=r"^[a-z0-9_-]{1,32}$")]

Identifier = Annotated[
    _CleanId | Annotated[str, PlainValidator(to_identifier)], IN_ORDER, _shown_as("string", **_ID)
]
Latitude = Annotated[
    Annotated[float, Strict(), Field(ge=-90, le=90)] | Annotated[float, PlainValidator(_within(90))],
    IN_ORDER,
    _shown_as("number", minimum=-90, maximum=90),
]
Longitude = Annotated[
    Annotated[float, Strict(), Field(ge=-180, le=180)] | Annotated[float, PlainValidator(_within(180))],
    IN_ORDER,
    _shown_as("number", minimum=-180, maximum=180),
]
TimeMs = Annotated[
    Annotated[int, Strict(), Field(ge=FIRST_MS, lt=LAST_MS)]
    | Annotated[int | None, PlainValidator(to_time_ms)],
    IN_ORDER,
    _shown_as("integer", minimum=FIRST_MS, exclusiveMaximum=LAST_MS),
]
AnyCaseVerb = Annotated[Verb, *_in_any_case(Verb)]
AnyCaseSuspensionVerb = Annotated[SuspensionVerb, *_in_any_case(SuspensionVerb)]
AnyCaseProfileVerb = Annotated[ProfileVerb, *_in_any_case(ProfileVerb)]
Text = Annotated[str, PlainValidator(_text), _shown_as("string")]
Label = Annotated[str | None, PlainValidator(_label), _shown_as("string", maxLength=MAX_LABEL_CHARACTERS)]
Note = Annotated[str | None, PlainValidator(_note), _shown_as("string", maxLength=MAX_NOTE_CHARACTERS)]
Date = Annotated[str, PlainValidator(_date), _shown_as("string", format="date")]
Lead = Annotated[float, PlainValidator(_lead), _shown_as("number", minimum=0, maximum=LONGEST_LEAD_S)]
Amount = Annotated[float, PlainValidator(_amount), _shown_as("number", minimum=0, maximum=_MOST_AMOUNT)]
WholeAmount = Annotated[
    int, PlainValidator(_whole(_amount)), _shown_as("integer", minimum=0, maximum=_MOST_AMOUNT)
]
Flag = Annotated[bool, PlainValidator(_flag), _shown_as("boolean")]
Party = Annotated[int, PlainValidator(_party), _shown_as("integer", minimum=0, maximum=MAX_PARTY)]
"""0 counts as absent, since Go and Protobuf write that for an unset field."""
Product = Annotated[
    _CleanProduct | Annotated[str, PlainValidator(to_product)], IN_ORDER, _shown_as("string", **_ID)
]
Metadata = Annotated[dict[str, Any], PlainValidator(_metadata), _shown_as("object")]
Attributes = Annotated[
    list[str],
    PlainValidator(_list_of(to_product, MAX_ATTRIBUTES)),
    _shown_as("array", items={"type": "string", **_ID}, maxItems=MAX_ATTRIBUTES),
]
DriverIds = Annotated[
    list[str],
    PlainValidator(_list_of(to_identifier, MAX_EXCLUDED)),
    _shown_as("array", items={"type": "string", **_ID}, maxItems=MAX_EXCLUDED),
]
_FARE_LINE = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "minLength": 1, "maxLength": MAX_LINE_NAME_CHARACTERS},
        "cents": {"type": "integer", "minimum": -_MOST_AMOUNT, "maximum": _MOST_AMOUNT},
    },
    "required": ["name", "cents"],
}
FareLines = Annotated[
    list[RawFareLine] | None,
    PlainValidator(_fare_lines),
    _shown_as("array", items=_FARE_LINE, maxItems=MAX_FARE_LINES),
]
_STOP = {
    "type": "object",
    "properties": {
        "latitude": {"type": "number", "minimum": -90, "maximum": 90},
        "longitude": {"type": "number", "minimum": -180, "maximum": 180},
    },
    "required": ["latitude", "longitude"],
}
Stops = Annotated[
    list[RawStop], PlainValidator(to_stops), _shown_as("array", items=_STOP, maxItems=MAX_STOPS)
]

Maybe = Annotated[_Field | None, BeforeValidator(_text_or_none)]
"""An optional field. Empty text counts as absent, since Go and Protobuf write that for an unset field."""
MaybeNumber = Annotated[_Field | None, BeforeValidator(_number_or_none)]
"""An optional number. Empty text and NaN count as absent."""
