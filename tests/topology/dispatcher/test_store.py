import random
from contextlib import closing

import pytest

from processors.dispatcher.batch import Change
from processors.schema.topics import DRIVER_HOLDS, RIDE_STATE
from topology.stores.rides import Checkpoint, RocksRideStore

NOW = 1_798_217_540_000
CHECKPOINT = Checkpoint({"ride-state": "id1"}, {RIDE_STATE: 5, DRIVER_HOLDS: 9}, NOW)


@pytest.fixture
def store(tmp_path):
    with closing(RocksRideStore(tmp_path)) as opened:
        yield opened


def ride(ride_id, due_at, value=b"ride", partition=0):
    return Change(RIDE_STATE, partition, ride_id, value, due_at)


def purge(ride_id):
    return Change(RIDE_STATE, 0, ride_id, None)


def fill(store, partition):
    changes = [ride(b"a", NOW, partition=partition), Change(DRIVER_HOLDS, partition, b"d1", b"hold")]
    store.write(changes, {partition: CHECKPOINT})


def contents(store, partition):
    return (
        store.lookup(RIDE_STATE, partition, b"a"),
        store.lookup(DRIVER_HOLDS, partition, b"d1"),
        store.checkpoint(partition),
        store.take_due(partition, NOW, 10),
    )


FILLED = (b"ride", b"hold", CHECKPOINT, [(b"a", NOW)])
EMPTY = (None, None, None, [])


def test_what_is_written_is_found_in_its_own_partition_only(store):
    fill(store, 1)
    assert [contents(store, partition) for partition in range(3)] == [EMPTY, FILLED, EMPTY]


def test_ride_and_driver_with_one_id_are_kept_apart(store):
    store.write([ride(b"42", NOW), Change(DRIVER_HOLDS, 0, b"42", b"hold")], {})
    assert (store.lookup(RIDE_STATE, 0, b"42"), store.lookup(DRIVER_HOLDS, 0, b"42")) == (b"ride", b"hold")


def test_timer_is_due_at_its_time_and_only_once(store):
    store.write([ride(b"a", NOW)], {})
    assert [store.take_due(0, NOW + ms, 10) for ms in (-1, 0, 0, 1)] == [[], [(b"a", NOW)], [], []]


def test_timers_come_earliest_first_with_their_ids_intact(store):
    odd = "färd#\x00t".encode()
    store.write([ride(b"a", NOW + 256), ride(odd, NOW + 1), ride(b"c", NOW), ride(b"later", NOW + 257)], {})
    assert store.take_due(0, NOW + 256, 10) == [(b"c", NOW), (odd, NOW + 1), (b"a", NOW + 256)]


def test_backlog_is_given_in_slices_with_none_lost(store):
    store.write([ride(b"%d" % n, NOW) for n in range(5)], {})
    slices = [[ride_id for ride_id, _ in store.take_due(0, NOW, 2)] for _ in range(4)]
    assert slices == [[b"0", b"1"], [b"2", b"3"], [b"4"], []]


@pytest.mark.parametrize("by_ms", [-500, 500])
def test_moved_timer_is_due_at_its_new_time_only(store, by_ms):
    store.write([ride(b"a", NOW)], {})
    store.write([ride(b"a", NOW + by_ms)], {})
    assert store.take_due(0, NOW + 1000, 10) == [(b"a", NOW + by_ms)]


def test_new_state_with_the_same_time_keeps_one_timer(store):
    store.write([ride(b"a", NOW)], {})
    store.write([ride(b"a", NOW, b"second")], {})
    assert store.take_due(0, NOW, 10) == [(b"a", NOW)]

    store.write([ride(b"a", NOW, b"third")], {})
    assert store.take_due(0, NOW + 1, 10) == []
    assert store.lookup(RIDE_STATE, 0, b"a") == b"third"


def test_timer_set_in_the_past_is_still_due(store):
    assert store.take_due(0, NOW, 10) == []
    store.write([ride(b"a", NOW - 5000)], {})
    assert store.take_due(0, NOW, 10) == [(b"a", NOW - 5000)]


def test_clock_stepping_back_neither_repeats_nor_loses_a_timer(store):
    store.write([ride(b"a", NOW), ride(b"b", NOW + 1)], {})
    taken = [store.take_due(0, NOW + ms, 10) for ms in (0, -5000, 1)]
    assert taken == [[(b"a", NOW)], [], [(b"b", NOW + 1)]]


def test_rearm_gives_again_the_timers_that_no_ride_has_acted_on(store):
    store.write([ride(b"a", NOW), ride(b"b", NOW)], {})
    store.take_due(0, NOW, 10)
    store.write([ride(b"b", NOW + 2000)], {})

    store.rearm()

    assert store.take_due(0, NOW, 10) == [(b"a", NOW)]


def test_purge_removes_the_ride_and_its_timer(store):
    store.write([ride(b"a", NOW)], {})
    store.write([purge(b"a"), purge(b"never seen")], {})
    assert contents(store, 0) == EMPTY


@pytest.mark.parametrize("partition", [1, 255, 256])
def test_wipe_empties_one_partition_and_spares_its_neighbours(store, partition):
    around = [partition - 1, partition, partition + 1]
    for each in around:
        fill(store, each)

    store.wipe(partition)

    assert [contents(store, each) for each in around] == [FILLED, EMPTY, FILLED]


def test_any_order_of_lookups_writes_and_wipes_gives_the_last_values_and_timers(store):
    chance, held = random.Random(1), {}
    for step in range(600):
        place = chance.choice([RIDE_STATE, DRIVER_HOLDS]), chance.randrange(2), b"%d" % chance.randrange(6)
        if (draw := chance.random()) < 0.5:
            assert store.lookup(*place) == held.get(place, (None,))[0]
        elif draw < 0.98:
            # A few of these fill what the store keeps in memory.
            held[place] = b"%d" % step * chance.choice([1, 1, 1 << 20]), NOW + chance.randrange(3)
            store.write([Change(*place, *held[place])], {})
        else:
            store.wipe(place[1])
            held = {each: value for each, value in held.items() if each[1] != place[1]}
        store.rearm()
        timers = {(each[2], at) for each, (_, at) in held.items() if each[:2] == (RIDE_STATE, 0)}
        assert set(store.take_due(0, NOW + 3, 100)) == timers


def test_wiped_partition_can_be_restored(store):
    fill(store, 0)
    store.take_due(0, NOW, 10)
    store.wipe(0)

    fill(store, 0)

    assert contents(store, 0) == FILLED


def test_reopened_store_has_its_state_and_gives_unanswered_timers_again(tmp_path):
    with closing(RocksRideStore(tmp_path)) as first:
        fill(first, 0)
        fill(first, 1)
        first.take_due(0, NOW, 10)
        first.wipe(1)

    with closing(RocksRideStore(tmp_path)) as second:
        assert (contents(second, 0), contents(second, 1)) == (FILLED, EMPTY)


def test_a_value_with_no_timer_is_read_back_whole_and_never_falls_due(store):
    for due_at in (None, NOW, None):
        store.write([ride(b"a", due_at, b"a rider's rides")], {})
        assert store.lookup(RIDE_STATE, 0, b"a") == b"a rider's rides"

    assert store.take_due(0, 2 * NOW, 10) == []


def test_a_scan_gives_only_its_own_zones_records_of_its_own_partition(store):
    keys = [b"\xffzlot", b"\xffzlot\0da", b"\xffzlot\0db", b"\xffzlot\0ra", b"\xffzlot2\0da"]
    store.write([*(ride(key, None, key) for key in keys), ride(b"\xffzlot\0dc", None, partition=1)], {})
    store.write([purge(b"\xffzlot\0db")], {})

    assert store.scan(0, b"\xffzlot\0") == {key: key for key in (b"\xffzlot\0da", b"\xffzlot\0ra")}
