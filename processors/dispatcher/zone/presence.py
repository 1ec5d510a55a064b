"""Who enters and leaves a zone, and who keeps or loses a place in its queue."""

from dataclasses import dataclass, field

from processors.dispatcher.machine import Scope
from processors.dispatcher.zone.state import MAX_VISITORS, Visitor, Zone
from processors.rules import is_ahead
from processors.schema.commands import Discharge, DriverChanged, Enlist, Sighting
from processors.schema.events import ZONE_EVENT, Left, ZoneEvent
from processors.schema.pings import Ping, decode_ping
from processors.schema.records import Outgoing
from processors.schema.topics import ZONE_EVENTS

_LONGEST_RESUMPTION_MS = 60_000
"""From a gate's start until pings flow again. A zone that hears nobody for longer was simply empty."""


@dataclass(slots=True)
class Presence:
    zone: Zone
    now_ms: int
    """When the command was written. By the dispatcher's own clock a backlog would look like silence."""
    scope: Scope
    touched: dict[str, Visitor] = field(default_factory=dict)
    """The drivers who may have become fit for a waiting ride."""
    _gone: list[str] | None = None
    """Those who have left, with the first to have done so last."""

    def excuse_gap(self, gap_until: int) -> None:
        """Nobody was heard while pings were lost, so the grace of those who were there begins again."""
        if gap_until and gap_until > (heard_at := self.zone.heard_at):
            leaves_at = min(self.now_ms, gap_until + _LONGEST_RESUMPTION_MS) + self.zone.head.grace_ms
            for visitor in self.zone.visitors.values():
                if visitor.since is not None and visitor.is_inside and visitor.leaves_at > heard_at:
                    visitor.leaves_at = max(visitor.leaves_at, leaves_at)

    def see(self, sighting: Sighting) -> None:
        zone, driver_id, ping = self.zone, sighting.driver_id, decode_ping(sighting.ping)
        visitor = zone.visitors.get(driver_id)
        if sighting.is_inside is None and not (visitor and visitor.is_inside):
            # A fix that is too coarse to tell leaves the driver where the last one did.
            return
        visitor = visitor or self._admit(driver_id, ping)
        if visitor is None or (stamp := (ping.timestamp or 0, ping.sequence)) < visitor.stamp:
            return
        is_new_run = sighting.first_sent_at > visitor.seen_at
        if sighting.first_sent_at >= visitor.leaves_at and not visitor.held_at:
            self._lose_place(driver_id, visitor, _why_gone(visitor))
            if sighting.is_inside is None:
                visitor.is_inside = False
                return
        self.touched[driver_id] = visitor
        visitor.stamp, visitor.seen_at = stamp, sighting.sent_at
        visitor.is_inside, visitor.status = sighting.is_inside is not False, ping.status
        visitor.leaves_at = max(visitor.leaves_at, sighting.sent_at + zone.head.grace_ms)
        if zone.has_queue and ping.latitude is not None and ping.longitude is not None:
            visitor.seats = ping.seats
            if sighting.is_inside is not None:
                visitor.position = ping.latitude, ping.longitude
            known, car = (visitor.products, visitor.attributes), (ping.products or (), ping.attributes)
            if car != known:
                # With no room for its new products, the car serves none, since its old ones may be wrong.
                fits = zone.try_reserve(car, known)
                visitor.products, visitor.attributes = car if fits else ((), ())
        if zone.has_queue and ping.status == "ON_TRIP":
            self._lose_place(driver_id, visitor, "trip")
        else:
            self._join(driver_id, visitor, sighting.first_received_at if is_new_run else sighting.received_at)

    def take_news(self, news: DriverChanged) -> None:
        if (visitor := self.zone.visitors.get(news.driver_id)) is None:
            return
        if visitor.is_called or visitor.held_at or not visitor.is_listed:
            self.touched[news.driver_id] = visitor
        was_called, visitor.is_called = visitor.is_called, False
        if news.revision < visitor.revision:
            return
        held_at, visitor.revision = visitor.held_at, news.revision
        visitor.held_at = (held_at or self.now_ms) if news.is_held else None
        visitor.is_suspended = news.is_suspended
        if news.is_suspended:
            self._lose_place(news.driver_id, visitor, "suspended")
        elif news.forfeit == "declined elsewhere":
            # As if there had been no ride: one who has meanwhile left the holding area has lost the place.
            if not visitor.is_listed:
                visitor.since = None
        elif news.forfeit:
            self._lose_place(news.driver_id, visitor, news.forfeit)
        elif news.is_held and not (held_at or was_called or visitor.is_listed):
            # A ride that came after the driver had left gives no place back.
            visitor.since = None
        elif held_at and not news.is_held and visitor.since is not None and not visitor.is_inside:
            # The way back to the holding area takes as long as the way from it.
            visitor.leaves_at = 2 * self.now_ms - held_at + self.zone.head.grace_ms
            self._list(news.driver_id, visitor, self.now_ms)
        self._join(news.driver_id, visitor, self.now_ms)

    def dismiss(self, driver_id: str) -> None:
        if visitor := self.zone.visitors.get(driver_id):
            self._lose_place(driver_id, visitor, "away")
            self._forget(driver_id)

    def expire(self) -> None:
        zone, heard_at = self.zone, self.zone.heard_at
        zone.line = {ride_id: each for ride_id, each in zone.line.items() if each.call.until > self.now_ms}
        for driver_id, visitor in [*zone.visitors.items()]:
            if visitor.is_listed and visitor.leaves_at <= self.now_ms:
                self._unlist(driver_id, visitor, _why_gone(visitor), visitor.leaves_at)
            if (due_at := zone.due_at_of(visitor, heard_at)) is not None and due_at <= self.now_ms:
                self._forget(driver_id)

    def _admit(self, driver_id: str, ping: Ping) -> Visitor | None:
        """Makes room by forgetting those who have left."""
        visitors, new = self.zone.visitors, Visitor()
        if self.zone.has_queue:
            new.products, new.attributes = ping.products or (), ping.attributes
        while len(visitors) >= MAX_VISITORS or not self.zone.try_reserve(new):
            if self._gone is None:
                gone = (each for each, visitor in visitors.items() if not visitor.is_listed)
                self._gone = sorted(gone, key=lambda each: visitors[each].leaves_at, reverse=True)
            if not self._gone:
                self.scope.counts["crowded_out_drivers"] += 1
                return None
            if not visitors[first_gone := self._gone.pop()].is_listed:
                self._forget(first_gone)
        return visitors.setdefault(driver_id, new)

    def _forget(self, driver_id: str) -> None:
        self.zone.release(self.zone.visitors.pop(driver_id))
        if self.zone.has_queue:
            self.scope.commands.append(Discharge(driver_id, self.zone.head.name))

    def _join(self, driver_id: str, visitor: Visitor, at: int) -> None:
        """If the driver is there, and where there is a queue, has no rider and is not suspended."""
        is_barred = visitor.is_suspended or (self.zone.has_queue and visitor.status == "ON_TRIP")
        if visitor.is_listed or is_barred or (visitor.since is None and not visitor.is_inside):
            return
        if visitor.since is None:
            head = self.zone.head
            # After a clock has stepped back, or for news that is read late, the place is still the last.
            visitor.since = head.last_since + 1 if is_ahead(head.last_since, max(at, self.now_ms)) else at
            head.last_since = max(head.last_since, visitor.since)
        if visitor.is_inside and visitor.leaves_at > self.now_ms:
            self._list(driver_id, visitor, at)

    def _list(self, driver_id: str, visitor: Visitor, at: int) -> None:
        if not visitor.is_listed:
            self._emit(driver_id, visitor, at, None)
            visitor.listed_in = self.zone.head.revision
            if self.zone.has_queue:
                self.scope.commands.append(Enlist(driver_id, self.zone.head.name))

    def _unlist(self, driver_id: str, visitor: Visitor, reason: Left, at: int) -> None:
        if visitor.is_listed:
            visitor.listed_in = None
            self._emit(driver_id, visitor, at, reason)

    def _lose_place(self, driver_id: str, visitor: Visitor, reason: Left) -> None:
        self._unlist(driver_id, visitor, reason, min(self.now_ms, visitor.leaves_at))
        visitor.since = None

    def _emit(self, driver_id: str, visitor: Visitor, at: int, reason: Left | None) -> None:
        zone, name = self.zone, self.zone.head.name.partition("#")[0]
        # A time, so that it goes on rising for a zone that was empty and so had no state.
        zone.head.revision = max(zone.head.revision + 1, self.now_ms)
        event = ZoneEvent(driver_id, name, "left" if reason else "entered", at, reason)
        if zone.has_queue:
            event.since, event.revision = visitor.since, zone.head.revision
        self.scope.records.append(Outgoing(ZONE_EVENTS, name.encode(), ZONE_EVENT.encode(event)))
        self.scope.counts["zone_exits" if reason else "zone_entries"] += 1


def _why_gone(visitor: Visitor) -> Left:
    return "offline" if visitor.status == "OFFLINE" else "silent" if visitor.is_inside else "away"
