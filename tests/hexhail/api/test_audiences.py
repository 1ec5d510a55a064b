"""What the marks on the fields of `RideEvent` hide, from whom."""

import pytest
from msgspec.structs import fields

from hexhail.api.rides import shown_to
from hexhail.api.tokens import Caller
from processors.schema.audiences import About, fields_marked
from processors.schema.events import InboxMessage, RideEvent

RIDER, DRIVER, OPERATOR = (Caller(role, role[0], 0) for role in ("rider", "driver", "operator"))
EVENT = {each.encode_name: "known" for each in fields(RideEvent)} | {"bookedBy": None}
BY_THE_DRIVER = {"actorRole": "driver", "actorId": "d"}
FOR_OPERATORS = {"attention", "queueTurn", "broadcastTo", "conflictRideId", "stopOrder"}
FROM_A_RIDER = FOR_OPERATORS | {"afterRideId", "actorId", "actionId"}
FROM_A_DRIVER = FOR_OPERATORS | {"excludedDriverIds", "quoteId"}


def hidden(caller, event):
    return {name for name, value in shown_to(caller, event).items() if value != event[name]}


@pytest.mark.parametrize(
    ("caller", "changes", "expected"),
    [
        (OPERATOR, {"bookedBy": "o", "type": "rejected", "matchedAt": None}, set()),
        (RIDER, {}, FROM_A_RIDER),
        (RIDER, {"bookedBy": "o"}, FROM_A_RIDER | {"bookedBy", "excludedDriverIds"}),
        (RIDER, {"type": "rejected"}, FROM_A_RIDER | {"cancelReason"}),
        (RIDER, {"type": "rejected", "actorId": None}, FROM_A_RIDER - {"actorId"} | {"cancelReason"}),
        (RIDER, {"actorId": "r"}, FROM_A_RIDER),
        (
            RIDER,
            {"matchedAt": None},
            FROM_A_RIDER
            | {"driverId", "driverVersion", "driverLatitude", "driverLongitude", "driverProfile"}
            | {"sharedSeats", "promisedPickupAt", "promisedDropoffAt", "dropoffEtaS"},
        ),
        (DRIVER, {"type": "rejected", "matchedAt": None}, FROM_A_DRIVER),
        (DRIVER, {"bookedBy": "o", "actorId": "x"}, FROM_A_DRIVER | {"bookedBy", "actorId", "actionId"}),
    ],
)
def test_a_caller_is_shown_only_what_is_theirs(caller, changes, expected):
    assert hidden(caller, EVENT | BY_THE_DRIVER | changes) == expected


def test_an_inbox_has_no_field_that_is_hidden_from_drivers():
    """Drivers can read `driver-inbox` itself, where nothing filters it."""
    event = EVENT | {"bookedBy": "o", "type": "rejected", "matchedAt": None}

    assert hidden(DRIVER, event).isdisjoint(each.encode_name for each in fields(InboxMessage))


def test_an_erasure_takes_these_fields():
    assert {person: {*fields_marked(RideEvent, person)} for person in About} == {
        About.ACTOR: {"actorId", "actionId"},
        About.DRIVER: {
            *("driverId", "driverLatitude", "driverLongitude", "driverProfile", "hailedDriverId", "route"),
        },
        About.RIDER: {
            *("riderId", "requestId", "quoteId", "metadata", "cancelReason", "requires", "excludedDriverIds"),
            *("latitude", "longitude", "h3Cell", "h3Key", "dropoffLatitude", "dropoffLongitude"),
            *(
                "driverLatitude",
                "driverLongitude",
                "stops",
                "pickupAddress",
                "dropoffAddress",
                "note",
                "route",
            ),
        },
    }
