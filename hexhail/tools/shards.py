"""Plans a shard map from live traffic, and publishes one."""

import time
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from hexhail.tools.sampling import sample
from partitioners.cells import is_cell
from partitioners.planning import Sample, copies_per_ping, plan, shares, skew
from partitioners.regions import Partitioner, Pieces
from processors.schema.records import InvalidRecordError
from processors.schema.topics import DRIVER_LOCATIONS, ENRICHED_REQUESTS
from processors.shards import (
    HEARING_MS,
    MAP,
    MAX_MAP_BYTES,
    ShardMap,
    check_pieces,
    next_switch,
    switch_record,
)
from topology.clock import now_ms
from topology.errors import HexhailError
from topology.kafka.admin import Admin, connect
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.published import PublishedFollower
from topology.kafka.sender import Sender
from topology.kafka.topics import require_topics
from topology.settings import Settings

FEWEST_REQUESTS = 200

Say = Callable[[str], None]


def propose(settings: Settings, minutes: float, most_skew: float, say: Say) -> Pieces:
    admin = connect(settings)
    require_topics(admin, settings)
    since_ms = now_ms() - round(minutes * 60_000)
    requests = _sample(settings, admin, ENRICHED_REQUESTS, since_ms)
    if requests.total() < FEWEST_REQUESTS:
        raise HexhailError(
            f"the last {minutes:g} minutes had {requests.total()} requests, and a plan needs "
            f"{FEWEST_REQUESTS}: raise --minutes, or plan at a busier time"
        )
    pings = _sample(settings, admin, DRIVER_LOCATIONS, since_ms)
    with closing(PublishedFollower(settings)) as follower:
        before = settings.partitioner(follower.published.switch.pieces)
    pieces = plan(settings.partitioner(), requests, most_skew)
    say(f"Sampled {requests.total():,} requests and {pings.total():,} pings.")
    say(f"{'':<8}{'request skew':>14}{'partitions used':>17}{'copies per ping':>17}")
    say(_row("before", before, requests, pings))
    say(_row("after", settings.partitioner(pieces), requests, pings))
    hot = sum(len(owners) > 1 for owners in pieces.values())
    say(f"The map has {len(pieces):,} pieces, {hot} of them on several partitions.")
    return pieces


def _row(name: str, partitioner: Partitioner, requests: Sample, pings: Sample) -> str:
    used = sum(share > 0 for share in shares(partitioner, requests))
    copies = f"{copies_per_ping(partitioner, pings):.2f}" if pings else "no pings"
    return f"{name:<8}{skew(partitioner, requests):>14.1%}{used:>17}{copies:>17}"


def _sample(settings: Settings, admin: Admin, topic: str, since_ms: int) -> Counter[int]:
    keys = Counter(message.key() for message in sample(settings, admin, topic, since_ms))
    return Counter({int(key): n for key, n in keys.items() if key and key.isdigit() and is_cell(int(key))})


def write_map(pieces: Pieces, file: Path) -> None:
    try:
        file.write_bytes(MAP.encode(ShardMap(dict(pieces))) + b"\n")
    except OSError as error:
        raise HexhailError(f"cannot write {file}: {error.strerror}") from None


def read_map(file: Path, partitions: int) -> Pieces:
    try:
        with file.open("rb") as opened:
            data = opened.read(MAX_MAP_BYTES + 1)
    except OSError as error:
        raise HexhailError(f"cannot read {file}: {error.strerror}. `hexhail shards plan` writes it") from None
    if len(data) > MAX_MAP_BYTES:
        raise HexhailError(f"{file} is over the limit of {MAX_MAP_BYTES:,} bytes for a shard map")
    try:
        pieces = MAP.decode(data.removeprefix(BOM_UTF8)).pieces
        check_pieces(pieces, partitions)
    except InvalidRecordError as error:
        raise HexhailError(f"{file} is not a shard map in UTF-8: {error}") from None
    return pieces


def publish(settings: Settings, pieces: Pieces, say: Say) -> None:
    """Returns when the switch is over. The stages go through with it even if this is interrupted."""
    require_topics(connect(settings), settings)
    with closing(PublishedFollower(settings)) as follower:
        last = follower.published.switch
    if (left_ms := last.settled_at - now_ms()) > 0:
        raise HexhailError(f"the last switch is not over: try again in {left_ms // 1000 + 1} s")
    if last.pieces == pieces:
        say("That map is in force already.")
        return
    sender = Sender(settings, patience_s=HEARING_MS / 2000)
    switch = next_switch(last, pieces, settings, now_ms())
    sender.send([switch_record(switch)])
    if not sender.flush(REQUEST_TIMEOUT_S):
        raise HexhailError("Kafka did not confirm the map: run `hexhail shards apply` again")
    say(
        f"Published. Pings follow both maps; requests switch in {(switch.switch_at - now_ms()) / 1000:.0f} s."
    )
    for moment_ms, news in (
        (switch.switch_at, "Requests follow the new map."),
        (switch.settled_at, "Done: pings follow only the new map."),
    ):
        time.sleep(max(0, moment_ms - now_ms()) / 1000)
        say(news)
