"""A ride as a caller may see it."""

from typing import assert_never

from msgspec import to_builtins

from hexhail.api.tokens import Caller
from hexhail.readmodels.rides import Record, RideReadModel
from processors.schema.audiences import Audience, fields_marked
from processors.schema.events import OFFER_ENDED, RideEvent, lines_of
from processors.schema.inputs import DEFAULT_PRODUCT

OF_THE_EVENT = (
    "type",
    "at",
    "actionId",
    "action",
    "actorRole",
    "actorId",
    "stopIndex",
    "conflictRideId",
    "stopOrder",
)
_OF_THE_OFFER = (
    *("driverId", "driverVersion", "driverLatitude", "driverLongitude"),
    *("distanceM", "etaS", "etaSource", "offerExpiresAt", "driverProfile"),
    *("sharedSeats", "promisedPickupAt", "promisedDropoffAt", "dropoffEtaS"),
)
_ASKED = (
    "rideId",
    "riderId",
    "requestId",
    "latitude",
    "longitude",
    "dropoffLatitude",
    "dropoffLongitude",
    "metadata",
)
_NEEDS = ("requires", "minSeats", "excludedDriverIds", "quoteId", "stops", "hailedDriverId", "shared")
_TEXTS = ("pickupAddress", "dropoffAddress", "note")
_NOT_YET_KNOWN = (
    *_OF_THE_OFFER,
    "city",
    "zone",
    "reason",
    "surge",
    "quotedFareCents",
    "quotedFareLines",
    "currency",
    "matchedAt",
    "fareCents",
    "fareLines",
)


def what_was_asked(request: Record) -> Record:
    """The fields in which a repeated request must equal the first. `requestedAt` may differ."""
    asked = {name: request.get(name) for name in _ASKED} | {
        name: request.get(name) or None for name in (*_NEEDS, *_TEXTS)
    }
    return asked | {"product": request.get("product") or DEFAULT_PRODUCT}


def find_ride(rides: RideReadModel, ride_id: str) -> Record | None:
    """The ride as it now stands. A stored request that no dispatcher has opened yet has the sequence 0."""
    if event := rides.ride(ride_id):
        return event_to_ride(event)
    if (request := rides.request_of(ride_id)) is None:
        return None
    return unopened_ride(request)


def unopened_ride(request: Record) -> Record:
    times = {
        "requestedAt": request.get("requestedAt") or request["receivedAt"],
        "receivedAt": request["receivedAt"],
        "pickupAt": request.get("pickupAt"),
    }
    return (
        {"status": "requested", "sequence": 0, "bookedBy": request.get("bookedBy")}
        | {"passengers": request.get("passengers") or None}
        | what_was_asked(request)
        | times
        | dict.fromkeys(_NOT_YET_KNOWN)
    )


def event_to_ride(event: Record) -> Record:
    ride = {name: value for name, value in event.items() if name not in OF_THE_EVENT}
    if "fareLines" not in ride:
        ride |= _receipt_of_an_earlier_release(ride)
    if event["type"] in OFFER_ENDED:
        ride |= dict.fromkeys(_OF_THE_OFFER)
    if not (ride["searches"] or ride["matchNumber"] or ride["currency"]):
        # The ledger's 1.0 is a stand-in until the first search.
        ride["surge"] = None
    if ride["status"] == "requested" and not ride["searches"]:
        # A search that finds nobody makes no event, so there may have been any number.
        ride["searches"] = None
    return ride


def _receipt_of_an_earlier_release(ride: Record) -> Record:
    """The ledger still holds events with no lines. Their only distance was one that `complete` gave."""
    return {
        "quotedFareLines": to_builtins(lines_of(ride.get("quotedFareCents"), None)),
        "fareLines": to_builtins(lines_of(ride.get("fareCents"), None)),
        "distanceSource": None if ride.get("tripDistanceM") is None else "driver",
        "attention": None,
    }


def may_read(caller: Caller, ride: Record) -> bool:
    if caller.role == "driver" and caller.id in (
        ride.get("hailedDriverId"),
        *(ride.get("broadcastTo") or ()),
    ):
        return True
    return caller.role == "operator" or ride[f"{caller.role}Id"] == caller.id


def shown_to(caller: Caller, record: Record) -> Record:
    """A ride or an event, with null in each field whose audience leaves the caller out."""
    if caller.role == "operator":
        return record
    closed = (audience for audience in Audience if not _is_among(caller, audience, record))
    hidden = [name for audience in closed for name in fields_marked(RideEvent, audience)]
    # A ride lacks the fields that are about the event itself, and must not gain them here.
    return record | {name: None for name in hidden if name in record or name not in OF_THE_EVENT}


def _is_among(caller: Caller, audience: Audience, record: Record) -> bool:
    """For a caller who is the ride's rider or driver."""
    match audience:
        case Audience.OPERATORS:
            return False
        case Audience.DRIVER:
            return caller.role == "driver"
        case Audience.RIDER:
            return caller.role == "rider"
        case Audience.DRIVER_AND_MATCHED_RIDER:
            return caller.role == "driver" or record["matchedAt"] is not None
        case Audience.RIDER_WHO_BOOKED:
            return caller.role == "rider" and not record.get("bookedBy")
        case Audience.ACTOR:
            return (record.get("actorRole"), record.get("actorId")) == (caller.role, caller.id)
        case Audience.ACTOR_IF_REJECTED:
            return record.get("type") != "rejected" or _is_among(caller, Audience.ACTOR, record)
    assert_never(audience)
