"""Firms use a caller's phone number as the rider's id, and no two operators write it alike."""

import re

_SHORTEST = 6
_SHORTEST_WITH_AREA = 9
_PLAIN = re.compile(r"[1-9][0-9]*")
"""An account number looks like this, and so may a phone number."""
_NUMBER = re.compile(r"[\d\s+()./\-\u2010-\u2015\u202a-\u202e\u2066-\u2069]+", re.ASCII)
"""A number that is copied from a phone's contacts comes with dashes and direction marks."""


def _digits(text: str) -> str:
    """Without the zeros that are dialled before a country or an area."""
    spaced = " ".join(text.split())
    return re.sub(r"\(0\)|[^0-9]", "", spaced).lstrip("0") if _NUMBER.fullmatch(spaced) else ""


def ending_of(text: str | None) -> str | None:
    """The last digits, which all spellings of a number share. None for text that is no phone number."""
    digits = _digits(text or "")
    return digits[-_SHORTEST:] if len(digits) >= _SHORTEST else None


def end_alike(first: str, second: str) -> bool:
    """Whether the digits of one are the last digits of the other."""
    shorter, longer = sorted((_digits(first), _digits(second)), key=len)
    return len(shorter) >= _SHORTEST and longer.endswith(shorter)


def may_be_same(first: str, second: str) -> bool:
    """Either may lack its country or area code. Short runs of plain digits are taken for account numbers."""
    is_short = min(len(first), len(second)) < _SHORTEST_WITH_AREA
    if is_short and _PLAIN.fullmatch(first) and _PLAIN.fullmatch(second):
        return first == second
    return end_alike(first, second)
