"""Makes a road folder's graphs with OSRM's tools. A graph that a matcher may have open is never changed."""

import re
import secrets
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from hexhail.local.children import spawn, stop
from hexhail.tools.roads.speeds import Speeds, read_speeds, write_speeds
from topology.errors import HexhailError
from topology.roads.correction import Correction
from topology.roads.folder import (
    FREE_FLOW,
    GRAPH_FILE,
    Manifest,
    osrm_package,
    read_manifest,
    write_manifest,
)

BUILD_STEPS = 3
_TRAFFIC = "traffic-"
_SPEEDS = "speeds.csv"
_SUFFIXES = (".osm.bz2", ".osm.gz", ".osm", ".pbf")
_SHOWN_LINES = 3


def _run(tool: str, *arguments: str | Path, on_line: Callable[[str], None] = lambda _: None) -> None:
    command = [str(each) for each in (osrm_package() / "bin" / f"osrm-{tool}", *arguments)]
    child = spawn(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    errors: deque[str] = deque(maxlen=_SHOWN_LINES)
    assert child.stdout is not None
    try:
        with child.stdout as output:
            for raw in output:
                line = re.sub(r"\x1b\[\d*m|\[[\d:T.-]+\] ", "", raw.decode(errors="replace")).strip()
                if line.startswith("[info] "):
                    on_line(line.removeprefix("[info] "))
                elif line:
                    errors.append(line.removeprefix("[error] "))
        if child.wait():
            raise HexhailError(f"OSRM's {tool} failed: {' '.join(errors) or f'status {child.returncode}'}")
    finally:
        stop([child], patience_s=0)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        with FileLock(folder / "lock", timeout=0):
            yield
    except Timeout:
        raise HexhailError(f"another command is changing {folder}: wait for it") from None
    except OSError as error:
        raise HexhailError(f"cannot write in {folder}: {error.strerror or error}") from None


def build(extract: Path, folder: Path, show: Callable[[int, str], None]) -> None:
    """`show` takes the steps done and a remark. A failed build leaves the folder empty."""
    profile = osrm_package() / "share" / "profiles" / "car.lua"
    suffix = next((each for each in _SUFFIXES if extract.name.lower().endswith(each)), None)
    if not extract.is_file():
        raise HexhailError(f"{extract} is not a file")
    if suffix is None:
        raise HexhailError(
            f"{extract} is not an OpenStreetMap extract: its name must end in {', '.join(_SUFFIXES)}"
        )
    try:
        if folder.exists() and any(folder.iterdir()):
            raise HexhailError(f"{folder} is not empty: name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix="building-") as scratch:
            draft = Path(scratch, FREE_FLOW).absolute()
            draft.mkdir()
            # OSRM writes beside its input.
            source = draft / f"map{'.osm.pbf' if suffix == '.pbf' else suffix}"
            source.symlink_to(extract.absolute())
            steps = [
                ("extract", "-p", profile, source),
                ("partition", draft / GRAPH_FILE),
                ("customize", draft / GRAPH_FILE),
            ]
            for done, (tool, *arguments) in enumerate(steps):
                _run(str(tool), *arguments, on_line=lambda line: show(done, f"{tool}: {line[:28]}"))  # noqa: B023
            source.unlink()
            draft.rename(folder / FREE_FLOW)
        write_manifest(folder, Manifest())
    except OSError as error:
        raise HexhailError(f"cannot build in {folder}: {error.strerror}") from None
    show(BUILD_STEPS, "")


def set_traffic(folder: Path, speeds: Speeds) -> int:
    """Replaces any earlier speeds. Returns how many of the segments are on the map."""
    with _writing(folder):
        return _publish(folder, read_manifest(folder), speeds)


def set_correction(folder: Path, correction: Correction) -> None:
    with _writing(folder):
        manifest = read_manifest(folder)
        speeds = {} if manifest.graph == FREE_FLOW else read_speeds(folder / manifest.graph / _SPEEDS)
        _publish(folder, replace(manifest, correction=correction), speeds)


def _publish(folder: Path, manifest: Manifest, speeds: Speeds) -> int:
    graph, used = FREE_FLOW, 0
    if speeds:
        graph = _TRAFFIC + secrets.token_hex(4)
        try:
            shutil.copytree(folder / FREE_FLOW, folder / graph)
            used = _customize((folder / graph).absolute(), speeds, manifest.correction.typical)
        except BaseException:
            shutil.rmtree(folder / graph, ignore_errors=True)
            raise
    write_manifest(folder, replace(manifest, graph=graph))
    # The previous graph stays, since a matcher may be loading it just now.
    for old in folder.glob(f"{_TRAFFIC}*"):
        if old.name not in (graph, manifest.graph):
            shutil.rmtree(old)
    return used


def _customize(graph: Path, speeds: Mapping[tuple[int, int], float], typical: float) -> int:
    write_speeds(graph / _SPEEDS, speeds)
    # The correction slows every road, but a measured speed needs no correction. So OSRM gets a higher speed,
    # which the correction brings back to the measured one.
    write_speeds(graph / "osrm.csv", {segment: kmh * typical for segment, kmh in speeds.items()})
    lines: list[str] = []
    _run("customize", graph / GRAPH_FILE, "--segment-speed-file", graph / "osrm.csv", on_line=lines.append)
    used = sum(
        int(found[1]) for line in lines if (found := re.match(r"Used (\d+) speeds from .*osrm\.csv", line))
    )
    if not used:
        raise HexhailError(
            "none of the segments is on this map: each must be two neighbouring OpenStreetMap nodes "
            "of a road, in a direction that cars may drive"
        )
    return used
