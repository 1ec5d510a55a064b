"""Judges what the public topics show. It knows the contract, and nothing of how the dispatcher works.

Topics cannot be read at one instant. So records come in two rounds: those of the first are judged, and
those of the second, read afterwards, serve only as evidence of what was under way.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hexhail.tools.audit.amounts import wrong_amounts
from hexhail.tools.audit.bookings import Booking, double_bookings
from hexhail.tools.audit.promises import Promises
from hexhail.tools.audit.queues import QueueJudge
from hexhail.tools.audit.sharing import count_promise, overfilled

CLOCK_SKEW_MS = 1000
_FINAL = {"completed", "cancelled", "unmatched"}
_WITH_DRIVER = {"matched", "enroute", "arrived", "started"}
_LEAVE_AN_OFFER_STANDING = {"rejected", "rerouted", "eta_changed"}
_MAY_FOLLOW = {
    "scheduled": {"scheduled", "requested", "cancelled"},
    "requested": {"matched", "completed", "cancelled", "unmatched"},
    "matched": {"requested", "enroute", "arrived", "started", "completed", "cancelled"},
    "enroute": {"requested", "arrived", "started", "completed", "cancelled"},
    "arrived": {"requested", "started", "completed", "cancelled"},
    "started": {"completed", "cancelled"},
}


class Limits(NamedTuple):
    search_ms: int
    pickup_ms: int
    trip_ms: int
    dedupe_ms: int
    grace_ms: int
    """How late an answer may be."""
    clock_skew_ms: int = CLOCK_SKEW_MS
    """How far two dispatchers' clocks may differ."""
    offer_ms: int = 0
    """An offer may run this far past the search's time."""
    no_show_ms: int = 0


class Breach(NamedTuple):
    promise: str
    detail: str


@dataclass(slots=True)
class _Story:
    sequence: int
    status: str
    since: int
    matches: int = 0
    booking: Booking | None = None
    city: str | None = None
    booked: tuple[int, int] = (0, 0)
    """For a pre-booking, the times of its search and of its pickup."""
    promises: Promises = field(default_factory=Promises)


@dataclass
class Verdict:
    breaches: list[Breach] = field(default_factory=list)
    rides: Counter[str] = field(default_factory=Counter)
    """By status. `requested` includes those that the dispatcher has yet to open."""
    requests: int = 0
    dead_letters: int = 0
    too_old: int = 0
    matches: int = 0
    drivers: int = 0
    queue_turns: int = 0
    chained: int = 0
    events: Counter[str] = field(default_factory=Counter)
    """By type. `hail` counts the street hails that started."""
    joined: int = 0
    """The matches to a car that had other shared rides."""
    promises: Counter[str] = field(default_factory=Counter)
    """The stops of shared rides, and those that were late."""


class Judge:
    def __init__(
        self, limits: Limits, since_ms: int = 0, by_city: Mapping[str, Limits] | None = None
    ) -> None:
        """A ride received before `since_ms` may lack its first events, so it counts only as a booking."""
        self._limits = limits
        self._by_city = by_city or {}
        self.queues = QueueJudge()
        self._booked: set[str] = set()
        self._since_ms = since_ms
        self.judging = True
        self._verdict = Verdict()
        self._inputs: dict[str, int] = {}
        self._handled: set[str] = set()
        self._outdated: set[str] = set()
        self._asked_at: dict[str, int] = {}
        self._stories: dict[str, _Story] = {}
        self._bookings: defaultdict[str, dict[tuple[str, int], Booking]] = defaultdict(dict)
        # For each match: how many records it has on `matched-rides`, how many it has in the ledger, and
        # whether it is to be judged.
        self._published: Counter[tuple[str, str, int]] = Counter()
        self._recorded: Counter[tuple[str, str, int]] = Counter()
        self._judged_matches: set[tuple[str, str, int]] = set()

    def breach(self, promise: str, detail: str) -> None:
        self._verdict.breaches.append(Breach(promise, detail))

    def see_input(self, source: str, time_ms: int) -> None:
        """`source` is `partition:offset` on the topic of requests."""
        if self.judging:
            self._inputs[source] = time_ms

    def see_dead_letter(self, source: str, is_too_old: bool = False) -> None:
        self._verdict.dead_letters += source not in self._handled
        self._verdict.too_old += is_too_old and source not in self._handled
        self._handled.add(source)

    def see_outdated(self, ride_id: str) -> None:
        """Notes a request that grew too old after the gate, so that the dispatcher made it a dead letter."""
        self._outdated.add(ride_id)

    def see_enriched(self, request: dict[str, Any], source: str, time_ms: int) -> None:
        self._handled.add(source)
        received_at = request.get("receivedAt", time_ms)
        if time_ms - received_at >= self._limits.dedupe_ms:
            self._verdict.too_old += 1
        elif self.judging:
            self._asked_at.setdefault(request["rideId"], received_at)
            if request.get("pickupAt"):
                self._booked.add(request["rideId"])

    def unopened_bookings(self) -> set[str]:
        """The pre-bookings that have no event. Each may be a repeat of a request from before the window."""
        return self._booked - self._stories.keys()

    def see_earlier_ride(self, ride_id: str) -> None:
        self._asked_at.pop(ride_id, None)

    def see_match(self, match: dict[str, Any]) -> None:
        self._count_match(self._published, match)
        self._book(match, match["matchedAt"])
        for detail in wrong_amounts(match):
            self.breach("price", f"{detail}, on matched-rides")

    def see_event(self, event: dict[str, Any]) -> None:
        if event.get("sequence") is None:
            return
        ride_id, status, at = event["rideId"], event["status"], event["at"]
        story = self._stories.get(ride_id)
        if story and event["sequence"] == 1 and self._may_be_reused(story, at):
            story = None
        if story is None:
            whole = event.get("receivedAt", at) >= self._since_ms
            is_opening = event["type"] in ("requested", "scheduled") or _is_hail(event)
            if whole and not (event["sequence"] == 1 and is_opening):
                self.breach("answered", f"ride {ride_id} begins with {event['type']} {event['sequence']}")
            matches = (
                event.get("matchNumber", 0) - (event["type"] == "matched") if event["sequence"] > 1 else 0
            )
            story = self._stories[ride_id] = _Story(event["sequence"], status, at, matches)
        else:
            self._check_step(ride_id, story, event)

        story.city, story.booked = event.get("city"), (event.get("searchAt") or 0, event.get("pickupAt") or 0)
        self._check_rules(event)
        self._verdict.breaches += (Breach(*each) for each in story.promises.see(event))
        self._verdict.events["hail" if _is_hail(event) else event["type"]] += self.judging
        if self.judging:
            count_promise(event, self._verdict.promises)
        if event["type"] == "matched":
            story.matches += 1
            self._verdict.joined += self.judging and len(event.get("stopOrder") or ()) > 2
            self._verdict.chained += self.judging and event.get("afterRideId") is not None
            self._count_match(self._recorded, event)
            if event["matchNumber"] != story.matches:
                self.breach(
                    "answered", f"match {story.matches} of ride {ride_id} is numbered {event['matchNumber']}"
                )
        if status in _WITH_DRIVER or event["type"] == "offered":
            booking = self._book(event, at)
            if (
                story.booking
                and story.booking is not booking
                and story.booking.only_offered
                and event["actionId"]
            ):
                story.booking.ended_at = at
            elif story.booking not in (None, booking):
                self.breach("exclusive", f"ride {ride_id} took a second driver without freeing the first")
            story.booking, booking.only_offered = booking, event["type"] == "offered"
            _note_progress(booking, event)
        elif story.booking and event["type"] not in _LEAVE_AN_OFFER_STANDING:
            _note_progress(story.booking, event)
            # A choice in shadow never held its driver.
            story.booking.ended_at, story.booking = 0 if event.get("reason") == "shadow" else at, None

    def verdict(self, now_ms: int) -> Verdict:
        """`now_ms` is when the first round's reading began."""
        verdict = self._verdict
        for ride_id in self._outdated - self._stories.keys():
            verdict.too_old += self._asked_at.pop(ride_id, None) is not None
        verdict.breaches += self._double_bookings()
        verdict.breaches += self._unpaired_matches()
        verdict.breaches += self._overdue(now_ms)
        verdict.breaches += (Breach("order", detail) for detail in self.queues.breaches())
        verdict.queue_turns = self.queues.turns
        verdict.rides = Counter(
            self._stories[ride_id].status if ride_id in self._stories else "requested"
            for ride_id in self._asked_at
        )
        verdict.requests = len(self._inputs)
        verdict.matches, verdict.drivers = self._published.total(), len(self._bookings)
        return verdict

    def _may_be_reused(self, story: _Story, at: int) -> bool:
        limits = self._limits
        return story.status in _FINAL and at - story.since >= limits.dedupe_ms - limits.clock_skew_ms

    def _check_step(self, ride_id: str, story: _Story, event: dict[str, Any]) -> None:
        status, sequence = event["status"], event["sequence"]
        if sequence != story.sequence + 1:
            self.breach("answered", f"ride {ride_id} has event {sequence} after event {story.sequence}")
        story.sequence = sequence
        if status != story.status or event["type"] == status:
            is_allowed = status in _MAY_FOLLOW.get(story.status, ()) or _is_offer_taken_back(story, event)
            if not (is_allowed or (story.status == "requested" and _is_hail(event))):
                self.breach("answered", f"ride {ride_id} was {status} after it was {story.status}")
            story.status, story.since = status, event["at"]

    def _check_rules(self, event: dict[str, Any]) -> None:
        ride, kind, limits = f"ride {event['rideId']}", event["type"], self._limits
        if kind == "requested" and event["at"] + limits.clock_skew_ms < (event.get("searchAt") or 0):
            self.breach("booked", f"{ride} searched before its time")
        if kind in ("offered", "matched"):
            if event["driverId"] in (event.get("excludedDriverIds") or ()):
                self.breach("excluded", f"{ride} got {event['driverId']}, whom it excludes")
            if self.judging and event.get("queueTurn"):
                self.queues.see_turn(event)
        if kind == "cancelled" and event.get("reason") == "no_show" and not event.get("arrivedAt"):
            self.breach("no-show", f"{ride} is a no-show, though its driver never arrived")
        for detail in wrong_amounts(event):
            self.breach("price", detail)

    def _due_at(self, story: _Story) -> int:
        limits, (search_at, pickup_at) = self._by_city.get(story.city or "", self._limits), story.booked
        if story.status == "scheduled":
            return search_at
        if story.status == "requested":
            return max(story.since + limits.search_ms, pickup_at) + limits.offer_ms
        if story.status == "started":
            return story.since + limits.trip_ms
        waits_ms = 2 * limits.no_show_ms if story.status == "arrived" else 0
        return max(story.since, pickup_at) + max(limits.pickup_ms, waits_ms)

    def _count_match(self, counts: Counter[tuple[str, str, int]], record: dict[str, Any]) -> None:
        match = record["rideId"], record["driverId"], record["driverVersion"]
        counts[match] += 1
        if self.judging and record["matchedAt"] >= self._since_ms:
            self._judged_matches.add(match)

    def _book(self, record: dict[str, Any], at: int) -> Booking:
        ride_id, version = record["rideId"], record["driverVersion"]
        bookings = self._bookings[record["driverId"]]
        booking = bookings.setdefault(
            (ride_id, version), Booking(ride_id, version, at, self.judging, record.get("afterRideId"))
        )
        if record.get("shared"):
            booking.seats, booking.passengers = record["sharedSeats"], record["passengers"] or 1
            booking.stop_order = booking.stop_order or record.get("stopOrder")
        # The match may be read before the offer that began the booking.
        booking.began_at = min(booking.began_at, at)
        return booking

    def _double_bookings(self) -> Iterator[Breach]:
        for driver_id, bookings in self._bookings.items():
            for detail in double_bookings(driver_id, bookings.values(), self._limits.clock_skew_ms):
                yield Breach("exclusive", detail)
            yield from (Breach("seats", detail) for detail in overfilled(driver_id, bookings.values()))

    def _unpaired_matches(self) -> Iterator[Breach]:
        for match in sorted(self._judged_matches):
            if (counts := (self._published[match], self._recorded[match])) != (1, 1):
                yield Breach(
                    "answered",
                    f"the match of ride {match[0]} to {match[1]} has {counts[0]} records on matched-rides "
                    f"and {counts[1]} on ride-events",
                )

    def _overdue(self, now_ms: int) -> Iterator[Breach]:
        limits = self._limits
        late_ms = now_ms - limits.grace_ms
        for source, time_ms in self._inputs.items():
            if source not in self._handled and time_ms + limits.search_ms < late_ms:
                yield Breach("answered", f"the request at {source} became neither a ride nor a dead letter")
        for ride_id, asked_at in self._asked_at.items():
            if ride_id not in self._stories and asked_at + limits.search_ms < late_ms:
                yield Breach("answered", f"ride {ride_id} was never opened, so it is unanswered")
        for ride_id, story in self._stories.items():
            if story.status not in _FINAL and self._due_at(story) < late_ms:
                state = (
                    f"{story.status}, and holds its driver," if story.status in _WITH_DRIVER else "unanswered"
                )
                yield Breach(
                    "answered", f"ride {ride_id} is still {state} after {(now_ms - story.since) // 1000} s"
                )


def _is_hail(event: dict[str, Any]) -> bool:
    """Whether the event starts a street hail."""
    return event["type"] == "started" and event.get("hailedDriverId") is not None


def _note_progress(booking: Booking, event: dict[str, Any]) -> None:
    booking.has_rider_aboard |= event["status"] == "started"
    is_drivers_step = event["type"] in ("enroute", "arrived", "started") or (
        event["type"] == "completed" and event.get("actorRole") != "operator"
    )
    if is_drivers_step and booking.served_at is None:
        booking.served_at = event["at"]


def _is_offer_taken_back(story: _Story, event: dict[str, Any]) -> bool:
    is_taken_back = event.get("reason") in ("redispatched", "driver_suspended")
    return bool(story.booking) and event["status"] == story.status and is_taken_back
