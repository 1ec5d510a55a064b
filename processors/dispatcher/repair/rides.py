"""Restores missing rides, and takes back the questions whose answers may be lost."""

from collections.abc import Iterable, Iterator, Mapping

from processors.dispatcher.repair.ledger import Ledger
from processors.dispatcher.ride.stages import Admitting, Broadcast, Ended, Hailing, Looking, Searching
from processors.dispatcher.ride.state import Ride, Timer
from processors.dispatcher.rider import RIDER, Rider
from processors.schema.commands import RIDER_KEY, Action
from processors.schema.drivers import Driver
from processors.schema.records import Outgoing
from processors.schema.topics import RIDE_STATE


def missing_rides(
    stored: Mapping[str, Ride], ledger: Ledger, drivers: Mapping[str, Driver], last_claim_number: int
) -> Iterator[Ride]:
    """Their claims count on from `last_claim_number`, so that no old claim's answer fits a new one."""
    aboard = {
        each.ride_id for driver in drivers.values() for each in driver.bookings if each.has_pinged_on_trip
    }
    for ride_id, told in ledger.rides.items():
        if ride_id not in stored:
            ride = ledger.to_ride(told, ride_id in aboard)
            ride.claims_made = last_claim_number
            yield ride


def awaits_answer(ride: Ride) -> bool:
    return isinstance(ride.stage, Admitting) or any(not claim.is_standing for claim in ride.claims.values())


def ask_anew(ride: Ride, now_ms: int) -> list[Action]:
    """Gives the actions that must be sent again: an operator's `assign`, and the accepts of a broadcast."""
    unjudged = [each.action for each in ride.claims.values() if each.action]
    if isinstance(ride.stage, Broadcast):
        unjudged, ride.stage.early_actions = unjudged + ride.stage.early_actions, []
    identities = {each.identity for each in unjudged}
    ride.action_ids = [each for each in ride.action_ids if each not in identities]
    ride.claims = {}
    if isinstance(ride.stage, Hailing):
        ride.timers[Timer.ASK_AGAIN] = now_ms
    elif isinstance(ride.stage, Looking):
        ride.stage, ride.timers[Timer.ASK_AGAIN] = Searching(is_standing=ride.stage.is_standing), now_ms
    return unjudged


def mend_riders(rides: Iterable[Ride], stored: Mapping[bytes, bytes]) -> Iterator[Outgoing]:
    live: dict[bytes, list[str]] = {key: [] for key in stored}
    for ride in rides:
        if ride.is_counted and ride.request.rider_id and not isinstance(ride.stage, Ended):
            live.setdefault(RIDER_KEY + ride.request.rider_id.encode(), []).append(ride.request.ride_id)
    for key, ride_ids in live.items():
        if (value := RIDER.encode(Rider(ride_ids)) if ride_ids else None) != stored.get(key):
            yield Outgoing(RIDE_STATE, key, value)
