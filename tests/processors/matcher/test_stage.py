"""The matcher's policy: catching up, standing searches and shedding."""

import random
from collections import Counter

import orjson
import pytest
from msgspec.structs import replace

from processors.matcher.admission import LIMITS
from processors.matcher.stage import MatcherStage
from processors.matcher.waitlist import LEASE_MS
from processors.schema.commands import DriverHeard
from processors.schema.records import SHED_HEADER
from processors.schema.requests import REQUEST
from processors.schema.searches import QUESTION, Withdrawal
from processors.schema.topics import (
    DEAD_LETTERS,
    DISPATCH_COMMANDS,
    DRIVER_EVENTS,
    DRIVER_HOLDS,
    DRIVER_LOCATIONS,
    ENRICHED_REQUESTS,
    RIDE_SEARCHES,
)
from processors.stage import one_by_one
from tests.partitioners import globe
from tests.partitioners.globe import MIDTOWN, moved
from tests.processors.batches import batch_of
from tests.processors.matcher.matching import Matching, to_command
from topology.memory.stores import MemoryCellStore


class Stand(Matching):
    """One matcher, which gets its searches as records."""

    def __init__(self, **settings):
        super().__init__(workers=1, **settings)
        self.stage = self.stages[0]

    def request(self, *ride_ids, point=MIDTOWN, **fields):
        values = [REQUEST.encode(self.new_search(point, each, **fields).request) for each in ride_ids]
        return [
            *map(to_command, self.stage.take(batch_of(ENRICHED_REQUESTS, values, self.now_ms), self.now_ms))
        ]

    def repeat(self, ride_id, excluded=(), withdrawn=False):
        search = self.new_search(MIDTOWN, ride_id, excluded)
        question = Withdrawal(search.request) if withdrawn else replace(search, is_priced=True)
        assert (
            self.stage.take(batch_of(RIDE_SEARCHES, [QUESTION.encode(question)], self.now_ms), self.now_ms)
            == []
        )

    def proposals(self, after_ms=0):
        self.now_ms += after_ms
        outputs = self.stage.tick(self.now_ms)
        while self.stage.has_more:
            outputs += self.stage.tick(self.now_ms)
        commands = (to_command(each) for each in outputs if each.topic == DISPATCH_COMMANDS)
        return [each for each in commands if not isinstance(each, DriverHeard)]

    def pairs(self, after_ms=0):
        return [(each.ride_id, each.candidates[0].driver_id) for each in self.proposals(after_ms)]

    def wait(self, ride_id, **fields):
        self.request(ride_id, **fields)
        assert [each.standing for each in self.proposals()] == [True]


def test_holds_are_read_before_pings_and_both_before_a_search_is_answered():
    stand = Stand()
    stand.stage = stage = MatcherStage(
        stand.rules, stand.published, MemoryCellStore(), lambda _: None, Counter()
    )
    stage.assign({0})
    stand.request("a")
    for topic in (DRIVER_HOLDS, DRIVER_LOCATIONS):
        assert (stage.wants(DRIVER_LOCATIONS), stand.proposals()) == (topic == DRIVER_LOCATIONS, [])
        stage.caught_up(topic)

    assert [each.ride_id for each in stand.proposals()] == ["a"]
    stage.assign({0, 1})
    assert not stage.is_ready


def test_5000_waiting_rides_cost_no_search_and_200_cars_go_to_the_riders_beside_them():
    stand, chance = Stand(), random.Random(1)
    places = {f"r{number}": globe.within(chance, MIDTOWN, 8000) for number in range(5000)}
    for ride_id, point in places.items():
        assert stand.request(ride_id, point=point) == []
    assert len(stand.proposals()) == 5000
    assert stand.proposals(after_ms=10_000) == []

    lucky = chance.sample(sorted(places), 200)
    stand.pings(
        {"driverId": f"car of {each}", "lat": places[each][0], "lon": places[each][1]} for each in lucky
    )

    assert sorted(stand.pairs()) == sorted((each, f"car of {each}") for each in lucky)
    assert stand.counts["searches"] == 5200


@pytest.mark.parametrize("place", globe.AWKWARD + globe.face_centres()[:3], ids=str)
@pytest.mark.parametrize("radius_m", [300, 2000, 9000])
def test_a_driver_wakes_a_ride_from_the_very_limit_of_the_range_and_not_beyond(place, radius_m):
    stand, chance = Stand(max_pickup_m=radius_m, partitions=1), random.Random(str(place))
    for number in range(4):
        rider, bearing = globe.within(chance, place, 3000), chance.uniform(0, 360)
        stand.wait(f"r{number}", point=rider)
        stand.ping(f"d{number}", moved(rider, bearing, radius_m + 0.01))
        assert stand.proposals() == []
        stand.ping(f"d{number}", moved(rider, bearing, radius_m - 0.01))
        assert stand.pairs() == [(f"r{number}", f"d{number}")]
        stand.ping(f"d{number}", status="OFFLINE")


def test_only_a_driver_whom_the_ride_could_take_wakes_it():
    stand = Stand()
    stand.repeat("a", excluded=["declined"])
    assert [each.standing for each in stand.proposals()] == [True]
    stand.hold("held", "another ride")
    for driver_id, fields in {
        "declined": {},
        "held": {},
        "xl": {"products": "xl"},
        "busy": {"status": "ON_TRIP"},
    }.items():
        stand.ping(driver_id, MIDTOWN, **fields)
    stand.ping("stale", MIDTOWN, timestamp=stand.now_ms - 15_001)
    assert stand.proposals() == []

    stand.hold("held", None)

    assert stand.pairs() == [("a", "held")]


@pytest.mark.parametrize(("waited_ms", "first"), [(10_000, "near"), (20_000, "far")])
def test_a_second_of_waiting_makes_up_for_a_second_of_driving(waited_ms, first):
    stand = Stand(pickup_speed_kmh=36)
    stand.wait("far", point=moved(MIDTOWN, 0, 250))
    stand.now_ms += waited_ms
    stand.wait("near", point=moved(MIDTOWN, 0, 100))
    stand.ping("d1", MIDTOWN)

    assert stand.pairs() == [(first, "d1")]


def test_driver_whose_earmark_comes_to_nothing_goes_to_the_next_ride():
    stand = Stand()
    stand.wait("a")
    stand.wait("b", point=moved(MIDTOWN, 0, 100))
    stand.ping("d1", MIDTOWN)

    assert [stand.pairs(), stand.pairs(1999), stand.pairs(1)] == [[("a", "d1")], [], [("b", "d1")]]


def test_driver_wakes_another_ride_if_the_first_finds_a_nearer_one():
    stand = Stand()
    stand.wait("a")
    stand.wait("b", point=moved(MIDTOWN, 0, 2100))
    stand.ping("between", moved(MIDTOWN, 0, 1000))
    stand.ping("behind a", moved(MIDTOWN, 180, 10))

    assert stand.pairs() == [("a", "behind a"), ("b", "between")]


@pytest.mark.parametrize("how", ["withdrawn", "not renewed"])
def test_search_of_a_ride_that_has_ended_takes_no_driver(how):
    stand = Stand()
    stand.wait("a")
    stand.repeat("a", withdrawn=True) if how == "withdrawn" else stand.proposals(LEASE_MS)
    stand.ping("d1", MIDTOWN)

    assert stand.proposals() == []


def test_search_does_not_stand_while_the_rides_own_driver_still_counts_as_busy():
    stand = Stand()
    stand.ping("d1", MIDTOWN)
    for ride_id, expected in [("a", (False, 1, 0)), (None, (True, 0, 1))]:
        stand.hold("d1", ride_id)
        stand.repeat("a", excluded=["d1"])
        assert [(each.standing, each.counts.busy, each.counts.excluded) for each in stand.proposals()] == [
            expected
        ]


@pytest.mark.parametrize(
    "change", [{"latitude": 91}, {"h3_cell": 5}, {"h3_cell": -1}, {"received_at": 10**400}]
)
def test_request_that_no_gate_wrote_is_a_dead_letter(change):
    stand = Stand()
    value = REQUEST.encode(replace(stand.new_search(MIDTOWN, "a").request, **change))

    [letter] = stand.stage.take(batch_of(ENRICHED_REQUESTS, [value], stand.now_ms), stand.now_ms)

    assert (letter.topic, stand.proposals()) == (DEAD_LETTERS, [])


def test_ping_whose_cell_is_not_that_of_its_position_wakes_a_ride_only_once():
    stand = Stand()
    stand.wait("a")
    cell = globe.cell_of(moved(MIDTOWN, 0, 2800))
    ping = {"driverId": "d1", "latitude": MIDTOWN[0], "longitude": MIDTOWN[1], "timestamp": stand.now_ms}
    value = orjson.dumps(ping | {"h3Cell": cell, "products": ["standard"]})
    stand.stage.take(batch_of(DRIVER_LOCATIONS, [value], stand.now_ms), stand.now_ms)

    assert [each.standing for each in stand.proposals()] == [True]


def test_request_that_the_gate_has_shed_is_not_searched():
    stand = Stand()
    value = REQUEST.encode(stand.new_search(MIDTOWN, "a").request)
    stand.stage.take(batch_of(ENRICHED_REQUESTS, [value], stand.now_ms, headers=[SHED_HEADER]), stand.now_ms)

    assert stand.proposals() == []


def test_repeated_request_with_another_pickup_leaves_the_standing_search_alone():
    stand = Stand()
    stand.wait("a")
    stand.request("a", point=moved(MIDTOWN, 0, 9000))
    assert stand.proposals() == []
    stand.ping("d1", MIDTOWN)

    assert stand.pairs() == [("a", "d1")]


def test_standing_searches_of_a_lost_partition_are_handed_back():
    stand = Stand()
    stand.wait("a")
    home = stand.partitioner.cell_to_partition(globe.cell_of(MIDTOWN))

    assert stand.stage.assign({home}) == []
    assert [(each.ride_id, each.unsearched) for each in map(to_command, stand.stage.assign(set()))] == [
        ("a", "handed_back")
    ]


def test_a_flood_is_shed_while_matching_goes_on_and_a_rides_repeat_is_never_shed():
    stand = Stand()
    stand.pings(
        {"driverId": n, "lat": MIDTOWN[0], "lon": MIDTOWN[1] + n / 1e6} for n in range(LIMITS.in_flight + 9)
    )

    shed = stand.request(*map(str, range(LIMITS.queued + 3)))
    assert [(each.ride_id, each.unsearched) for each in shed] == [
        (str(LIMITS.queued + n), "overloaded") for n in range(3)
    ]
    in_flight = stand.pairs()
    assert len(in_flight) == LIMITS.in_flight

    stand.repeat("admitted earlier")
    for ride_id, driver_id in in_flight[:2]:
        stand.hold(driver_id, ride_id)
    assert {ride_id for ride_id, _ in stand.pairs()} == {"admitted earlier", str(LIMITS.in_flight)}
    assert len(stand.request("late")) == 1


def test_a_queue_that_does_not_move_sheds_and_one_that_has_emptied_takes_a_burst_again():
    stand = Stand()
    assert stand.request(*map(str, range(1000))) == []
    stand.now_ms += LIMITS.wait_ms + 1
    assert len(stand.request("late")) == stand.counts["shed_requests"] == 1

    assert len(stand.proposals()) == 1000
    assert stand.request(*map(str, range(1000, 2000))) == []


def test_an_overtaken_offline_is_followed_by_a_report_that_the_trip_goes_on():
    stand, elsewhere = Stand(), Matching(workers=1)
    stand.ping("d", MIDTOWN, "ON_TRIP")
    stand.hold("d", "ride", on_trip=True)
    elsewhere.now_ms = stand.now_ms = stand.now_ms + 4000
    ping = orjson.dumps({"driverId": "d", "status": "OFFLINE", "timestamp": stand.now_ms - 1})
    [offline, *_] = one_by_one(
        elsewhere.gate.take(batch_of(DRIVER_EVENTS, [ping], stand.now_ms), stand.now_ms)
    )
    assert stand.ping("d", MIDTOWN, "ON_TRIP") == []

    reports = stand.stage.take(batch_of(DRIVER_LOCATIONS, [offline.value], stand.now_ms), stand.now_ms)

    assert [to_command(each).mark.status for each in reports] == ["OFFLINE", "ON_TRIP"]
