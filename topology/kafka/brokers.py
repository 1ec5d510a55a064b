"""One client's connections to the brokers, and what it knows of the partitions' leaders.

aiokafka connects, logs in, and picks each request's version. Its `AIOKafkaClient` is not used: that one lets
the broker create missing topics, never returns to the bootstrap address, and connects to one broker at a
time, so that a silent broker would hold up the others.
"""

import asyncio
import random
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from aiokafka.conn import AIOKafkaConnection, collect_hosts
from aiokafka.errors import KafkaConnectionError
from aiokafka.protocol.metadata import MetadataRequest

from topology.clock import Every
from topology.kafka.clients import log
from topology.kafka.security import aiokafka_security
from topology.settings import Settings

_Address = tuple[str, int]

_ANSWER_WAIT_S = 30
"""For a Fetch or a Produce, which may be large."""
_SHORT_WAIT_S = 5
"""For a login, and for a question that another broker could answer."""
_SLOW_S = 2
"""A request that takes this long may have gone to a broker that has left the cluster without a word."""
_IDLE_S = 180
"""Load balancers silently drop connections that are idle for four minutes or more."""
_METADATA_LIFE_S = 60
_CALM_S = 10
"""Doubts that come closer together than this are answered ever more slowly, and in time by another broker."""
_FIRST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 0.5

_warning_due = Every(5)


class UnreachableError(Exception):
    """No answer came. The broker may or may not have acted on the request."""


class _Line:
    """A connection to one address, which is made again whenever it is needed."""

    def __init__(self, address: _Address, security: dict[str, Any]) -> None:
        self.address = address
        self.asked_at: float | None = None
        self.failures = 0
        self._security = security
        self._connection: AIOKafkaConnection | None = None
        self._lock = asyncio.Lock()
        self._is_retired = False

    async def send(self, request: Any, wait_s: float) -> Any:
        async with self._lock:
            self.asked_at = time.monotonic()
            try:
                async with asyncio.timeout(wait_s):
                    answer = await self._exchange(request)
            # Besides its own errors and the socket's, aiokafka raises ValueError and others in a login.
            except Exception as error:
                self.close()
                self.failures += 1
                host, port = self.address
                raise UnreachableError(f"{host}:{port}: {str(error) or 'no answer in time'}") from error
            finally:
                self.asked_at = None
            self.failures = 0
            return answer

    async def _exchange(self, request: Any) -> Any:
        if self._connection and self._connection.connected():
            # aiokafka cannot renew a login, so the broker hangs up at the first request after one expires.
            with suppress(KafkaConnectionError):
                return await self._connection.send(request)
        if self._is_retired:
            raise KafkaConnectionError("the broker has left the cluster")
        self._connection = connection = AIOKafkaConnection(
            *self.address,
            client_id="hexhail",
            request_timeout_ms=_ANSWER_WAIT_S * 1000,
            max_idle_ms=_IDLE_S * 1000,
            **self._security,
        )
        async with asyncio.timeout(_SHORT_WAIT_S):
            await connection.connect()
        return await connection.send(request)

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def retire(self) -> None:
        """Closes the line for good, which ends the wait of a request on it."""
        self._is_retired = True
        self.close()


class Brokers:
    """Any thread may make this. From then on, only the carrier's thread may use it, while `run` runs."""

    def __init__(self, settings: Settings, on_metadata: Callable[[], object]) -> None:
        self.leaders: dict[str, dict[int, int]] = {}
        """By topic and partition, for the topics that are watched and exist. -1 stands for no leader."""
        self.topic_errors: dict[str, int] = {}
        """Kafka's error code for each watched topic that is missing or forbidden."""
        self._on_metadata = on_metadata
        self._security = aiokafka_security(settings)
        self._bootstrap = [(host, port) for host, port, _ in collect_hosts(settings.bootstrap)]
        self._topics: set[str] = set()
        self._lines: dict[int, _Line] = {}
        # Questions have lines of their own, since a Fetch or a Produce may wait at the broker.
        self._sources = [_Line(address, self._security) for address in self._bootstrap]
        self._doubted = asyncio.Event()

    def watch(self, topics: Iterable[str]) -> None:
        if added := set(topics) - self._topics:
            self._topics |= added
            self.doubt()

    def doubt(self) -> None:
        """Has the metadata fetched again soon. Call it when a broker says that it is not the leader."""
        self._doubted.set()

    def leader(self, topic: str, partition: int) -> int | None:
        """The leader's id. If none is known, this asks again, and `on_metadata` is called with the answer."""
        node = self.leaders.get(topic, {}).get(partition)
        if node in self._lines:
            return node
        self._topics.add(topic)
        self.doubt()
        return None

    async def send(self, node: int, request: Any) -> Any:
        """Sends a request that is safe to repeat. Raises `UnreachableError` only after a pause."""
        if (line := self._lines.get(node)) is None:
            await asyncio.sleep(_FIRST_PAUSE_S)
            raise UnreachableError(f"broker {node} has left the cluster")
        try:
            return await line.send(request, _ANSWER_WAIT_S)
        except UnreachableError as error:
            self.doubt()
            if line.failures > 1 and _warning_due():
                log.warning("cannot reach the broker at %s", error)
            await asyncio.sleep(pause_s(line.failures))
            raise

    async def ask(self, request: Any) -> Any:
        """Sends a request that any broker can answer. Tries all addresses in turn until one does."""
        while True:
            line = self._sources[0]
            try:
                return await line.send(request, _SHORT_WAIT_S)
            except UnreachableError as error:
                self._pass_over(line)
                if rounds := min(each.failures for each in self._sources):
                    if rounds > 1 and _warning_due():
                        log.warning("cannot reach Kafka at %s", error)
                    await asyncio.sleep(pause_s(rounds))

    async def run(self) -> None:
        """Keeps the metadata fresh until it is cancelled, and then closes all connections."""
        doubts, doubted_since = 0, time.monotonic()
        try:
            while True:
                refreshed_at = time.monotonic()
                await self._await_doubt()
                now = time.monotonic()
                doubts = doubts + 1 if now - refreshed_at < _CALM_S else 0
                if not doubts:
                    doubted_since = now
                # A broker that is cut off from its controller goes on naming the former leaders.
                if now - doubted_since > _CALM_S or now - refreshed_at >= _METADATA_LIFE_S:
                    self._pass_over(self._sources[0])
                    doubted_since = now
                self._doubted.clear()
                await self._refresh()
                await asyncio.sleep(pause_s(doubts))
        finally:
            for line in (*self._sources, *self._lines.values()):
                line.close()

    async def _await_doubt(self) -> None:
        for _ in range(_METADATA_LIFE_S // _SLOW_S):
            with suppress(TimeoutError):
                async with asyncio.timeout(_SLOW_S):
                    await self._doubted.wait()
                return
            slow_since = time.monotonic() - _SLOW_S
            if any(line.asked_at and line.asked_at < slow_since for line in self._lines.values()):
                return

    async def _refresh(self) -> None:
        answer = await self.ask(MetadataRequest(sorted(self._topics), allow_auto_topic_creation=False))
        if not answer.brokers:
            # A broker that is starting or stopping knows of none.
            self._pass_over(self._sources[0])
            self.doubt()
            return
        self._meet({node: (host, port) for node, host, port, _ in answer.brokers})
        self.topic_errors = {topic: code for code, topic, _, _ in answer.topics if code}
        self.leaders = {
            topic: {partition: leader for _, partition, leader, *_ in partitions}
            for code, topic, _, partitions in answer.topics
            if not code
        }
        self._on_metadata()

    def _meet(self, addresses: dict[int, _Address]) -> None:
        for node, line in [*self._lines.items()]:
            if addresses.get(node) != line.address:
                self._lines.pop(node).retire()
        for node in addresses.keys() - self._lines.keys():
            self._lines[node] = _Line(addresses[node], self._security)
        wanted = {*self._bootstrap, *addresses.values()}
        for line in self._sources:
            if line.address not in wanted:
                line.retire()
        kept = [line for line in self._sources if line.address in wanted]
        added = [*wanted - {line.address for line in kept}]
        random.shuffle(added)
        self._sources = kept + [_Line(address, self._security) for address in added]

    def _pass_over(self, source: _Line) -> None:
        if source is self._sources[0] and len(self._sources) > 1:
            source.close()
            self._sources.append(self._sources.pop(0))


def pause_s(failures: int) -> float:
    """How long to wait after so many failures in a row."""
    return min(_FIRST_PAUSE_S * 2.0 ** min(failures - 1, 10), _LONGEST_PAUSE_S)
