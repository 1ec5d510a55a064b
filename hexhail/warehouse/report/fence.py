"""A GeoJSON fence, and which cells and points lie in it."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import shapely

from partitioners.cells import cell_to_boundary, cell_to_point
from topology.settings.geojson import read_polygons

_MARGIN_DEG = 1e-5
"""About a metre: a cell's edges are not quite straight in degrees."""


class Fence:
    def __init__(self, file: Path) -> None:
        self.name = file.name
        self._shape = read_polygons(file)
        shapely.prepare(self._shape)

    def holds(self, latitudes: Any, longitudes: Any) -> Any:
        """Its edge included."""
        return shapely.intersects_xy(self._shape, longitudes, latitudes)

    def holds_centre(self, cell: int) -> bool:
        return bool(self.holds(*cell_to_point(cell)))

    def sort_cells(self, cells: Iterable[int]) -> tuple[list[int], list[int]]:
        """Those wholly inside, and those whose points each need the exact test."""
        inside, crossed = [], []
        for cell in cells:
            outline = shapely.Polygon([corner[::-1] for corner in cell_to_boundary(cell)]).buffer(
                _MARGIN_DEG, 1
            )
            # One at the date line or a pole has no outline in the plane.
            if outline.is_empty or outline.bounds[2] - outline.bounds[0] > 0.1:
                crossed.append(cell)
            elif self._shape.covers(outline):
                inside.append(cell)
            elif self._shape.intersects(outline):
                crossed.append(cell)
        return inside, crossed
