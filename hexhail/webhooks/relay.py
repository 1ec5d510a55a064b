"""Carries events from this process's partitions of the ledger to one endpoint.

Each webhook has a relay with its own thread, consumer group and connections, so none waits for another.
"""

import logging
import time
from collections.abc import Callable, Mapping, Set
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing

from hexhail.webhooks.endpoint import Endpoint, Failure
from hexhail.webhooks.events import Event
from hexhail.webhooks.ledger import events_in
from hexhail.webhooks.letters import letter_of
from hexhail.webhooks.member import Checkpoints, Member, group_of
from hexhail.webhooks.metrics import Figures
from hexhail.webhooks.progress import Progress
from hexhail.webhooks.schedule import Schedule
from processors.schema.topics import RIDE_EVENTS
from topology.clock import Every, now_ms
from topology.kafka.offsets import Span, TopicAndPartition
from topology.kafka.reading import Follower
from topology.kafka.sender import Sender
from topology.settings import Settings

log = logging.getLogger("hexhail.webhooks")

_BATCH = 500
_IDLE_WAIT_S = 0.1
_BUSY_WAIT_S = 0.02
_COMMIT_EVERY_S = 0.5
_HAND_OVER_WAIT_S = 4
"""How long tries in flight may take when their partitions move, or the process stops."""


class Relay:
    def __init__(
        self,
        settings: Settings,
        name: str,
        ends: Mapping[TopicAndPartition, int],
        erased: Set[str],
        figures: Figures,
    ) -> None:
        """A webhook that is new starts from `ends`."""
        self._settings, self.name = settings, name
        self._topic = settings.topic(RIDE_EVENTS)
        self._types = settings.webhooks[name].types
        self._endpoint = Endpoint(settings.webhooks[name], erased)
        self._letters = Sender(settings)
        self._commit_due, self._may_warn, self._may_complain = Every(_COMMIT_EVERY_S), Every(30), Every(30)
        self._schedule = Schedule()
        self._progress: dict[int, Progress] = {}
        self._in_flight: dict[Future[Failure], Event] = {}
        self._reader: Follower | None = None
        self._member = Member(settings, name, ends, self._begin, self._hand_over, self._forget)
        self._figures = figures
        self.turned_at = time.monotonic()
        self.partitions: int | None = None
        """How many partitions this relay has. None while it has no place in its group."""

    def run(self, is_stopping: Callable[[], bool]) -> None:
        with closing(self._endpoint), closing(self._member):
            try:
                while not is_stopping():
                    self._turn()
                self._hand_over()
            finally:
                self._forget()

    def _turn(self) -> None:
        self.turned_at = time.monotonic()
        self._member.rejoin_if_cut()
        self._member.poll()
        for event in self._schedule.take_due(now_ms()):
            self._in_flight[self._endpoint.post(event)] = event
        # With tries in flight the turn waits for an answer, and otherwise for a record.
        has_more = self._read(0 if self._in_flight else _IDLE_WAIT_S)
        self._settle(wait(self._in_flight, 0 if has_more else _BUSY_WAIT_S, FIRST_COMPLETED).done)
        if self._commit_due():
            self._commit(letters_wait_s=0.1)
            self._figures.waiting, self._figures.oldest_at = (
                self._schedule.waiting,
                self._schedule.oldest_at(),
            )

    def _read(self, wait_s: float) -> bool:
        """Returns whether more may have arrived already."""
        if self._reader is None or not self._schedule.has_room:
            time.sleep(wait_s)
            return False
        messages, now = self._reader.take(_BATCH, wait_s), now_ms()
        for event in events_in(messages):
            is_owed = self._progress[event.partition].is_owed(event)
            if is_owed and event.is_wanted(self._types, self._settings.test_products):
                self._schedule.add(event, now)
        for (_, partition), position in self._reader.offsets().items():
            self._progress[partition].read_to(position)
        return len(messages) == _BATCH

    def _settle(self, answered: Set[Future[Failure]]) -> None:
        for future in answered:
            event, failure = self._in_flight.pop(future), future.result()
            if failure is None:
                self._figures.delivered += 1
                self._schedule.delivered(event, now_ms())
                continue
            self._figures.failed += 1
            if self._schedule.failed(event, now_ms()):
                self._give_up(event, failure)
            elif self._may_warn():
                text = "webhook %s failed for ride %r, and is tried again: %s"
                log.warning(text, self.name, event.ride_id, failure)

    def _give_up(self, event: Event, failure: str) -> None:
        self._figures.given_up += 1
        self._letters.send([letter_of(self.name, self._topic, event, failure)])
        if self._may_complain():
            text = "webhook %s has events that are given up (%s): send them with `hexhail webhooks resend %s`"
            log.error(text, self.name, failure, self.name)

    def _commit(self, letters_wait_s: float) -> None:
        # A checkpoint may pass an event that was given up only once its dead letter is stored.
        if self._letters.flush(letters_wait_s):
            waiting = self._schedule.first_waiting()
            self._member.commit(
                {
                    each: progress.checkpoint(waiting.get(each, ()))
                    for each, progress in self._progress.items()
                }
            )

    def _begin(self, starts: Checkpoints) -> None:
        self._progress = {partition: Progress(start) for partition, start in starts.items()}
        if offsets := {(self._topic, partition): start.offset for partition, start in starts.items()}:
            self._reader = Follower(self._settings, group_of(self.name))
            self._reader.follow(Span(offsets, offsets))
        self.partitions = len(starts)

    def _hand_over(self) -> None:
        """Waits for the tries in flight, so that the partitions' next owner need not repeat them."""
        self._settle(wait(self._in_flight, _HAND_OVER_WAIT_S).done)
        self._commit(letters_wait_s=1)

    def _forget(self) -> None:
        self.partitions = None
        for future in self._in_flight:
            future.cancel()
        self._schedule, self._progress, self._in_flight = Schedule(), {}, {}
        reader, self._reader = self._reader, None
        if reader:
            reader.close()
