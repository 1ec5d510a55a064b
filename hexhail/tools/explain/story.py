"""A ride's events, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from hexhail.tools.explain.receipt import receipt
from processors.pricing.currencies import format_amount
from processors.schema.events import OFFER_ENDED

Event = dict[str, Any]

_PASSED_OVER = {
    "busy": "busy with another rider",
    "stale": "with a ping older than driver_ttl_s",
    "otherProduct": "without the product, seats or attributes asked for",
    "excluded": "who had declined or left it, whom it excludes, or with no licence or time for it",
}
_UNMATCHED = {
    "no_driver": "the last search found no free driver in range",
    "drivers_taken": "other rides took every driver that the last search found",
    "not_accepted": "the search's time ran out, and no driver had accepted",
    "not_searched": "no matcher answered its last searches: check that one is running and keeping up",
    "overloaded": "more requests came than could be served, and this one was shed: add processes",
    "no_pickup_zone": "its pickup is in a zone that allows none",
    "invalid_quote": "its quoteId had expired, or was not one for this rider, this route and this product",
    "rider_busy": "the rider already had max_active_rides_per_rider rides",
    "driver_busy": "the hailed driver was held by another ride",
    "driver_suspended": "the hailed driver was suspended",
    "driver_unlicensed": "the hailed driver had no profile with a licence in force",
    "expired": "the search's time ran out before a driver could be tried: check the stages' lag",
}


def tell(events: Sequence[Event], last_search: dict[str, int] | None) -> Iterator[str]:
    """`last_search` is that of a ride that is still searching, which its events do not show."""
    own = [event for event in events if event.get("sequence")]
    began_at = events[0]["at"]
    if own:
        first, began_at = own[0], own[0]["receivedAt"]
        where = "".join(f", in {kind} {first[kind]}," for kind in ("city", "zone") if first.get(kind))
        rider = f"rider {first['riderId']}" if first["riderId"] else "a rider"
        deed = (
            f"hailed driver {first['hailedDriverId']}"
            if first.get("hailedDriverId")
            else f"asked for {first['product']}"
        )
        asked_at = min(first.get("hailedAt") or began_at, began_at)
        yield (
            f"Ride {first['rideId']}: {rider} {deed} "
            f"at {first['latitude']}, {first['longitude']}{where.replace(',,', ',')} on {_when(asked_at)}"
        )
        if began_at - asked_at >= 1000:
            yield f"The phone sent the hail on {_when(began_at)}. The times below count from then."
        if first.get("bookedBy"):
            yield f"Operator {first['bookedBy']} booked it."
        if first.get("shared"):
            yield f"The rider will share, with a party of {first['passengers'] or 1}."
        if first.get("stops"):
            yield f"Its route: {_route(first)}."
        if needs := [
            *(first.get("requires") or ()),
            *([f"{first['minSeats']} seats"] if first.get("minSeats") else ()),
        ]:
            yield f"The car must have: {', '.join(needs)}."
    for event in events:
        yield f"{(event['at'] - began_at) / 1000:+10.3f} s  {event['type']:<14} {detail(event)}".rstrip()
    if own:
        yield from receipt(own[-1])
    yield outcome(own, last_search) if own else "No request for this ride has reached the dispatcher."


def detail(event: Event) -> str:
    kind, parts = event["type"], []
    if kind in ("offered", "matched", "declined", "offer_expired", "reserved") and event["driverId"]:
        parts.append(f"driver {event['driverId']}")
    if kind == "broadcast":
        parts.append(f"to {', '.join(event['broadcastTo'])}")
    if kind == "stop_reached":
        parts.append(f"stop {event['stopIndex'] + 1} of {len(event['stops'])}")
    if kind == "rerouted":
        parts.append(_route(event))
    if kind == "eta_changed":
        parts.append(f"ETA {event['etaS']} s from the match")
    if kind == "eta_changed" and event.get("dropoffEtaS") is not None:
        parts.append(f"drop-off {event['dropoffEtaS']} s from it")
    if others := [each for each in dict.fromkeys(event.get("stopOrder") or ()) if each != event["rideId"]]:
        parts.append(f"shared with {', '.join(others)}")
    if kind in ("offered", "matched") and event["distanceM"] is not None:
        parts.append(f"{event['distanceM']:.0f} m away, ETA {event['etaS']} s")
    if kind in ("offered", "matched") and event.get("afterRideId"):
        parts.append(f"after ride {event['afterRideId']}")
    if kind in ("offered", "matched") and (turn := event.get("queueTurn")):
        parts.append(_from_the_queue(turn, event["at"]))
    if kind in ("scheduled", "rescheduled"):
        parts.append(f"for {_when(event['pickupAt'])}")
    is_quoted = kind == "rerouted" or (kind == "requested" and event.get("quoteId"))
    if is_quoted and event["quotedFareCents"] is not None:
        parts.append(f"quote of {format_amount(event['quotedFareCents'], event['currency'])}")
    if event["reason"]:
        parts.append(event["reason"])
    if event.get("conflictRideId"):
        parts.append(f"for ride {event['conflictRideId']}")
    if event["actionId"] and event.get("cancelReason"):
        parts.append(f"saying {event['cancelReason']!r}")
    if kind in ("completed", "cancelled", "adjusted") and event["fareCents"] is not None:
        charge = {"fee": "fee", "quote": "fare as quoted,"}.get(event.get("fareSource") or "", "fare")
        parts.append(f"{charge} {format_amount(event['fareCents'], event['currency'])}")
    if kind == "adjusted" and event["action"] == "tip":
        parts.append(f"tip {format_amount(event['tipCents'], event['currency'])}")
    if event["actionId"]:
        parts.append(f"on {event['action']} from {event['actorRole']} {event['actorId']}")
    return ", ".join(parts)


def outcome(events: Sequence[Event], last_search: dict[str, int] | None) -> str:
    last = events[-1]
    status = last["status"]
    if status == "scheduled":
        pickup, search = _when(last["pickupAt"]), _when(last["searchAt"])
        if last["driverId"]:
            return (
                f"It is booked for {pickup}. Driver {last['driverId']} is reserved, and gets it at {search}."
            )
        return f"No car yet: it is booked for {pickup}, and searches from {search}."
    if status == "cancelled" and any(event["reason"] == "shadow" for event in events):
        return f"In shadow: driver {last['driverId']} was chosen, and no car was sent."
    if status == "requested" and last.get("broadcastTo"):
        return f"No car yet: it is broadcast to {', '.join(last['broadcastTo'])}."
    if status == "unmatched":
        reason = next(event["reason"] for event in reversed(events) if event["type"] == "unmatched")
        return f"No car: {_UNMATCHED.get(reason, reason)}.{_counts(last['lastSearch'], events)}"
    if status == "requested" and last["offerExpiresAt"] and last["type"] not in OFFER_ENDED:
        return f"No car yet: driver {last['driverId']} has the offer."
    if status == "requested":
        return f"No car yet: still searching.{_counts(last_search, events) or ' No matcher has answered.'}"
    if last["driverId"] is None:
        return f"No car: the ride was {status} while it had no driver.{_counts(last['lastSearch'], events)}"
    return f"The ride is {status}, with driver {last['driverId']}."


def _route(event: Event) -> str:
    stops = [f"by {stop['latitude']}, {stop['longitude']}" for stop in event["stops"] or ()]
    return " ".join([*stops, f"to {event['dropoffLatitude']}, {event['dropoffLongitude']}"])


def _when(time_ms: int) -> str:
    return f"{datetime.fromtimestamp(time_ms / 1000, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _from_the_queue(turn: Event, at: int) -> str:
    whys = ", ".join(f"{count} {why}" for why, count in Counter(turn["passedOver"].values()).items())
    passed = f" (passed over: {whys})" if whys else ""
    if turn["since"] is None:
        return f"the nearest, since the queue had nobody{passed}"
    return f"from the queue after {max(0, at - turn['since']) // 1000} s{passed}"


def _counts(search: dict[str, int] | None, events: Sequence[Event]) -> str:
    if search is None:
        return ""
    passed = [f"{search[name]} {words}" for name, words in _PASSED_OVER.items() if search[name]]
    found = ", ".join([f"{search['candidates']} free", *passed])
    text = f" Drivers in range at the last search: {found}."
    if offers := sum(event["type"] in ("declined", "offer_expired") for event in events):
        text += f" Offers declined or lapsed: {offers}."
    return text
