"""The unit in which a city's report gives distances."""

from functools import cache
from importlib.resources import files

from hexhail.trips.columns import DISTANCES
from processors.schema.territories import City

PER_MILE = {"mile": 1, "km": DISTANCES["distance_km"]}
_WITH_MILES = ("US", "GB", "PR", "GU", "VI", "LR", "MM")


@cache
def _countries() -> dict[str, str]:
    """By time zone."""
    lines = files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8").splitlines()
    return {row[2]: row[0] for line in lines if not line.startswith("#") and (row := line.split("\t"))}


def unit_of(city: City | None) -> str:
    """Its setting, or else that of its time zone's country. The tables' own unit is the mile."""
    if city is None:
        return "mile"
    return city.distance_unit or ("mile" if _countries().get(city.timezone, "US") in _WITH_MILES else "km")
