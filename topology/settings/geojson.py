"""Reads the area that a GeoJSON file describes."""

import gzip
import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from processors.schema.territories import Where
from topology.errors import HexhailError
from topology.settings.features import Features, NoSuchFeatureError

log = logging.getLogger("hexhail.boundaries")

MAX_BYTES = 16 << 20
MAX_CLOSE_EDGES = 2_000_000
"""Limits the work of mending a file's polygons, which looks at each pair of edges whose boxes meet."""
_MOST_AREA_CHANGE = 0.001
_SPECK = 1e-10
"""About a square metre, in square degrees."""
_EDGES_AT_ONCE = 16
_MOST_DEGREES = (180.000_001, 90.000_001)
"""With room for the error that a projection leaves at the 180th meridian."""
_TEXT_START = re.compile(r"[^\s\x1e]")
_LINES_AND_POINTS = ("point", "multipoint", "linestring", "multilinestring", "linearring")


def read_polygons(file: Path) -> Any:
    """The union of all its polygons, as one Shapely shape."""
    return BoundaryFile(file).polygons()


class BoundaryFile:
    def __init__(self, file: Path) -> None:
        self._file = file
        with _faults_named(file):
            self._features = Features(_geometries(_documents(file), {}))

    def polygons(self, where: Where | None = None) -> Any:
        """The union of the polygons of all features that have these properties, as one Shapely shape."""
        try:
            geometries = self._features.having(where or {})
        except NoSuchFeatureError as error:
            raise HexhailError(f"{self._file} {error}") from None
        return _union(self._file, geometries)


@contextmanager
def _faults_named(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise HexhailError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from None
    except (json.JSONDecodeError, RecursionError) as error:
        raise HexhailError(f"{file} is not GeoJSON: {error!s:.200}") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        cause = "a geometry lacks its type or its coordinates, or a coordinate is not a number"
        raise HexhailError(f"{file} is not GeoJSON: {cause}") from None


def _union(file: Path, geometries: list[dict[str, Any]]) -> Any:
    polygons: list[Any] = []
    left_out = Counter[str]()
    with _faults_named(file):
        for geometry in geometries:
            if (kind := geometry["type"].lower()) in ("polygon", "multipolygon"):
                given = geometry["coordinates"] or []
                polygons += map(_polygon, [given] if kind == "polygon" else given)
            elif kind in _LINES_AND_POINTS:
                left_out[geometry["type"]] += 1
            else:
                raise HexhailError(f"{file} is not GeoJSON, which has no type {geometry['type']!r:.40}")
    if not (np.abs(shapely.get_coordinates(polygons)) <= _MOST_DEGREES).all():
        raise HexhailError(f"{file} is not in degrees of longitude, then latitude")
    others = ", ".join(f"{count:,} of type {kind}" for kind, count in left_out.items())
    if (union := shapely.union_all(_mended(file, polygons))).is_empty:
        raise HexhailError(
            f"{file} has no polygon" + (others and f", only geometries with no area: {others}")
        )
    if others:
        log.warning("%s has geometries that are no polygons, and are left out: %s", file, others)
    return union


def _documents(file: Path) -> list[Any]:
    """The file's one JSON document, or all the documents of a sequence."""
    with gzip.open(file) if file.suffix.lower() == ".gz" else file.open("rb") as opened:
        if len(data := opened.read(MAX_BYTES + 1)) > MAX_BYTES:
            raise HexhailError(f"{file} is over the limit of {MAX_BYTES >> 20} MiB")
    # Only properties can be in another encoding. A `where` that asks for such a one finds none, and says so.
    text = data.decode(json.detect_encoding(data), "replace")
    documents, end, decoder = [], 0, json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    while start := _TEXT_START.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        documents.append(document)
    if not any(documents):
        raise HexhailError(f"{file} is not GeoJSON: it is empty")
    return documents


def _geometries(node: Any, properties: dict[str, Any]) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each geometry, with the properties of its feature."""
    if isinstance(node, list):
        for each in node:
            yield from _geometries(each, properties)
    elif node is None:
        return
    elif "features" in node or "geometries" in node:
        yield from _geometries(node.get("features", node.get("geometries")), properties)
    elif "geometry" in node or node["type"] == "Feature":
        own = node.get("properties")
        yield from _geometries(node.get("geometry") or None, own if isinstance(own, dict) else {})
    else:
        yield node, properties


def _polygon(rings: list[Any]) -> Any:
    """Heights and measures are dropped, and so is a ring of too few corners to hold an area."""
    outer, *holes = [[(float(x), float(y)) for x, y, *_ in map(_position, ring)] for ring in rings] or [[]]
    if len({*outer}) < 3:
        return shapely.Polygon()
    return shapely.Polygon(outer, [hole for hole in holes if len({*hole}) >= 3])


def _position(given: object) -> list[Any]:
    if not isinstance(given, list):
        raise TypeError
    return given


def _mended(file: Path, polygons: list[Any]) -> list[Any]:
    """Mends rings that touch themselves. Refuses a polygon if mending would change its area."""
    are_valid = shapely.is_valid(polygons)
    valid = [each for each, is_valid in zip(polygons, are_valid, strict=True) if is_valid]
    close_edges = 0
    for broken in (each for each, is_valid in zip(polygons, are_valid, strict=True) if not is_valid):
        fault = f"{file} has a polygon that is not valid: {shapely.is_valid_reason(broken)}"
        for count in _count_close_edges(broken):
            if (close_edges := close_edges + count) > MAX_CLOSE_EDGES:
                raise HexhailError(f"{fault}. It is too tangled to mend")
        parts = shapely.get_parts(shapely.get_parts(shapely.make_valid(broken)))
        areas = [part for part in parts if part.geom_type == "Polygon"]
        if abs(sum(shapely.area(areas)) - broken.area) > _MOST_AREA_CHANGE * broken.area + _SPECK:
            raise HexhailError(f"{fault}. Mending it would change its area")
        valid += areas
    return valid


def _count_close_edges(polygon: Any) -> Iterator[int]:
    """Counts the pairs of close edges, a few edges at a time, so that the caller can stop early."""
    rings = map(shapely.get_coordinates, shapely.get_rings(polygon))
    edges = shapely.linestrings(np.concatenate([np.stack([ring[:-1], ring[1:]], 1) for ring in rings]))
    tree = shapely.STRtree(edges)
    for at in range(0, len(edges), _EDGES_AT_ONCE):
        yield tree.query(edges[at : at + _EDGES_AT_ONCE]).shape[1]
