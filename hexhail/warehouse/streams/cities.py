"""Which city a point is in, and its local time."""

from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from hexhail.tables.header import to_letters
from partitioners.cells import AREA_RESOLUTION, Point, cell_to_ancestor, cell_to_point, point_to_cell
from processors.policy.policy import Policy
from processors.schema.territories import ELSEWHERE
from topology.settings import Settings
from topology.settings.boundaries import read_plan
from topology.settings.warehouse import cities_or_new_york


class Locale(NamedTuple):
    city: str
    zone: tzinfo

    def at(self, time_ms: float) -> datetime:
        return datetime.fromtimestamp(time_ms / 1000, self.zone)


NO_CITY = Locale(ELSEWHERE, UTC)
NO_CITY_ADVICE = f"They go to the city `{ELSEWHERE}`, whose clock is UTC: add theirs to the setting cities"


class Cities:
    def __init__(self, settings: Settings) -> None:
        cities = cities_or_new_york(settings)
        rules = settings.model_copy(update={"cities": cities, "zones": {}})
        self._policy = Policy(rules, read_plan(rules))
        self.by_name = {name: Locale(name, ZoneInfo(city.timezone)) for name, city in cities.items()}
        self.first = next(iter(self.by_name.values()))
        self._first_has_outline = bool(cities[self.first.city].centre or cities[self.first.city].boundary)
        self.are_set = bool(settings.cities)
        self._by_letters = {to_letters(name): locale for name, locale in self.by_name.items()}
        self.locate = lru_cache(maxsize=200_000)(self._locate)

    def named(self, name: str) -> Locale | None:
        """New York is new-york."""
        return self.by_name.get(name) or self._by_letters.get(to_letters(name))

    def at(self, point: Point) -> Locale:
        return self.locate(point_to_cell(*point))[0]

    def of_pickup(self, pickup: Point | None, is_foreign: bool = False) -> Locale:
        """The city of a trip that names none: that of its pickup, or else the first if it can be there.

        `is_foreign` says that something else shows the trip not to be New York's. With no cities set,
        New York is only a guess, and gives way to that.
        """
        if pickup is None:
            return NO_CITY if is_foreign and not self.are_set else self.first
        locale = self.at(pickup)
        return self.first if locale is NO_CITY and not self._first_has_outline else locale

    def _locate(self, cell: int) -> tuple[Locale, int]:
        """The city of the cell's area, and that area."""
        city = self._policy.city_at(cell_to_point(area := cell_to_ancestor(cell, AREA_RESOLUTION))).city
        return self.by_name[city] if city else NO_CITY, area
