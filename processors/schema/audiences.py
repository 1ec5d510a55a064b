"""Marks for the fields of public events: who may read a field, and whose personal data it is.

A field carries its marks in its type, as in `Annotated[str | None, Audience.RIDER, About.RIDER]`. The API's
answers, its erasing and its OpenAPI document all follow from them.
"""

from enum import Enum, auto
from functools import cache
from typing import get_type_hints

from msgspec import Struct
from msgspec.structs import fields


class Audience(Enum):
    """Who may read a field. Operators read every field. The ride's rider and driver read an unmarked one."""

    OPERATORS = auto()
    """Nobody else."""
    DRIVER = auto()
    RIDER = auto()
    DRIVER_AND_MATCHED_RIDER = auto()
    """The driver, and the rider once the ride is matched. A rider never learns who got an offer."""
    RIDER_WHO_BOOKED = auto()
    """The rider, unless an operator booked the ride for them."""
    ACTOR = auto()
    """Only whoever sent the action that the event answers."""
    ACTOR_IF_REJECTED = auto()
    """Both, unless the action was rejected: its sender may have nothing to do with the ride any more."""


class About(Enum):
    """Whose personal data a field is. The API sets it to null when that person is erased."""

    RIDER = auto()
    DRIVER = auto()
    ACTOR = auto()


@cache
def fields_marked(record: type[Struct], mark: Audience | About) -> tuple[str, ...]:
    """The JSON names of the record's fields that have this mark."""
    types = get_type_hints(record, include_extras=True)
    return tuple(
        each.encode_name for each in fields(record) if mark in getattr(types[each.name], "__metadata__", ())
    )
