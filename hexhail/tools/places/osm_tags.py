"""What an OpenStreetMap object's tags say of it as a place."""

import re
from collections.abc import Mapping

Tags = Mapping[str, str]

KEYS = ("name", "addr:housenumber", "addr:housename")
"""A place has at least one of these."""
MAX_OTHER_NAMES = 24

_OTHER_NAMES = ("short_name", "alt_name", "official_name", "loc_name", "int_name", "name:en", "iata")
_NAME_IN_A_LANGUAGE = re.compile(r"name:[a-z]{2,3}([-_].+)?")
_CATEGORIES = ("amenity", "shop", "tourism", "leisure", "aeroway", "railway", "office", "historic", "place")
_LINES = ("railway", "waterway", "power", "route", "boundary", "barrier", "natural")
_PARTS_OF_STATIONS = ("stop", "platform", "platform_edge", "buffer_stop")
_AREAS = ("multipolygon", "site")


def name_of(tags: Tags) -> str | None:
    return tags.get("name") or tags.get("addr:housename")


def other_names_of(tags: Tags) -> list[str]:
    keys = [*_OTHER_NAMES, *filter(_NAME_IN_A_LANGUAGE.fullmatch, tags)]
    names = dict.fromkeys(name.strip() for key in keys if key in tags for name in tags[key].split(";"))
    return [name for name in names if name and name != name_of(tags)][:MAX_OTHER_NAMES]


def address_of(tags: Tags) -> str | None:
    """As in "350 5th Avenue, New York, NY 10118". A house number alone is no address."""
    if not (street := tags.get("addr:street") or tags.get("addr:place")):
        return None
    # A building with several numbers lists them with semicolons or commas.
    numbers = re.sub(r"\s*[;,]\s*", "/", tags.get("addr:housenumber", ""))
    lines = (numbers, street), (tags.get("addr:city"),), (tags.get("addr:state"), tags.get("addr:postcode"))
    return ", ".join(text for line in lines if (text := " ".join(filter(None, line))))


def category_of(tags: Tags) -> str | None:
    if key := next((key for key in _CATEGORIES if key in tags), None):
        return key if tags[key] == "yes" else tags[key]
    return None if name_of(tags) else "address"


def is_destination(kind: str, tags: Tags, is_closed: bool) -> bool:
    """A bus route, a river or a border has a name too, but no one point to drive to."""
    if "addr:housenumber" in tags and address_of(tags):
        return True
    if not name_of(tags) or tags.get("railway") in _PARTS_OF_STATIONS:
        return False
    if kind == "relation":
        return tags.get("type") in _AREAS
    return kind == "node" or is_closed or "highway" in tags or not any(key in tags for key in _LINES)
