from itertools import permutations

import pytest

from processors.schema.topics import DEAD_LETTERS, DRIVER_EVENTS, DRIVER_LOCATIONS
from tests.partitioners.globe import MIDTOWN, cell_of, moved
from tests.processors.batches import START_MS, batch_of
from tests.processors.matcher.matching import Matching
from tests.processors.matcher.stores import rocks_stores

UPTOWN = moved(MIDTOWN, 20, 5000)
FAR_AWAY = moved(MIDTOWN, 40, 300_000)


@pytest.fixture
def on_rocks(tmp_path):
    with rocks_stores(tmp_path) as new_store:
        yield Matching(new_store, workers=1)


def test_silent_driver_is_matchable_for_exactly_the_ttl():
    cluster = Matching()
    cluster.ping("d1", MIDTOWN)
    cluster.pass_time(15_000)
    assert cluster.drivers_for(MIDTOWN) == ["d1"]
    cluster.pass_time(1)
    assert cluster.drivers_for(MIDTOWN) == []


def test_silent_driver_leaves_the_store_and_a_live_one_stays(on_rocks):
    cell = cell_of(MIDTOWN)
    on_rocks.ping("silent", MIDTOWN)
    on_rocks.ping("offline", status="OFFLINE")
    assert on_rocks.stored_keys(cell) == {b"%d#silent" % cell}
    for _ in range(31):
        on_rocks.ping("live", MIDTOWN)
        on_rocks.pass_time(1000)
    assert on_rocks.stored_keys(cell) == {b"%d#live" % cell}
    assert len(on_rocks.matchers[0].index) == 1
    assert on_rocks.drivers_for(MIDTOWN) == ["live"]


def test_sweep_in_slices_removes_everyone_but_a_driver_who_came_back_meanwhile():
    cluster = Matching(workers=1)
    for number in range(10):
        cluster.ping(f"d{number}", MIDTOWN)
    cluster.now_ms += 16_000
    index = cluster.matchers[0].index
    index.sweep(cluster.now_ms - 15_000, 3)
    assert len(index) == 7
    cluster.ping("d4", MIDTOWN)
    for _ in range(3):
        index.sweep(cluster.now_ms - 15_000, 3)
    assert cluster.stored_keys(cell_of(MIDTOWN)) == {b"%d#d4" % cell_of(MIDTOWN)}
    assert cluster.drivers_for(MIDTOWN) == ["d4"]


def test_moving_driver_is_stored_once(on_rocks):
    on_rocks.ping("d1", MIDTOWN, timestamp=START_MS - 1)
    on_rocks.ping("d1", UPTOWN)
    assert on_rocks.stored_keys(cell_of(MIDTOWN)) == set()
    assert on_rocks.stored_keys(cell_of(UPTOWN)) == {b"%d#d1" % cell_of(UPTOWN)}


def test_driver_who_leaves_a_cell_and_returns_within_one_batch_is_there(on_rocks):
    on_rocks.pings(
        {"driverId": "d1", "lat": point[0], "lon": point[1], "ts": START_MS - 9 + number}
        for number, point in enumerate([MIDTOWN, UPTOWN, MIDTOWN])
    )
    assert (on_rocks.drivers_for(MIDTOWN), on_rocks.drivers_for(UPTOWN)) == (["d1"], [])


def test_ids_with_the_separator_or_other_alphabets_come_back_whole(on_rocks):
    driver_ids = ["#", "a#b#", "a", "Водитель 7", "司机", "🚕" * 128, "nul\x00", "42"]
    for rank, driver_id in enumerate(driver_ids):
        on_rocks.ping(driver_id, moved(MIDTOWN, 0, rank))
    assert on_rocks.drivers_for(MIDTOWN) == driver_ids


@pytest.mark.parametrize("memo_lost", [False, True])
def test_older_ping_elsewhere_does_not_move_the_driver(memo_lost):
    cluster = Matching(workers=1)
    cluster.ping("d1", MIDTOWN)
    if memo_lost:
        cluster.restart_gate()
    cluster.ping("d1", UPTOWN, timestamp=START_MS - 1)
    assert (cluster.drivers_for(MIDTOWN), cluster.drivers_for(UPTOWN)) == (["d1"], [])


@pytest.mark.parametrize(
    ("point", "status", "memo_lost"),
    [
        (MIDTOWN, "OFFLINE", False),
        (MIDTOWN, "ON_TRIP", False),
        ((None, None), "OFFLINE", False),
        ((None, None), "OFFLINE", True),
        (FAR_AWAY, "AVAILABLE", False),
        (FAR_AWAY, "OFFLINE", False),
        (FAR_AWAY, "OFFLINE", True),
    ],
)
def test_driver_who_goes_offline_or_jumps_leaves_no_ghost(point, status, memo_lost):
    cluster = Matching(partitions=64)
    cluster.ping("d1", MIDTOWN)
    cluster.pass_time(1000)
    if memo_lost:
        cluster.restart_gate()
    cluster.ping("d1", point, status)
    assert cluster.drivers_for(MIDTOWN) == []
    assert cluster.stored_keys(cell_of(MIDTOWN)) == set() or status == "ON_TRIP"


def test_ghost_left_by_a_lost_memo_ages_out():
    cluster = Matching(partitions=64)
    cluster.ping("d1", MIDTOWN)
    cluster.restart_gate()
    cluster.pass_time(1000)
    cluster.ping("d1", FAR_AWAY)
    cluster.pass_time(14_001)
    assert (cluster.drivers_for(MIDTOWN), cluster.drivers_for(FAR_AWAY)) == ([], ["d1"])


@pytest.mark.parametrize("unavailable", ["ON_TRIP", "OFFLINE"])
def test_unavailable_ping_wins_a_tie_that_no_gate_has_put_in_order(unavailable):
    for statuses in permutations([unavailable, "AVAILABLE", None]):
        cluster = Matching()
        for status in statuses:
            cluster.restart_gate()
            cluster.ping("d1", MIDTOWN, status)
        assert cluster.drivers_for(MIDTOWN) == [], statuses


@pytest.mark.parametrize("unavailable", ["ON_TRIP", "OFFLINE"])
def test_of_pings_with_one_time_the_last_counts(unavailable):
    for statuses in permutations([unavailable, "AVAILABLE", None]):
        cluster = Matching()
        for status in statuses:
            cluster.ping("d1", MIDTOWN, status)
        assert cluster.drivers_for(MIDTOWN) == ([] if statuses[-1] == unavailable else ["d1"]), statuses


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
def test_one_upload_from_a_clock_a_minute_fast_leaves_the_car_at_its_newest_place(order):
    cluster = Matching()
    cluster.pings(
        {"driverId": "d1", "lat": 50.3 + n / 1000, "lon": 14.0, "ts": START_MS + 51_000 + 3000 * n}
        for n in range(4)[::order]
    )
    assert [each.latitude for each in cluster.search((50.3, 14.0)).candidates] == [50.303]


def test_inaccurate_fix_does_not_move_a_car_whose_last_good_one_is_fresh():
    cluster = Matching()
    cluster.ping("d1", MIDTOWN, accuracy=8)
    cluster.pass_time(15_000)
    cluster.ping("d1", UPTOWN, accuracy=10_000)
    assert [
        (each.driver_id, each.latitude, each.longitude) for each in cluster.search(MIDTOWN).candidates
    ] == [("d1", *MIDTOWN)]
    cluster.ping("d1", UPTOWN, "ON_TRIP", accuracyM=201)
    assert cluster.search(MIDTOWN).counts.busy == 1
    cluster.pass_time(1)
    cluster.ping("d1", UPTOWN, accuracy=10_000)
    assert (cluster.drivers_for(MIDTOWN), cluster.drivers_for(UPTOWN)) == ([], ["d1"])
    assert cluster.counts["inaccurate_pings"] == 2


def test_offline_is_remembered_while_an_earlier_ping_could_still_be_fresh():
    cluster = Matching()
    cluster.ping("d1", status="OFFLINE")
    cluster.pass_time(14_000)
    cluster.restart_gate()
    cluster.ping("d1", MIDTOWN, timestamp=START_MS - 1)
    assert cluster.drivers_for(MIDTOWN) == []
    cluster.ping("d1", MIDTOWN)
    assert cluster.drivers_for(MIDTOWN) == ["d1"]


def test_phone_whose_clock_is_a_day_ahead_neither_lingers_nor_blocks_later_pings():
    cluster = Matching()
    for driver_id in ("silent", "corrected"):
        cluster.ping(driver_id, MIDTOWN, timestamp=START_MS + 86_400_000)
    cluster.pass_time(15_001)
    cluster.ping("corrected", UPTOWN)
    assert (cluster.drivers_for(MIDTOWN), cluster.drivers_for(UPTOWN)) == ([], ["corrected"])


@pytest.mark.parametrize(
    "foreign",
    [
        None,
        b"",
        b"ping",
        b"[]",
        b'{"driverId": 7}',
        b'{"driverId": "x", "latitude": 40.758, "longitude": -73.9855, "timestamp": 1798217540000}',
        b'{"driverId": "x", "timestamp": "noon"}',
        b'{"driverId": "x", "timestamp": 1798217540000, "status": "NAPPING"}',
    ],
)
def test_record_that_bypassed_the_gate_is_refused_and_its_neighbours_go_through(foreign):
    cluster = Matching(workers=1)
    pings = [b'{"driverId": %d, "lat": 40, "lon": -74}' % n for n in (1, 2)]
    routed = cluster.gate.take(batch_of(DRIVER_EVENTS, pings, START_MS), START_MS)[0]
    before, after = (each.value for each in routed.records())
    [letter] = cluster.stages[0].take(
        batch_of(DRIVER_LOCATIONS, [before, foreign, after], START_MS), START_MS
    )
    assert (letter.topic, letter.value) == (DEAD_LETTERS, foreign)
    assert dict(letter.headers)["reason"].startswith(b"not a ping from the gate")
    assert len(cluster.matchers[0].index) == 2
