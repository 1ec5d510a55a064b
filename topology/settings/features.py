"""Picks the features of a GeoJSON file by their properties."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from processors.schema.territories import Where

_Object = dict[str, Any]


class NoSuchFeatureError(Exception):
    """Its text follows the file's name."""


class Features:
    def __init__(self, features: Iterable[tuple[_Object, _Object]]) -> None:
        """Each is a geometry and its properties."""
        self._features = [*features]
        self._indexes: dict[str, dict[str, set[int]]] = {}

    def having(self, where: Where) -> list[_Object]:
        """Their geometries. Every value must be in the file, so a misspelt one cannot shrink a shape."""
        if not where:
            return [geometry for geometry, _ in self._features]
        numbers = set.intersection(*(self._with_any(name, wanted) for name, wanted in where.items()))
        if not numbers:
            raise NoSuchFeatureError(f"has no feature with the wanted {' and '.join(where)} together")
        return [self._features[number][0] for number in sorted(numbers)]

    def _with_any(self, name: str, wanted: object) -> set[int]:
        index, numbers = self._index(name), set[int]()
        for value in wanted if isinstance(wanted, list) else [wanted]:
            if (text := _comparable(value)) not in index:
                raise NoSuchFeatureError(f"has no feature whose {name} is {value!r}{_nearest(text, index)}")
            numbers |= index[text]
        return numbers

    def _index(self, name: str) -> dict[str, set[int]]:
        """The numbers of the features that have each value of a property."""
        if name not in self._indexes:
            index, wanted = defaultdict[str, set[int]](set), _comparable(name)
            names = {own for _, properties in self._features for own in properties}
            spellings = [name] if name in names else [own for own in names if _comparable(own) == wanted]
            if not spellings:
                raise NoSuchFeatureError(f"has no feature with the property {name}{_nearest(name, names)}")
            for number, (_, properties) in enumerate(self._features):
                for value in (properties.get(spelling) for spelling in spellings):
                    if isinstance(value, str | int | float):
                        index[_comparable(value)].add(number)
            self._indexes[name] = index
        return self._indexes[name]


def _comparable(value: object) -> str:
    """Exports differ in their capitals, and in whether an id is 132, 132.0 or "132"."""
    text = unicodedata.normalize("NFKC", str(value)).strip().casefold()
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _nearest(text: str, known: Iterable[str]) -> str:
    close = get_close_matches(text, [each[:100] for each in known], 1, 0)
    return f": the nearest is {close[0]!r}" if close else ""
