"""Reads a topic as whole record batches, with no Python object for each record."""

from collections import deque
from collections.abc import Callable, Collection

from processors.kernel import RecordBlock
from processors.schema.records import Incoming
from topology.clock import Pace, is_in_doubt, witness
from topology.kafka import carrier
from topology.kafka.clients import log
from topology.kafka.fetching import Cursor, Fetching
from topology.kafka.offsets import Span, TopicAndPartition, unfinished
from topology.settings import Settings

_MOST_TAKEN_BYTES = 4 << 20
_MOST_UNREADABLE = 10_000
"""A damaged batch may claim two billion records."""


class Fetcher:
    """Reads committed records of some partitions of one topic, and outlives outages. It commits no offsets.

    Use it from one thread at a time. It fetches only a few megabytes ahead, so a caller pauses it by not
    taking. An offset that is out of range stands for the partition's first.
    """

    def __init__(self, settings: Settings, name: str, pace: Pace, wake: Callable[[], object]) -> None:
        """`pace` spaces each broker's Fetches. The carrier's thread calls `wake` when there is news."""
        self.name, self.topic = name, settings.topic(name)
        self.behind: dict[TopicAndPartition, int] = {}
        """The end offsets that this fetcher has yet to reach."""
        self.unreadable: deque[Incoming] = deque(maxlen=_MOST_UNREADABLE)
        """The records of refused batches, with no key or value. A caller that wants them empties this."""
        self._fetching = Fetching(settings, self.topic, pace, wake)
        self._running = carrier.start(self._fetching.run())

    @property
    def has_more(self) -> bool:
        """Whether something has arrived that is not yet taken."""
        return bool(self._fetching.arrivals)

    def follow(self, span: Span) -> None:
        """Adds partitions. The fetcher is `behind` until it has read their span, and then keeps reading."""
        added = {partition: Cursor(partition, start, start) for (_, partition), start in span.starts.items()}
        self._replace(self._fetching.cursors | added)
        self.behind |= unfinished(span.starts, span.ends)

    def drop(self, tps: Collection[TopicAndPartition]) -> None:
        self._replace(
            {at: each for at, each in self._fetching.cursors.items() if (self.topic, at) not in tps}
        )
        self.behind = {tp: end for tp, end in self.behind.items() if tp not in tps}

    def seek(self, partition: int, offset: int) -> None:
        cursors = self._fetching.cursors
        self._replace(cursors | {partition: Cursor(partition, offset, offset, cursors[partition].end)})

    def take(self, most: int) -> RecordBlock:
        """What has arrived, without waiting. Raises `KafkaException` if the topic is forbidden or missing."""
        return RecordBlock.join(self._take_blocks(most))

    def offsets(self) -> dict[TopicAndPartition, int]:
        """Each partition's next offset to take. It moves past transaction markers and aborted records."""
        return {(self.topic, at): cursor.position for at, cursor in self._fetching.cursors.items()}

    def unread(self, partition: int) -> range:
        """The offsets from the position to the end that the last Fetch saw. Call it only after a record."""
        cursor = self._fetching.cursors[partition]
        return range(cursor.position, int(cursor.end))

    def offset_at(self, partition: int, time_ms: int, timeout_s: float) -> int:
        """The first offset at or after that time, or -1. Raises `UnreachableError` or `TimeoutError`."""
        lookup = carrier.start(self._fetching.offset_at(partition, time_ms))
        try:
            return lookup.result(timeout_s)
        finally:
            lookup.cancel()

    def close(self) -> None:
        self._running.cancel()

    def _replace(self, cursors: dict[int, Cursor]) -> None:
        self._fetching.cursors = cursors
        self._fetching.note_change()

    def _take_blocks(self, most: int) -> list[RecordBlock]:
        """In the order of their arrival. Each is from one partition, and none is empty."""
        if self._running.done():
            self._running.result()
        fetching, blocks, room = self._fetching, [], _MOST_TAKEN_BYTES
        doubts_clock = bool(fetching.arrivals) and is_in_doubt()
        while most > 0 and room > 0 and fetching.arrivals:
            cursor, unpacker, _ = fetching.arrivals[0]
            if fetching.cursors.get(cursor.partition) is not cursor:
                fetching.discard_first()
                continue
            if block := unpacker.take(most, room):
                blocks.append(block)
                most, room = most - len(block), room - block.size
            cursor.position = unpacker.next_offset
            if doubts_clock and block and self._is_up_to_date(cursor):
                witness(block.last_time_ms or 0)
            for first, last, cause in (refused := unpacker.refused):
                self._pass_over(cursor.partition, range(first, last + 1), cause)
            if unpacker.is_done:
                fetching.discard_first()
            if refused or not unpacker.is_done:
                break
        if self.behind:
            # A log that was cut short may never reach the end that it once had.
            cursors = fetching.cursors
            self.behind = {
                tp: end
                for tp, end in self.behind.items()
                if cursors[tp[1]].position < min(end, cursors[tp[1]].end)
            }
        return blocks

    def _is_up_to_date(self, cursor: Cursor) -> bool:
        return cursor.position >= cursor.end and (self.topic, cursor.partition) not in self.behind

    def _pass_over(self, partition: int, offsets: range, cause: str) -> None:
        where = offsets.start, self.topic, partition
        log.warning("passing over the batch at offset %d of %s partition %d: %s", *where, cause)
        self.unreadable += (
            Incoming(self.topic, partition, at, 0, None, None) for at in offsets[:_MOST_UNREADABLE]
        )
