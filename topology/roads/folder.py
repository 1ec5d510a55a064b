"""A built road folder. Its manifest names the graph in force, and is replaced in one step."""

from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from pydantic import Field

from processors.schema.records import InvalidRecordError
from processors.schema.wire import Codec, Versioned
from topology.errors import HexhailError
from topology.roads.correction import Correction

MANIFEST = "roads.json"
FREE_FLOW = "free-flow"
"""The graph with no traffic, which is never changed."""
GRAPH_FILE = "map.osrm"


@dataclass(slots=True)
class Manifest(Versioned):
    graph: Annotated[str, Field(pattern=r"^[\w-]+$")] = FREE_FLOW
    correction: Correction = field(default_factory=Correction)

    @property
    def correction_in_force(self) -> Correction:
        """Measured speeds already say where and when the roads are slow."""
        return self.correction if self.graph == FREE_FLOW else replace(self.correction, congestion=None)


_CODEC = Codec[Manifest](Manifest, refusal="")


def osrm_package() -> Path:
    spec = find_spec("osrm")
    if spec is None or spec.origin is None:
        raise HexhailError('roads need OSRM: on Python 3.12 or later, pip install ".[roads]"')
    return Path(spec.origin).parent


def read_manifest(folder: Path) -> Manifest:
    try:
        return _CODEC.decode((folder / MANIFEST).read_bytes())
    except OSError as error:
        raise HexhailError(
            f"{folder} is not a road folder ({MANIFEST}: {error.strerror}): `hexhail roads build` makes one"
        ) from None
    except InvalidRecordError as error:
        raise HexhailError(f"{folder / MANIFEST} is damaged: {error}") from None


def write_manifest(folder: Path, manifest: Manifest) -> None:
    draft = folder / f"{MANIFEST}.new"
    draft.write_bytes(_CODEC.encode(manifest) + b"\n")
    draft.replace(folder / MANIFEST)
