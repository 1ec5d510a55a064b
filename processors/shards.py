"""A shard map as it is stored, and the switch from one to the next."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from partitioners.cells import cell_to_resolution, is_cell
from partitioners.regions import FINEST_PIECE, Pieces
from processors.rules import STALE_SEARCH_MS, Rules, to_ms
from processors.schema.fields import WholeAmount
from processors.schema.records import InvalidRecordError, Outgoing
from processors.schema.topics import SHARD_MAP
from processors.schema.wire import Codec, Versioned

MAX_PIECES = 5000
MAX_MAP_BYTES = 400_000
"""Two maps go in one record, and Kafka accepts records of up to a megabyte."""
HEARING_MS = 3000
"""The time that every gate gets to learn of a new map. It allows for clocks up to a second apart."""

_Stored = Annotated[dict[int, tuple[WholeAmount, ...]], Field(max_length=MAX_PIECES)]


@dataclass(slots=True)
class ShardMap(Versioned):
    """The file that `hexhail shards plan` writes."""

    pieces: _Stored


@dataclass(slots=True)
class Switch(ShardMap):
    """The one value of `shard-map`. Until `settled_at`, pings follow both maps."""

    previous: _Stored
    switch_at: int
    """Searches follow the new map from this time on."""
    settled_at: int


MAP = Codec[ShardMap](ShardMap, refusal="")
SWITCH = Codec[Switch](Switch)
NO_MAP = Switch({}, {}, 0, 0)


def check_pieces(pieces: Pieces, partitions: int) -> None:
    for piece, owners in pieces.items():
        if not is_cell(piece) or cell_to_resolution(piece) > FINEST_PIECE:
            raise InvalidRecordError(f"{piece} is not an H3 cell of resolution {FINEST_PIECE} or coarser")
        if not owners or len(set(owners)) < len(owners):
            raise InvalidRecordError(f"piece {piece} must list one partition or more, each once")
        if wrong := [owner for owner in owners if not 0 <= owner < partitions]:
            raise InvalidRecordError(f"piece {piece} names partition {wrong[0]}, and there are {partitions}")


def read_switch(value: bytes | None, partitions: int) -> Switch:
    """Raises `InvalidRecordError`."""
    switch = SWITCH.decode(value)
    check_pieces(switch.pieces, partitions)
    check_pieces(switch.previous, partitions)
    return switch


def next_switch(last: Switch, pieces: Pieces, rules: Rules, now_ms: int) -> Switch:
    """Searches switch one TTL after the gates have learnt of the new map.

    By then, every ping that followed only the old map has expired.
    """
    switch_at = now_ms + HEARING_MS + to_ms(rules.driver_ttl_s)
    # A search that was sent just before the switch may wait that long on its old partition.
    return Switch(dict(pieces), last.pieces, switch_at, switch_at + STALE_SEARCH_MS)


def switch_record(switch: Switch) -> Outgoing:
    return Outgoing(SHARD_MAP, b"map", SWITCH.encode(switch), 0)
