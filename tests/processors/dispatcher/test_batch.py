from functools import reduce

import pytest
from msgspec.structs import replace

from partitioners.murmur2 import key_to_partition
from processors.dispatcher.batch import Batch, timeout_record
from processors.schema.commands import (
    Grant,
    LiveStatus,
    Open,
    Progress,
    Proposal,
    Refusal,
    Release,
    StatusReport,
    Timeout,
    command_record,
)
from processors.schema.events import SearchCounts
from processors.schema.marks import StatusMark
from processors.schema.records import Incoming, Outgoing
from processors.schema.topics import DEAD_LETTERS, DISPATCH_COMMANDS, RIDE_STATE
from processors.schema.wire import NewerFormatError
from tests.processors.dispatcher.bench import START_MS, Bench, claim, fetching, freed


def raw(value):
    return Outgoing(DISPATCH_COMMANDS, b"key", value, partition=5)


def opening(bench, ride_id):
    return command_record(Open(ride_id, bench.request(ride_id), 0))


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (None, "truncated"),
        (b"", "truncated"),
        (b"\xff\x00", "JSON is malformed"),
        (b"[1]", "object"),
        (b'{"v":1,"type":"teleport"}', "teleport"),
        (b'{"v":2,"type":"teleport"}', "teleport"),
        (b'{"v":2,"type":"claim","driverId":"d1","wanted":{"claimNumber":1}}', "rideId"),
        (b'{"v":2,"type":"release","driverId":"d1","token":"many"}', "token"),
        (b'{"v":0,"type":"release","driverId":"d1","token":1}', "$.v"),
    ],
)
def test_garbage_is_a_dead_letter_and_its_neighbours_go_through(value, cause):
    bench = Bench()

    bench.turn(opening(bench, "a"), raw(value), opening(bench, "b"))

    [letter] = bench.topics[DEAD_LETTERS]
    headers = dict(letter.headers)
    assert (letter.key, letter.value) == (b"key", value)
    assert cause in headers.pop("reason").decode()
    assert headers == {"topic": b"dispatch-commands", "partition": b"5", "offset": b"1"}
    assert bench.story("a") == bench.story("b") == ["requested"]
    assert bench.counts["dead_letters"] == 1


@pytest.mark.parametrize(
    ("change", "partition", "cause"),
    [
        ({"ride_id": "b"}, 0, "rideId"),
        ({}, 12, "partition 12"),
        ({}, -1, "partition -1"),
        ({"received_at": 2**64}, 0, "receivedAt"),
        ({"requested_at": 2**64}, 0, "requestedAt"),
        ({"h3_cell": 7}, 0, "h3Cell"),
        ({"h3_cell": -1}, 0, "h3Cell"),
        ({"latitude": 91}, 0, "not a position"),
        ({"metadata": {"a": 2**70}}, 0, "metadata holds"),
        ({"metadata": {"a": reduce(lambda inner, _: [inner], range(300), 1)}}, 0, "metadata is nested"),
    ],
)
def test_open_that_no_ride_could_be_made_of_is_a_dead_letter(change, partition, cause):
    bench = Bench()

    bench.send(Open("a", replace(bench.request("a"), **change), partition))
    bench.wait(120_000)

    [letter] = bench.topics[DEAD_LETTERS]
    assert cause in dict(letter.headers)["reason"].decode()
    assert bench.state == {}


def test_command_of_a_newer_format_stops_the_stage():
    with pytest.raises(NewerFormatError, match="format 3"):
        Bench().turn(raw(b'{"v":3,"type":"release","driverId":"d1","token":1}'))


@pytest.mark.parametrize("command", [Timeout("a", 0), Release("d1", 1)])
def test_state_of_a_newer_format_stops_the_stage(command):
    bench = Bench()
    bench.propose("a", "d1")
    bench.state = {place: value.replace(b'"v":2', b'"v":3') for place, value in bench.state.items()}

    with pytest.raises(NewerFormatError):
        bench.send(command)


def test_commands_in_one_batch_see_each_other_and_make_one_change():
    bench = Bench()
    commands = [claim("d1", "a"), claim("d1", "b"), Release("d1", 1), claim("d1", "c")]

    changes = bench.turn(*map(command_record, commands))

    assert len(changes) == 1
    assert bench.driver("d1") == fetching("d1", "c", 2)
    assert bench.commands(Grant | Refusal) == [
        Grant("a", "d1", 1, 1),
        Refusal("b", "d1", 1),
        Grant("c", "d1", 1, 2),
    ]


def test_open_of_a_stored_ride_is_ignored_without_reading_it():
    bench = Bench()
    bench.turn(opening(bench, "a"))
    batch, value = Batch(bench.published, bench.now_ms, bench), opening(bench, "a").value

    batch.handle(Incoming(DISPATCH_COMMANDS, key_to_partition(b"a", 12), 0, bench.now_ms, b"a", value))

    assert (batch.read_bytes, batch.scope.records, [*batch.changes()]) == (len(value), [], [])


def test_request_twice_in_one_batch_opens_one_ride():
    bench = Bench()
    bench.turn(opening(bench, "a"), opening(bench, "a"))
    assert bench.story("a") == ["requested"]


def test_commands_that_change_nothing_write_nothing():
    bench = Bench()
    bench.propose("a", "d1")
    idle = [
        Timeout("unknown", START_MS),
        Refusal("unknown", "d1", 1),
        StatusReport("unknown", "d1", 1, StatusMark(START_MS, 0, "OFFLINE")),
        LiveStatus("unknown", 1, StatusMark(START_MS, 0, "OFFLINE")),
        Release("unknown", 0),
        Progress("unknown", 1, "aboard", []),
        claim("d1", "b"),
    ]

    assert bench.turn(opening(bench, "a"), *map(command_record, idle)) == []


def test_ride_and_driver_with_one_id_are_kept_apart():
    bench = Bench()
    bench.propose("42", "42")
    assert (bench.status("42"), bench.ride_of("42")) == ("matched", "42")


def test_timeout_is_written_to_its_own_partition():
    assert timeout_record(7, "färd#1".encode(), 99) == command_record(Timeout("färd#1", 99))._replace(
        partition=7
    )


def test_timeout_overtaken_by_a_start_does_not_cancel_the_trip():
    bench = Bench(pickup_timeout_s=60)
    bench.propose("a", "d1")
    bench.hold_back(Timeout)
    bench.wait(60_000)
    bench.report("d1", "ON_TRIP")

    bench.let_through()

    assert bench.story("a") == ["requested", "matched", "started"]
    assert bench.searches() == []


def test_timeout_sent_twice_does_not_purge_the_ride_that_it_ended():
    bench = Bench(pickup_timeout_s=60)
    bench.propose("a", "d1")
    bench.wait(60_000)

    bench.send(*bench.commands(Timeout))

    assert bench.status("a") == "cancelled"


def test_timeout_counts_although_the_clock_has_stepped_back():
    bench = Bench(pickup_timeout_s=60)
    bench.propose("a", "d1")
    bench.hold_back(Timeout)
    bench.wait(60_000)
    bench.now_ms -= 5000

    bench.let_through()

    assert bench.story("a")[-1] == "cancelled:pickup_timeout"


def test_purge_is_a_tombstone_and_the_drivers_version_outlives_it():
    bench = Bench(pickup_timeout_s=60, dedupe_window_s=300)
    bench.propose("a", "d1")
    bench.wait(60_000)
    bench.stall(300_000)

    [change] = bench.turn(command_record(Timeout("a", START_MS + 360_000)))

    assert (change.topic, change.key, change.value, change.due_at) == (RIDE_STATE, b"a", None, None)
    assert bench.driver("d1") == freed("d1")


def test_ride_id_used_again_after_the_purge_is_a_new_ride():
    bench = Bench(dedupe_window_s=300)
    bench.open("a")
    bench.wait(420_000)

    bench.open("a", received_at=bench.now_ms)

    assert [event["sequence"] for event in bench.events("a")] == [1, 2, 1]


def test_commands_between_owned_partitions_are_run_in_the_same_batch():
    bench = Bench()
    request = bench.request("a")
    proposal = command_record(Proposal("a", request, 0, [bench.candidate("d1")], SearchCounts(1)))
    ride_partition, driver_partition = (key_to_partition(key, 12) for key in (b"a", b"d1"))

    def topics_written(owned):
        batch = Batch(bench.published, bench.now_ms, bench, owned)
        batch.handle(Incoming(proposal.topic, ride_partition, 0, START_MS, b"a", proposal.value))
        return {each.topic for each in [*batch.scope.records, *batch.changes()]}

    assert ride_partition != driver_partition
    assert topics_written({ride_partition}) == {"ride-events", "ride-state", "dispatch-commands"}
    assert topics_written({ride_partition, driver_partition}) == {
        "ride-events", "ride-state", "driver-holds", "matched-rides", "driver-inbox"
    }  # fmt: skip
