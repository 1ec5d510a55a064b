"""A disc around a city or a zone, for when it is enough to know roughly where that is."""

from typing import NamedTuple

from partitioners.cells import Point, distance_m
from processors.policy.policy import Plan, Shape


class Disc(NamedTuple):
    centre: Point
    radius_m: float

    def touches(self, point: Point, within_m: float) -> bool:
        return distance_m(self.centre, point) <= self.radius_m + within_m

    def covers(self, point: Point, within_m: float) -> bool:
        return distance_m(self.centre, point) + within_m <= self.radius_m


EVERYWHERE = Disc((0.0, 0.0), 21_000_000.0)


def disc_around(shape: Shape) -> Disc:
    longitudes, latitudes = zip(*(corner for outer, *_ in shape for corner in outer), strict=True)
    west, east = min(longitudes), max(longitudes)
    if east - west > 180 and all(max(outer)[0] < 0 or min(outer)[0] >= 0 for outer, *_ in shape):
        # Its parts lie on both sides of the 180th meridian.
        west, east = min(each % 360 for each in longitudes), max(each % 360 for each in longitudes)
    if east - west > 180:
        return EVERYWHERE
    south, north = min(latitudes), max(latitudes)
    centre = (south + north) / 2, ((west + east) / 2 + 180) % 360 - 180
    # The farthest point of such a box is a corner.
    return Disc(centre, max(distance_m(centre, (south, west)), distance_m(centre, (north, west))))


def city_discs(plan: Plan) -> dict[str, Disc]:
    """A disc around each city that has a boundary or a centre."""
    discs = {}
    for name, city in plan.cities.items():
        if city.outline:
            discs[name] = disc_around(plan.shapes[city.outline])
        elif city.centre:
            discs[name] = Disc(city.centre, city.radius_km * 1000)
    return discs
