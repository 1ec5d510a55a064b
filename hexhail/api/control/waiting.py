"""Why a ride has no car yet. A search that finds nobody makes no event, so this looks for itself."""

from collections import Counter

from msgspec import to_builtins

from hexhail.api.backend import Backend
from hexhail.api.control.cars import cars_around, endangers_reservation, fits, is_busy, seats_needed
from hexhail.api.control.events import former_drivers
from hexhail.api.refusals import RefusalError
from hexhail.readmodels.rides import Record
from processors.plans import is_licensed
from processors.rules import Rules, to_ms
from processors.schema.inquiries import CountInquiry, CountReply


def widens_at(ride: Record, events: list[Record], rules: Rules) -> int:
    """A ride that has lost its driver begins its search anew."""
    anew = (event["at"] for event in events if event["type"] == "requested" and event["reason"])
    began_at: int = max(ride["receivedAt"], ride.get("searchAt") or 0, *anew)
    return began_at + to_ms(rules.widen_after_s)


async def search_now(backend: Backend, ride: Record, events: list[Record], now_ms: int) -> Record | None:
    """The cars within `max_pickup_m`, by what a search makes of them. None if no matcher answers."""
    excluded = [*former_drivers(ride, events), *(ride.get("excludedDriverIds") or ())]
    needs = ride.get("requires") or [], seats_needed(ride)
    pickup, inquirer = (ride["latitude"], ride["longitude"]), backend.inquirer
    asked = CountInquiry(inquirer.reply_to, pickup, ride["product"], *needs, excluded)
    try:
        counts: Record = to_builtins((await inquirer.ask(asked, CountReply)).counts)
    except RefusalError:
        return None
    return counts | await _hindered(backend, ride, excluded, now_ms) if counts["candidates"] else counts


async def _hindered(backend: Backend, ride: Record, excluded: list[str], now_ms: int) -> Record:
    """A matcher's count takes no notice of licences and reservations, though its searches do."""
    pickup = ride["latitude"], ride["longitude"]
    locality, counts = backend.follower.policy().city_at(pickup), Counter[str]()
    async for some in backend.pacer.slices(await cars_around(backend, pickup, locality.rules.max_pickup_m)):
        for metres, ping in some:
            driver = backend.drivers.of(ping.driver_id)
            if (
                ping.driver_id in excluded
                or driver.is_suspended
                or is_busy(backend, ping)
                or not fits(ping, ride)
            ):
                continue
            if not is_licensed(driver.profile, locality, now_ms):
                counts["unlicensed"] += 1
            elif endangers_reservation(driver, ride, metres, locality.rules, now_ms):
                counts["reserved"] += 1
            else:
                counts["candidates"] += 1
    return {"candidates": 0, **counts} if counts.keys() - {"candidates"} else {}
