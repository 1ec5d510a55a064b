"""What the control room offers for the text that an operator types."""

import heapq
import re
import unicodedata
from collections.abc import Sequence
from typing import cast

from hexhail.api.backend import Backend
from hexhail.api.control.drivers import named
from hexhail.readmodels.rides import Record
from processors.places.place import Place
from processors.places.ranking import entry_of, matching_text, with_plain_addresses

MOST_PLACES = 6
_MOST_DRIVERS = 20
_NO_LETTERS = re.compile(r"[\W_]+")


def place_choices(query: str, places: Sequence[Place]) -> list[Record]:
    """`foundAs` is the other name by which a place was found."""
    choices = []
    for place in [*with_plain_addresses(query, places)][:MOST_PLACES]:
        text = matching_text(query, entry := entry_of(place))
        choices.append(
            cast(Record, place) | {"foundAs": None if text in (entry.name, entry.address) else text}
        )
    return choices


async def drivers_called(backend: Backend, text: str) -> list[Record]:
    """The drivers who have each word of the text in their name or plate. The closest matches come first."""
    if not (words := [word for word in map(_letters, text.split()) if word]):
        return []
    found = []
    async for some in backend.pacer.slices([*backend.drivers.with_profiles]):
        for driver_id in some:
            if profile := backend.drivers.of(driver_id).profile:
                name, plate = _letters(profile.name or ""), _letters(profile.plate or "")
                if all(word in name or word in plate for word in words):
                    found.append(("".join(words) not in (name, plate), driver_id))
    return [named(backend, driver_id) for _, driver_id in heapq.nsmallest(_MOST_DRIVERS, found)]


def _letters(text: str) -> str:
    """Without case, accents, spaces and punctuation."""
    return _NO_LETTERS.sub("", unicodedata.normalize("NFKD", text).casefold())
