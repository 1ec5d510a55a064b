"""Firms use a caller's phone number as the rider's id, and no two operators write it alike."""

import re

_SHORTEST = 6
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


def may_be_same(first: str, second: str) -> bool:
    """Either may lack its country or area code."""
    shorter, longer = sorted((_digits(first), _digits(second)), key=len)
    return len(shorter) >= _SHORTEST and longer.endswith(shorter)
