"""What the booking form must know before it books: the pickup's rules and cars, and the rider's rides."""

from collections import Counter

from hexhail.api.backend import Backend
from hexhail.api.control.cars import cars_around, fits
from hexhail.readmodels.rides import Record
from partitioners.cells import Point, cell_to_ancestor, cell_to_ring, point_to_cell
from processors.schema.fields import LAST_MS
from processors.schema.inputs import DEFAULT_PRODUCT

_MOST_PRODUCTS = 30
_MOST_RIDES, _MOST_SPELLINGS = 200, 5
_OF_A_RIDE = "rideId", "riderId", "status", "reason", "receivedAt", "pickupAt", "endedAt", "city"
_BLOCK_RESOLUTION, _BLOCKS_AROUND = 7, 10
"""The store knows which cells of this resolution hold places. So many steps are about 20 km."""


async def pickup_at(backend: Backend, point: Point, seats: int, earlier: Record) -> Record:
    """Its city and zone, and each product's cars in range or in its queue, most first.

    `fitting` counts those that have the seats, and that suit the `earlier` ride that is booked again.
    """
    locality, nearby = backend.follower.policy().at(point), backend.free_drivers.nearby
    pings = {
        ping.driver_id: ping for _, ping in await cars_around(backend, point, locality.rules.max_pickup_m)
    }
    queued = backend.queues.of(locality.zone or "")
    pings |= {driver_id: ping for driver_id, _ in queued if (ping := backend.positions.of(driver_id))}
    cars = Counter(dict.fromkeys([DEFAULT_PRODUCT, *sorted(locality.rules.tariffs.keys() - {"default"})], 0))
    fitting, needs = Counter[str](), {"minSeats": seats, "requires": earlier.get("requires")}
    excluded = earlier.get("excludedDriverIds") or ()
    async for some in backend.pacer.slices([*pings.values()]):
        for ping in some:
            if nearby.is_suspended(ping.driver_id):
                continue
            products = ping.products or ()
            cars.update(products)
            if ping.driver_id not in excluded:
                fitting.update(each for each in products if fits(ping, needs | {"product": each}))
    return {
        "city": locality.city,
        "zone": locality.zone,
        "allowsPickups": locality.zone_policy != "no_pickup",
        "isInShadow": locality.rules.mode == "shadow",
        "isMetered": locality.rules.fare_policy == "metered",
        "leadS": locality.rules.schedule_lead_s,
        "products": [
            {"product": product, "inRange": number, "fitting": fitting[product]}
            for product, number in cars.most_common(_MOST_PRODUCTS)
        ],
    }


async def bookings_of(backend: Backend, rider_id: str) -> list[Record]:
    """The rider's latest rides, without those that were cancelled or found no car.

    A rider whose id is a phone number is the same rider in any spelling of it.
    """
    spellings = await backend.ride_lists.spellings_of(rider_id, _MOST_SPELLINGS)
    return [
        {name: ride.get(name) for name in _OF_A_RIDE}
        for spelling in dict.fromkeys([rider_id, *spellings])
        for ride in backend.rides.rides_of("rider", spelling, (LAST_MS, ""), _MOST_RIDES)
        if ride["status"] not in ("cancelled", "unmatched")
    ]


def has_places_around(backend: Backend, point: Point) -> bool:
    block, scanner = cell_to_ancestor(point_to_cell(*point), _BLOCK_RESOLUTION), backend.places.scanner(None)
    around = (each for steps in range(_BLOCKS_AROUND + 1) for each in cell_to_ring(block, steps))
    return any(map(scanner.may_hold_places, around))
