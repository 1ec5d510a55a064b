"""Cities with rules of their own."""

import random
from itertools import count

import pytest

from harness.territory import box
from partitioners.cells import point_at, point_to_cell
from processors.policy.discs import Disc, disc_around
from processors.policy.policy import Policy, plan_of
from processors.policy.reach import PolicyPartitioner
from processors.rules import Rules
from tests.partitioners import globe
from tests.processors.company import HERE, Company
from tests.processors.matcher.matching import Matching
from tests.shapes import is_in_box

FAR = 49.19, 16.61
CROWNS = {"default": {"currency": "CZK", "base_cents": 4000}}


def city(centre, radius_km, **rules):
    return {"timezone": "UTC", "centre": centre, "radius_km": radius_km} | rules


@pytest.mark.parametrize("seed", range(6))
def test_the_nearest_is_found_within_each_pickups_own_radius_at_any_edge(seed):
    chance = random.Random(seed)
    centre = chance.choice([HERE, FAR, (-16.8, 179.9), (78.2, 15.6)])
    ring, middle = box(point_at(centre, 270, 3000), 3000), point_at(centre, 90, 2500)
    radii_m = dict(zip(["west", "east", None], chance.sample([500, 2000, 9000], 3), strict=True))
    cluster = Matching(
        shapes={"west": [[ring]]},
        cities={
            "west": {"timezone": "UTC", "boundary": "west", "max_pickup_m": radii_m["west"]},
            "east": city(middle, 2.4, max_pickup_m=radii_m["east"]),
        },
        max_pickup_m=radii_m[None],
        region_resolution=chance.choice([5, 6, 7]),
        max_candidates=200,
        partitions=32,
        workers=8,
    )
    drivers = {f"d{number}": globe.within(chance, centre, 14_000) for number in range(200)}
    cluster.pings([{"driverId": name, "lat": at[0], "lon": at[1]} for name, at in drivers.items()])
    seen = set()

    for _ in range(80):
        pickup = globe.within(chance, centre, 7000)
        name = "west" if is_in_box(ring, pickup) else None
        name = "east" if globe.haversine_m(pickup, middle) <= 2400 else name
        near = sorted((globe.haversine_m(pickup, at), driver) for driver, at in drivers.items())
        proposal = cluster.search(pickup)
        assert proposal.request.city == name
        assert [each.driver_id for each in proposal.candidates] == [
            driver for metres, driver in near if metres <= radii_m[name]
        ]
        seen.add(name)
    assert seen == radii_m.keys()


def test_a_wide_radius_copies_only_the_pings_that_it_can_reach():
    def copies(around, **rules):
        chance, partitioner = (
            random.Random(1),
            PolicyPartitioner(Policy(rules := Rules(**rules), plan_of(rules)), {}),
        )
        cells = (point_to_cell(*globe.within(chance, around, 20_000)) for _ in range(200))
        return sum(len(partitioner.cell_to_route(cell)) for cell in cells)

    rural = {"cities": {"rural": city(FAR, 40, max_pickup_m=15_000)}}
    dense = {"cities": {"dense": city(HERE, 60, max_pickup_m=2000)}, "max_pickup_m": 15_000}

    assert copies(HERE, **rural) == copies(HERE, **dense) == copies(HERE) < copies(HERE, max_pickup_m=15_000)
    assert copies(FAR, **rural) == copies(FAR, max_pickup_m=15_000)


def test_pings_deep_in_one_of_many_cities_are_routed_by_its_radius_alone(monkeypatch):
    centres = [(lat, lon) for lat in range(30, 50) for lon in range(25)]
    cities = {f"c{n}": city(at, 30, max_pickup_m=1000 * (1 + n % 10)) for n, at in enumerate(centres)}
    partitioner, chance = PolicyPartitioner(Policy(Rules(cities=cities)), {}), random.Random(1)
    walked_m, touches, looks = [], Disc.touches, count()
    monkeypatch.setattr(partitioner, "route_within", lambda _, radius_m: walked_m.append(radius_m) or (0,))
    monkeypatch.setattr(Disc, "touches", lambda *given: next(looks) >= 0 and touches(*given))

    for centre in centres:
        partitioner.cell_to_route(point_to_cell(*globe.within(chance, centre, 10_000)))

    assert walked_m == [each["max_pickup_m"] for each in cities.values()]
    assert next(looks) < len(centres) * len(cities) / 5


def test_the_pickup_decides_mode_and_currency():
    company = Company(cities={"brno": city(FAR, 40, mode="offer", tariffs=CROWNS)})
    company.park("here", HERE)
    company.park("there", FAR)

    rides = company.request("a", HERE), company.request("b", FAR)

    assert [(each["city"], each["type"], each["currency"]) for each in rides] == [
        (None, "matched", "USD"),
        ("brno", "offered", "CZK"),
    ]


def test_a_driver_between_two_cities_serves_one_ride():
    west, east = point_at(HERE, 270, 1000), point_at(HERE, 90, 1000)
    company = Company(cities={"west": city(west, 0.9, mode="offer"), "east": city(east, 0.9)})
    company.park("d")

    assert [company.request(*each)["driverId"] for each in (("a", west), ("b", east))] == ["d", None]


def test_a_ride_keeps_the_policy_that_it_opened_with():
    company = Company(cities={"brno": city(FAR, 40, mode="offer", tariffs=CROWNS)})
    company.request("before", FAR)

    company.publish(cities={"brno": city(FAR, 40, search_timeout_s=5)})
    company.wait(10)
    company.park("d1", FAR)
    company.park("d2", FAR)

    rides = company.ride("before"), company.request("after", FAR)
    assert [(each["type"], each["currency"]) for each in rides] == [("offered", "CZK"), ("matched", "USD")]


@pytest.mark.parametrize(
    "parts",
    [
        [(10, 50, 10.1, 50.1)],
        [(-170, 60, 0, 85)],
        [(179.9, -17, 180, -16.9), (-180, -17, -179.8, -16.8)],
        [(-179, -10, 179, 10)],
        [(-100, 0, -99, 1), (-1, 0, 1, 1), (100, 0, 101, 1)],
    ],
)
def test_the_disc_around_a_shape_holds_all_of_it(parts):
    disc = disc_around([[[(w, s), (e, s), (e, n), (w, n), (w, s)]] for w, s, e, n in parts])

    for w, s, e, n in parts:
        steps = [each / 10 for each in range(11)]
        assert all(disc.touches((s + (n - s) * y, w + (e - w) * x), 0.01) for x in steps for y in steps)
    assert (disc.radius_m < 30_000) == (parts[0][0] > 0)
