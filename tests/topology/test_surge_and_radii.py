"""What two matchers must agree on, on the real broker: demand after a restart, and a former radius."""

from itertools import count

import pytest

from partitioners.cells import cell_to_ancestor, cell_to_children, cell_to_point, point_at, point_to_cell
from tests.system import TIMES_SQUARE, hexhail, wait_for
from topology.clock import now_ms


def start_two_matchers(system):
    rebalances = sum("hexhail.matcher: rebalanced" in line for line in system.log)
    system.start("matcher")
    system.start("matcher")
    wait_for(lambda: sum("hexhail.matcher: rebalanced" in line for line in system.log) > rebalances)


@pytest.mark.slow
def test_restarted_matchers_count_pre_bookings_and_no_cancelled_ride(new_system):
    system = new_system(region_resolution=9)
    spots = [*map(cell_to_point, cell_to_children(cell_to_ancestor(point_to_cell(*TIMES_SQUARE), 8)))]
    system.start()

    # A cancellation reaches the matchers a moment after its event. Riders never raise their own price.
    def book_and_cancel(ride, spot, rider="asker"):
        system.request(ride, spot, riderId=rider)
        searched = lambda: (r.value for r in system.records("ride-state") if r.key == ride.encode())  # noqa: E731
        wait_for(lambda: any(state["lastSearch"] for state in searched()))
        system.act(ride, "cancel", riderId=rider)
        return system.event(ride, "cancelled")["surge"]

    for number in range(9):
        book_and_cancel(f"gone{number}", spots[number % len(spots)], f"leaver{number}")
    for number in range(4):
        system.request(f"booked{number}", spots[0], pickupAt=now_ms() + 300_000)
        system.event(f"booked{number}", "requested")
    system.stop("matcher")
    start_two_matchers(system)

    assert [book_and_cancel(f"calm{n}", spot) for n, spot in enumerate(spots)] == [1.0] * len(spots)
    tries = count()
    for spot in spots:
        wait_for(lambda spot=spot: book_and_cancel(f"other{next(tries)}", spot, "other") == 1.0)

    system.request("fifth", spots[0], pickupAt=now_ms() + 300_000)
    system.event("fifth", "requested")
    system.await_value("surge-prices", multiplier=3.0)
    assert [book_and_cancel(f"busy{n}", spot) for n, spot in enumerate(spots)] == [3.0] * len(spots)


@pytest.mark.slow
def test_an_open_ride_keeps_its_radius_through_two_applies(new_system, tmp_path):
    town = {"timezone": "UTC", "centre": TIMES_SQUARE}
    system = new_system(region_resolution=6, partitions=2, cities={"town": town | {"max_pickup_m": 15_000}})
    system.start("gate", "dispatcher")
    start_two_matchers(system)
    system.request("wide")
    system.event("wide", "requested")
    narrow = system.settings.model_validate(
        system.settings.model_dump(exclude_unset=True) | {"cities": {"town": town | {"max_pickup_m": 2000}}}
    )
    for _ in range(2):
        assert hexhail("policy", "apply", env=narrow.to_environment()).returncode == 0

    partitioner = narrow.partitioner()
    home = partitioner.cell_to_partition(point_to_cell(*TIMES_SQUARE))
    around = (
        point_at(TIMES_SQUARE, bearing, metres) for metres in (10_000, 14_000) for bearing in range(360)
    )
    system.ping("far", next(at for at in around if home not in partitioner.cell_to_route(point_to_cell(*at))))

    assert system.match("wide")["driverId"] == "far"
