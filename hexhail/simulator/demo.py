"""The demo's city: Manhattan, with a queue at LaGuardia and riders who book ahead or share a car."""

from pathlib import Path

import orjson

from hexhail.simulator.habits import Habits
from hexhail.simulator.scenarios import MIDTOWN, Scenario, made_up_city
from processors.schema.inputs import DEFAULT_PRODUCT
from processors.schema.territories import City, Zone
from topology.settings import Settings

CARS = 300
VISITORS_PAGE = f"drive#driver=visitor&at={MIDTOWN[0]},{MIDTOWN[1]}"
"""The driver's page, with a car that needs no GPS."""
_WITHOUT_END_S = 1e7
_OUTLINES = {
    "terminals": [(-73.878, 40.771), (-73.862, 40.768), (-73.86, 40.774), (-73.876, 40.777)],
    "lot": [(-73.874, 40.7645), (-73.866, 40.763), (-73.865, 40.7665), (-73.873, 40.768)],
}
"""Rough sketches."""


def demo_settings(settings: Settings, scratch: Path) -> Settings:
    """Adds the city and its airport, unless the settings have places of their own."""
    own: dict[str, object] = {"state_dir": scratch, "test_products": ()}
    if not (settings.cities or settings.zones):
        files = {name: scratch / f"{name}.geojson" for name in _OUTLINES}
        for name, corners in _OUTLINES.items():
            files[name].write_bytes(
                orjson.dumps({"type": "Polygon", "coordinates": [[*corners, corners[0]]]})
            )
        airport = Zone(
            boundary=str(files["terminals"]),
            holding_area=str(files["lot"]),
            policy="fifo",
            surcharge_cents=500,
        )
        city = City(timezone="America/New_York", centre=MIDTOWN, radius_km=30, schedule_lead_s=5)
        own |= {"cities": {"new-york": city}, "zones": {"laguardia": airport}}
    return settings.model_copy(update=own)


def demo_scenario(seconds: float | None, seed: int) -> Scenario:
    """With no end it is slow enough to act on a ride, and some drivers let their riders down."""
    if seconds is None:
        habits = Habits(cancel=0.03, go_silent=0.03, book_ahead=0.1, need_van=0.03, share=0.4)
        scenario = made_up_city(CARS, 1, _WITHOUT_END_S, 8, seed)._replace(
            habits=habits, longest_booking_s=300
        )
    else:
        scenario = made_up_city(CARS, 4, seconds, 40, seed)._replace(habits=Habits(book_ahead=0.1, share=0.4))
        scenario = scenario._replace(longest_booking_s=min(10, 1 + seconds / 2))
    return scenario._replace(other_products=(DEFAULT_PRODUCT,), starts_at_ranks=True)
