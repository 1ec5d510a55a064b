from collections import Counter

import pytest

from harness.territory import box
from partitioners.cells import distance_m, point_at, point_to_area
from processors.matcher.repositioning.transport import plan_moves
from processors.schema.topics import DRIVER_HOLDS, DRIVER_INBOX
from tests.processors.company import HERE, Company

FAR = point_at(HERE, 0, 3500)


def crowd(riders=10, drivers=30, parked_at=FAR, **rules):
    """The drivers are out of the riders' range."""
    company = Company(**{"reposition": True, "partitions": 1, "widen_to_m": 0} | rules)
    for number in range(drivers):
        company.park(f"d{number}", parked_at)
    for number in range(riders):
        company.request(f"r{number}", point_at(HERE, 36 * number, 30))
    company.wait(30)
    return company


def test_as_many_are_advised_as_the_place_is_short_of_and_nobody_is_held():
    company = crowd()

    advice = company.values(DRIVER_INBOX)
    assert [each["type"] for each in advice] == ["reposition"] * 3
    assert all(distance_m((each["latitude"], each["longitude"]), HERE) < 250 for each in advice)
    assert {each["expiresAt"] - each["at"] for each in advice} == {300_000}
    assert company.values(DRIVER_HOLDS) == []
    assert company.request("near them", FAR)["status"] == "matched"


@pytest.mark.parametrize(
    "case", [{"reposition": False}, {"riders": 1}, {"parked_at": point_at(HERE, 0, 6500)}]
)
def test_nobody_is_advised_unasked_for_one_rider_or_from_far_away(case):
    assert crowd(**case).values(DRIVER_INBOX) == []


def test_a_driver_who_stays_put_is_advised_once_in_five_minutes_until_the_demand_is_old():
    company = crowd(drivers=1)
    company.wait(1200)

    first, second = company.values(DRIVER_INBOX)
    assert second["at"] - first["at"] >= 300_000


def test_the_plan_is_the_shortest_in_all_and_not_for_each_target_in_turn():
    west, middle, east, far_east = (point_to_area(*point_at(HERE, 90, m)) for m in (0, 2000, 3000, 6000))

    moves = plan_moves({west: 2, east: 2}, {middle: 2, far_east: 2}, reach_m=5000)

    assert Counter({(source, target): cars for source, target, cars in moves}) == {
        (west, middle): 2,
        (east, far_east): 2,
    }


def test_the_cars_in_a_queue_do_not_keep_others_from_being_advised():
    lot, zone = point_at(HERE, 90, 2600), {"boundary": "door", "holding_area": "lot", "policy": "fifo"}
    shapes = {"door": [[box(point_at(lot, 90, 900), 60)]], "lot": [[box(lot, 300)]]}
    company = Company(shapes, zones={"airport": zone}, reposition=True, partitions=1, widen_to_m=0)
    for number in range(10):
        company.park(f"queued{number}", lot)
        company.park(f"free{number}", point_at(HERE, 0, 3500))
    for number in range(10):
        company.request(f"r{number}")

    company.wait(30)

    assert [each["driverId"][:4] for each in company.values(DRIVER_INBOX)] == ["free"] * 3
