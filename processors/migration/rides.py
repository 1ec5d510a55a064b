"""The state of rides. Format 1 had every field in every state."""

from dataclasses import asdict

from processors.migration import parts
from processors.migration.parts import Json, picked
from processors.policy.policy import Policy

_RETRY_TIMERS = {"scheduled": "reminder", "admitting": "ask_again", "searching": "ask_again"}
_RETRY_TIMERS |= {"next": "overrun", "matched": "roll_call", "enroute": "roll_call"}
_DEADLINES = {"scheduled": "lead_begins", "admitting": "search_timeout", "searching": "search_timeout"}
_DEADLINES |= dict.fromkeys(["next", "matched", "enroute", "arrived"], "pickup_timeout")
_DEADLINES |= {"started": "trip_timeout"} | dict.fromkeys(["unsettled", "settled", "closed"], "purge")


def upgraded_ride(old: Json, policy: Policy) -> Json:
    stage = _stage_name(old)
    # A ride of cb8aa11 has no terms, and went by the top-level settings.
    terms = policy.localities[None].terms if old.get("terms") is None else old["terms"]
    if old["driver"]:
        # No matcher was asked to watch this driver for silence, unless the ride's terms said so.
        terms = {"driver_silence_s": 0} | terms
    new = picked(old, "request", "partition", "sequence", "actionIds", "searchAt", "isCounted", "searches")
    new |= picked(old, "lastSearch", "excluded", "lapsed", claimsMade="claimNumber", matches="matchNumber")
    new |= {"type": "ride", "terms": terms, "price": _price(old, policy), "claims": _claims(old, stage)}
    return new | {"stage": {"type": stage} | _stage_fields(old, stage), "timers": _timers(old, stage)}


def upgraded_unknown_ride(old: Json) -> Json:
    cancels = [*map(parts.action, old["cancels"])]
    timers = {"search_timeout" if cancels else "purge": old["dueAt"]}
    return {"type": "unknown", "timers": timers, "cancels": cancels, "actionIds": old["actionIds"]}


def _stage_name(old: Json) -> str:
    """From the fields that cb8aa11 has too."""
    status: str = old["status"]
    if status == "requested":
        return (
            "offered"
            if old["offerExpiresAt"]
            else "admitting"
            if old.get("awaits") == "rider"
            else "searching"
        )
    if status == "matched" and (old.get("chain") or {}).get("awaitsTurn"):
        return "next"
    if status == "completed" or old["reason"] in ("pickup_timeout", "trip_timeout"):
        return "unsettled" if old["receipt"] is None else "settled"
    return "closed" if status in ("cancelled", "unmatched") else status


def _timers(old: Json, stage: str) -> Json:
    if stage == "offered":
        return {"offer_timeout": old["offerExpiresAt"]}
    timers = {_DEADLINES[stage]: old["deadlineAt"]}
    if old.get("earlyActions"):
        timers |= {"early_actions": old["retryAt"], "overrun": max(old["retryAt"], old["chain"]["freeAt"])}
    elif old.get("isInLine") and not old["claiming"]:
        # A time that has passed, so that it asks its queue again at once.
        timers["ask_again"] = old["request"]["receivedAt"]
    elif old["retryAt"] and stage in _RETRY_TIMERS:
        timers[_RETRY_TIMERS[stage]] = old["retryAt"]
    return timers


def _claims(old: Json, stage: str) -> Json:
    claims = {}
    if old["claiming"]:
        claims["search"] = {
            "number": old["claimNumber"],
            "candidate": parts.candidate(old["claiming"], old.get("priorTrips")),
        }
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
        quote["tariff"] = tariff and asdict(tariff)
    currency = quote["tariff"]["currency"] if quote["tariff"] else policy.rules.only_currency
    locked = picked(old, "quotedFareCents", isLocked="priced", isForLater="isQuotedForLater")
    return {"quote": quote, "currency": currency} | locked


def _stage_fields(old: Json, stage: str) -> Json:
    """Each stage takes those of these that it has."""
    if stage in ("admitting", "searching"):
        candidates = [parts.candidate(each, old.get("priorTrips")) for each in old["candidates"]]
        looking = picked(
            old, "queueTurn", "unanswered", asks="retries", isStanding="standing", wasTurnedDown="notAccepted"
        )
        return looking | {"candidates": candidates}
    if stage == "scheduled":
        return {}
    fields = {"assignment": _assignment(old) if old["driver"] else None}
    if stage == "offered":
        return fields | picked(old, expiresAt="offerExpiresAt", searchEndsAt="deadlineAt")
    if stage == "next":
        return fields | {"earlyActions": [*map(parts.action, old["earlyActions"])]}
    fields |= {"meter": _meter(old)}
    if stage in ("unsettled", "settled", "closed"):
        return fields | picked(
            old,
            "endedAt",
            "receipt",
            "fareGivenBy",
            "feeCents",
            "cancelReason",
            "lateActions",
            outcome="status",
        )
    return fields if stage == "started" else fields | picked(old, "heardAt", "excusedUntil")


def _assignment(old: Json) -> Json:
    assignment = {"driver": parts.candidate(old["driver"])} | picked(
        old, "queueTurn", "matchedAt", token="driverVersion"
    )
    if chain := old.get("chain"):
        assignment["chain"] = picked(chain, "afterRideId", expectedFreeAt="freeAt", delay="doubt")
        if not chain["awaitsTurn"]:
            assignment["chain"]["previousTripEndedAt"] = chain["endedAt"]
    return assignment


def _meter(old: Json) -> Json:
    marks = [*map(parts.mark, old.get("marks", ()))]
    if not marks and old["onTripPingAt"] is not None and old["status"] == "started":
        # cb8aa11 kept only the time of the first `ON_TRIP`.
        marks = [parts.mark([old["onTripPingAt"], 0, "ON_TRIP"])]
    return {"marks": marks} | picked(
        old, "arrivedAt", "waitingSince", "startedAt", "boardedAt", "boardedByPing", "tripMs"
    )
