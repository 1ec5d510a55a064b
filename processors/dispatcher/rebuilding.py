"""Makes rides and holds whole again after the loss of a topic, from what the others still say."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import fields, replace

from processors.dispatcher.context import watch_of
from processors.dispatcher.ride import (
    MAX_DRIVERS_TRIED,
    MAX_REMEMBERED_ACTIONS,
    Chain,
    Ride,
    State,
    bars_driver,
)
from processors.policy.policy import Policy
from processors.pricing.fares import prices_at
from processors.pricing.tariffs import straight_trip
from processors.rules import to_ms
from processors.schema.commands import (
    Action,
    Candidate,
    Command,
    Grant,
    Hold,
    HoldChanged,
    NextRide,
    Phase,
    Receipt,
    Release,
    Request,
    Watch,
)
from processors.schema.events import FINAL, OFFER_ENDED, RideEvent, UnknownRideEvent


class _Told(NamedTuple):
    """What the ledger says of one ride."""

    last: RideEvent
    """Not a rejection."""
    entered_at: int
    """Its present status."""
    sequence: int
    action_ids: list[str]
    excluded: list[str]


class _Booking(NamedTuple):
    ride_id: str
    version: int
    phase: Phase
    watch: Watch | None
    after_ride_id: str | None


def _phase_of(ride: Ride) -> Phase:
    if ride.chain and (ride.chain.awaits_turn or ride.chain.is_in_handover) and ride.started_at is None:
        return "handover"
    return "pickup" if ride.on_trip_ping_at is None else "trip"


def _mended(stored: Hold, bookings: list[_Booking], last_version: int) -> Hold:
    """Takes the bookings by version. The last stands, behind the one that it follows if that lives."""
    last_version = max(last_version, stored.last_version)
    if not bookings:
        return replace(stored.without_rides(), version=last_version)
    *earlier, last = bookings
    first = next((each for each in earlier if each.ride_id == last.after_ride_id), last)
    hold = replace(
        stored, next_ride=None if first is last else NextRide(last.ride_id, last.version, last.watch)
    )
    if (first.ride_id, first.version) != (stored.ride_id, stored.version):
        hold.ride_id, hold.version, hold.phase, hold.watch, _ = first
        hold.trip_end = None
    return replace(hold, granted=last_version) if last_version > hold.version else hold


class Rebuilding:
    """Give it all that the topics hold, and then ask what to write."""

    def __init__(self, policy: Policy, now_ms: int) -> None:
        self._policy, self._rules = policy, policy.rules
        self._now_ms = now_ms
        self._told: dict[str, _Told] = {}
        self._before_opening: dict[str, list[str]] = {}
        """By ride, the ids of actions that were rejected since it did not exist."""
        self._versions: Counter[str] = Counter()
        self.rides: dict[str, Ride] = {}
        self.holds: dict[str, Hold] = {}
        self._grants: list[Grant] = []
        """Those that no dispatcher has read yet."""
        self._released: Counter[str] = Counter()
        """By driver, the highest version in such a release."""
        self._known_to_zones: Counter[str] = Counter()
        self.unjudged: list[Action] = []
        """Operators' `assign`s that `mend_rides` has taken back, to be sent again."""

    def see_event(self, event: RideEvent | UnknownRideEvent) -> None:
        if isinstance(event, UnknownRideEvent):
            self._before_opening.setdefault(event.ride_id, []).append(event.action_id)
            return
        if event.driver_id is not None:
            self._versions[event.driver_id] = max(self._versions[event.driver_id], event.driver_version or 0)
        known = self._told.pop(event.ride_id, None) if event.sequence > 1 else None
        if known is None and event.status in FINAL and event.type != event.status:
            # The ride ended before the window. Restored from this event, it would lack all its actions' ids.
            return
        last, entered_at, _, action_ids, excluded = known or _Told(
            event, event.at, 0, self._before_opening.pop(event.ride_id, []), []
        )
        if event.type != "rejected":
            if last.driver_id not in (None, event.driver_id) and bars_driver(event.reason):
                excluded.append(last.driver_id or "")
            last, entered_at = event, event.at if event.type == event.status else entered_at
        action_ids += filter(None, [event.action_id])
        if last.status not in FINAL or self._now_ms - entered_at < to_ms(self._rules.dedupe_window_s):
            self._told[event.ride_id] = _Told(last, entered_at, event.sequence, action_ids, excluded)

    def judged_actions(self, ride_id: str) -> list[str]:
        """The ids of all those that the ledger answers. The ride itself keeps only the latest."""
        return self._told[ride_id].action_ids if ride_id in self._told else []

    def see_unread(self, command: Command) -> None:
        if isinstance(command, Grant):
            self._grants.append(command)
        elif isinstance(command, Release):
            self._released[command.driver_id] = max(self._released[command.driver_id], command.version)
        elif isinstance(command, HoldChanged):
            self.see_version_in_zone(command.driver_id, command.version)

    def see_version_in_zone(self, driver_id: str, version: int) -> None:
        """A zone ignores news of any lower one, and would take the driver for busy."""
        self._known_to_zones[driver_id] = max(self._known_to_zones[driver_id], version)

    def mend_rides(self) -> Iterator[Ride]:
        """Those that are missing, and those that wait for an answer which may be lost."""
        for ride_id, told in self._told.items():
            if ride_id not in self.rides:
                self.rides[ride_id] = self._to_ride(told)
                self._watch_for_silence(self.rides[ride_id], told)
                yield self.rides[ride_id]
        for ride in self.rides.values():
            if ride.state in (State.ADMITTING, State.CALLING, State.CLAIMING):
                ride.awaits = None
                ride.state, ride.claiming, ride.candidates, ride.retry_at = (
                    State.SEARCHING,
                    None,
                    [],
                    self._now_ms,
                )
            elif ride.assigning is None:
                continue
            if (action := ride.assigning) is not None:
                ride.assigning, ride.action_ids = (
                    None,
                    [each for each in ride.action_ids if each != action.identity],
                )
                self.unjudged.append(action)
            yield ride

    def mend_holds(self) -> Iterator[Hold]:
        """Call after `mend_rides`."""
        wanted: defaultdict[str, list[_Booking]] = defaultdict(list)
        for ride_id, ride in sorted(self.rides.items(), key=lambda each: each[1].driver_version or 0):
            if ride.driver_id is not None and ride.driver_version is not None and ride.status not in FINAL:
                after = ride.chain.after_ride_id if ride.chain else None
                booking = _Booking(ride_id, ride.driver_version, _phase_of(ride), self._watch_of(ride), after)
                wanted[ride.driver_id].append(booking)
        # A release that is on its way would end any new hold that got its version.
        versions = self._versions | self._released
        for grant in sorted(self._grants, key=lambda each: each.version):
            stored = self.holds.get(driver_id := grant.driver_id, Hold(driver_id))
            if grant.version > versions[driver_id] and grant.version >= stored.version:
                # The ride will take the driver or release them, so until then no other may have them.
                watch, after = self._watch_of(self.rides.get(grant.ride_id)), grant.after_ride_id
                phase: Phase = "handover" if after else "pickup"
                wanted[driver_id].append(_Booking(grant.ride_id, grant.version, phase, watch, after))
                versions[driver_id] = grant.version
        versions |= self._known_to_zones
        for driver_id in sorted({*wanted, *versions, *self.holds}):
            stored = self.holds.get(driver_id, Hold(driver_id))
            if (hold := _mended(stored, wanted[driver_id], versions[driver_id])) != stored:
                yield hold

    def _watch_of(self, ride: Ride | None) -> Watch | None:
        return watch_of(self._policy.under(ride.terms)) if ride else None

    def _watch_for_silence(self, ride: Ride, told: _Told) -> None:
        """The ledger does not say when the driver was last heard, so the silence counts from now."""
        silence_ms = watch_of(self._policy.under(ride.terms)).silence_ms
        if not silence_ms or ride.state not in (State.MATCHED, State.ENROUTE, State.ARRIVED):
            return
        if ride.state is State.ENROUTE and (eta_s := told.last.eta_s) is not None:
            ride.excused_until = told.entered_at + to_ms(eta_s)
        elif ride.state is not State.MATCHED:
            ride.excused_until = ride.deadline_at
        ride.heard_at, ride.retry_at = self._now_ms, max(self._now_ms + silence_ms, ride.excused_until)

    def _to_ride(self, told: _Told) -> Ride:
        """Its rules and tariff are today's, since the ledger has only the quote."""
        event = told.last
        rules = (locality := self._policy.at((event.latitude, event.longitude))).rules
        tariff, extras = prices_at(locality, event.product)
        request = Request(**{each.name: getattr(event, each.name) for each in fields(Request)})
        lasts_s = {"requested": rules.search_timeout_s, "started": rules.trip_timeout_s}
        lasts_s |= dict.fromkeys(FINAL, rules.dedupe_window_s)
        from_at = told.entered_at if event.status == "started" else max(told.entered_at, event.pickup_at or 0)
        deadline_at = from_at + to_ms(lasts_s.get(event.status, rules.pickup_timeout_s))
        has_driver = event.driver_id is not None and event.type not in OFFER_ENDED
        place = event.driver_latitude, event.driver_longitude, event.distance_m, event.eta_s
        by_ping = event.type == "started" and event.action is None
        hold_phase = self.holds.get(event.driver_id or "", Hold("")).phase
        is_priced = event.currency is not None
        is_given = event.fare_source in ("driver", "operator")
        receipt = Receipt(**{each.name: getattr(event, each.name) for each in fields(Receipt)})
        chain = None
        if has_driver and event.after_ride_id is not None:
            # The ledger does not say when a turn came, so the driver's machine is asked.
            is_waiting = event.status in ("requested", "matched")
            chain = Chain(event.after_ride_id, event.at + 1000 * (event.eta_s or 0), is_waiting)
        is_looking = event.status in ("scheduled", "requested") and not has_driver
        return Ride(
            request,
            rules.partitioner().cell_to_partition(event.h3_cell, event.rider_id),
            event.search_at or 0 if event.status == "scheduled" else deadline_at,
            terms=locality.terms,
            has_queue=locality.zone_policy == "fifo",
            search_at=event.search_at,
            is_counted=bool(rules.max_active_rides_per_rider) and event.status != "scheduled",
            arrived_at=event.arrived_at,
            waiting_since=event.arrived_at and max(event.arrived_at, event.pickup_at or 0),
            cancel_reason=event.cancel_reason,
            fee_cents=event.fee_cents,
            status=event.status,
            reason=event.reason
            or ("trip_timeout" if event.status == "cancelled" and not event.fee_cents else None),
            sequence=told.sequence,
            action_ids=told.action_ids[-MAX_REMEMBERED_ACTIONS:],
            # Past those whose grants are still on their way.
            claim_number=max((grant.claim_number for grant in self._grants), default=0),
            retry_at=self._now_ms if is_looking or (chain and event.status == "matched") else None,
            chain=chain,
            searches=event.searches,
            last_search=event.last_search,
            excluded=(told.excluded + [event.driver_id or ""] * (event.type in OFFER_ENDED))[
                -MAX_DRIVERS_TRIED:
            ],
            driver=Candidate(
                event.driver_id or "",
                *place,
                event.matched_at or event.at,
                event.eta_source or "straight_line",
            )
            if has_driver
            else None,
            driver_version=event.driver_version if has_driver else None,
            offer_expires_at=event.offer_expires_at if has_driver else None,
            match_number=event.match_number,
            matched_at=event.matched_at,
            on_trip_ping_at=event.started_at if by_ping or hold_phase == "trip" else None,
            started_at=event.started_at,
            boarded_at=event.started_at,
            priced=is_priced,
            surge=event.surge,
            tariff=tariff,
            extras=extras,
            trip=straight_trip((event.latitude, event.longitude), request.dropoff, rules.pickup_speed_kmh),
            quoted_fare_cents=event.quoted_fare_cents,
            is_quoted_for_later=event.status == "scheduled"
            and event.quote_id is not None
            and event.surge == 1,
            untariffed_currency=None if tariff else rules.only_currency,
            ended_at=event.ended_at,
            trip_ms=event.trip_duration_s and event.trip_duration_s * 1000,
            receipt=replace(receipt, fare_cents=event.fare_cents if is_given else None)
            if event.action == "complete"
            else None,
            fare_given_by="operator" if event.fare_source == "operator" else "driver",
        )
