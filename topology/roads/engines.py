"""OSRM's services, from a folder in this process or from a server. Both answer in OSRM's own shape."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import orjson
import urllib3

from partitioners.cells import Point
from processors.matcher.roads import Origin
from topology.errors import HexhailError
from topology.roads.correction import Correction
from topology.roads.folder import GRAPH_FILE, MANIFEST, Manifest, osrm_package, read_manifest

Bearings = Sequence[tuple[int, int] | None]
"""For each point, a direction and how far from it a road may run."""

SERVER_CONNECTIONS = 8
_NO_WAY = ("NoSegment", "NoRoute", "NoMatch")
_MAX_REPLY_BYTES = 4 << 20
_ONE_RETRY = urllib3.Retry(1, redirect=False)
"""A server may close a kept connection just as it is used."""


class Engine(Protocol):
    """Each call gives None where OSRM finds no road or no route."""

    correction: Correction
    astray: set[Origin]
    """Recent pings whose heading fits no road nearby. Kept since many searches use one ping."""

    def table(self, sources: Sequence[Point], ends: Sequence[Point], bearings: Bearings = ()) -> Any:
        """The travel times from each source to each end. The bearings are the sources'."""

    def route(self, points: Sequence[Point], bearings: Bearings = (), with_path: bool = False) -> Any: ...


def is_url(roads: str) -> bool:
    return roads.lower().startswith(("http://", "https://"))


def open_engine(roads: str, timeout_s: float = 10) -> Engine:
    return ServerEngine(roads, timeout_s) if is_url(roads) else FolderEngine(Path(roads))


class FolderEngine:
    def __init__(self, folder: Path, free_flow: bool = False) -> None:
        """With `free_flow`, loads the roads as they were built, with no traffic and no correction."""
        osrm_package()
        import osrm

        self._osrm: Any = osrm
        self._folder = folder
        self._written_at = 0
        self._load(Manifest() if free_flow else read_manifest(folder))

    def follow(self) -> None:
        """Takes up new traffic or a new correction."""
        written_at = (self._folder / MANIFEST).stat().st_mtime_ns
        if written_at != self._written_at:
            self._load(read_manifest(self._folder))
            self._written_at = written_at

    def _load(self, manifest: Manifest) -> None:
        graph = str(self._folder / manifest.graph / GRAPH_FILE)
        try:
            self._graph = self._osrm.OSRM(storage_config=graph, algorithm="MLD", use_shared_memory=False)
        except RuntimeError as error:
            raise HexhailError(
                f"cannot load the roads in {self._folder}, so build them again: {error}"
            ) from None
        self.correction = manifest.correction_in_force
        self.astray: set[Origin] = set()

    def table(self, sources: Sequence[Point], ends: Sequence[Point], bearings: Bearings = ()) -> Any:
        return self._call(
            "Table",
            [*sources, *ends],
            bearings=bearings and [*bearings, *[None] * len(ends)],
            sources=range(len(sources)),
            destinations=range(len(sources), len(sources) + len(ends)),
            annotations=["duration"],
        )

    def route(self, points: Sequence[Point], bearings: Bearings = (), with_path: bool = False) -> Any:
        overview = "full" if with_path else "false"
        return self._call("Route", points, bearings=bearings, overview=overview, geometries="geojson")

    def match(self, points: Sequence[Point], times_s: Sequence[int], accuracy_m: float) -> Any:
        radiuses = [accuracy_m] * len(points)
        return self._call(
            "Match",
            points,
            timestamps=times_s,
            radiuses=radiuses,
            annotations=["nodes", "distance"],
            overview="false",
        )

    def _call(self, service: str, points: Sequence[Point], **options: Any) -> Any:
        coordinates = [(longitude, latitude) for latitude, longitude in points]
        parameters = getattr(self._osrm, f"{service}Parameters")(
            coordinates=coordinates, generate_hints=False, **options
        )
        try:
            return getattr(self._graph, service)(parameters)
        except RuntimeError as error:
            if str(error).startswith(_NO_WAY):
                return None
            raise


class ServerEngine:
    def __init__(self, url: str, timeout_s: float) -> None:
        self.correction = Correction()
        self.astray: set[Origin] = set()
        self._url = url.rstrip("/")
        self._http = urllib3.PoolManager(maxsize=SERVER_CONNECTIONS, timeout=timeout_s, retries=_ONE_RETRY)

    def table(self, sources: Sequence[Point], ends: Sequence[Point], bearings: Bearings = ()) -> Any:
        numbers = [*map(str, range(len(sources) + len(ends)))]
        return self._call(
            "table",
            [*sources, *ends],
            [*bearings, *[None] * len(ends)],
            sources=";".join(numbers[: len(sources)]),
            destinations=";".join(numbers[len(sources) :]),
        )

    def route(self, points: Sequence[Point], bearings: Bearings = (), with_path: bool = False) -> Any:
        return self._call(
            "route", points, bearings, overview="full" if with_path else "false", geometries="geojson"
        )

    def _call(self, service: str, points: Sequence[Point], bearings: Bearings, **options: str) -> Any:
        if any(bearings):
            options["bearings"] = ";".join(f"{each[0]},{each[1]}" if each else "" for each in bearings)
        path = ";".join(f"{longitude:.6f},{latitude:.6f}" for latitude, longitude in points)
        query = "&".join(f"{name}={value}" for name, value in options.items())
        url = f"{self._url}/{service}/v1/driving/{path}?generate_hints=false&{query}"
        # The messages leave out the path, which holds people's positions.
        try:
            with self._http.request("GET", url, preload_content=False) as reply:
                body = orjson.loads(reply.read(_MAX_REPLY_BYTES))
            code = body["code"]
        except urllib3.exceptions.HTTPError as error:
            raise HexhailError(
                f"{self._url} does not answer: {type(getattr(error, 'reason', error)).__name__}"
            ) from None
        except (ValueError, LookupError, TypeError):
            raise HexhailError(
                f"{self._url} answers with status {reply.status}, and not as OSRM does"
            ) from None
        if code != "Ok" and code not in _NO_WAY:
            raise HexhailError(f"{self._url} refuses the {service}: {code!r:.100}")
        return body if code == "Ok" else None
