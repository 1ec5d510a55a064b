"""Judges what a ride's own events promise: its reservation, its broadcast, its approach and its stops."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Promises:
    """An event of an earlier release lacks these fields, and promises nothing."""

    reserved: str | None = None
    broadcast_to: list[str] = field(default_factory=list)
    stops_reached: int = 0
    approached_in: int = 0
    """The number of the last match that had its `approaching`."""

    def see(self, event: dict[str, Any]) -> Iterator[tuple[str, str]]:
        """Gives each breach's promise and detail."""
        kind, ride, driver_id = event["type"], f"ride {event['rideId']}", event.get("driverId")
        is_picked = kind in ("offered", "matched", "broadcast") and event.get("action") != "assign"
        if is_picked and self.reserved not in (None, driver_id):
            yield "reserved", f"{ride} passed over {self.reserved}, who was reserved for it"
        if (
            kind == "matched"
            and event.get("action") == "accept"
            and self.broadcast_to
            and driver_id not in self.broadcast_to
        ):
            yield "broadcast", f"{ride} went to {driver_id}, who did not have its broadcast"
        if kind == "broadcast" and (
            barred := {*event["broadcastTo"]} & {*(event["excludedDriverIds"] or ())}
        ):
            yield "excluded", f"{ride} was broadcast to {min(barred)}, whom it excludes"
        if kind == "stop_reached" and not self.stops_reached <= event["stopIndex"] < len(
            event["stops"] or ()
        ):
            yield "stops", f"{ride} reached stop {event['stopIndex']}, which was not ahead"
        if kind == "approaching":
            if event["matchNumber"] == self.approached_in:
                yield "answered", f"{ride} was told twice that {driver_id} is approaching"
            self.approached_in = event["matchNumber"]
        if kind in ("reserved", "unreserved", "matched"):
            self.reserved = driver_id if kind == "reserved" else None
        self.broadcast_to, self.stops_reached = event.get("broadcastTo") or [], event.get("stopsReached", 0)
