"""The addresses and named places of an OpenStreetMap extract, as rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import osmium
from osmium.osm import RELATION, Node, Relation, Way

from hexhail.tables.rows import Row
from hexhail.tools.places import osm_tags
from partitioners.cells import Point, cell_to_ancestor, point_to_cell
from topology.errors import HexhailError

ATTRIBUTION = "© OpenStreetMap contributors, ODbL 1.0"
FIELDS = ("placeId", "latitude", "longitude", "category", "name", "address", "otherNames", "metadata")
_KINDS = {"n": "node", "w": "way", "r": "relation"}
_STREET_RESOLUTION = 7
"""A street is mapped as many short ways. It becomes one place in each hexagon of this size."""


def is_extract(file: Path) -> bool:
    """The name counts too, so that an extract whose beginning is damaged is not taken for a table."""
    # Looking into a pipe would wait for its writer.
    if not file.is_file():
        return False
    with suppress(OSError), file.open("rb") as stored:
        return stored.read(15).endswith(b"\n\tOSMHeader") or file.suffix.lower() == ".pbf"
    return False


class Extract:
    def __init__(self, file: Path) -> None:
        self._file = file
        # A file has its relations last, so their ways must be known before it is read.
        with self._reading(RELATION) as objects:
            self._member_ways = {
                member.ref
                for relation in objects.with_filter(osmium.filter.KeyFilter(*osm_tags.KEYS))
                if isinstance(relation, Relation)
                and osm_tags.is_destination("relation", dict(relation.tags), is_closed=False)
                for member in relation.members
                if member.type == "w"
            }

    def rows(self) -> Iterator[Row]:
        streets: set[tuple[str, int]] = set()
        for kind, number, tags, point in self._destinations():
            where, category = f"{kind} {number}", osm_tags.category_of(tags)
            if point is None:
                yield Row(where, {}, "its position is not in the extract")
                continue
            if kind == "way" and "highway" in tags and "name" in tags and "addr:housenumber" not in tags:
                stretch = tags["name"], cell_to_ancestor(point_to_cell(*point), _STREET_RESOLUTION)
                if stretch in streets:
                    continue
                streets.add(stretch)
                category = "street"
            texts = osm_tags.name_of(tags), osm_tags.address_of(tags), osm_tags.other_names_of(tags)
            values = f"osm-{kind}-{number}", *point, category, *texts, {"attribution": ATTRIBUTION}
            yield Row(where, dict(zip(FIELDS, values, strict=True)))

    def _destinations(self) -> Iterator[tuple[str, int, osm_tags.Tags, Point | None]]:
        with self._reading(osmium.osm.ALL) as objects:
            members = _MemberWays(self._member_ways)
            objects.with_locations().with_filter(members).with_filter(osmium.filter.KeyFilter(*osm_tags.KEYS))
            for each in objects:
                kind, tags = _KINDS[each.type_str()], dict(each.tags)
                is_closed = isinstance(each, Way) and len(each.nodes) > 2 and each.is_closed()
                if not osm_tags.is_destination(kind, tags, is_closed):
                    continue
                if isinstance(each, Way):
                    points = _points_of(each)
                    # The centre of a bent line is not on it.
                    points = points if is_closed else points[len(points) // 2 :][:1]
                elif isinstance(each, Relation):
                    points = members.points_of(each, objects.node_location_storage)
                else:
                    points = _valid([each.location]) if isinstance(each, Node) else []
                yield kind, each.id, tags, _centre(points) if points else None

    @contextmanager
    def _reading(self, kinds: osmium.osm.osm_entity_bits) -> Iterator[osmium.FileProcessor]:
        try:
            # To osmium, a name that begins like a URL is one.
            yield osmium.FileProcessor(osmium.io.File(str(self._file.absolute()), "pbf"), kinds)
        except (RuntimeError, ValueError) as error:
            raise HexhailError(
                f"{self._file} is cut off, damaged or no OpenStreetMap extract ({error}): nothing was loaded"
            ) from None


class _MemberWays:
    """Sees every way, since those of a relation often have no tags."""

    def __init__(self, wanted: set[int]) -> None:
        self._wanted = wanted
        self._points: dict[int, list[Point]] = {}

    def way(self, way: Way) -> None:
        if way.id in self._wanted:
            self._points[way.id] = _points_of(way)

    def points_of(self, relation: Relation, node_locations: Any) -> list[Point]:
        points = []
        for member in relation.members:
            if member.type == "w":
                points += self._points.get(member.ref, [])
            elif member.type == "n" and member.ref > 0:
                with suppress(KeyError):
                    points += _valid([node_locations.get(member.ref)])
        return points


def _points_of(way: Way) -> list[Point]:
    """A way that leaves the extract lacks some of its points."""
    return _valid([node.location for node in way.nodes])


def _valid(locations: Sequence[osmium.osm.Location]) -> list[Point]:
    return [(each.lat, each.lon) for each in locations if each.valid()]


def _centre(points: Sequence[Point]) -> Point:
    """The mean of the corners, also across the date line."""
    corners, start = dict.fromkeys(points), points[0][1]
    east = start + fmean((longitude - start + 180) % 360 - 180 for _, longitude in corners)
    return round(fmean(latitude for latitude, _ in corners), 7), round((east + 180) % 360 - 180, 7)
