"""Makes each driver's plan agree with the rides. The rides then tell the stops again themselves."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from processors import sharing
from processors.dispatcher.ride.bookings import stops_ahead
from processors.dispatcher.ride.context import watch_of
from processors.dispatcher.ride.stages import Held, status_of
from processors.dispatcher.ride.state import Ride
from processors.policy.policy import Policy
from processors.schema.commands import Claim, Command, DriverChanged, Grant, Refusal, Release
from processors.schema.drivers import Booking, Driver, Handover, Share, Stop


class _Wanted(NamedTuple):
    token: int
    ride_id: str
    after_ride_id: str | None
    share: Share | None


class Drivers:
    def __init__(self, policy: Policy, now_ms: int) -> None:
        self._policy, self._now_ms = policy, now_ms
        self.stored: dict[str, Driver] = {}
        self.grants: list[Grant] = []
        """Those that no dispatcher has read yet."""
        self.last_claim_number = 0
        """The highest among the unread claims and their answers."""
        self._released: Counter[str] = Counter()
        """By driver, the highest token in such a release. It would end a new booking with that token."""
        self._known_to_zones: Counter[str] = Counter()

    def see_unread(self, command: Command) -> None:
        if isinstance(command, (Claim, Grant, Refusal)):
            number = command.wanted.claim_number if isinstance(command, Claim) else command.claim_number
            self.last_claim_number = max(self.last_claim_number, number)
        if isinstance(command, Grant):
            self.grants.append(command)
        elif isinstance(command, Release):
            self._released[command.driver_id] = max(self._released[command.driver_id], command.token)
        elif isinstance(command, DriverChanged):
            self.see_revision_in_zone(command.driver_id, command.revision)

    def see_revision_in_zone(self, driver_id: str, revision: int) -> None:
        """A zone ignores news of any lower one, and would take the driver for busy."""
        self._known_to_zones[driver_id] = max(self._known_to_zones[driver_id], revision)

    def match_reservations(self, rides: Iterable[Ride]) -> Iterator[Ride]:
        """Gives the rides that change. One whose driver has lost its reservation will claim again."""
        for ride in rides:
            if own := ride.reserved:
                stored = self.stored.get(own.driver_id, Driver(own.driver_id)).reservations
                found = next((each for each in stored if each.ride_id == ride.request.ride_id), None)
                known = (found.claim_number, found.slot) if found else (own.claim_number, None)
                if known != (own.claim_number, own.slot):
                    own.claim_number, own.slot = known
                    ride.claims_made = max(ride.claims_made, own.claim_number)
                    yield ride

    def mend(self, rides: Mapping[str, Ride], last_tokens: Counter[str]) -> Iterator[Driver]:
        """Gives those that change."""
        wanted, tokens = defaultdict[str, list[_Wanted]](list), last_tokens | self._released
        reserved = {(each.reserved.driver_id, ride_id) for ride_id, each in rides.items() if each.reserved}
        for ride_id, ride in rides.items():
            if isinstance(ride.stage, Held):
                after_ride_id = own.chain.after_ride_id if (own := ride.stage.assignment).chain else None
                share = Share(ride.request.party, own.pooled.seats) if own.pooled else None
                wanted[own.driver_id].append(_Wanted(own.token, ride_id, after_ride_id, share))
        for grant in sorted(self.grants, key=lambda each: each.token):
            stored = self.stored.get(grant.driver_id, Driver(grant.driver_id))
            oldest_token = stored.in_hand.token if stored.in_hand else stored.last_token
            if grant.token > tokens[grant.driver_id] and grant.token >= oldest_token:
                # The ride will take the driver or release them, so until then no other may have them.
                wanted[grant.driver_id].append(
                    _Wanted(grant.token, grant.ride_id, grant.after_ride_id, grant.share)
                )
                tokens[grant.driver_id] = grant.token
        for driver_id in sorted({*wanted, *tokens, *self.stored, *self._known_to_zones}):
            stored = self.stored.get(driver_id, Driver(driver_id))
            bookings = self._bookings(stored, sorted(wanted[driver_id], key=lambda each: each.token), rides)
            kept = {each.ride_id for each in bookings if stored.booking_with(each.token)}
            stops = [each for each in stored.stops if each.ride_id in kept]
            last_token = max([stored.last_token, tokens[driver_id], *(each.token for each in bookings)])
            mended = replace(stored, bookings=bookings, stops=stops, last_token=last_token)
            mended.set_out = stored.set_out if stops else None
            if mended.is_pooled and len(kept) < len(bookings):
                mended.stops, mended.set_out = self._shared_stops(mended, rides), None
            mended.reservations = [
                each for each in stored.reservations if (driver_id, each.ride_id) in reserved
            ]
            if mended != stored or stored.revision < self._known_to_zones[driver_id]:
                # A time, so that it is higher than any revision that was lost.
                mended.revision = max(stored.revision, self._known_to_zones[driver_id], self._now_ms) + 1
                yield mended

    def _bookings(self, stored: Driver, wanted: list[_Wanted], rides: Mapping[str, Ride]) -> list[Booking]:
        """Keeps the newest booking, with the live ride that it follows, or with those that share its car."""
        if not wanted:
            return []
        if (newest := wanted[-1]).share:
            shared = {each.ride_id: each for each in wanted if each.share}
            plan = sorted(shared.values(), key=lambda each: each.token)
        else:
            followed = [each for each in wanted if each.ride_id == newest.after_ride_id]
            plan = [*followed[-1:], newest]
        bookings = []
        for token, ride_id, _, share in plan:
            rules = self._policy.under(rides[ride_id].terms) if ride_id in rides else self._policy.rules
            known, new = (
                stored.booking_with(token),
                Booking(ride_id, token, "offered", watch_of(rules), share=share),
            )
            bookings.append(known if known and known.ride_id == ride_id else new)
        if plan[0].after_ride_id and bookings[0].handover is None and bookings[0].state != "aboard":
            bookings[0] = replace(bookings[0], handover=Handover(0))
        return bookings

    def _shared_stops(self, driver: Driver, rides: Mapping[str, Ride]) -> list[Stop]:
        """In the order with which the newest ride was granted, since that order kept every promise."""
        stops, order = list[Stop](), list[str]()
        for booking in driver.bookings:
            ride = rides.get(booking.ride_id)
            if ride and isinstance(ride.stage, Held) and ride.holds(driver.driver_id, booking.token):
                own = ride.stage.assignment
                stops += stops_ahead(ride, own.driver.promise, status_of(ride.stage) == "started")
                order = own.pooled.stop_order if own.pooled else []

        def place_of(stop: Stop) -> tuple[int, int]:
            places = [at for at, ride_id in enumerate(order) if ride_id == stop.ride_id] or [len(order)]
            return places[0 if stop.kind == "pickup" else -1], stop.latest_at

        stops = sharing.within_seats(driver, sorted(stops, key=place_of))
        return stops and sharing.with_legs(
            stops[0].point, stops, {}, sharing.ms_per_m(self._policy.city_at(stops[0].point).rules)
        )
