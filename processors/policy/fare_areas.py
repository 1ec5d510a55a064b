"""Tells which fare areas hold a point. Unlike zones, they may overlap."""

from collections.abc import Iterable, Mapping, Sequence

from partitioners.cells import Point
from processors.kernel import Boundaries


class FareAreaIndex:
    def __init__(self, rings: Mapping[str, Sequence[Sequence[tuple[float, float]]]]) -> None:
        self._rings = rings
        # Each is built when it is first asked, since the gate and the matcher never ask.
        self._built: dict[str, Boundaries] = {}

    def holding(self, point: Point, among: Iterable[str] | None = None) -> tuple[str, ...]:
        """An open ride may name an area that the policy no longer has. Such an area holds nothing."""
        names = self._rings if among is None else filter(self._rings.__contains__, among)
        return tuple(name for name in names if self._boundary(name).holding(point) is not None)

    def _boundary(self, name: str) -> Boundaries:
        if name not in self._built:
            self._built[name] = Boundaries([self._rings[name]])
        return self._built[name]
