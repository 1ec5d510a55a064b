"""Valid inputs that make the largest records."""

from orjson import Fragment

from processors.schema.fields import MAX_ATTRIBUTES, MAX_ID_CHARACTERS, MAX_PRODUCTS


def long_id(number):
    return f"{number:\1>{MAX_ID_CHARACTERS}}"


def _names(count):
    return [f"{number:é>{MAX_ID_CHARACTERS}}" for number in range(count)]


def heaviest_ping(number):
    """Each differs from the last, so that a zone must hear of all."""
    return {"products": _names(MAX_PRODUCTS), "attributes": _names(MAX_ATTRIBUTES), "seats": 4 + number % 3}


def heaviest_request(number):
    """Its numbers are written out in full on the way."""
    numbers = Fragment(b"[%b]" % b",".join([b"1e15"] * 2700))
    return {"riderId": long_id(number), "product": _names(1)[0], "metadata": {"a": numbers}}
