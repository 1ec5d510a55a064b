"""The signed part of a `quoteId`."""

from typing import Any

from processors.migration.parts import quote


def read_quote_terms(terms: list[Any]) -> list[Any]:
    """Its format, its expiry and its quote, in either format."""
    return [2, terms[1], quote(*terms[2])] if terms[0] == 1 else terms
