"""A Hexhail on the real broker, driven as its users drive it: stages are processes, records are JSON."""

import secrets
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import wait
from pathlib import Path
from typing import NamedTuple

import orjson

from hexhail.local.children import stop
from hexhail.local.supervisor import StageProcess
from hexhail.tools.audit.reader import audit
from topology.graph import STAGES
from topology.kafka.admin import connect
from topology.kafka.clients import new_consumer, new_producer
from topology.kafka.messages import take
from topology.kafka.offsets import end_offsets, first_offsets, not_reached, to_partitions, unfinished
from topology.kafka.topics import ensure_topics, partitions_of
from topology.settings.warehouse import WarehouseSettings

ROOT = Path(__file__).parents[1]
TIMES_SQUARE = (40.758, -73.9855)
PATIENCE_S = 60


def wait_for(condition, what="", patience_s=PATIENCE_S, every_s=0.01):
    """The condition's first true value."""
    deadline = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(every_s)
    return value


def hexhail(*arguments, env=None, python=sys.executable):
    command = [python, "-P", "-m", "hexhail", *map(str, arguments)]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=200, check=False)


class Record(NamedTuple):
    partition: int
    offset: int
    key: bytes
    raw: bytes
    headers: dict

    @property
    def value(self):
        return orjson.loads(self.raw)


class System:
    def __init__(self, bootstrap, folder, **settings):
        # One ping lasts a whole test, unless the test is about the TTL.
        usual = {"topic_prefix": f"t{secrets.token_hex(4)}.", "partitions": 4, "driver_ttl_s": 600}
        self.settings = WarehouseSettings(bootstrap=bootstrap, state_dir=folder / "state", **usual | settings)
        self.admin = connect(self.settings)
        ensure_topics(self.admin, self.settings)
        self.producer = new_producer(self.settings, {"message.max.bytes": 4 << 20})
        self.processes = []
        self.log = []
        self._readers = {}
        self._read = defaultdict(list)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        stop((child.process for child in self.processes), patience_s=0)
        self.forget()
        print("".join(self.log))

    def delete_topics(self):
        known = self.admin.list_topics(timeout=PATIENCE_S).topics
        if own := [name for name in known if name.startswith(self.settings.topic_prefix)]:
            wait(self.admin.delete_topics(own).values(), PATIENCE_S)

    def launch(self, stage, python=sys.executable, **settings):
        child = StageProcess(stage, self.settings.model_copy(update=settings), self.log.append, python)
        self.processes.append(child)
        return child

    def start(self, *stages, **settings):
        """All three by default. Waits until they are ready."""
        children = [self.launch(stage, **settings) for stage in stages or STAGES]
        for child in children:
            wait_for(lambda c=child: c.ready.is_set() or c.process.poll() is not None, f"the {child.stage}")
            assert child.ready.is_set(), f"the {child.stage} ended"
        return children

    def running(self, stage):
        return [child for child in self.processes if child.stage == stage and child.process.poll() is None]

    def stop(self, *stages):
        """With SIGTERM, which must be enough."""
        children = [child.process for stage in stages or STAGES for child in self.running(stage)]
        stop(children, patience_s=PATIENCE_S)
        assert [child.returncode for child in children] == [0] * len(children)

    def kill(self, stage):
        process = self.running(stage)[0].process
        process.kill()
        process.wait()

    def command(self, *arguments, python=sys.executable):
        return hexhail(*arguments, env=self.settings.to_environment(), python=python)

    def send(self, topic, value, key=None, **options):
        value = orjson.dumps(value) if isinstance(value, dict) else value
        while True:
            try:
                return self.producer.produce(self.settings.topic(topic), value, key, **options)
            except BufferError:
                self.producer.poll(0.01)

    def flush(self):
        assert self.producer.flush(PATIENCE_S) == 0

    def ping(self, driver, point=TIMES_SQUARE, status="AVAILABLE", **fields):
        ping = {"driverId": driver, "latitude": point[0], "longitude": point[1], "status": status}
        self.send("driver-events", ping | fields, driver)

    def request(self, ride, point=TIMES_SQUARE, **fields):
        request = {"rideId": ride, "riderId": f"rider-{ride}", "latitude": point[0], "longitude": point[1]}
        self.send("rider-requests", request | fields, ride)

    def act(self, ride, action, **fields):
        self.send("ride-actions", {"rideId": ride, "action": action} | fields, ride)

    def records(self, topic):
        """Those read so far, from the beginning."""
        if topic not in self._readers:
            self._readers[topic] = new_consumer(self.settings, "test", {"fetch.wait.max.ms": 50})
            self._readers[topic].assign(to_partitions(first_offsets(self.admin, self.places(topic))))
        while messages := take(self._readers[topic], 10_000):
            self._read[topic] += [
                Record(m.partition(), m.offset(), m.key(), m.value(), dict(m.headers() or ()))
                for m in messages
            ]
        return self._read[topic]

    def all_records(self, topic):
        """Up to the topic's present end."""
        places = self.places(topic)
        ends = unfinished(first_offsets(self.admin, places), end_offsets(self.admin, places))
        wait_for(lambda: self.records(topic) is None or not not_reached(self._readers[topic], ends), topic)
        return self._read[topic]

    def places(self, topic):
        return partitions_of(self.admin, [self.settings.topic(topic)])

    def forget(self):
        while self._readers:
            self._readers.popitem()[1].close()
        self._read.clear()

    def await_records(self, topic, count):
        wait_for(lambda: len(self.records(topic)) >= count, f"{count} records on {topic}")
        return self.records(topic)

    def await_value(self, topic, **fields):
        def found():
            values = (record.value for record in self.records(topic) if record.raw)
            return next((value for value in values if fields.items() <= value.items()), None)

        return wait_for(found, f"{fields} on {topic}")

    def match(self, ride, **fields):
        return self.await_value("matched-rides", rideId=ride, **fields)

    def event(self, ride, kind, **fields):
        return self.await_value("ride-events", rideId=ride, type=kind, **fields)

    def story(self, ride):
        return [r.value["type"] for r in self.all_records("ride-events") if r.value["rideId"] == ride]

    def held_drivers(self):
        plans = {
            each.value["driverId"]: each.value.get("bookings") for each in self.all_records("driver-holds")
        }
        return {driver: bookings[0]["rideId"] for driver, bookings in plans.items() if bookings}

    def breaches(self):
        return audit(self.settings, clock_skew_ms=0).breaches
