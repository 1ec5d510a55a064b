"""Follows the topics. Each batch's rows and offsets are stored in one transaction."""

import time
from datetime import UTC, datetime

from confluent_kafka import KafkaException

from hexhail.warehouse.database import Warehouse, log, transaction, utc_now
from hexhail.warehouse.streams.batch import Batch
from hexhail.warehouse.streams.cities import NO_CITY_ADVICE, Cities
from hexhail.warehouse.streams.storing import store
from processors.schema.records import Incoming, is_halo_copy
from processors.schema.topics import DRIVER_LOCATIONS, RIDE_EVENTS
from topology.clock import Every, now_ms
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import IN_BURSTS, REQUEST_TIMEOUT_S
from topology.kafka.identities import identities, made_anew
from topology.kafka.landmarks import Landmarks, landmarks_of, rewound
from topology.kafka.messages import headers_of, incoming
from topology.kafka.offsets import (
    Span,
    TopicAndPartition,
    whole_span,
)
from topology.kafka.reading import Follower
from topology.kafka.unreadable import REASON

_MOST_ROWS = 100_000
_LOOK_FOR_TOPICS_S = 10
_STORED = "FROM kafka_offsets ORDER BY ALL"


class Ingest:
    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse = warehouse
        self._settings = settings = warehouse.settings
        self._cities = Cities(settings)
        self._batch = Batch(settings, self._cities)
        self._admin = connect(settings)
        with warehouse.opened(write=True, create=True) as db:
            self._stored: list[tuple[str, str, int, int, str | None]] = db.execute(_STORED).fetchall()
        self._ids: dict[str, str] = {}
        self._landmarks: Landmarks = {}
        self._newest_ms = 0
        self._follower = Follower(settings, "warehouse", IN_BURSTS)
        self._look_due = Every(_LOOK_FOR_TOPICS_S)
        self._name_warning_due, self._place_warning_due = Every(30), Every(30)
        self._follow_new_partitions()
        self.topics = sorted(self._ids)
        self.absent = sorted(self._batch.readers.keys() - self._ids.keys())
        self.records = 0

    @property
    def caught_up(self) -> bool:
        """With what each partition held when it was found."""
        return not self._follower.behind

    def turn(self, until_caught_up: bool = False) -> None:
        """Reads for one interval, and stores that."""
        if self._look_due():
            try:
                self._follow_new_partitions()
            except KafkaException as error:
                log.warning("cannot look for new topics: %s", error.args[0].str())
        store_at, pings = (
            time.monotonic() + self._settings.ingest_interval_s,
            self._settings.topic(DRIVER_LOCATIONS),
        )
        while (
            time.monotonic() < store_at and len(self._batch) < _MOST_ROWS and not self._warehouse.stopping()
        ):
            messages = self._follower.take(5000, 0.05)
            self._landmarks |= landmarks_of(messages)
            for message in messages:
                if not (message.topic() == pings and is_halo_copy(headers_of(message))):
                    self._batch.take(record := incoming(message))
                    self._newest_ms = max(self._newest_ms, record.time_ms)
                    self.records += 1
            while passed := self._follower.unreadable.passed:
                self._batch.reject(passed.pop(0), REASON)
            if until_caught_up and self.caught_up:
                break
        self._warn_of_unknown_cities()
        self._store()

    def close(self) -> None:
        self._follower.close()

    def _follow_new_partitions(self) -> None:
        known = self._admin.list_topics(timeout=REQUEST_TIMEOUT_S).topics
        topics = [topic for topic in self._batch.readers if topic in known]
        ids = identities(self._admin, topics)
        if remade := made_anew(
            self._admin, {topic: each for topic, each in self._ids.items() if topic in ids}
        ):
            raise HexhailError(
                f"{remade[0]} was made anew: start ingest again, and it reads it from the start"
            )
        new = {(topic, each) for topic in topics for each in known[topic].partitions}
        present = whole_span(self._admin, new - self._follower.offsets().keys(), committed=True)
        starts = dict(present.starts)
        for tp, offset in self._resumable(present).items():
            if (lost := starts[tp] - offset) > 0:
                gap = Incoming(*tp, offset, 0, None, None)
                self._batch.reject(gap, f"Kafka deleted {lost} offsets from here before they were read")
                log.warning("%s partition %d: Kafka deleted %d offsets before they were read", *tp, lost)
            starts[tp] = max(starts[tp], offset)
        self._follower.follow(Span(starts, present.ends))
        self._ids |= ids

    def _resumable(self, present: Span) -> dict[TopicAndPartition, int]:
        """The stored offsets of these partitions, unless a topic was made anew or restored since."""
        rows = [row for row in self._stored if (row[0], row[2]) in present.starts]
        replaced = made_anew(self._admin, {topic: identity for topic, identity, *_ in rows})
        offsets = {(topic, each): offset for topic, _, each, offset, _ in rows if topic not in replaced}
        landmarks = {(topic, each): landmark for topic, _, each, _, landmark in rows if landmark}
        # The users' own topics may be compacted.
        theirs = self._batch.readers.keys() - map(self._settings.topic, (RIDE_EVENTS, DRIVER_LOCATIONS))
        for tp in sorted(rewound(self._settings, "warehouse", offsets, landmarks, present, theirs)):
            log.warning("%s partition %d has lost records that were read: reading it from the start", *tp)
            del offsets[tp]
        self._landmarks |= {tp: landmark for tp, landmark in landmarks.items() if tp in offsets}
        return offsets

    def _warn_of_unknown_cities(self) -> None:
        if (unknown := self._batch.unknown_cities) and self._name_warning_due():
            log.warning(
                "%d trips name an unknown city, such as %s: the setting cities has %s",
                unknown.total(),
                ", ".join(f"{name!r:.60}" for name, _ in unknown.most_common(5)),
                ", ".join(self._cities.by_name),
            )
        if self._batch.in_no_city and self._place_warning_due():
            log.warning("%d trips are in no known city. %s", self._batch.in_no_city, NO_CITY_ADVICE)

    def _store(self) -> None:
        others = [row for row in self._stored if row[0] not in self._ids]
        offsets = sorted(
            [
                *others,
                *(
                    (topic, self._ids[topic], each, at, self._landmarks.get((topic, each)))
                    for (topic, each), at in self._follower.offsets().items()
                ),
            ]
        )
        if offsets == self._stored:
            return
        with self._warehouse.opened(write=True) as db, transaction(db):
            if db.execute(_STORED).fetchall() != self._stored:
                raise HexhailError(f"another ingest writes to {self._warehouse.path}: run only one")
            if len(self._batch):
                store(db, self._batch, utc_now())
            db.execute("DELETE FROM kafka_offsets")
            columns = [*map(list, zip(*offsets, strict=True))]
            db.execute(
                "INSERT INTO kafka_offsets SELECT unnest(?), unnest(?), unnest(?), unnest(?), unnest(?)",
                columns,
            )
            if self._newest_ms > 0:
                newest = datetime.fromtimestamp(min(self._newest_ms, now_ms()) / 1000, UTC).replace(
                    tzinfo=None
                )
                db.execute("UPDATE warehouse_meta SET newest_record = greatest(newest_record, ?)", [newest])
        self._stored, self._batch = offsets, Batch(self._settings, self._cities)
