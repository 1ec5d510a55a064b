"""Fits the factors by area and by hour to what the curve leaves unexplained."""

from collections import Counter
from collections.abc import Sequence
from math import exp

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from partitioners.cells import Point
from topology.roads.correction import STRETCHES, AreaFactors, Congestion, areas_of

FEWEST_IN_AN_HOUR = 100
_SIZES = {"level": 100, "hour": 1, "leaving": 0.3, "crossing": 1 / STRETCHES, "reaching": 0.3}
"""How large each kind of term may grow before the damping holds it back."""
_OUTLIER = 0.1
"""An error of the logarithm beyond this counts by its size, and not by its square."""
_ROUNDS = 6


def fit_congestion(
    ends: Sequence[tuple[Point, Point]], hours: Sequence[int], ratios: np.ndarray, timezone: str | None
) -> Congestion:
    """`ratios` are the real seconds divided by the curve's. Areas with few trips get factors near 1."""
    common = {hour for hour, trips in Counter(hours).items() if trips >= FEWEST_IN_AN_HOUR}
    by_hour = common if timezone and len(common) > 1 else set()
    terms = [
        [*_terms_of(*trip), *([("hour", hour)] if hour in by_hour else [])]
        for trip, hour in zip(ends, hours, strict=True)
    ]
    factors = _solve(terms, np.log(ratios))
    areas = {
        area: AreaFactors(*(factors.get((kind, area), 1) for kind in AreaFactors._fields))
        for kind, area in factors
        if kind in AreaFactors._fields
    }
    hourly = {hour: factors["hour", hour] for hour in sorted(by_hour)}
    return Congestion(factors["level", 0], areas, hourly, timezone or "UTC")


def _terms_of(start: Point, end: Point) -> list[tuple[str, int]]:
    first, *crossed, last = areas_of(start, end)
    return [("level", 0), ("leaving", first), *(("crossing", area) for area in crossed), ("reaching", last)]


def _solve(terms: list[list[tuple[str, int]]], logs: np.ndarray) -> dict[tuple[str, int], float]:
    """Damped least squares, weighted anew in each round so that a meter left running cannot pull it."""
    columns: dict[tuple[str, int], int] = {}
    rows, places, sizes = zip(
        *(
            (row, columns.setdefault(term, len(columns)), _SIZES[term[0]])
            for row, trip in enumerate(terms)
            for term in trip
        ),
        strict=True,
    )
    design, weights = csr_array((sizes, (rows, places))), np.ones(len(logs))
    for _ in range(_ROUNDS):
        fit = lsqr(design * weights[:, None], logs * weights, damp=1)[0]
        weights = np.maximum(np.abs(design @ fit - logs) / _OUTLIER, 1) ** -0.5
    return {term: round(exp(fit[column] * _SIZES[term[0]]), 4) for term, column in columns.items()}
