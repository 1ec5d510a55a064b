"""Drivers' last pings, for ride streams and operators. `driver-locations` is read only while they ask."""

import asyncio
import time
from collections import Counter
from contextlib import suppress
from math import inf

from confluent_kafka import KafkaException

from hexhail.readmodels.locations import LocationReader, newer_of
from hexhail.readmodels.signals import Signals
from hexhail.readmodels.updater import skip_record
from processors.rules import is_ahead, to_ms
from processors.schema.pings import Ping, decode_ping
from processors.schema.records import Incoming, is_halo_copy
from topology.clock import Every, now_ms
from topology.kafka.admin import Admin
from topology.settings import Settings

MAX_DRIVERS = 100_000
"""Beyond these, only drivers that a stream waits for are kept."""
RATE_WINDOW_S = 10
_LINGER_S = 60
_REMEMBERED_MS = 3_600_000
"""A silent driver's last ping is kept so long, while there is room."""
_PATIENCE_S = 2


class DriverPositions:
    def __init__(self, settings: Settings, admin: Admin, signals: Signals) -> None:
        self._signals = signals
        self._ttl_ms = to_ms(settings.driver_ttl_s)
        self._reader = LocationReader(settings, admin)
        self._wanted, self._wanted_at = asyncio.Event(), -inf
        self._last: dict[str, Ping] = {}
        self._ahead: dict[str, Ping] = {}
        """Those that were dated ahead at the last sweep. Their age cannot be told from their time."""
        self._per_second: Counter[int] = Counter()
        self._is_current = asyncio.Event()
        self._looking_back: asyncio.Task[None] | None = None

    @property
    def is_current(self) -> bool:
        """Whether it has read the last TTL of pings."""
        return self._is_current.is_set()

    def want(self) -> None:
        """Keeps the pings coming for a minute."""
        self._wanted_at = time.monotonic()
        self._wanted.set()

    async def catch_up(self) -> None:
        """As `want`, and waits a moment for it to be current."""
        self.want()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._is_current.wait(), _PATIENCE_S)

    def of(self, driver_id: str) -> Ping | None:
        """Of a driver who is on the road."""
        ping = self._last.get(driver_id)
        return ping if ping and is_on_the_road(ping, self.fresh_since_ms) else None

    def known(self, driver_id: str) -> Ping | None:
        """However old, of the pings that have been read."""
        return self._last.get(driver_id)

    async def last_of(self, driver_id: str) -> Ping | None:
        """However old. The first driver who is missing has it look further back than the TTL."""
        if (known := self._last.get(driver_id)) is None or known.latitude is None:
            self._looking_back = self._looking_back or asyncio.create_task(self._look_back())
            if not self._looking_back.done():
                await asyncio.wait([self._looking_back], timeout=_PATIENCE_S)
        return self._last.get(driver_id)

    @property
    def fresh_since_ms(self) -> int:
        return now_ms() - self._ttl_ms

    def all(self) -> list[Ping]:
        """Also those of drivers who are not `is_on_the_road`."""
        return [*self._last.values()]

    def pings_per_s(self) -> float:
        second = now_ms() // 1000
        return sum(self._per_second[second - ago] for ago in range(1, RATE_WINDOW_S + 1)) / RATE_WINDOW_S

    async def run(self) -> None:
        while True:
            await self._wanted.wait()
            await self._reader.start()
            await self._follow()
            self._wanted.clear()
            self._reader.stop()
            self._is_current.clear()
            self._last, self._looking_back = {}, None

    async def _look_back(self) -> None:
        try:
            for ping in await self._reader.last_pings():
                if ping.driver_id not in self._last or self._last[ping.driver_id].latitude is None:
                    self._keep(ping)
        except (KafkaException, TimeoutError):
            self._looking_back = None

    async def _follow(self) -> None:
        sweep_due = Every(self._ttl_ms / 1000)
        while time.monotonic() - self._wanted_at < _LINGER_S:
            pings = await self._reader.take(1000)
            began_at = time.monotonic()
            for record in pings.records():
                if not is_halo_copy(record.headers):
                    self._note(record)
            if not self._reader.is_behind:
                self._is_current.set()
            if sweep_due():
                self._sweep(now_ms())
            # Half of the loop's time at most: the routes come first, and the skipper ends any backlog.
            await asyncio.sleep(time.monotonic() - began_at)

    def _note(self, record: Incoming) -> None:
        try:
            ping = decode_ping(record.value or b"")
        except (ValueError, RecursionError) as error:
            skip_record(record, error)
            return
        self._per_second[record.time_ms // 1000] += 1
        self._keep(ping)

    def _keep(self, ping: Ping) -> None:
        known, key = self._last.get(ping.driver_id), ("position", ping.driver_id)
        if known:
            self._last[ping.driver_id] = newer_of(known, ping, now_ms())
        elif len(self._last) < MAX_DRIVERS or key in self._signals:
            self._last[ping.driver_id] = ping
        self._signals.send(key)

    def _sweep(self, now: int) -> None:
        kept_ms = max(self._ttl_ms, _REMEMBERED_MS if len(self._last) < MAX_DRIVERS else 0)
        since_ms, since_s = now - kept_ms, now // 1000 - RATE_WINDOW_S
        self._last = {
            name: ping
            for name, ping in self._last.items()
            if (ping.timestamp or 0) >= since_ms and self._ahead.get(name) is not ping
        }
        self._ahead = {name: ping for name, ping in self._last.items() if is_ahead(ping.timestamp or 0, now)}
        self._per_second = Counter({at: count for at, count in self._per_second.items() if at >= since_s})

    def close(self) -> None:
        self._reader.close()


def is_on_the_road(ping: Ping, since_ms: int) -> bool:
    return ping.status != "OFFLINE" and ping.h3_cell is not None and (ping.timestamp or 0) >= since_ms
