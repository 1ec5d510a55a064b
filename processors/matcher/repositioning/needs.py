"""Which areas are short of free cars and which can spare some, by the requests of the last minutes."""

from collections import OrderedDict, defaultdict
from collections.abc import Mapping
from math import ceil
from typing import NamedTuple

from partitioners.cells import AREA_RESOLUTION, cell_to_ancestor

WINDOW_MS = 600_000
MAX_RIDERS = 50_000
_COVER = 0.3
"""An area wants free cars for this share of the window's requests, which is those of three minutes."""


class _Asked(NamedTuple):
    at: int
    product: str
    area: int
    cell: int


class RecentRiders:
    """Each rider counts once, in the area of their latest request."""

    def __init__(self) -> None:
        self._oldest_first: OrderedDict[str, _Asked] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._oldest_first)

    def add(self, rider_id: str, product: str, cell: int, at: int) -> None:
        self._oldest_first[rider_id] = _Asked(at, product, cell_to_ancestor(cell, AREA_RESOLUTION), cell)
        self._oldest_first.move_to_end(rider_id)
        if len(self._oldest_first) > MAX_RIDERS:
            self._oldest_first.popitem(last=False)

    def pickups(self, now_ms: int) -> dict[str, dict[int, list[int]]]:
        """The pickups' cells, by product and area. It forgets requests dated outside the window."""
        riders = self._oldest_first
        while riders and abs(now_ms - next(iter(riders.values())).at) > WINDOW_MS:
            riders.popitem(last=False)
        cells: defaultdict[str, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for at, product, area, cell in riders.values():
            if abs(now_ms - at) <= WINDOW_MS:
                cells[product][area].append(cell)
        return {product: dict(by_area) for product, by_area in cells.items()}


def spare_and_short(
    riders: Mapping[int, int], free: Mapping[int, int]
) -> tuple[dict[int, int], dict[int, int]]:
    """The spare and the missing cars by area. If cars are scarce, each area wants only its share."""
    cover = min(_COVER, sum(free.values()) / max(sum(riders.values()), 1))
    spare = {area: cars - ceil(cover * riders.get(area, 0)) for area, cars in free.items()}
    short = {area: round(cover * asked) - free.get(area, 0) for area, asked in riders.items()}
    return {area: cars for area, cars in spare.items() if cars > 0}, {
        area: cars for area, cars in short.items() if cars > 0
    }
