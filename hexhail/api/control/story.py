"""A ride's events, and why it waits. The page puts them in words."""

from contextlib import suppress

from msgspec import to_builtins

from hexhail.api.backend import Backend
from hexhail.api.refusals import RefusalError
from hexhail.readmodels.rides import Record
from processors.schema.inquiries import CountInquiry, CountReply

_MOST_TOLD = 200


async def story_of(backend: Backend, ride: Record) -> Record:
    events, driver_id = _events(backend, ride), ride["driverId"]
    is_searching = ride["status"] == "requested" and ride["sequence"] and driver_id is None
    has_car = driver_id is not None and not ride["endedAt"]
    if has_car:
        await backend.positions.catch_up()
    ping = backend.positions.of(driver_id) if has_car else None
    policy = backend.follower.policy()
    # The ride of an erased rider has no pickup.
    rules = (
        policy.city_at((ride["latitude"], ride["longitude"])).rules if ride["riderId"] else backend.settings
    )
    return {
        "ride": ride,
        "events": events,
        "search": await _search_now(backend, ride, events) if is_searching else None,
        # A ride with no tariff names its currency only once it has an amount.
        "currency": ride["currency"] or rules.only_currency,
        "rangeM": rules.max_pickup_m,
        "car": ping and [ping.latitude, ping.longitude],
        "isSilent": has_car and ping is None and backend.positions.is_current,
    }


def former_drivers(backend: Backend, ride: Record) -> set[str]:
    """The drivers who have declined or left the ride. Its searches pass over them."""
    return _named_in(_events(backend, ride)) - {ride["driverId"]}


def _events(backend: Backend, ride: Record) -> list[Record]:
    """The ride's last events. A rejection may have come after the ride's last change."""
    return backend.rides.events(ride, max(0, ride["sequence"] - _MOST_TOLD), 2 * _MOST_TOLD)


def _named_in(events: list[Record]) -> set[str]:
    return {event["driverId"] for event in events} - {None}


async def _search_now(backend: Backend, ride: Record, events: list[Record]) -> Record | None:
    """A search that finds nobody makes no event, so a matcher is asked. None if it does not answer."""
    excluded = [*_named_in(events), *(ride.get("excludedDriverIds") or ())]
    needs = ride.get("requires") or [], ride.get("minSeats") or 0
    pickup, inquirer = (ride["latitude"], ride["longitude"]), backend.inquirer
    asked = CountInquiry(inquirer.reply_to, pickup, ride["product"], *needs, excluded)
    with suppress(RefusalError):
        return dict(to_builtins((await inquirer.ask(asked, CountReply)).counts))
    return None
