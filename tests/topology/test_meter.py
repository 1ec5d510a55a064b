"""The meter on a real broker. The cars drive far faster than real ones, so that a trip takes seconds."""

from partitioners.cells import point_at
from tests.system import TIMES_SQUARE

STEP_M, STEPS = 100, 30


def test_a_trip_across_two_matchers_is_measured_whole_in_both_modes(new_system):
    system = new_system(region_resolution=8, max_pickup_m=100)
    system.start("gate", "matcher", "matcher", "dispatcher")

    def ping(driver, point, status):
        """Each waits for the one before, so that they have their own times."""
        count = len(system.all_records("driver-locations"))
        system.ping(driver, point, status, products=[driver])
        system.await_records("driver-locations", count + 1)

    for name, by_actions in (("pings", False), ("actions", True)):
        on_trip, place = None if by_actions else "ON_TRIP", TIMES_SQUARE
        ping(name, place, "AVAILABLE")
        system.request(name, product=name)
        system.match(name)
        if by_actions:
            system.act(name, "start", driverId=name)
        ping(name, place, on_trip)
        system.event(name, "started")
        for step in range(STEPS):
            ping(name, place := point_at(place, 90 * (step >= STEPS // 2), STEP_M), on_trip)
        if by_actions:
            system.act(name, "complete", driverId=name)
        else:
            ping(name, place, "AVAILABLE")

        ride = system.event(name, "completed")
        assert (ride["tripDistanceM"], ride["distanceSource"]) == (STEP_M * STEPS, "pings")

    homes = {each.partition for each in system.all_records("driver-locations") if not each.headers}
    assert len(homes) == system.settings.partitions
    assert system.breaches() == []
