"""The state of rides. Format 1 had every field in every state."""

from msgspec import to_builtins

from processors.migration import parts
from processors.migration.parts import QUEUE_CLAIM, Json, picked
from processors.policy.policy import Policy
from processors.schema.events import lines_of

_LOOKING = "admitting", "searching"
_PICKING_UP = "matched", "enroute", "arrived"
_ENDED = "unsettled", "settled", "closed"
_DEADLINES = {"scheduled": "lead_begins", "started": "trip_timeout"} | dict.fromkeys(_ENDED, "purge")
_DEADLINES |= dict.fromkeys(_LOOKING, "search_timeout") | dict.fromkeys(
    ["next", *_PICKING_UP], "pickup_timeout"
)
_RETRY_TIMERS = {"scheduled": "reminder", "next": "overrun", "matched": "roll_call", "enroute": "roll_call"}
_RETRY_TIMERS |= dict.fromkeys(_LOOKING, "ask_again")


def upgraded_ride(old: Json, policy: Policy) -> Json:
    stage = _stage_name(old)
    new = picked(old, "request", "partition", "sequence", "actionIds", "searchAt", "isCounted", "searches")
    new |= picked(old, "lastSearch", "excluded", "lapsed", claimsMade="claimNumber", matches="matchNumber")
    new |= {"type": "ride", "terms": _terms(old, policy), "price": _price(old, policy)}
    new |= {"stage": {"type": stage} | _stage_fields(old, stage)}
    return new | {"timers": _timers(old, stage), "claims": _claims(old, stage)}


def upgraded_unknown_ride(old: Json) -> Json:
    cancels = [*map(parts.action, old["cancels"])]
    timers = {"search_timeout" if cancels else "purge": old["dueAt"]}
    return {"type": "unknown", "timers": timers, "waiting": cancels, "actionIds": old["actionIds"]}


def news_for_driver(old: Json) -> list[Json]:
    """What only the ride knew in format 1: its stops, its progress, and the ping that ended a handover."""
    if not old["driver"] or (stage := _stage_name(old)) in _ENDED:
        return []
    news: list[Json] = [{"type": "retell", "rideId": old["request"]["rideId"]}]
    if stage != "started" and (available_at := (old.get("chain") or {}).get("availableAt")):
        booking = {"driverId": old["driver"][0], "token": old["driverVersion"]}
        news.append(booking | {"type": "livestatus", "mark": parts.mark([available_at, 0, "AVAILABLE"])})
    return news


def _stage_name(old: Json) -> str:
    """From the fields that cb8aa11 has too."""
    status: str = old["status"]
    if status == "requested" and old["offerExpiresAt"]:
        return "offered"
    if status == "requested":
        return "admitting" if old.get("awaits") == "rider" else "searching"
    if status == "matched" and (old.get("chain") or {}).get("awaitsTurn"):
        return "next"
    if status == "completed" or old["reason"] in ("pickup_timeout", "trip_timeout"):
        return "unsettled" if old["receipt"] is None else "settled"
    return "closed" if status in ("cancelled", "unmatched") else status


def _terms(old: Json, policy: Policy) -> Json:
    """A ride keeps its rules, and in format 1 silence had no limit by default."""
    if old.get("terms") is None:
        # cb8aa11 went by the top-level settings.
        return policy.localities[None].terms | {"driver_silence_s": 0}
    return {"driver_silence_s": 0, **old["terms"]}


def _timers(old: Json, stage: str) -> Json:
    if stage == "offered":
        return {"offer_timeout": old["offerExpiresAt"]}
    timers = {_DEADLINES[stage]: old["deadlineAt"]}
    if old.get("earlyActions"):
        timers |= {"early_actions": old["retryAt"], "overrun": max(old["retryAt"], old["chain"]["freeAt"])}
    elif old.get("awaits") == "queue":
        # A time that has passed, so that it searches and calls its queue again at once.
        timers["ask_again"] = old["request"]["receivedAt"]
    elif old["retryAt"] and stage in _RETRY_TIMERS:
        timers[_RETRY_TIMERS[stage]] = old["retryAt"]
    return timers


def _claims(old: Json, stage: str) -> Json:
    claims: Json = {}
    if old["claiming"]:
        claimed = parts.candidate(old["claiming"], old.get("priorTrips"))
        claims["search"] = {"number": old["claimNumber"], "candidate": claimed}
    if old.get("isInLine"):
        claims["queue"] = {"number": QUEUE_CLAIM, "isStanding": True}
    if (rival := (old.get("chain") or {}).get("rival")) and stage in ("next", "matched", "enroute"):
        claims["sooner"] = {"number": old["claimNumber"], "candidate": parts.candidate(rival)}
    if assign := old["assigning"]:
        named = {"driverId": assign["driverId"], "pingAt": assign["receivedAt"]}
        claims["operator"] = {"number": 0, "candidate": named, "action": parts.action(assign)}
    return claims


def _price(old: Json, policy: Policy) -> Json:
    quote = parts.quote(old["surge"], old["tariff"], old.get("extras"), old["trip"])
    if old.get("terms") is None and not old["priced"]:
        # cb8aa11 gave a ride its tariff only at its first search.
        tariff = policy.rules.tariff_of(old["request"]["product"])
        quote["tariff"] = tariff and to_builtins(tariff)
    currency = quote["tariff"]["currency"] if quote["tariff"] else policy.rules.only_currency
    lines = lines_of(old["quotedFareCents"], None)
    return {"quote": quote, "currency": currency, "quotedLines": lines} | picked(old, isLocked="priced")


def _stage_fields(old: Json, stage: str) -> Json:
    if stage == "scheduled":
        return {}
    if stage in _LOOKING:
        candidates = [parts.candidate(each, old.get("priorTrips")) for each in old["candidates"]]
        fields = {"candidates": candidates, "hasEarmark": bool(old.get("awaits") and candidates)}
        fields |= picked(old, "queueTurn", "unanswered", asks="retries", isStanding="standing")
        return fields | picked(old, wasTurnedDown="notAccepted")
    held: Json = {"assignment": _assignment(old) if old["driver"] else None}
    if stage == "offered":
        return held | picked(old, expiresAt="offerExpiresAt", searchEndsAt="deadlineAt")
    if stage == "next":
        return held | {"earlyActions": [*map(parts.action, old["earlyActions"])]}
    held["meter"] = _meter(old)
    if stage in _ENDED:
        bill = picked(old, "receipt", "fareGivenBy", "feeCents")
        return held | bill | picked(old, "endedAt", "cancelReason", "lateActions", outcome="status")
    return held if stage == "started" else held | picked(old, "heardAt")


def _assignment(old: Json) -> Json:
    assignment = picked(old, "queueTurn", "matchedAt", token="driverVersion")
    assignment["driver"] = parts.candidate(old["driver"])
    if chain := old.get("chain"):
        assignment["chain"] = picked(chain, "afterRideId", expectedFreeAt="freeAt", delay="doubt")
        if not chain["awaitsTurn"]:
            assignment["chain"]["previousTripEndedAt"] = chain["endedAt"]
        # Pings up to the `AVAILABLE` that ended the handover are of the trip before.
        assignment["driver"]["pingAt"] = max(assignment["driver"]["pingAt"], chain.get("availableAt") or 0)
    return assignment


def _meter(old: Json) -> Json:
    marks = [*map(parts.mark, old.get("marks", ()))]
    if not marks and old["onTripPingAt"] is not None and old["status"] == "started":
        # cb8aa11 kept only the time of the first `ON_TRIP`.
        marks = [parts.mark([old["onTripPingAt"], 0, "ON_TRIP"])]
    times = picked(old, "arrivedAt", "waitingSince", "startedAt", "boardedAt", "boardedByPing", "tripMs")
    return times | {"marks": marks}
