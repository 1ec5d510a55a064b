import pytest

from processors.pricing.fares import Quote
from processors.rules import Rules
from processors.schema.commands import Proposal
from processors.schema.events import SearchCounts
from processors.schema.tariffs import Tariff
from tests.processors.dispatcher.bench import Bench

TARIFF = Tariff("EUR", base_cents=300, per_km_cents=200, per_minute_cents=50, minimum_cents=600)
DROPOFF = {"dropoff_latitude": 40.757 + 0.0899320, "dropoff_longitude": -73.986}
"""10 km north."""


@pytest.mark.parametrize(
    ("leg", "surge", "cents"),
    [
        ((5000, 600), 1.0, 1800),
        ((100, 10), 1.0, 600),
        ((100, 10), 1.5, 900),
        ((2025, 0), 1.1, 776),
        ((2002, 1), 1.0, 701),
    ],
)
def test_a_fare_is_rounded_once_with_a_half_going_up(leg, surge, cents):
    assert Quote(TARIFF, surge=surge, trip=leg).fare_cents == cents


@pytest.fixture
def bench():
    return Bench(tariffs={"Standard": TARIFF})


def propose(bench, *drivers, surge=1.0, trip=None, **fields):
    request = bench.request("a", **fields)
    found = [bench.candidate(driver) for driver in drivers]
    bench.send(Proposal("a", request, 0, found, SearchCounts(len(found)), surge, trip))


def price(bench):
    event = bench.events("a")[-1]
    return tuple(event[name] for name in ("surge", "quotedFareCents", "fareCents", "fareSource", "currency"))


def test_the_first_search_locks_surge_quote_and_tariff(bench):
    propose(bench, surge=2.0, trip=(5000, 600), **DROPOFF)
    bench.wait(200)
    bench.rules = Rules(tariffs={"standard": Tariff("USD", 1)})
    propose(bench, "d1", surge=3.0, trip=(9000, 900))

    assert [search.is_priced for search in bench.searches()] == [True]
    assert price(bench) == (2.0, 3600, None, None, "EUR")
    bench.act("a", "complete", driverId="d1")
    assert price(bench) == (2.0, 3600, 3600, "tariff", "EUR")


def test_without_roads_the_quote_is_for_the_straight_line_and_a_detour(bench):
    propose(bench, "d1", **DROPOFF)
    assert price(bench)[1] == 300 + 13 * 200 + 1872 * 50 / 60


def test_a_ride_that_an_operator_fills_before_any_search_has_no_surge(bench):
    bench.open("a", **DROPOFF)
    bench.assign("a", "d1")
    assert price(bench) == (1.0, 4460, None, None, "EUR")
    assert bench.events("a")[-1]["etaSource"] is None


@pytest.mark.parametrize(
    ("receipt", "fare"),
    [
        ({"driverId": "d1"}, (2100, "tariff")),
        ({"driverId": "d1", "tripDistanceM": 7000.4}, (2700, "tariff")),
        ({"driverId": "d1", "fareCents": 0}, (0, "driver")),
        ({"operatorId": "o1", "fareCents": 999}, (999, "operator")),
    ],
)
def test_the_fare_is_the_one_given_or_the_tariffs_for_the_trip_as_it_went(bench, receipt, fare):
    propose(bench, "d1", surge=1.5, trip=(5000, 600), **DROPOFF)
    bench.act("a", "start", driverId="d1")
    sent_at = bench.now_ms + 120_000
    bench.stall(500_000)
    bench.act("a", "complete", at=sent_at, **receipt)

    assert price(bench)[2:4] == fare


def test_a_trip_by_pings_with_no_dropoff_has_a_fare_that_its_driver_can_adjust(bench):
    propose(bench, "d1")
    bench.report("d1", "ON_TRIP")
    bench.wait(600_000)
    bench.report("d1", "AVAILABLE")
    assert price(bench) == (1.0, None, 800, "tariff", "EUR")

    bench.act("a", "complete", driverId="d1", fareCents=1234)
    assert price(bench) == (1.0, None, 1234, "driver", "EUR")


def test_a_cancelled_ride_has_no_fare(bench):
    propose(bench, "d1", **DROPOFF)
    bench.cancel_as_rider("a")
    assert price(bench) == (1.0, 4460, None, None, "EUR")


def test_a_product_with_no_tariff_is_matched_and_not_priced(bench):
    propose(bench, "d1", product="xl", **DROPOFF)
    bench.act("a", "complete", driverId="d1")
    assert (bench.story("a")[-1], price(bench)) == ("completed", (1.0, None, None, None, None))


def test_with_batches_a_ride_outwaits_the_window_and_is_back_for_the_next():
    bench = Bench(batch_window_ms=3000)
    bench.open("a")
    bench.wait(4999)
    assert bench.searches() == []

    for asked in range(1, 8):
        bench.propose("a")
        bench.wait(1500)
        assert len(bench.searches()) == asked
