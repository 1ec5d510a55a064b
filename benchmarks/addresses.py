"""Search by name and address over HTTP, key by key, in made-up cities."""

import random
import time
from collections.abc import Iterator
from itertools import accumulate, product
from math import cos, radians
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import urlopen

from benchmarks.load import World
from benchmarks.proximity import at_rate
from harness.rig import Rig, memory_mb
from partitioners.cells import Point
from processors.places.place import Place, place_record
from topology.kafka.sender import Sender

RATES = (20, 100)
_PLACES_PER_CITY = 200_000
_HOUSES_PER_STREET = 100
_HOUSE_DEGREES, _CITY_RADIUS_M = 0.00015, 9000
_NAMED_SHARE = 0.2
_ROADS = {"Street": "St", "Avenue": "Ave", "Road": "Rd", "Boulevard": "Blvd", "Place": "Pl"}
_SIDES = {"West": "W", "East": "E", "North": "N", "South": "S"}
_SHORT = _ROADS | _SIDES
_TRADES = "Cafe Market School Hotel Pharmacy Station Bank Church Restaurant Park"
_SYLLABLES = "ma ri son ber lin ton sa vi co ed wood ham al gre fo pe du ka nor st"


class Gazetteer:
    """Some words are far more common than others, and most addresses share "Street" or "Avenue"."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._random = random.Random(1)
        self._world = World(0, cities=max(1, size // _PLACES_PER_CITY), radius_m=_CITY_RADIUS_M)
        self._words = ["".join(parts).title() for parts in product(_SYLLABLES.split(), repeat=3)]
        self._random.shuffle(self._words)
        self._weights = [*accumulate(1 / rank for rank in range(1, len(self._words) + 1))]
        self._sample: list[Place] = []

    def places(self) -> Iterator[Place]:
        chance = self._random
        for street in range(self._size // _HOUSES_PER_STREET):
            name, city = self._street_name(), street % len(self._world.centres)
            (latitude, longitude), runs_north = self._world.place(city), chance.random() < 0.5
            first, postcode = (
                chance.choice((1, 1, 101, 301, 1201)),
                10_000 + 100 * city + chance.randrange(40),
            )
            for house in range(_HOUSES_PER_STREET):
                along, is_named = house * _HOUSE_DEGREES, chance.random() < _NAMED_SHARE
                place = Place(
                    placeId=f"place-{street}-{house}",
                    latitude=round(latitude + along * runs_north, 7),
                    longitude=round(longitude + along * (not runs_north) / cos(radians(latitude)), 7),
                    name=f"{self._word()} {chance.choice(_TRADES.split())}" if is_named else None,
                    address=f"{first + house} {name}, {self._words[-1 - city]}, {postcode}",
                )
                if house == street % _HOUSES_PER_STREET:
                    self._sample.append(place)
                yield place

    def keystrokes(self) -> Iterator[tuple[str, Point]]:
        """Every beginning of one name or address after another, from somewhere in its city or another."""
        chance = self._random
        while True:
            place = chance.choice(self._sample)
            text = place["name"] or (place["address"] or "").partition(",")[0]
            if chance.random() < 0.5:
                text = " ".join(_SHORT.get(word, word) for word in text.split())
            is_local = chance.random() < 0.8
            near = place["latitude"] + chance.gauss(0, 0.02), place["longitude"] + chance.gauss(0, 0.02)
            point = near if is_local else self._world.place(chance.randrange(self._size))
            yield from ((text[:length], point) for length in range(1, len(text) + 1))

    def _street_name(self) -> str:
        (road,) = self._random.choices([*_ROADS], (10, 5, 3, 1, 1))
        if self._random.random() < 0.3:
            return f"{self._random.choice([*_SIDES])} {self._random.randrange(4, 200)}th {road}"
        return f"{self._word()} {road}"

    def _word(self) -> str:
        return self._random.choices(self._words, cum_weights=self._weights)[0]


def _is_indexing(api_url: str) -> bool:
    try:
        urlopen(f"{api_url}places/search?q=a", timeout=30).close()
    except HTTPError as error:
        with error:
            if error.code != 503:
                raise
        return True
    return False


def search(rig: Rig, size: int) -> Iterator[str]:
    gazetteer, sender = Gazetteer(size), Sender(rig.settings)
    sender.send(map(place_record, gazetteer.places()))
    sender.flush(60)
    began_at, (api,) = time.monotonic(), rig.start("api")
    yield f"{size:,} places; a new API is ready after {time.monotonic() - began_at:.0f} s"
    while _is_indexing(api.settings.api_url):
        time.sleep(0.5)
    yield f"it can search after {time.monotonic() - began_at:.0f} s"
    paths = (
        "/places/search?" + urlencode({"q": text, "latitude": latitude, "longitude": longitude})
        for text, (latitude, longitude) in gazetteer.keystrokes()
    )
    # Each query begins the text of a place, so an empty answer counts as a failure.
    yield from (at_rate(api, paths, per_s, [], lambda body: body.endswith(b"}]}")) for per_s in RATES)
    disk_mb = sum(file.stat().st_size for file in api.settings.state_dir.rglob("place-index.*")) / 1e6
    yield f"{memory_mb(api.pid):.0f} MB of memory; {disk_mb:.0f} MB in the index"
