"""Sends events again, straight from the ledger: those that were given up, or those of a time or a ride."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from enum import Enum

from hexhail.webhooks.endpoint import Endpoint, Failure
from hexhail.webhooks.events import Event
from hexhail.webhooks.ledger import events_in
from hexhail.webhooks.letters import GivenUp, given_up_in, letter_of
from hexhail.webhooks.member import group_of
from hexhail.webhooks.schedule import Schedule
from partitioners.murmur2 import key_to_partition
from processors.schema.records import Outgoing
from processors.schema.topics import DEAD_LETTERS, RIDE_EVENTS
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import REQUEST_TIMEOUT_S, new_consumer
from topology.kafka.groups import GroupOffsets
from topology.kafka.messages import headers_of
from topology.kafka.offsets import Span, span_since, to_partitions, whole_span
from topology.kafka.published import PublishedFollower
from topology.kafka.reading import scan
from topology.kafka.sender import Sender
from topology.kafka.topics import partitions_of, require_topics
from topology.settings import Settings

_HELD_BACK = "an earlier event of the ride failed"


class Omission(Enum):
    """Why an event that was given up is not sent again."""

    LOST = "lost, since the ledger no longer has it"
    UNWANTED = "skipped, since `types` or `test_products` now leaves it out"


Report = Callable[[Event, Failure], object]
ReportOmission = Callable[[GivenUp, Omission], object]


class Resender:
    def __init__(self, settings: Settings, name: str) -> None:
        if name not in settings.webhooks:
            raise HexhailError(
                f"no webhook is named {name}: the settings have {', '.join(settings.webhooks) or 'none'}"
            )
        self._settings, self._name = settings, name
        self._ledger = settings.topic(RIDE_EVENTS)
        self._group = f"{group_of(name)}.resend"
        """Its offsets on `dead-letters` say which letters have been dealt with."""
        self._admin = connect(settings)
        require_topics(self._admin, settings)

    def since(self, time_ms: int, ride_id: str | None) -> Iterator[Event]:
        """The ledger's events from that time on, of one ride or of all."""
        return filter(self._is_wanted, self._all_since(time_ms, ride_id))

    def has_ride(self, ride_id: str) -> bool:
        """Whether the ledger has any event of the ride, wanted or not."""
        return any(self._all_since(0, ride_id))

    def open_letters(self) -> Span:
        """The part of `dead-letters` that no earlier resending has dealt with."""
        tps = partitions_of(self._admin, [self._settings.topic(DEAD_LETTERS)])
        whole = whole_span(self._admin, tps, committed=True)
        with closing(GroupOffsets(self._settings, self._group)) as group:
            committed = group.committed(tps)
        return Span({tp: max(first, committed[tp]) for tp, first in whole.starts.items()}, whole.ends)

    def given_up(self, letters: Span, omit: ReportOmission) -> Iterator[Event]:
        """The events that these letters point to, in the ledger's order. `omit` is told of the others."""
        pointers: list[GivenUp] = []
        for messages in scan(self._settings, self._group, letters):
            pointers += filter(
                None, (given_up_in(each.key(), headers_of(each), self._name) for each in messages)
            )
        pointers.sort(key=lambda each: each.offset)
        starts = {(self._ledger, each.partition): each.offset for each in reversed(pointers)}
        ends = {(self._ledger, each.partition): each.offset + 1 for each in pointers}
        # Kafka may have deleted some of these events, or the whole topic.
        held = whole_span(self._admin, starts, committed=True)
        span = Span(
            {tp: max(start, held.starts[tp]) for tp, start in starts.items()},
            {tp: min(end, held.ends[tp]) for tp, end in ends.items()},
        )
        unread = {each.webhook_id: each for each in pointers}
        for event in self._events(span):
            if (pointer := unread.pop(event.webhook_id, None)) is None:
                continue
            if self._is_wanted(event):
                yield event
            else:
                omit(pointer, Omission.UNWANTED)
        for pointer in unread.values():
            omit(pointer, Omission.LOST)

    def send_given_up(self, report: Report, omit: ReportOmission) -> None:
        """An event that fails again gets a new dead letter, so that the next call finds it."""
        letters, renewed = self.open_letters(), list[Outgoing]()

        def note(event: Event, failure: Failure) -> None:
            report(event, failure)
            if failure is not None:
                renewed.append(letter_of(self._name, self._ledger, event, failure))

        self.send(self.given_up(letters, omit), note)
        (sender := Sender(self._settings)).send(renewed)
        if not sender.flush(REQUEST_TIMEOUT_S):
            raise HexhailError("Kafka did not confirm the new dead letters: run this command again")
        with closing(new_consumer(self._settings, self._group)) as consumer:
            consumer.commit(offsets=to_partitions(letters.ends), asynchronous=False)

    def send(self, events: Iterator[Event], report: Report) -> None:
        """Tries each event once. After a failure, the rest of that ride is held back to keep its order."""
        schedule, failed_rides = Schedule(), set[str]()
        in_flight: dict[Future[Failure], Event] = {}

        def settle(event: Event, failure: Failure) -> None:
            report(event, failure)
            if failure is not None:
                failed_rides.add(event.ride_id)
            schedule.finish(event, 0)

        with (
            closing(PublishedFollower(self._settings, keeps_erasures=True)) as erasures,
            closing(Endpoint(self._settings.webhooks[self._name], erasures.erased)) as endpoint,
        ):
            while True:
                while schedule.has_room and (event := next(events, None)):
                    schedule.add(event, 0)
                if not schedule.waiting:
                    return
                erasures.poll()
                for event in schedule.take_due(0):
                    if event.ride_id in failed_rides:
                        settle(event, _HELD_BACK)
                    else:
                        in_flight[endpoint.post(event)] = event
                for answered in wait(in_flight, return_when=FIRST_COMPLETED).done:
                    settle(in_flight.pop(answered), answered.result())

    def _all_since(self, time_ms: int, ride_id: str | None) -> Iterator[Event]:
        tps = partitions_of(self._admin, [self._ledger])
        if ride_id is not None:
            tps = [(self._ledger, key_to_partition(ride_id.encode(errors="replace"), len(tps)))]
        events = self._events(span_since(self._admin, tps, time_ms, committed=True))
        return (event for event in events if ride_id in (None, event.ride_id))

    def _events(self, span: Span) -> Iterator[Event]:
        for messages in scan(self._settings, self._group, span):
            yield from events_in(messages)

    def _is_wanted(self, event: Event) -> bool:
        return event.is_wanted(self._settings.webhooks[self._name].types, self._settings.test_products)
