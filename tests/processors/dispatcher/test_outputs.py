"""Users' programs depend on these names and values."""

from partitioners.murmur2 import key_to_partition
from processors.schema.commands import Candidate, Open
from processors.schema.topics import MATCHED_RIDES, RIDE_EVENTS
from tests.processors.dispatcher.bench import START_MS, Bench

CELL = 617733151020810239
METADATA = {"note": "två väskor", "stops": [1, 2.5, None], "door": {"code": True}}


def lines(**cents):
    return [{"name": name, "cents": each} for name, each in cents.items()]


MATCH = {
    "rideId": "a",
    "riderId": "r1",
    "requestId": "k1",
    "driverId": "d1",
    "driverVersion": 1,
    "matchNumber": 1,
    "product": "xl",
    "latitude": 40.7128,
    "longitude": -74.006,
    "h3Cell": CELL,
    "h3Key": str(CELL),
    "dropoffLatitude": 40.75,
    "dropoffLongitude": -73.99,
    "driverLatitude": 40.714,
    "driverLongitude": -74.005,
    "distanceM": 157.8,
    "etaS": 23,
    "etaSource": "straight_line",
    "surge": 1.0,
    # 4,350 m in a straight line, so 5,656 m and 814 s by the default tariff.
    "quotedFareCents": 1573,
    "quotedFareLines": lines(base=250, distance=848, time=475),
    "currency": "USD",
    "requestedAt": START_MS - 700,
    "receivedAt": START_MS,
    "matchedAt": START_MS + 30,
    "metadata": METADATA,
    **dict.fromkeys(["city", "zone", "pickupAt", "requires", "minSeats", "afterRideId"]),
    **dict.fromkeys(["stops", "hailedDriverId", "driverProfile", "shared", "passengers"]),
    **dict.fromkeys(["sharedSeats", "promisedPickupAt", "promisedDropoffAt", "dropoffEtaS"]),
    **dict.fromkeys(["pickupAddress", "dropoffAddress", "note"]),
}
MATCHED_EVENT = MATCH | {
    "type": "matched",
    "sequence": 2,
    "at": START_MS + 30,
    "reason": None,
    **dict.fromkeys(["actionId", "action", "actorRole", "actorId", "offerExpiresAt"]),
    **dict.fromkeys(["tipCents", "tollsCents", "tripDistanceM", "passengers", "paymentType"]),
    **dict.fromkeys(["searchAt", "arrivedAt", "feeCents", "cancelReason"]),
    **dict.fromkeys(["excludedDriverIds", "quoteId", "queueTurn", "bookedBy"]),
    **dict.fromkeys(["tripDurationS", "fareLines", "distanceSource", "attention"]),
    **dict.fromkeys(
        ["leadS", "hailedAt", "stopIndex", "broadcastTo", "conflictRideId", "stopOrder", "route"]
    ),
    "stopsReached": 0,
    "quotedDistanceM": 5656,
    "quotedDurationS": 814,
    "status": "matched",
    "startedAt": None,
    "endedAt": None,
    "fareCents": None,
    "fareSource": None,
    "searches": 1,
    "lastSearch": {"candidates": 1, "busy": 2, "stale": 3, "otherProduct": 4, "excluded": 0},
}


def whole_trip():
    bench = Bench()
    bench.open(
        "a",
        rider_id="r1",
        request_id="k1",
        product="xl",
        latitude=40.7128,
        longitude=-74.006,
        dropoff_latitude=40.75,
        dropoff_longitude=-73.99,
        requested_at=START_MS - 700,
        metadata=METADATA,
    )
    bench.wait(30)
    bench.propose(
        "a", Candidate("d1", START_MS, 40.714, -74.005, 157.8, 23), busy=2, stale=3, other_product=4
    )
    bench.wait(59_970)
    bench.report("d1", "ON_TRIP")
    bench.wait(540_000)
    bench.report("d1", "AVAILABLE")
    return bench


def test_match_has_every_field():
    assert whole_trip().values(MATCHED_RIDES) == [MATCH]


def test_each_event_holds_the_whole_ride_as_it_then_stood():
    driver_fields = ["driverId", "driverVersion", "driverLatitude", "driverLongitude", "distanceM", "etaS"]
    unknown = [*driver_fields, "etaSource", "quotedFareCents", "currency", "matchedAt", "lastSearch"]
    before_search = dict.fromkeys([*unknown, "quotedFareLines", "quotedDistanceM", "quotedDurationS"]) | {
        "matchNumber": 0,
        "searches": 0,
    }

    def event(sequence, status, after_ms):
        return MATCHED_EVENT | {
            "sequence": sequence,
            "type": status,
            "status": status,
            "at": START_MS + after_ms,
        }

    assert whole_trip().events("a") == [
        event(1, "requested", 0) | before_search,
        MATCHED_EVENT,
        event(3, "started", 60_000) | {"startedAt": START_MS + 60_000},
        event(4, "completed", 600_000)
        | {
            "startedAt": START_MS + 60_000,
            "endedAt": START_MS + 600_000,
            "fareCents": 1413,
            "fareLines": lines(base=250, distance=848, time=315),
            "tripDistanceM": 5656,
            "distanceSource": "estimate",
            "tripDurationS": 540,
            "fareSource": "tariff",
        },
    ]


def test_match_is_keyed_by_cell_on_the_partition_of_its_enriched_request():
    bench = Bench()
    request = bench.request("a")
    elsewhere = (bench.partitioner.cell_to_partition(request.h3_cell) + 1) % 12
    bench.send(Open("a", request, elsewhere))

    bench.propose("a", "d1")

    assert [(r.key, r.partition) for r in bench.topics[MATCHED_RIDES]] == [
        (request.h3_key.encode(), elsewhere)
    ]


def test_events_are_keyed_and_partitioned_by_ride():
    records = whole_trip().topics[RIDE_EVENTS]
    assert {(record.key, record.partition) for record in records} == {(b"a", key_to_partition(b"a", 12))}


def test_each_ride_counts_its_own_sequence():
    bench = Bench()
    bench.open("a")
    bench.open("b")
    bench.propose("b", "d1")
    bench.propose("a", "d2")

    order = [(event["rideId"], event["sequence"]) for event in bench.values(RIDE_EVENTS)]
    assert order == [("a", 1), ("b", 1), ("b", 2), ("a", 2)]
