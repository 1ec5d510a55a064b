"""A ride as a caller may see it."""

from hexhail.api.tokens import Caller
from hexhail.readmodels.rides import Record, RideReadModel
from processors.schema.events import OFFER_ENDED
from processors.schema.inputs import DEFAULT_PRODUCT

OF_THE_EVENT = ("type", "at", "actionId", "action", "actorRole", "actorId")
_WHO_DRIVES = ("driverId", "driverVersion", "driverLatitude", "driverLongitude")
_OF_THE_OFFER = (*_WHO_DRIVES, "distanceM", "etaS", "etaSource", "offerExpiresAt")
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
_NEEDS = ("requires", "minSeats", "excludedDriverIds", "quoteId")
_THE_RIDERS_OWN = ("excludedDriverIds", "quoteId")
_NOT_YET_KNOWN = (
    *_OF_THE_OFFER,
    "city",
    "zone",
    "reason",
    "surge",
    "quotedFareCents",
    "currency",
    "matchedAt",
    "fareCents",
)


def what_was_asked(request: Record) -> Record:
    """What a repeat must have in common with the first. Its time may differ."""
    asked = {name: request.get(name) for name in _ASKED} | {
        name: request.get(name) or None for name in _NEEDS
    }
    return asked | {"product": request.get("product") or DEFAULT_PRODUCT}


def find_ride(rides: RideReadModel, ride_id: str) -> Record | None:
    """As it now stands. One that is stored, and that no dispatcher has opened yet, has the sequence 0."""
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
        | what_was_asked(request)
        | times
        | dict.fromkeys(_NOT_YET_KNOWN)
    )


def event_to_ride(event: Record) -> Record:
    ride = {name: value for name, value in event.items() if name not in OF_THE_EVENT}
    if event["type"] in OFFER_ENDED:
        ride |= dict.fromkeys(_OF_THE_OFFER)
    if not (ride["searches"] or ride["matchNumber"] or ride["currency"]):
        # The ledger's 1.0 is a stand-in until the first search.
        ride["surge"] = None
    if ride["status"] == "requested" and not ride["searches"]:
        # A search that finds nobody makes no event, so there may have been any number.
        ride["searches"] = None
    return ride


def may_read(caller: Caller, ride: Record) -> bool:
    return caller.role == "operator" or ride[f"{caller.role}Id"] == caller.id


def shown_to(caller: Caller, record: Record) -> Record:
    """A ride or an event, with null for all that is another person's."""
    if caller.role == "operator":
        return record
    # These name other drivers, and an operator.
    hidden = ["queueTurn", "bookedBy"]
    hidden += _hidden_from_rider(record) if caller.role == "rider" else _THE_RIDERS_OWN
    if record.get("actorId") and (record["actorRole"], record["actorId"]) != caller[:2]:
        hidden += "actorId", "actionId"
        if record["type"] == "rejected":
            # The words of someone who may have nothing to do with the ride any more.
            hidden.append("cancelReason")
    return record | dict.fromkeys(hidden)


def _hidden_from_rider(record: Record) -> list[str]:
    """A rider learns who a driver is only from a match, and never whose trip comes before theirs."""
    hidden = ["afterRideId"]
    if not record["matchedAt"]:
        hidden += _WHO_DRIVES
    if record.get("bookedBy"):
        hidden.append("excludedDriverIds")
    return hidden
