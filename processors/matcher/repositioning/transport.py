"""How many cars should go from where to where."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import linprog
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from partitioners.cells import cell_to_point, point_to_vector

_SOURCES_PER_TARGET = 12


def plan_moves(
    spare: Mapping[int, int], short: Mapping[int, int], reach_m: float
) -> list[tuple[int, int, int]]:
    """Gives each move's source area, target area and cars. A moved car gains `reach_m` less its drive."""
    sources, targets = [*spare], [*short]
    if not (sources and targets):
        return []
    tree = KDTree([point_to_vector(*cell_to_point(area)) for area in sources])
    metres, nearest = tree.query(
        [point_to_vector(*cell_to_point(area)) for area in targets],
        k=range(1, _SOURCES_PER_TARGET + 1),
        distance_upper_bound=reach_m,
    )
    to, rank = np.nonzero(np.isfinite(metres))
    if not (ways := len(to)):
        return []
    origin = nearest[to, rank]
    limits = csr_array(
        (np.ones(2 * ways), (np.r_[origin, len(sources) + to], np.tile(np.arange(ways), 2))),
        (len(sources) + len(targets), ways),
    )
    # With whole supplies and demands, the corners of a transport problem are whole too.
    plan = linprog(metres[to, rank] - reach_m, limits, [*spare.values(), *short.values()], method="highs-ds")
    cars = np.rint(plan.x).astype(int) if plan.success else np.zeros(ways, int)
    return [(sources[origin[way]], targets[to[way]], int(cars[way])) for way in np.flatnonzero(cars)]
