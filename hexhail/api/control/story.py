"""A ride's events, and why it waits. The page puts them in words."""

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import is_silent, licence_trouble, named, with_name
from hexhail.api.control.events import events_of, reserved_driver
from hexhail.api.control.waiting import search_now, widens_at
from hexhail.api.plans import car_of
from hexhail.readmodels.rides import Record


async def story_of(backend: Backend, ride: Record, now_ms: int) -> Record:
    events, driver_id = events_of(backend, ride), ride["driverId"]
    reserved = reserved_driver([event for event in events if event["sequence"] <= ride["sequence"]])
    awaits_somebody = driver_id or reserved or ride.get("broadcastTo")
    is_searching = ride["status"] == "requested" and ride["sequence"] and not awaits_somebody
    has_car = driver_id is not None and not ride["endedAt"]
    if has_car:
        await backend.positions.catch_up()
    ping = backend.positions.of(driver_id) if has_car else None
    policy, pickup = backend.follower.policy(), (ride["latitude"], ride["longitude"])
    # The ride of an erased rider has no pickup.
    locality = policy.localities[None] if None in pickup else policy.city_at(pickup)
    rules, driven_at = locality.rules, max(now_ms, ride["pickupAt"] or 0)
    is_quiet = has_car and is_silent(backend, backend.positions.known(driver_id), locality.city, now_ms)
    has_started = ride["status"] == "started"
    return {
        "ride": _with_names(backend, ride) | {"reserved": reserved and named(backend, reserved)},
        "events": [_with_names(backend, event) for event in events],
        "search": await search_now(backend, ride, events, now_ms) if is_searching else None,
        # A ride with no tariff names its currency only once it has an amount.
        "currency": ride["currency"] or rules.only_currency,
        "rangeM": rules.max_pickup_m,
        "widestM": rules.widest_m,
        "widensAt": widens_at(ride, events, rules),
        "car": ping and [ping.latitude, ping.longitude],
        "etaS": car_of(backend, ride["rideId"], has_started, ping)["etaS"] if ping and not is_quiet else None,
        "isSilent": is_quiet,
        "licence": licence_trouble(backend.drivers.of(driver_id).profile, locality, driven_at)
        if has_car
        else None,
        "isInShadow": rules.mode == "shadow",
    }


def _with_names(backend: Backend, record: Record) -> Record:
    offered = record.get("broadcastTo")
    return with_name(backend, record) | {
        "broadcastTo": offered and [named(backend, each) for each in offered]
    }
