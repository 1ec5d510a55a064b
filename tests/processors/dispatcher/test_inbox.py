import pytest

from partitioners.murmur2 import key_to_partition
from processors.schema.topics import DRIVER_INBOX, MATCHED_RIDES
from tests.processors.dispatcher.bench import START_MS, Bench

ENDINGS = {
    "rider_cancelled": lambda bench: bench.cancel_as_rider("a"),
    "operator_cancelled": lambda bench: bench.act("a", "cancel", operatorId="o1"),
    "operator_completed": lambda bench: bench.act("a", "complete", operatorId="o1"),
    "reassigned": lambda bench: bench.assign("a", "d2"),
}


def test_offer_says_where_how_far_and_until_when():
    bench = Bench(mode="offer")
    bench.propose("a", "d1")

    [offer] = bench.values(DRIVER_INBOX)
    expected = {
        "type": "offer",
        "at": START_MS,
        "expiresAt": START_MS + 15_000,
        "rideId": "a",
        "driverId": "d1",
        "driverVersion": 1,
        "latitude": 40.757,
        "longitude": -73.986,
        "etaS": 17,
        "surge": 1.0,
    }
    assert {name: offer[name] for name in expected} == expected


def test_assigned_repeats_the_match_on_the_drivers_partition():
    bench = Bench()
    bench.propose("a", "d1")

    [record], [match] = bench.topics[DRIVER_INBOX], bench.values(MATCHED_RIDES)
    assert (record.key, record.partition) == (b"d1", key_to_partition(b"d1", 12))
    assert bench.values(DRIVER_INBOX) == [
        match | {"type": "assigned", "at": START_MS, "reason": None, "expiresAt": None, "broadcast": False}
    ]


@pytest.mark.parametrize("reason", ENDINGS)
@pytest.mark.parametrize(
    ("mode", "first", "second"), [("offer", "offer", "withdrawn"), ("assign", "assigned", "cancelled")]
)
def test_driver_hears_once_of_losing_the_ride(mode, first, second, reason):
    bench = Bench(mode=mode)
    bench.propose("a", "d1")

    ENDINGS[reason](bench)

    assert bench.inbox("d1") == [first, f"{second}:{reason}"]
    assert [message["driverVersion"] for message in bench.values(DRIVER_INBOX, driverId="d1")] == [1, 1]


def test_driver_hears_nothing_of_their_own_steps():
    bench = Bench(mode="offer")
    bench.propose("a", "d1")

    for verb in ("accept", "enroute", "start", "complete", "complete"):
        bench.act("a", verb, driverId="d1")

    assert bench.inbox("d1") == ["offer", "assigned"]


def test_one_ride_is_taken_back_before_the_next_is_given():
    bench = Bench()
    bench.propose("a", "d1")
    bench.wait(1_800_000)
    bench.propose("b", "d1")

    told = [(each["type"], each["rideId"], each["driverVersion"]) for each in bench.values(DRIVER_INBOX)]
    assert told == [("assigned", "a", 1), ("cancelled", "a", 1), ("assigned", "b", 2)]
