"""The gate's place in one consumer group. It tells the fetchers what to read, and commits their positions."""

from collections.abc import Callable, Mapping, Sequence

from confluent_kafka import KafkaError, TopicPartition

from processors.rules import to_ms
from topology.kafka.clients import SEES_NEW_PARTITIONS, close_consumer
from topology.kafka.fetcher import Fetcher
from topology.kafka.membership import Membership
from topology.kafka.offsets import Span, TopicAndPartition
from topology.settings import Settings

_LONGEST_REBALANCE_S = 60
"""After its restart, a broker may wait this long for members that are gone. The default is five minutes."""


class Member(Membership):
    def __init__(
        self,
        settings: Settings,
        group: str,
        fetchers: Sequence[Fetcher],
        on_assign: Callable[[], object],
        before_revoke: Callable[[], object],
    ) -> None:
        """`poll` makes both calls, so poll only when all that was taken has been sent.

        `before_revoke` is the last chance to `commit` the present partitions.
        """
        self._fetchers, self._on_assign, self._before_revoke = fetchers, on_assign, before_revoke
        self._starts: dict[TopicAndPartition, int] = {}
        self._committed: dict[TopicAndPartition, int] = {}
        self.partitions: int | None = None
        """How many partitions this member has. None until it has first joined."""
        rebalance_ms = to_ms(max(_LONGEST_REBALANCE_S, settings.session_timeout_s))
        config = SEES_NEW_PARTITIONS | {"on_commit": self._check_commit, "max.poll.interval.ms": rebalance_ms}
        super().__init__(settings, group, (each.topic for each in fetchers), config)

    def offsets(self) -> dict[TopicAndPartition, int]:
        """Each partition's next offset to take, or -1 where that is not known yet."""
        read = {tp: at for fetcher in self._fetchers for tp, at in fetcher.offsets().items()}
        return dict.fromkeys(self._gained or (), -1) | read

    def commit(self, at_most: Mapping[TopicAndPartition, int]) -> None:
        """Commits what has been taken, but not past `at_most`. Does not wait for the broker's answer."""
        read = {
            tp: min(at, at_most.get(tp, at))
            for tp, at in self.offsets().items()
            if at >= 0 and (at != self._starts[tp] or tp in self._committed)
        }
        if read != self._committed:
            offsets = [TopicPartition(*tp, at) for tp, at in read.items()]
            self.consumer.commit(offsets=offsets, asynchronous=True)
            self._committed = read

    def close(self) -> None:
        self._lose(self.consumer, [])
        close_consumer(self.consumer)
        for fetcher in self._fetchers:
            fetcher.close()

    def _check_commit(self, error: KafkaError | None, offsets: list[TopicPartition]) -> None:
        """After a failure the next commit is sent even if nothing more was taken."""
        if error or any(each.error for each in offsets):
            self._committed = dict.fromkeys(self._committed, -1)

    def _start(self, committed: list[TopicPartition]) -> None:
        self._starts = {(each.topic, each.partition): max(each.offset, 0) for each in committed}
        for fetcher in self._fetchers:
            starts = {tp: at for tp, at in self._starts.items() if tp[0] == fetcher.topic}
            fetcher.follow(Span(starts, starts))
        self.partitions = len(committed)
        self._on_assign()

    def _hand_over(self) -> None:
        if self._starts:
            self._before_revoke()

    def _drop(self) -> None:
        for fetcher in self._fetchers:
            fetcher.drop(self._starts)
        self._starts, self._committed = {}, {}
