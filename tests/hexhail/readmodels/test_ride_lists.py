import asyncio
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from hexhail.readmodels.ride_lists import MOST_COUNTED, Due, RideLists, Wanted
from hexhail.readmodels.rides import RideReadModel
from processors.erasures import digest_of
from tests.hexhail.readmodels.test_rides import END_OF_TIME, add, completed

SEARCHING = {"type": "requested", "status": "requested", "matchedAt": None, "endedAt": None, "driverId": None}
COMING = {"type": "matched", "status": "matched", "endedAt": None}
UNMATCHED = SEARCHING | {"type": "unmatched", "status": "unmatched"}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "rides"


def store(file, *events):
    with closing(RideReadModel(file)) as read_model:
        read_model.reset()
        with read_model.writing(b"here"):
            for event in events:
                add(read_model, event)


def ask(file, query, *arguments):
    """In a thread, since a browser's test may have left a loop running in this one."""
    with closing(RideLists(file)) as lists, ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, getattr(lists, query)(*arguments)).result()


def page(file, statuses, city=None, since=0, before=END_OF_TIME, most=9, **people):
    return [
        ride["rideId"]
        for ride in ask(file, "page", Wanted(statuses, city, since=since, **people), before, most)
    ]


def due(file, wanted, city=None):
    count, rides = ask(file, "due", wanted, city, 2)
    return count, [(at, ride["rideId"]) for at, ride in rides]


def test_a_page_merges_the_statuses_and_keeps_to_the_city_and_the_times(file):
    store(
        file,
        completed("a", 1, city="west"),
        completed("b", 2, **SEARCHING, city="west"),
        completed("c", 2),
        completed("d", 3, **UNMATCHED, city="east"),
    )
    statuses = ["completed", "requested", "unmatched"]

    assert page(file, statuses) == ["d", "c", "b", "a"]
    assert page(file, statuses, before=(2, "c"), most=1) == ["b"]
    assert page(file, statuses[:2], since=2) == ["c", "b"]
    assert (page(file, statuses, "west"), page(file, statuses, "other")) == (["b", "a"], ["c"])


def test_pages_do_not_pile_up_in_memory_while_the_loop_is_busy(file):
    page_bytes = 1_000_000
    store(file, *(completed(f"r{at}", at, metadata={"pad": "x" * (page_bytes // 100)}) for at in range(100)))

    async def held_bytes(lists):
        pages = asyncio.gather(*(lists.page(Wanted(["completed"]), END_OF_TIME, 100) for _ in range(20)))
        tracemalloc.start()
        await asyncio.sleep(0)
        # This holds up the loop until the thread has done all that it was given.
        held, _ = lists._thread.submit(tracemalloc.get_traced_memory).result()
        tracemalloc.stop()
        assert [len(each) for each in await pages] == [100] * 20
        return held

    with closing(RideLists(file)) as lists, ThreadPoolExecutor(1) as thread:
        assert page_bytes < thread.submit(asyncio.run, held_bytes(lists)).result() < 3 * page_bytes


def test_a_pickup_is_due_by_its_eta_but_not_before_the_time_booked(file):
    coming = {"type": "matched", "status": "matched", "endedAt": None, "etaS": 10}
    store(file, completed("now", 1000, **coming), completed("booked", 1000, **coming, pickupAt=50_000))

    assert due(file, Due(["matched"], 0, 10**6)) == (2, [(11_000, "now"), (50_000, "booked")])
    assert due(file, Due(["matched"], 0, 49_999)) == (1, [(11_000, "now")])
    assert due(file, Due(["matched"], 0, 10**6), "west") == (0, [])


def test_an_unmatched_ride_needs_no_attention_once_its_rider_has_asked_again(file):
    store(
        file, completed("a", 1, **UNMATCHED), completed("b", 2), completed("c", 3, **UNMATCHED, riderId="q")
    )

    assert due(file, Due(["unmatched"], 0, 9, True, only_riders_last=True)) == (1, [(3, "c")])


def test_a_return_trip_that_was_booked_before_does_not_hide_an_unmatched_one(file):
    store(file, completed("out", 5, **UNMATCHED, receivedAt=1), completed("back", 2, **SEARCHING))

    assert due(file, Due(["unmatched"], 0, 9, True, only_riders_last=True)) == (1, [(5, "out")])


def given_back(ride, at):
    """Requested at 1, matched, given back at `at`, and then offered to another driver."""
    anew = SEARCHING | {"receivedAt": 1, "sequence": 3, "reason": "driver_cancelled"}
    return [
        completed(ride, 1, **SEARCHING, sequence=1),
        completed(ride, 2, **COMING, receivedAt=1, sequence=2),
        completed(ride, at, **anew),
        completed(ride, at + 5, **anew | {"type": "offered", "sequence": 4, "reason": None}),
    ]


def test_a_ride_that_was_given_back_is_timed_from_its_new_search(file):
    store(file, *given_back("a", 180_000))
    assert due(file, Due(["requested"], 0, 10**6)) == (1, [(180_000, "a")])

    store(file, *given_back("a", 180_000), completed("a", 180_700, **COMING, receivedAt=1, sequence=5))
    assert ask(file, "match_waits_since", 0) == [1, 700]


def test_each_city_has_its_own_limit(file):
    store(file, *(completed(str(city), 10, **SEARCHING, city=city) for city in ("quick", "slow", None)))

    assert due(file, Due(["requested"], 0, 9, until_in={"quick": 10, "slow": 5})) == (1, [(10, "quick")])
    assert due(file, Due(["requested"], 0, 10, until_in={"quick": 9, "slow": 5})) == (1, [(10, "None")])


def test_a_pre_booking_is_listed_until_its_rider_is_picked_up(file):
    statuses = ["scheduled", "requested", "matched", "arrived", "started", "cancelled"]
    booked = (completed(each, type=each, status=each, pickupAt=50 + at) for at, each in enumerate(statuses))
    store(file, *booked, completed("at once", **SEARCHING), completed("later", **SEARCHING, pickupAt=100))

    count, rides = ask(file, "booked", 99, None, 9)

    assert (count, [ride["rideId"] for _, ride in rides]) == (4, statuses[:4])


@pytest.mark.parametrize(
    "typed",
    ["+420777000111", "00420 777-000-111", "777000111", "(0777) 000.111", "\u202a+420\xa0777000111\u202c"],
)
def test_a_rider_is_found_by_any_spelling_of_their_number_until_erased(file, typed):
    riders = ["+420 777 000 111", "+420 608 000 111", "account 777000111"]
    store(file, *(completed(rider, riderId=rider) for rider in riders))
    assert ask(file, "riders_with_number", typed, 9) == riders[:1]
    assert ask(file, "riders_with_number", "111", 9) == []

    with closing(RideReadModel(file)) as read_model:
        eraser = read_model.eraser({digest_of("rider", riders[0])})
        while eraser.sweep():
            pass
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("SELECT count(rider_phone_ending) FROM rides").fetchone() == (1,)


def test_account_numbers_are_not_spellings_of_each_other(file):
    riders = ["100001", "2100001", "12125550100", "+1 212 555 0100"]
    store(file, *(completed(rider, riderId=rider) for rider in riders))

    assert ask(file, "spellings_of", "100001", 9) == ["100001"]
    assert ask(file, "spellings_of", "2100001", 9) == ["2100001"]
    assert sorted(ask(file, "spellings_of", "2125550100", 9)) == sorted(riders[2:])
    assert sorted(ask(file, "riders_with_number", "550100", 9)) == sorted(riders[2:])


def test_a_file_of_the_last_release_keeps_its_rides_and_gains_the_new_lists(file):
    booked = completed("booked", type="scheduled", status="scheduled", pickupAt=50, riderId="555 0100")
    store(file, booked, *given_back("again", 180_000))
    with closing(sqlite3.connect(file)) as db:
        db.executescript("""
            DROP INDEX rides_booked; DROP INDEX rides_by_phone;
            ALTER TABLE rides DROP booked_for; ALTER TABLE rides DROP rider_phone_ending;
            UPDATE rides SET due_at = 1 WHERE status = 'requested'; PRAGMA user_version = 2;
        """)

    with closing(RideReadModel(file)) as read_model:
        assert read_model.checkpoint() == b"here"
    assert ask(file, "booked", 99, None, 9)[0] == 1
    assert ask(file, "riders_with_number", "5550100", 9) == ["555 0100"]
    assert due(file, Due(["requested"], 0, 10**6)) == (1, [(180_000, "again")])


def test_a_count_stops_at_its_limit(file):
    store(file, *(completed(f"r{at}", at, **SEARCHING) for at in range(1, MOST_COUNTED + 9)))

    assert due(file, Due(["requested"], 0, 10**6)) == (MOST_COUNTED, [(1, "r1"), (2, "r2")])


def test_a_file_of_another_format_has_no_checkpoint_and_so_is_rebuilt(file):
    store(file, completed("a", 1))
    with closing(RideReadModel(file)) as read_model:
        assert read_model.checkpoint() == b"here"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 1")

    with closing(RideReadModel(file)) as read_model:
        assert read_model.checkpoint() is None


def test_a_fare_needs_attention_until_it_is_settled_even_if_its_rider_is_erased(file):
    doubtful = {"attention": "unusual_fare"}
    store(
        file,
        completed("plain", 1),
        completed("settled", 2, **doubtful),
        completed("settled", 2, type="adjusted", sequence=4),
        completed("erased", 3, **doubtful, riderId="gone", city="west"),
        completed("timed out", 4, **doubtful, status="cancelled", endedAt=9),
        completed("searching", 5, **SEARCHING),
    )
    with closing(RideReadModel(file)) as read_model:
        eraser = read_model.eraser({digest_of("rider", "gone")})
        while eraser.sweep():
            pass
        assert read_model.ride("erased")["riderId"] is None
    statuses = ["completed", "cancelled", "requested"]

    assert page(file, statuses, needs_attention=True) == ["timed out", "erased"]
    assert page(file, statuses, needs_attention=True, before=(4, "timed out")) == ["erased"]
    assert page(file, statuses, "west", needs_attention=True) == ["erased"]
    assert page(file, ["requested"], needs_attention=True) == []
    assert page(file, statuses, needs_attention=False) == ["searching", "settled", "plain"]
    assert due(file, Due(statuses[:2], 0, 99)) == (2, [(3, "erased"), (9, "timed out")])
