"""The values of `dispatch-commands` that no dispatcher of format 1 read."""

from processors.migration import parts
from processors.migration.parts import QUEUE_CLAIM, Json, picked
from processors.rules import Rules

_UNCHANGED = {"open", "rideranswer", "timeout", "setsuspension", "leaveline", "zonetimeout"}
_UNCHANGED |= {"addride", "removeride", "driverheard", "action"}
_OUTDATED = {"markstarted", "board", "markavailable", "askturn", "queueempty"}
"""A migrated ride tells its driver's machine its progress again, and calls its queue again."""
_SIGHTING = "driverId", "firstSentAt", "firstReceivedAt", "sentAt", "receivedAt", "isInside", "ping"


def upgraded_commands(old: Json, written_at: int, rules: Rules) -> list[Json]:
    if old["type"] in _OUTDATED:
        return []
    commands = [old | picked(old, token="version") | _changes(old, written_at, rules)]
    if old["type"] == "grant":
        # Its booking has no stops.
        commands.append({"type": "retell", "rideId": old["rideId"]})
    return commands


def _changes(old: Json, written_at: int, rules: Rules) -> Json:
    match old["type"]:
        case kind if kind in _UNCHANGED:
            return {}
        case "proposal":
            return {
                "candidates": [parts.candidate(each, old.get("priorTrips")) for each in old["candidates"]]
            }
        case "alternative":
            own = {"currentDriverId": old["driverId"], "currentEtaS": old["etaS"]}
            return own | {"candidate": parts.candidate(old["candidate"])}
        case "claim":
            seen = None if (version := old.get("afterVersion")) is None else parts.revision(version, True)
            return {"wanted": parts.wanted(old, _claim_number(old), rules), "seenRevision": seen}
        case "refusal":
            return {"reason": "driver_suspended" if old.get("isSuspended") else "driver_busy"}
        case "grant":
            return {"claimNumber": _claim_number(old)}
        case "release":
            return picked(old, completedAt="tripEndedAt", completedByPing="byPing", meterStoppedAt="endedAt")
        case "turncame":
            return {"type": "nowinhand", "previousTripEndedAt": old["endedAt"]}
        case "turnlost":
            return {"type": "bookinglost"}
        case "report":
            # It goes to the driver's machine, which now tells a ride's pings from those of the trip before.
            mark = {"sequence": 0} | picked(old, "pingAt", "sequence", "status", "clockOffsetMs")
            is_late = old.get("isLate")
            return (
                {"type": "latestatuses", "marks": [mark]} if is_late else {"type": "livestatus", "mark": mark}
            )
        case "latestatuses":
            return picked(old, afterToken="afterVersion") | {"marks": [*map(parts.mark, old["marks"])]}
        case "enlist":
            return {"type": "discharge" if old["isOver"] else "enlist"}
        case "callqueue":
            return parts.call_queue(old, rules)
        case "holdchanged":
            return {"type": "driverchanged", "revision": parts.revision(old["version"], old["isHeld"])}
        case "sightings":
            seen_pings = [dict(zip(_SIGHTING, each, strict=True)) for each in old["seen"]]
            return {"seen": seen_pings, "gapUntil": written_at if old["afterGap"] else 0}
    raise ValueError(f"there is no command {old['type']}")


def _claim_number(old: Json) -> int:
    return QUEUE_CLAIM if old.get("called") else int(old["claimNumber"])
