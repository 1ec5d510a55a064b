import random
from collections import Counter
from concurrent.futures import Future

import pytest

from partitioners.cells import cell_to_ancestor, distance_m, point_at, point_to_cell
from processors.inquiries import INQUIRY, Inquiry, Reply, merge
from processors.matcher.inquiries import InquiryDesk
from processors.matcher.routing import Answer
from processors.records import INQUIRIES, Incoming, InvalidRecordError
from tests.processors.matcher.cluster import Cluster, point_only_in

HERE = 40.758, -73.9855
PLACES = [HERE, (59.91, 10.75), (64.7, 10.536), (-16.5, 179.99), (89.97, 0.0)]
"""The third is at a pentagon."""


def nearby(cluster, point, radius_m=1000, limit=20, product=None):
    return [row[1] for row in merge(cluster.inquire(point, product, radius_m=radius_m, limit=limit), limit)]


@pytest.mark.parametrize("seed", range(15))
def test_nearby_drivers_are_those_of_brute_force(seed):
    chance, centre = random.Random(seed), PLACES[seed % 5]
    cluster = Cluster(
        partitions=48, region_resolution=chance.choice([5, 6, 7]), max_pickup_m=chance.choice([300, 2000])
    )

    def somewhere(within_m):
        return point_at(centre, chance.uniform(0, 360), within_m * chance.random() ** 0.5)

    if seed % 3 == 0:
        pieces = {cell_to_ancestor(point_to_cell(*somewhere(9000)), 7): (n, n + 1) for n in range(20)}
        cluster.follow(cluster.rules.router(pieces))
    for _ in range(2):
        cars = {f"d{n}": somewhere(13_000) for n in range(200)}
        cluster.pass_time(1)
        cluster.pings(
            [{"driverId": driver, "lat": point[0], "lon": point[1]} for driver, point in cars.items()]
        )

    for radius_m, limit in [
        (cluster.rules.max_pickup_m, 1000),
        (chance.uniform(2000, 6000), 1000),
        (10_000, 1000 if seed % 2 else 9),
    ]:
        point = somewhere(3000)
        ranked = sorted((distance_m(point, place), driver) for driver, place in cars.items())
        assert (
            nearby(cluster, point, radius_m, limit)
            == [d for metres, d in ranked if metres <= radius_m][:limit]
        )


def test_only_free_drivers_are_nearby_and_test_cars_only_when_named():
    cluster = Cluster()
    cluster.ping("stale", HERE)
    cluster.pass_time(15_001)
    for driver, fields in {"free": {}, "held": {}, "busy": {"status": "ON_TRIP"}}.items():
        cluster.ping(driver, HERE, **fields)
    for product in ("xl", "simulated"):
        cluster.ping(product, HERE, products=[product])
    cluster.hold("held", "ride")

    assert nearby(cluster, HERE) == ["free", "xl"]
    assert [nearby(cluster, HERE, product=name) for name in ("xl", "simulated")] == [["xl"], ["simulated"]]


def two_partitions():
    """A cluster, and for each partition a point whose pings go only there."""
    cluster = Cluster(partitions=2, region_resolution=6, max_pickup_m=100)
    return cluster, point_only_in(0, cluster.router, HERE), point_only_in(1, cluster.router, HERE)


def test_a_driver_who_went_offline_is_not_listed_by_the_matcher_that_lost_their_partition():
    cluster, first, second = two_partitions()
    cluster.ping("leaves", first)
    cluster.ping("stays", second)
    cluster.matchers.reverse()
    cluster.pass_time(1)
    cluster.ping("leaves", first, "OFFLINE")
    cluster.ping("stays", second)

    assert nearby(cluster, HERE, 10_000) == ["stays"]


def test_a_driver_who_took_a_trip_is_not_listed_by_the_partition_they_drove_out_of():
    cluster, first, second = two_partitions()
    for point in (first, second):
        cluster.ping("d", point)
        cluster.pass_time(1)
    assert nearby(cluster, HERE, 10_000) == ["d"]

    cluster.ping("d", second, "ON_TRIP")

    assert nearby(cluster, HERE, 10_000) == []


def test_of_two_matchers_rows_for_a_driver_the_newer_counts():
    old, new = (5.0, "d", 1.0, 1.0, 100, None), (900.0, "d", 2.0, 2.0, 200, None)

    assert merge([Reply([new]), Reply([old])], 10) == [new]


def test_a_quote_reserves_no_driver_and_has_the_surge_that_the_ride_then_gets():
    cluster = Cluster(workers=1)
    cluster.search(HERE, "earlier")
    cluster.ping("near", point_at(HERE, 0, 250))

    (quote,) = cluster.inquire(HERE, quote=True)

    assert not cluster.matchers[0].is_reserved(b"near", "ride")
    proposal = cluster.search(HERE)
    assert (quote.surge, quote.eta_s) == (proposal.surge, proposal.candidates[0].eta_s) == (1.5, 36)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (Answer([300, 120], (5000, 600)), (120, "road", (5000, 600))),
        (Answer([None, 120]), (120, "road", None)),
        (Answer([None, None]), (36, "straight_line", None)),
        (Answer(None), (36, "straight_line", None)),
        (OSError(), (36, "straight_line", None)),
        (None, (36, "straight_line", None)),
    ],
)
def test_a_quote_goes_by_road_unless_the_router_cannot_say(outcome, expected):
    class Routing:
        def ask(self, _):
            future = Future()
            if outcome:
                (future.set_exception if isinstance(outcome, OSError) else future.set_result)(outcome)
            return future

    cluster = Cluster()
    cluster.ping("near", point_at(HERE, 0, 250))
    cluster.ping("far", point_at(HERE, 0, 500))

    (quote,) = cluster.inquire(HERE, routing=Routing(), quote=True, dropoff=(40.7, -74.0))

    assert (quote.eta_s, quote.eta_source, quote.trip) == expected


def test_an_old_inquiry_is_dropped_and_one_with_no_way_back_is_refused():
    cluster, counts = Cluster(), Counter()
    desk = InquiryDesk(cluster.rules, cluster.matchers[0], None, counts)
    record = Incoming(INQUIRIES, 0, 0, 1000, b"key", INQUIRY.encode(Inquiry(12, HERE, None)))

    assert (desk.take(record, cluster.router, {0}, 3001), counts) == ([], {"stale_inquiries": 1})
    with pytest.raises(InvalidRecordError, match="partition 12"):
        desk.take(record, cluster.router, {0}, 3000)
