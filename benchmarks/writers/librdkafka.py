"""Plays a script with librdkafka."""

import sys
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException, Message, Producer


def _check(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def _open(bootstrap: str, codec: str, transactional_id: str) -> Producer:
    config = {
        "bootstrap.servers": bootstrap,
        "compression.type": codec,
        "partitioner": "murmur2_random",
        "enable.idempotence": True,
        "delivery.report.only.error": True,
        "on_delivery": _check,
        "queue.buffering.max.messages": 0,
        "log_level": 3,
    }
    producer = Producer(config | ({"transactional.id": transactional_id} if transactional_id else {}))
    if transactional_id:
        producer.init_transactions(120)
    return producer


def main(bootstrap: str, topics: str, script: str) -> None:
    with Path(script).open() as lines:
        for line in lines:
            match line.removesuffix("\n").split("\t"):
                case ["open", codec, transactional_id]:
                    producer = _open(bootstrap, codec, transactional_id)
                case ["send", key, time_ms, value]:
                    for topic in topics.split(","):
                        producer.produce(topic, value, key, timestamp=int(time_ms))
                case ["begin"]:
                    producer.begin_transaction()
                case ["commit"]:
                    producer.commit_transaction()
                case ["abort"]:
                    producer.flush()
                    producer.abort_transaction()
                case ["close"]:
                    producer.flush()
                case _:
                    raise ValueError(f"unknown step: {line}")


if __name__ == "__main__":
    main(*sys.argv[1:])
