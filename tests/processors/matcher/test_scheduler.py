from concurrent.futures import Future

import pytest

from partitioners.cells import point_at
from processors.matcher.roads import RoadTimes
from processors.matcher.scheduler import SearchScheduler
from tests.processors.matcher.matching import Matching, to_command

HERE = (40.758, -73.9855)


def east(metres):
    return point_at(HERE, 90, metres)


class Roads:
    """Answers when the test does."""

    capacity = 2

    def __init__(self):
        self.asked = []

    def ask(self, question):
        self.asked.append((question, Future()))
        return self.asked[-1][1]

    def tell(self, *pickup_s, trip=None):
        next(future for _, future in self.asked if not future.done()).set_result(
            RoadTimes(list(pickup_s), trip)
        )


class Office(Matching):
    def __init__(self, roads=None, **settings):
        super().__init__(workers=1, **settings)
        self.scheduler = SearchScheduler(self.rules, self.matchers[0], roads, self.counts)

    def cars(self, **metres_east):
        for driver, metres in metres_east.items():
            self.ping(driver, east(metres))

    def ask(self, ride, point=HERE, waited_ms=0, partition=0, **fields):
        search = self.new_search(point, ride, **fields)
        search.request.received_at, search.partition = search.request.received_at - waited_ms, partition
        assert self.scheduler.take(search, self.now_ms) == []
        return search

    def proposals(self, after_ms=0):
        self.now_ms += after_ms
        return {proposal.ride_id: proposal for proposal in map(to_command, self.scheduler.turn(self.now_ms))}

    def drivers(self, after_ms=0):
        return {
            ride: [c.driver_id for c in each.candidates] for ride, each in self.proposals(after_ms).items()
        }


class TestRoads:
    @pytest.fixture
    def roads(self):
        return Roads()

    @pytest.fixture
    def office(self, roads):
        office = Office(roads)
        office.cars(near=100, middle=300, far=900)
        return office

    def test_cars_rank_by_road_time_and_one_with_no_route_last(self, office, roads):
        office.ask("a")
        assert office.proposals() == {}
        roads.tell(None, 400.4, 95.6)

        rows = office.proposals()["a"].candidates

        assert [(c.driver_id, c.eta_s, c.eta_source) for c in rows] == [
            ("far", 96, "road"),
            ("middle", 400, "road"),
            ("near", 14, "straight_line"),
        ]
        assert (office.counts["road_searches"], office.counts["unrouted_drivers"]) == (1, 1)

    def test_the_router_gets_headings_and_the_dropoff_until_the_ride_is_priced(self, office, roads):
        office.now_ms += 1
        office.ping("near", east(100), heading=270)
        office.ask("a", dropoffLatitude=40.7, dropoffLongitude=-74.0)
        office.ask("b", dropoffLatitude=40.7, dropoffLongitude=-74.0).is_priced = True
        office.proposals()
        roads.tell(1, 2, 3, trip=(7000, 900))

        assert [car[2] for car in roads.asked[0][0].origins] == [270, -1, -1]
        assert [question.dropoff for question, _ in roads.asked] == [(40.7, -74.0), None]
        assert office.proposals()["a"].trip == (7000, 900)

    @pytest.mark.parametrize(
        ("trouble", "after_ms", "counted"),
        [
            (lambda future: future.set_result(RoadTimes(None)), 0, "off_map_searches"),
            (lambda future: future.set_exception(RuntimeError()), 0, "failed_road_searches"),
            (lambda future: future.set_exception(TimeoutError()), 0, "slow_road_searches"),
            (lambda future: None, 1000, "slow_road_searches"),
        ],
    )
    def test_trouble_falls_back_to_the_straight_line(self, office, roads, trouble, after_ms, counted):
        office.ask("a")
        office.proposals()
        trouble(roads.asked[0][1])

        rows = office.proposals(after_ms)["a"].candidates

        assert [(c.driver_id, c.eta_s) for c in rows] == [("near", 14), ("middle", 43), ("far", 130)]
        assert {c.eta_source for c in rows} == {"straight_line"}
        assert (office.counts[counted], office.counts["road_searches"], office.scheduler.busy) == (
            1,
            0,
            False,
        )

    def test_a_router_that_is_behind_gets_no_more_than_it_can_finish(self, office, roads):
        for ride in "abcd":
            office.ask(ride)
        office.proposals()

        assert list(office.proposals(501)) == ["c", "d"]
        roads.tell(3, 2, 1)
        assert office.proposals()["a"].candidates[0].eta_source == "road"
        assert len(roads.asked) == 2

    def test_the_fastest_car_is_the_one_earmarked(self, office, roads):
        office.ask("a")
        office.ask("b")
        office.proposals()
        roads.tell(30, 20, 10)
        roads.tell(30, 20, 10)

        assert office.drivers() == {"a": ["far", "middle", "near"], "b": ["middle", "near", "far"]}

    def test_a_car_that_was_taken_meanwhile_is_left_out(self, office, roads):
        office.ask("a")
        office.proposals()
        office.hold("far", "other")
        roads.tell(30, 20, 10)

        assert office.drivers() == {"a": ["middle", "near"]}

    def test_a_search_that_found_no_car_does_not_wait_for_the_router(self, office, roads):
        office.ask("a", east(50_000))
        assert (office.drivers(), roads.asked) == ({"a": []}, [])


class TestBatches:
    def test_both_riders_are_served_where_greedy_takes_the_seconds_only_car(self):
        greedy, office = Matching(), Office(batch_window_ms=2000)
        for each in (greedy, office):
            each.ping("shared", east(500))
            each.ping("other", east(-1000))
        assert greedy.drivers_for(HERE, "a")[0] == "shared"
        assert greedy.drivers_for(east(2000), "b") == []

        office.ask("a")
        office.ask("b", east(2000))

        assert office.drivers(1999) == {}
        assert office.drivers(1) == {"a": ["other"], "b": ["shared"]}

    def test_riders_on_two_partitions_are_solved_together(self):
        office = Office(batch_window_ms=2000)
        office.cars(shared=500, other=-1000)
        office.ask("a")
        assert office.drivers(1500) == {}
        office.ask("b", east(2000), partition=1)

        assert office.drivers(500) == {"a": ["other"], "b": ["shared"]}

    def test_road_times_decide_a_batch(self):
        roads = Roads()
        office = Office(roads, batch_window_ms=100)
        office.cars(near=100, far=900, spare=1500)
        office.ask("a")
        office.ask("b")
        office.proposals(100)
        roads.tell(60, 70, 500)
        assert office.proposals() == {}
        roads.tell(65, 300, 500)

        assert office.drivers() == {"a": ["far", "spare"], "b": ["near", "spare"]}

    @pytest.mark.parametrize(
        ("waited_ms", "priority", "winner"), [(0, 1, "new"), (60_000, 1, "old"), (60_000, 0, "new")]
    )
    def test_the_last_car_goes_to_who_has_waited_unless_much_farther(self, waited_ms, priority, winner):
        office = Office(batch_window_ms=100, batch_priority=priority)
        office.cars(car=0)
        office.ask("new", east(100))
        office.ask("old", east(300), waited_ms)

        assert office.drivers(100) == {"new": [], "old": [], winner: ["car"]}

    def test_a_full_batch_does_not_wait_and_a_repeat_takes_no_place(self):
        office = Office(batch_window_ms=5000, max_batch=3)
        for ride in "aabcd":
            office.ask(ride)
        office.ask("elsewhere", partition=1)

        assert list(office.drivers()) == ["a", "b", "c"]
        assert list(office.drivers(5000)) == ["d", "elsewhere"]

    def test_a_crowd_reaches_past_its_common_nearest_cars_within_one_window(self):
        office = Office(batch_window_ms=100)
        office.cars(**{f"d{n}": n for n in range(90)})
        for n in range(100):
            office.ask(f"r{n}")

        drivers = office.drivers(100)

        assert len(drivers) == 100
        assert sorted(each[0] for each in drivers.values() if each) == sorted(f"d{n}" for n in range(90))

    def test_a_repeat_for_a_ride_that_has_its_car_takes_none_from_others(self):
        office = Office(batch_window_ms=100)
        office.cars(car=0)
        office.hold("its own", "served")
        office.ask("served", waited_ms=50_000)
        office.ask("waiting", east(500))

        assert office.drivers(100) == {"served": [], "waiting": ["car"]}


@pytest.mark.parametrize("cancelled", ["at the router", "behind the router"])
def test_a_withdrawn_search_gets_no_proposal_and_earmarks_nobody(cancelled):
    office = Office(roads := Roads())
    office.cars(only=100)
    rides = ["at the router", "also there", "behind the router"]
    for ride in rides:
        office.ask(ride)
    assert office.proposals() == {}

    office.scheduler.withdraw(cancelled)
    answered = {}
    while office.scheduler.busy:
        roads.tell(60)
        answered |= office.proposals()
        office.matchers[0].earmarks.drop_driver("only")

    assert answered.keys() == {*rides} - {cancelled}
