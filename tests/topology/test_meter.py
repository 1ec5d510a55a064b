"""The meter on a real broker. The cars drive far faster than real ones, so that a trip takes seconds."""

from partitioners.cells import point_at
from tests.system import TIMES_SQUARE, wait_for
from topology.clock import now_ms

STEP_M, STEP_MS, STEPS = 100, 100, 30


def test_a_trip_across_two_matchers_is_measured_whole_in_both_modes(new_system):
    system = new_system(region_resolution=8, max_pickup_m=100)
    system.start("gate", "matcher", "matcher", "dispatcher")

    def ping(driver, point, status, at):
        """Evenly spaced, since the meter takes a leg that is much faster than the others for a jump."""
        wait_for(lambda: now_ms() >= at)
        fields = {"driverId": driver, "lat": point[0], "lon": point[1], "status": status, "timestamp": at}
        system.send("driver-events", fields | {"products": [driver]}, driver, timestamp=at)
        system.await_value("driver-locations", driverId=driver, timestamp=at)

    def act(name, action, at):
        system.send("ride-actions", {"rideId": name, "action": action, "driverId": name}, name, timestamp=at)

    for name, by_actions in (("pings", False), ("actions", True)):
        on_trip, place = None if by_actions else "ON_TRIP", TIMES_SQUARE
        ping(name, place, "AVAILABLE", now_ms())
        system.request(name, product=name)
        system.match(name)
        at = now_ms()
        if by_actions:
            act(name, "start", at)
        ping(name, place, on_trip, at)
        system.event(name, "started")
        for step in range(STEPS):
            place, at = point_at(place, 90 * (step >= STEPS // 2), STEP_M), at + STEP_MS
            ping(name, place, on_trip, at)
        if by_actions:
            act(name, "complete", at)
        else:
            ping(name, place, "AVAILABLE", at + STEP_MS)

        ride = system.event(name, "completed")
        assert (ride["tripDistanceM"], ride["distanceSource"]) == (STEP_M * STEPS, "pings")

    homes = {each.partition for each in system.all_records("driver-locations") if not each.headers}
    assert len(homes) == system.settings.partitions
    assert system.breaches() == []
