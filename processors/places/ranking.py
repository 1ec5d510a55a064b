"""Which of the places that match a query equally well is likeliest to be meant."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from partitioners.cells import Point, distance_m
from processors.places.place import Place
from processors.places.terms import index_terms, ranks_of
from processors.places.words import standard_form, typed_words

_MOST_RIVALS = 32
_RIVALS_WITHIN_M = 5000
_SAME_SITE_M = 200
_KNOWN, _FAMOUS = 2, 5
"""Numbers of other names. Many a shop has one, and a landmark has them in many languages."""
_BY_NAME, _BY_OTHER_WORDS, _BY_ADDRESS = range(3)


class Entry(NamedTuple):
    """All that a search knows of a place."""

    latitude: float
    longitude: float
    name: str | None
    address: str | None
    other_names: list[str]

    @property
    def point(self) -> Point:
        return self.latitude, self.longitude

    @property
    def texts(self) -> list[str]:
        return [text for text in (self.name, self.address, *self.other_names) if text]

    @property
    def renown(self) -> int:
        return len(self.other_names) if len(self.other_names) >= _KNOWN else 0


Match = tuple[int, Entry]
"""A place's number, and its entry."""


def entry_of(place: Place) -> Entry:
    texts = place.get("name"), place.get("address"), place.get("otherNames") or []
    return Entry(place["latitude"], place["longitude"], *texts)


def rivals_among(nearest_first: Iterable[Match], point: Point) -> Iterator[list[Match]]:
    """Cuts matches into small groups. So a landmark beats a shop in its town, but none in another town."""
    rivals: list[Match] = []
    farthest_m = 0.0
    for number, entry in nearest_first:
        metres = distance_m(point, entry.point)
        if rivals and metres > farthest_m:
            yield rivals
            rivals = []
        if not rivals:
            farthest_m = metres + _RIVALS_WITHIN_M
        rivals.append((number, entry))
        if len(rivals) == _MOST_RIVALS:
            yield rivals
            rivals = []
    yield rivals


def likeliest_first(terms: set[str], matches: Sequence[Match]) -> list[int]:
    """The numbers of places that all have the terms. Equals keep their order."""
    # Branches of a chain share their renown, so that the nearest one stays first.
    renown: dict[str | None, int] = {}
    for _, entry in matches:
        renown[entry.name] = max(renown.get(entry.name, 0), entry.renown)
    sites = _Sites()

    def order(match: Match) -> tuple[int, ...]:
        _, entry = match
        has_one_text = len(entry.texts) == 1
        if entry.name and (has_one_text or terms <= _terms_of(entry.name)):
            return _BY_NAME, len(_forms_of(entry.name)) - renown[entry.name], entry.renown < _FAMOUS
        if entry.address and (has_one_text or terms <= _terms_of(entry.address)):
            return _BY_ADDRESS, sites.number_of(entry), bool(entry.name), -entry.renown
        return (_BY_OTHER_WORDS,)

    return [number for number, _ in sorted(matches, key=order)]


def matching_text(query: str, entry: Entry) -> str | None:
    """The name, address or other name that the query matches best. None if it takes words from several."""
    return next((text for terms in ranks_of(query) for text in entry.texts if terms <= _terms_of(text)), None)


def with_plain_addresses(query: str, places: Iterable[Place]) -> Iterator[Place]:
    """Somebody who types an address means no tenant. So a site that is found by it comes first unnamed."""
    sites, seen = _Sites(), set()
    for place in places:
        entry = entry_of(place)
        is_by_address = entry.address and matching_text(query, entry) == entry.address
        if is_by_address and (site := sites.number_of(entry)) not in seen:
            seen.add(site)
            if entry.name:
                yield {**place, "name": None, "otherNames": None, "category": "address"}
        yield place


class _Sites:
    """Numbers buildings as they come. Tenants write the same address in different ways."""

    def __init__(self) -> None:
        self._sites: list[tuple[tuple[str, ...], Point]] = []

    def number_of(self, entry: Entry) -> int:
        house = _forms_of((entry.address or "").partition(",")[0])
        for number, (other, point) in enumerate(self._sites):
            if other == house and distance_m(point, entry.point) < _SAME_SITE_M:
                return number
        self._sites.append((house, entry.point))
        return len(self._sites) - 1


@lru_cache(1 << 10)
def _terms_of(text: str) -> frozenset[str]:
    return frozenset(index_terms([text]).split())


@lru_cache(1 << 10)
def _forms_of(text: str) -> tuple[str, ...]:
    return tuple(map(standard_form, typed_words(text)))
