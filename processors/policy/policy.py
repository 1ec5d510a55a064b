"""Tells which city and zone a point is in, and the rules that hold there."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import Field

from partitioners.cells import Point, distance_m
from processors.kernel import Boundaries
from processors.policy.fare_areas import FareAreaIndex
from processors.rules import Rules
from processors.schema.local_rules import LocalRules, RideRules, Terms
from processors.schema.territories import Cities, FareAreas, Zones

Ring = list[tuple[float, float]]
"""A closed ring. As in GeoJSON, a corner is a longitude and then a latitude."""
Shape = list[list[Ring]]
"""Polygons, each with its holes after it."""

_DEFAULT_TERMS = RideRules().model_dump()


class Plan(LocalRules):
    """What `hexhail policy apply` publishes. Of the top-level rules only the tariffs count."""

    cities: Cities
    zones: Zones
    fare_areas: FareAreas = Field(default_factory=dict)
    shapes: dict[str, Shape]
    """The boundaries, by `Outline.key`."""


def plan_of(rules: Rules, shapes: dict[str, Shape] | None = None) -> Plan:
    return Plan(
        cities=rules.cities,
        zones=rules.zones,
        fare_areas=rules.fare_areas,
        tariffs=rules.tariffs,
        shapes=shapes or {},
    )


class Locality(NamedTuple):
    city: str | None
    rules: Rules
    terms: Terms
    timezone: str | None
    fare_areas: FareAreaIndex
    zone: str | None = None
    zone_policy: str = "nearest"
    surcharge_cents: int = 0


def rings_of(shape: Shape) -> list[Ring]:
    return [ring for polygon in shape for ring in polygon]


class Policy:
    def __init__(self, rules: Rules, plan: Plan | None = None) -> None:
        self.plan = plan = plan or plan_of(rules)
        self.rules = rules = rules.model_copy(
            update={
                "tariffs": plan.tariffs,
                "cities": plan.cities,
                "zones": plan.zones,
                "fare_areas": plan.fare_areas,
            }
        )
        self._fare_areas = FareAreaIndex(
            {name: rings_of(plan.shapes[area.outline]) for name, area in plan.fare_areas.items()}
        )
        self.localities = {
            name: _locality(name, rules.model_copy(update=overrides), self._fare_areas)
            for name, overrides in [
                (None, {}),
                *((name, city.overrides) for name, city in plan.cities.items()),
            ]
        }
        """The locality of each city. The key None is the rest of the world."""
        outlines = {name: city.outline for name, city in plan.cities.items() if city.outline}
        self._outlined, self._zones = [*outlines], [*plan.zones.items()]
        self._city_boundaries = Boundaries([rings_of(plan.shapes[key]) for key in outlines.values()])
        self._zone_boundaries = Boundaries([rings_of(plan.shapes[zone.outline]) for _, zone in self._zones])
        self._circles = [
            (name, city.centre, city.radius_km * 1000) for name, city in plan.cities.items() if city.centre
        ]
        self._under = lru_cache(maxsize=1000)(self._apply)

    def city_at(self, point: Point) -> Locality:
        """Where circles overlap, the nearest centre counts."""
        if self._outlined and (number := self._city_boundaries.holding(point)) is not None:
            return self.localities[self._outlined[number]]
        if not self._circles:
            return self.localities[None]
        in_range = [
            (metres, name)
            for name, centre, radius_m in self._circles
            # A degree of latitude is at least 111 km.
            if abs(point[0] - centre[0]) * 111_000 <= radius_m
            and (metres := distance_m(point, centre)) <= radius_m
        ]
        return self.localities[min(in_range)[1] if in_range else None]

    def at(self, point: Point) -> Locality:
        """As `city_at`, and with the point's zone."""
        locality = self.city_at(point)
        if not self._zones or (number := self._zone_boundaries.holding(point)) is None:
            return locality
        name, zone = self._zones[number]
        return locality._replace(zone=name, zone_policy=zone.policy, surcharge_cents=zone.surcharge_cents)

    def fare_areas_at(self, point: Point, among: Iterable[str] | None = None) -> tuple[str, ...]:
        return self._fare_areas.holding(point, among)

    def under(self, terms: Terms) -> Rules:
        """The rules of a ride that has stored these terms."""
        return self._under(*terms.items())

    def every(self, name: str) -> set[Any]:
        """A rule's values, in all cities and outside them."""
        return {getattr(each.rules, name) for each in self.localities.values()}

    def _apply(self, *terms: tuple[str, Any]) -> Rules:
        return self.rules.model_copy(update=_DEFAULT_TERMS | dict(terms))


def _locality(city: str | None, rules: Rules, fare_areas: FareAreaIndex) -> Locality:
    if rules.widen_to_m is None and "max_pickup_m" in rules.model_fields_set:
        # The terms cannot tell a radius that was set to its default from one that was left alone.
        rules = rules.model_copy(update={"widen_to_m": 0} if rules.widest_m > rules.max_pickup_m else {})
    terms = {name: own for name, usual in _DEFAULT_TERMS.items() if (own := getattr(rules, name)) != usual}
    return Locality(city, rules, terms, rules.cities[city].timezone if city else None, fare_areas)
