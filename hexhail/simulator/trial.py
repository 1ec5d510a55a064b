"""What sets a measured run apart: cars take the time that real ones would, and do nothing unasked."""

import random
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

SELDOM_MS = 600_000
"""The time between the pings of a car that stands still, or whose position no search can use."""
_BANDS = 10
_TRIMMED = 0.01
"""The share of drives dropped at each end of a band. Their meters were left running, or stopped at once."""


class Surprises:
    """How real drives differed from their estimates. Short drives differ most, so lengths have bands."""

    def __init__(self, estimated_and_real_s: Iterable[tuple[float, float]]) -> None:
        drives = sorted((estimate, real / estimate) for estimate, real in estimated_and_real_s if estimate)
        size = max(1, -(-len(drives) // _BANDS))
        bands = [drives[first : first + size] for first in range(0, len(drives), size)] or [[(0, 1)]]
        self._from_s = [band[0][0] for band in bands[1:]]
        self._ratios = []
        for band in bands:
            cut = int(len(band) * _TRIMMED)
            self._ratios.append(sorted(ratio for _, ratio in band)[cut : len(band) - cut])

    def real_s(self, estimated_s: float, chance: random.Random) -> float:
        return estimated_s * chance.choice(self._ratios[bisect(self._from_s, estimated_s)])


class Trial(NamedTuple):
    """Free cars stand where they stopped, and no trip is cut short at the end."""

    surprises: Surprises
    trip_ping_ms: int = SELDOM_MS
