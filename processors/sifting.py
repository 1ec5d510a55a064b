"""The nearest drivers who pass a test that the index cannot make."""

from collections.abc import Callable
from typing import NamedTuple

from processors.kernel import Found

Fitness = Callable[[Found], bool]
_PassedOver = tuple[int, int, int, int]


class Sifted(NamedTuple):
    found: list[Found]
    passed_over: _PassedOver
    unfit: list[str]
    """The drivers whom the index gave, and who did not fit."""


def sift(
    nearest: Callable[[int], tuple[list[Found], _PassedOver]], wanted: int, fits: Fitness | None
) -> Sifted:
    """Asks `nearest` for more drivers until enough of them fit, or there are no more."""
    most = wanted
    while True:
        found, passed_over = nearest(most)
        if fits is None:
            return Sifted(found, passed_over, [])
        unfit = {each.driver_id: None for each in found if not fits(each)}
        if len(found) < most or len(found) - len(unfit) >= wanted:
            return Sifted(
                [each for each in found if each.driver_id not in unfit][:wanted], passed_over, [*unfit]
            )
        most *= 4
