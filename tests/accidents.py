"""Things that happen to topics, and what a Hexhail must then do."""

from contextlib import suppress

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.cimpl import NewTopic

from tests.system import wait_for
from topology.kafka.clients import new_producer
from topology.kafka.offsets import end_offsets
from topology.kafka.topics import delete_topics, topic_configs


def delete(system, *names):
    delete_topics(system.admin, [*map(system.settings.topic, names)])
    system.forget()
    system.producer = new_producer(system.settings)


def make_anew(system, *names, as_kafka_would=False):
    """With the same settings, or with those that a broker gives a topic which a client asks it for."""
    delete(system, *names)
    for name in names:
        topic, config = system.settings.topic(name), topic_configs(system.settings)[name]
        wanted = NewTopic(topic, 1) if as_kafka_would else NewTopic(topic, 4, config=config)
        system.admin.create_topics([wanted])[topic].result()
        wait_for(lambda name=name: has_leaders(system, name))


def has_leaders(system, name):
    with suppress(KafkaException, KeyError):
        return end_offsets(system.admin, system.places(name))


def expire(system, *names):
    """As retention would."""
    ends = end_offsets(system.admin, [tp for name in names for tp in system.places(name)])
    for done in system.admin.delete_records([TopicPartition(*tp, end) for tp, end in ends.items()]).values():
        done.result()
    system.forget()


def said(system, words):
    return wait_for(lambda: [line for line in system.log if words in line], words)


def refuses(system, child, *names):
    """The stage ends with one line, which names a lost topic and the cure."""
    assert child.process.wait(60) == 1
    child.reader.join()
    lines = [line for line in system.log if line.startswith("hexhail: ")]
    assert "hexhail repair" in lines[-1]
    assert any(f"{system.settings.topic(name)} lost" in lines[-1] for name in names)
    assert "Traceback" not in "".join(system.log)


def repaired(system):
    """What the command says that it did."""
    ended = system.command("repair")
    assert ended.returncode == 0, ended.stderr
    lines = (line.split(maxsplit=1) for line in ended.stdout.splitlines())
    return {what: int(count) for count, what in lines if count.isdigit()}


def on_a_second_trip(system):
    system.ping("car")
    system.request("before")
    system.match("before")
    system.act("before", "complete", driverId="car")
    system.request("first")
    system.match("first")
    system.act("first", "start", driverId="car")
    system.event("first", "started")


def goes_on_where_it_was(system):
    system.request("before")
    system.request("second")
    system.event("second", "requested")
    system.act("second", "assign", operatorId="o", driverId="car")
    assert system.event("second", "rejected")["reason"] == "driver_busy"
    system.act("first", "complete", driverId="car")
    assert system.match("second")["driverVersion"] == 3
    assert system.story("first") == ["requested", "matched", "started", "completed"]
    assert system.breaches() == []
