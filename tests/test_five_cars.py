"""A town of five cars with default settings, on the real broker. Its trips are cut short."""

import time

import pytest

from partitioners.cells import distance_m, point_at
from tests.system import wait_for
from topology.settings import Settings

SQUARE = 49.396, 15.591
STATION, HOSPITAL, MILL = (point_at(SQUARE, *way) for way in ((10, 2600), (250, 3100), (140, 5400)))
FARMS = [point_at(SQUARE, bearing, 4700) for bearing in (60, 200, 320)]
TOO_FAR = point_at(SQUARE, 90, 20_000)


class Town:
    def __init__(self, system):
        self.system = system
        self.cars = {f"d{number}": SQUARE for number in range(5)}
        self.trips = {}
        self._pinged_at = 0

    def wait_for(self, ride, kind):
        def has_happened():
            if time.monotonic() > self._pinged_at + 3:
                self._pinged_at = time.monotonic()
                for driver, place in self.cars.items():
                    self.system.ping(driver, place, None)
            events = (each.value for each in self.system.records("ride-events"))
            return next((each for each in events if (each["rideId"], each["type"]) == (ride, kind)), None)

        return wait_for(has_happened, f"{ride} to be {kind}")

    def serve(self, trips):
        """All ask at once. Each rider must get the nearest car that the others have left."""
        for ride, (pickup, dropoff) in trips.items():
            self.system.request(ride, pickup, dropoffLatitude=dropoff[0], dropoffLongitude=dropoff[1])
        drivers = {ride: self.wait_for(ride, "matched")["driverId"] for ride in trips}
        idle = [place for driver, place in self.cars.items() if driver not in drivers.values()]
        for ride, (pickup, _) in trips.items():
            away_m = distance_m(self.cars[drivers[ride]], pickup)
            assert all(away_m <= distance_m(place, pickup) + 1 for place in idle)
        for ride, (pickup, dropoff) in trips.items():
            self.trips[ride] = round(1.4 * distance_m(pickup, dropoff))
            self.cars[drivers[ride]] = dropoff
            self.system.act(ride, "start", driverId=drivers[ride])
            self.system.act(ride, "complete", driverId=drivers[ride], tripDistanceM=self.trips[ride])
        self._pinged_at = 0
        for ride in trips:
            self.wait_for(ride, "completed")


@pytest.mark.slow
def test_a_day(new_system):
    usual = Settings()
    town = Town(system := new_system(partitions=usual.partitions, driver_ttl_s=usual.driver_ttl_s))
    system.start()
    system.request("too far", TOO_FAR)
    town.wait_for("too far", "requested")

    morning = {f"to town {number}": (farm, STATION) for number, farm in enumerate(FARMS)}
    town.serve(morning | {"to work": (SQUARE, MILL), "to the doctor": (MILL, HOSPITAL)})
    town.serve({"from work": (MILL, SQUARE), "home": (SQUARE, FARMS[0]), "visit": (FARMS[1], FARMS[2])})

    for ride, metres in town.trips.items():
        done = system.event(ride, "completed")
        fare = max(700, round(250 + 0.15 * metres + 35 * done["tripDurationS"] / 60))
        assert (done["surge"], done["fareSource"], done["fareCents"]) == (
            1,
            "tariff",
            pytest.approx(fare, abs=1),
        )
    assert len(town.trips) == 8
    assert system.story("too far") == ["requested"]
    assert system.breaches() == []
