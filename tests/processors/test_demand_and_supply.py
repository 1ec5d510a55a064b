"""Who pays surge under the default settings, with two matchers whose regions are single cells."""

import pytest

from harness.territory import box
from hexhail.client import input_record
from partitioners.cells import cell_to_ancestor, cell_to_children, cell_to_point, point_at, point_to_cell
from processors.schema.topics import RIDER_REQUESTS, SURGE_PRICES
from tests.processors.company import HERE, Company

SPOTS = [*map(cell_to_point, cell_to_children(cell_to_ancestor(point_to_cell(*HERE), 8)))]
"""One in each cell of an area."""
SHORTAGE = [1.0] * 5 + [3.0] * 5


def town(shapes=None, **rules):
    company = Company(shapes, region_resolution=9, **rules)
    partitioner = company.cluster.published.partitioner(0)
    assert {partitioner.cell_to_partition(point_to_cell(*spot)) % 2 for spot in SPOTS} == {0, 1}
    return company


def surges(company, riders, name="r"):
    return [company.request(f"{name}{n}", SPOTS[n % len(SPOTS)])["surge"] for n in range(riders)]


def prices(company, riders, name="r"):
    """Of rides that may find no car, and so show their surge only when they end."""
    surges(company, riders, name)
    company.wait(125)
    return [company.ride(f"{name}{n}")["surge"] for n in range(riders)]


def published(company):
    company.wait(3)
    company.park("passer-by", point_at(HERE, 0, 2900))
    return [each["multiplier"] for each in company.values(SURGE_PRICES)]


def park_many(company, cars, point):
    for number in range(cars):
        company.park(f"d{number}", point)


def restart_matchers(company, down_ms=0):
    for matcher in company.cluster.matchers:
        matcher.restart(down_ms)
    company.wait(1)


def airport(away_m, policy="fifo"):
    lot = point_at(HERE, 90, away_m)
    shapes = {"terminal": [[box(HERE, 1200)]], "lot": [[box(lot, 200)]]}
    zone = {"boundary": "terminal", "holding_area": "lot", "policy": policy}
    return town(shapes, zones={"airport": zone}, partitions=64), lot


@pytest.mark.parametrize("away_m", [3000, 80_000])
def test_the_pickups_own_queue_is_supply_however_far_it_waits(away_m):
    company, lot = airport(away_m)
    park_many(company, 25, lot)

    assert surges(company, 10) == [1.0] * 10
    assert published(company) == []


def test_a_queue_that_runs_short_surges():
    company, lot = airport(5000)
    park_many(company, 10, lot)
    for number in range(20):
        company.park(f"beside the lot {number}", point_at(lot, 45, 400))
        company.park(f"with a rider {number}", lot, status="ON_TRIP")

    assert surges(company, 10) == [1.0] * 5 + [1.5, 1.5, 2.0, 3.0, 3.0]


def test_a_queue_within_the_radius_counts_once():
    company, lot = airport(300)
    park_many(company, 10, lot)

    assert surges(company, 10) == [1.0] * 5 + [1.5, 1.5, 2.0, 3.0, 3.0]


def test_a_far_holding_area_without_a_queue_is_no_supply():
    company, lot = airport(5000, "nearest")
    park_many(company, 25, lot)

    assert prices(company, 10) == SHORTAGE


@pytest.mark.parametrize(("cars", "riders", "apart_s"), [(5, 3, 59), (25, 10, 0)])
def test_idle_cars_at_the_edge_of_the_radius_are_supply(cars, riders, apart_s):
    company = town()
    park_many(company, cars, point_at(HERE, 200, 1900))
    for number in range(riders):
        assert company.request(f"r{number}")["surge"] == 1.0
        company.wait(apart_s)

    assert published(company) == []


def test_a_city_has_its_own_radius_and_least_demand():
    city = {"timezone": "UTC", "centre": HERE, "max_pickup_m": 9000, "surge_min_demand": 2}
    company = town(cities={"wide": city})
    park_many(company, 4, point_at(HERE, 0, 8000))

    assert surges(company, 4) == [1.0, 1.0, 1.5, 2.0]


def test_a_real_shortage_surges_from_the_sixth_rider_until_the_window_has_passed():
    company = town()

    assert prices(company, 10) == SHORTAGE
    assert published(company) == [3.0, 1.0]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("cars", [0, 2])
def test_a_cancelled_ride_is_no_demand(cars, restarts):
    company = town()
    park_many(company, cars, HERE)
    for number in range(9):
        company.request(f"gone{number}", SPOTS[number % len(SPOTS)])
        assert company.cancel(f"gone{number}")["surge"] == 1.0
    if restarts:
        restart_matchers(company)

    assert published(company) == []
    assert prices(company, 10) == SHORTAGE


def test_a_published_surge_falls_when_its_riders_cancel():
    company = town()
    surges(company, 5)
    assert published(company) == [3.0]

    company.cancel("r2")

    assert published(company) == [3.0, 1.0]


@pytest.mark.parametrize("reason", ["no_pickup_zone", "invalid_quote"])
def test_a_refused_request_is_no_demand(reason):
    kerb = point_at(SPOTS[0], 0, 60)
    company = town({"kerb": [[box(kerb, 10)]]}, zones={"kerb": {"boundary": "kerb", "policy": "no_pickup"}})
    fields = {"point": kerb} if reason == "no_pickup_zone" else {"quoteId": "forged"}

    assert {company.request(f"refused{n}", **fields)["reason"] for n in range(9)} == {reason}
    assert prices(company, 10) == SHORTAGE


@pytest.mark.parametrize("restarts", [False, True])
def test_a_busy_rider_counts_where_their_live_ride_is(restarts):
    company, elsewhere = town(max_active_rides_per_rider=1), point_at(HERE, 0, 5000)
    surges(company, 5)
    for number in range(15):
        refused = company.request(f"again{number}", elsewhere, riderId=f"rider-r{max(0, number - 10)}")
        assert refused["reason"] == "rider_busy"
    if restarts:
        restart_matchers(company)

    company.request("there", elsewhere)
    company.request("here")

    assert [company.cancel(ride)["surge"] for ride in ("there", "here")] == [1.0, 3.0]


@pytest.mark.parametrize("restarts", [False, True])
def test_pre_bookings_count_for_every_matcher_once_they_search(restarts):
    company = town()
    for number in range(5):
        company.request(f"booked{number}", SPOTS[0], pickupAt=company.now_ms + 630_000)
    assert published(company) == []
    company.wait(30)
    if restarts:
        restart_matchers(company)

    for number, spot in enumerate(SPOTS):
        company.request(f"r{number}", spot)
        assert company.cancel(f"r{number}")["surge"] == 3.0


@pytest.mark.parametrize("cars_back", [0, 1])
def test_a_matcher_that_starts_while_pings_are_held_up_raises_no_price(cars_back):
    company = town()
    park_many(company, 20, HERE)
    company.silence()
    company.wait(30)
    park_many(company, cars_back, HERE)
    restart_matchers(company)

    request = {"lat": HERE[0], "lon": HERE[1]}
    company.cluster.send(input_record(RIDER_REQUESTS, f"{n}", request | {"riderId": n}) for n in range(9))
    company.request("blind")
    assert company.cancel("blind")["surge"] == 1.0

    company.park("d0")
    company.wait(10)
    company.request("truly short")
    assert company.cancel("truly short")["surge"] == 3.0
