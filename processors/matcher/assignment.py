"""Who gets which car, when rides are solved together."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment


def assign(costs: Sequence[Mapping[str, float]]) -> list[str | None]:
    """Takes each ride's cost for each of its drivers, and returns each ride's driver.

    Serves as many rides as possible. Among such choices, takes the one with the least total cost.
    """
    drivers = list(dict.fromkeys(driver for ride in costs for driver in ride))
    chosen: list[str | None] = [None] * len(costs)
    if not drivers:
        return chosen
    column_of = {driver: column for column, driver in enumerate(drivers)}
    every = [cost for ride in costs for cost in ride.values()]
    # The cost of a pair that is not allowed. It is so high that no saving on other pairs can outweigh it.
    barred = max(every) + (max(every) - min(every) + 1) * len(costs)
    matrix = np.full((len(costs), len(drivers)), barred)
    for row, ride in enumerate(costs):
        matrix[row, [column_of[driver] for driver in ride]] = list(ride.values())
    for row, column in zip(*linear_sum_assignment(matrix), strict=True):
        if drivers[column] in costs[row]:
            chosen[row] = drivers[column]
    return chosen
