"""The values of `dispatch-commands` that no dispatcher of format 1 read."""

from processors.migration import parts
from processors.migration.parts import Json, picked
from processors.rules import Rules

_UNCHANGED = {"open", "refusal", "rideranswer", "timeout", "setsuspension", "leaveline", "dismiss"}
_UNCHANGED |= {"zonetimeout", "addride", "removeride"}
_OUTDATED = {"markstarted", "board", "markavailable", "callqueue", "queueempty", "alternative"}
"""A migrated ride tells its driver its progress again, and asks its queue and its matcher again."""
_RENAMED = {"driverheard": "driverheard", "turnlost": "bookinglost", "askturn": "askifinhand"}
_SIGHTING = "driverId", "firstSentAt", "firstReceivedAt", "sentAt", "receivedAt", "isInside", "ping"


def upgraded_commands(old: Json, written_at: int, rules: Rules) -> list[Json]:
    kind, new = old["type"], old | picked(old, token="version")
    if kind in _UNCHANGED:
        return [old]
    if kind in _OUTDATED:
        return []
    if kind in _RENAMED:
        return [new | {"type": _RENAMED[kind]}]
    # A booking that was asked for in format 1 has no stops, until its ride tells them.
    retell = {"type": "retell", "rideId": old.get("rideId")}
    match kind:
        case "action":
            return [parts.action(old)]
        case "proposal":
            return [
                old
                | {"candidates": [parts.candidate(each, old.get("priorTrips")) for each in old["candidates"]]}
            ]
        case "claim":
            wanted = picked(old, "rideId", "claimNumber") | {"state": "offered", "stops": []}
            return [old | {"wanted": wanted | {"watch": parts.watch(old.get("watch"), rules)}}, retell]
        case "grant":
            return [new, retell]
        case "release":
            return [
                new
                | picked(old, completedAt="tripEndedAt", completedByPing="byPing", meterStoppedAt="endedAt")
            ]
        case "turncame":
            return [new | {"type": "nowinhand", "previousTripEndedAt": old["endedAt"]}]
        case "report":
            mark = {"sequence": 0} | picked(old, "pingAt", "sequence", "status", "clockOffsetMs")
            return [
                new
                | (
                    {"type": "latestatuses", "marks": [mark]}
                    if old.get("isLate")
                    else {"type": "livestatus", "mark": mark}
                )
            ]
        case "latestatuses":
            return [
                old | picked(old, afterToken="afterVersion") | {"marks": [*map(parts.mark, old["marks"])]}
            ]
        case "enlist":
            return [old | {"type": "discharge" if old["isOver"] else "enlist"}]
        case "holdchanged":
            # A migrated zone knows each driver at revision 0, and a migrated driver is past it.
            return [old | {"type": "driverchanged", "revision": 0}]
        case "sightings":
            seen = [dict(zip(_SIGHTING, each, strict=True)) for each in old["seen"]]
            return [
                old
                | {"seen": seen, "gapUntil": (old.get("gapUntil") or written_at) if old["afterGap"] else 0}
            ]
    raise ValueError(f"there is no command {kind}")
