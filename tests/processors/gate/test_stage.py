"""The gate's policy for requests: when their `Open` goes, and which are held back or shed."""

from collections import Counter

import orjson
import pytest

from processors.gate import shed
from processors.gate.admission import LATE_MS, LIMITS, ReadOffsets
from processors.gate.stage import GateStage
from processors.published import Published
from processors.rules import Rules
from processors.schema.commands import OPEN_DELAY_MS
from processors.schema.records import SHED_HEADER
from processors.schema.topics import ENRICHED_REQUESTS, RIDE_ACTIONS, RIDER_REQUESTS
from tests.processors.batches import START_MS, batch_of


class Door:
    def __init__(self):
        self.now_ms, self.committed, self.asked = START_MS, 0, 0
        self.gate = GateStage(Rules(), Published(Rules()), Counter())

    def send(self, topic, values, age_ms=0):
        return told(
            self.gate.take(batch_of(topic, map(orjson.dumps, values), self.now_ms - age_ms), self.now_ms)
        )

    def request(self, *ride_ids, age_ms=0):
        return self.send(
            RIDER_REQUESTS,
            [{"rideId": each, "riderId": "r", "lat": 1, "lon": 1} for each in ride_ids],
            age_ms,
        )

    def tick(self, after_ms):
        self.now_ms += after_ms
        return told(self.gate.tick(self.now_ms))

    def watch(self, for_ms, backlog, per_s=1000):
        """Whether there is room at the end, with the dispatchers that far behind at that speed."""
        for _ in range(for_ms // 100):
            self.now_ms += 100
            self.committed += per_s // 10
            self.gate.admission.observe(
                {0: ReadOffsets(self.committed, self.committed + backlog)}, self.now_ms
            )
            has_room = self.gate.wants(RIDER_REQUESTS, self.now_ms)
        return has_room

    def admitted(self, of, age_ms=0):
        self.asked += of
        kinds = Counter(kind for kind, _ in self.request(*range(self.asked - of, self.asked), age_ms=age_ms))
        assert kinds["enriched"] + kinds["marked"] == kinds.total() == of
        return kinds["enriched"]

    def shed_sent(self):
        return [int(ride) for kind, ride in self.tick(0) if kind == "shed"]

    def overload(self):
        self.watch(LIMITS.shed_after_ms + 300, 16_000)


def told(outputs):
    def kind(topic, value):
        return (
            "enriched" if topic == ENRICHED_REQUESTS else "shed" if value.get("overloaded") else value["type"]
        )

    values = [(each.topic, orjson.loads(each.value)) for each in outputs]
    return [
        ("marked" if SHED_HEADER in each.headers else kind(topic, value), value["rideId"])
        for each, (topic, value) in zip(outputs, values, strict=True)
    ]


@pytest.fixture
def door():
    return Door()


def test_opens_wait_for_each_other_and_all_go_before_a_commit(door):
    assert door.request("a") == [("enriched", "a")]
    assert door.tick(OPEN_DELAY_MS - 1) == []
    door.request("b")
    assert door.tick(1) == [("open", "a"), ("open", "b")]

    door.request("c")
    assert (told(door.gate.flush()), door.tick(OPEN_DELAY_MS)) == ([("open", "c")], [])


def test_an_action_or_a_repeat_does_not_overtake_the_open(door):
    door.request("a", "b")

    assert door.send(RIDE_ACTIONS, [{"rideId": "a", "action": "cancel", "riderId": "r"}]) == [
        ("open", "a"),
        ("action", "a"),
    ]
    assert door.request("b") == [("open", "b"), ("open", "b"), ("enriched", "b")]


@pytest.mark.parametrize(
    ("backlog", "per_s", "has_room"),
    [
        (7000, 1000, True),
        (9000, 1000, False),
        (90_000, 100_000, True),
        (110_000, 100_000, False),
        (10**6, 0, True),
    ],
)
def test_requests_are_held_back_only_by_dispatchers_that_are_at_work_and_far_behind(
    door, backlog, per_s, has_room
):
    assert door.watch(2000, backlog, per_s) == has_room


def test_what_is_let_in_uses_up_the_room_and_an_old_observation_holds_nothing_back(door):
    assert door.watch(500, 7990)
    door.request(*"abcde")
    assert not door.gate.wants(RIDER_REQUESTS, door.now_ms)
    assert door.gate.wants(RIDER_REQUESTS, door.now_ms + 3001)


def test_a_partition_that_a_busy_dispatcher_leaves_unread_counts_for_a_while(door):
    def watch(for_ms):
        for _ in range(for_ms // 100):
            door.now_ms, door.committed = door.now_ms + 100, door.committed + 100
            progress = {0: ReadOffsets(door.committed, door.committed), 1: ReadOffsets(1, 20_000)}
            door.gate.admission.observe(progress, door.now_ms)
        return door.gate.wants(RIDER_REQUESTS, door.now_ms)

    door.gate.admission.observe({1: ReadOffsets(0, 20_000)}, door.now_ms)
    assert [watch(8000), watch(3000)] == [False, True]


def test_a_burst_is_served_whole_and_a_lasting_flood_as_far_as_there_is_room(door):
    assert not door.watch(LIMITS.shed_after_ms - 500, 16_000)
    assert door.admitted(of=30, age_ms=3000) == 30

    assert door.watch(1000, 16_000)
    assert door.admitted(of=30) == 0
    door.watch(1000, 6969)
    assert door.admitted(of=30) == 11
    door.watch(100, 100)
    assert door.admitted(of=30, age_ms=LATE_MS) == 3

    door.watch(2000, 100)
    assert door.admitted(of=30, age_ms=LATE_MS) == 30


def test_the_shed_go_in_order_beside_the_admitted_and_when_the_dispatchers_are_idle(door):
    door.overload()
    assert door.admitted(of=2 * shed.GROUP + 50) == 0
    assert door.shed_sent() == []

    door.watch(100, 4000)
    assert (door.admitted(of=3), door.shed_sent()) == (3, [])
    assert door.admitted(of=1) == 1
    assert door.shed_sent() == [*range(shed.GROUP)]
    assert (door.admitted(of=4 * shed.GROUP - 1), door.shed_sent()) == (4 * shed.GROUP - 1, [])

    door.watch(500, 0)
    assert door.shed_sent() == [*range(shed.GROUP, 2 * shed.GROUP + 50)]
    assert not door.gate.shed


def test_no_commit_may_pass_a_shed_request_that_is_still_in_the_gate(door):
    door.overload()
    door.admitted(of=shed.GROUP + 1)

    offsets = []
    while door.gate.shed:
        offsets.append(door.gate.shed.first_offsets())
        door.gate.shed.pop()
    assert [*offsets, door.gate.shed.first_offsets()] == [{0: 0}, {0: shed.GROUP}, {}]


def test_with_too_many_shed_the_gate_reads_no_more(door, monkeypatch):
    monkeypatch.setattr(shed, "MAX_BYTES", 1000)
    door.overload()
    door.admitted(of=shed.GROUP)
    assert not door.watch(100, 5000)

    door.watch(100, 0)
    door.shed_sent()
    assert door.gate.wants(RIDER_REQUESTS, door.now_ms)
