"""The rules of order, retries and checkpoints, in memory."""

import random
from collections import defaultdict
from itertools import pairwise

import pytest

from hexhail.webhooks.progress import Checkpoint, Progress
from hexhail.webhooks.schedule import MOST_IN_FLIGHT, ROOM_BYTES, Schedule
from tests.hexhail.webhooks.receiver import event

DAY_S = 86_400


def schedule_of(*events):
    schedule = Schedule()
    for each in events:
        schedule.add(each, 0)
    return schedule


def refuse_all(schedule, start_s=0, answer_s=0):
    """For each offset, the seconds at which it was tried until it was given up."""
    tries, now_s = defaultdict(list), start_s
    while schedule.waiting:
        for each in schedule.take_due(now_s * 1000):
            tries[each.offset].append(now_s)
            now_s += answer_s
            schedule.failed(each, now_s * 1000)
        now_s += 1
    return tries


def test_a_refused_event_holds_up_its_own_ride_and_no_other():
    a1, a2, b1, b2 = events = event("a", 0), event("a", 1), event("b", 2), event("b", 3)
    schedule = schedule_of(*events)

    assert schedule.take_due(0) == [a1, b1]
    assert schedule.take_due(0) == []
    schedule.failed(a1, 0)
    schedule.delivered(b1, 0)
    assert schedule.take_due(999) == [b2]
    assert schedule.take_due(1000) == [a1]
    schedule.delivered(a1, 1000)
    assert schedule.take_due(1000) == [a2]


@pytest.mark.parametrize("answer_s", [0, 15])
def test_tries_are_at_most_30_s_apart_for_ten_minutes_and_go_on_for_a_day(answer_s):
    tries = refuse_all(schedule_of(event("a", 0)), answer_s=answer_s)[0]

    assert max(later - earlier for earlier, later in pairwise(tries) if earlier < 600) <= 30
    assert {later - earlier for earlier, later in pairwise(tries) if earlier >= 600} == {300}
    assert DAY_S <= tries[-1] < DAY_S + 300


def test_each_event_of_a_ride_has_its_day_from_its_own_time():
    tries = refuse_all(schedule_of(event("a", 0), event("a", 1), event("a", 2, at=3_600_000)))

    assert tries[1] == [tries[0][-1] + 1]
    assert DAY_S + 3600 <= tries[2][-1] < DAY_S + 3900


def test_an_event_that_waited_out_a_long_stop_is_still_tried_for_ten_minutes():
    tries = refuse_all(schedule_of(event("a", 0)), start_s=3 * DAY_S)[0]

    assert 600 <= tries[-1] - tries[0] < 630


def test_a_success_makes_the_rides_tries_quick_again():
    first, second = event("a", 0), event("a", 1)
    schedule = schedule_of(first, second)
    for now_ms in (0, 700_000):
        schedule.failed(*schedule.take_due(now_ms), now_ms)
    schedule.delivered(*schedule.take_due(1_000_000), 1_000_000)
    schedule.failed(*schedule.take_due(1_000_000), 1_000_000)

    assert schedule.take_due(1_001_000) == [second]


def test_tries_in_flight_and_waiting_bytes_are_limited():
    schedule = Schedule()
    while schedule.has_room:
        schedule.add(event(f"r{schedule.waiting}", schedule.waiting, note="x" * (ROOM_BYTES // 100)), 0)
    taken = schedule.take_due(0)

    assert (schedule.waiting, len(taken), schedule.take_due(0)) == (100, MOST_IN_FLIGHT, [])
    schedule.delivered(taken[0], 0)
    assert schedule.has_room
    assert len(schedule.take_due(0)) == 1


def stored(checkpoint):
    assert len(checkpoint.metadata) <= 4096
    return Checkpoint.of(checkpoint.offset, checkpoint.metadata)


def test_a_restart_owes_only_the_waiting_rides_and_what_was_not_read():
    ledger = [event(ride, offset) for offset, ride in enumerate("aababab")]
    (before := Progress(Checkpoint(0))).read_to(6)

    after = Progress(stored(before.checkpoint([1])))

    assert [each.offset for each in ledger[1:] if after.is_owed(each)] == [1, 3, 5, 6]


def test_a_checkpoint_of_very_many_rides_fits_and_owes_them_all():
    waiting = [event(f"r{number}", number * 10**8) for number in range(1, 1000)]
    (before := Progress(Checkpoint(0))).read_to(10**12)

    after = Progress(stored(before.checkpoint(each.offset for each in waiting)))

    assert all(map(after.is_owed, waiting))


def test_an_offset_from_kafkas_own_tools_is_a_checkpoint():
    assert Checkpoint.of(7, "") == Checkpoint.of(7, None) == Checkpoint(7)


@pytest.mark.parametrize("seed", range(20))
def test_through_failures_and_crashes_every_event_arrives_and_none_overtakes(seed):
    chance = random.Random(seed)
    ledger = [event(f"r{chance.randrange(8)}", offset) for offset in range(150)]
    committed, arrived, now_ms = Checkpoint(0), [], 0
    while committed != Checkpoint(len(ledger)):
        schedule, progress, position = Schedule(), Progress(committed), committed.offset
        while chance.random() > 0.1:
            now_ms += 2000
            for each in ledger[position : (position := min(position + chance.randrange(12), len(ledger)))]:
                if progress.is_owed(each):
                    schedule.add(each, now_ms)
            progress.read_to(position)
            for each in schedule.take_due(now_ms):
                if chance.random() < 0.4:
                    schedule.failed(each, now_ms)
                else:
                    arrived.append(each)
                    schedule.delivered(each, now_ms)
            if chance.random() < 0.5:
                committed = stored(progress.checkpoint(schedule.first_waiting().get(0, ())))

    def by_ride(events):
        return sorted(events, key=lambda each: each.ride_id)

    assert by_ride(dict.fromkeys(arrived)) == by_ride(ledger)
