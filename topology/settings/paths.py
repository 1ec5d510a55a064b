"""A relative path counts from the settings file that gives it, or else from the working directory."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from topology.errors import HexhailError

_BOUNDARIES = ("boundary", "holding_area")
_PATHS = ("state_dir", "roads", "ssl_ca_file", "ssl_certificate_file", "ssl_key_file", *_BOUNDARIES)


def anchor_paths(given: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Makes the paths among these settings absolute, in place."""
    for table in _tables(given):
        for name in _PATHS:
            if isinstance(text := table.get(name), str) and text and "://" not in text:
                path = Path(text).expanduser()
                table[name] = str((folder / path).absolute())
                if name not in _BOUNDARIES:
                    _refuse_ambiguous(name, text, path.absolute(), Path(table[name]))
    return given


def _tables(given: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield given
    for kind in ("cities", "zones", "fare_areas"):
        if isinstance(tables := given.get(kind), dict):
            yield from (each for each in tables.values() if isinstance(each, dict))


def _refuse_ambiguous(name: str, text: str, from_here: Path, from_file: Path) -> None:
    """Earlier releases counted these paths from the working directory, so the user's data may be there."""
    if from_here.resolve() == from_file.resolve():
        return
    if name == "state_dir":
        # Any stage makes a state_dir, so one beside the file does not show that the rides have been moved.
        is_ambiguous = (from_here / "v1").is_dir() or (from_here / "kafka" / "server.properties").exists()
    else:
        is_ambiguous = from_here.exists() and not from_file.exists()
    if is_ambiguous:
        raise HexhailError(
            f"{name} = {text!r} counts from the settings file, so it means {from_file}. "
            f"But there is one at {from_here}: write the full path of the one that you want"
        )
