"""Kafka's OffsetForLeaderEpoch request, which aiokafka lacks. It tells where a leader's term ended."""

from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.types import Array, Int16, Int32, Int64, Schema, String

_API_KEY = 23
_VERSION = 3
"""The first version that a consumer's ACL allows."""
_CONSUMER = _ANY_EPOCH = -1


class _Answer(Response):  # type: ignore[misc]
    API_KEY, API_VERSION = _API_KEY, _VERSION
    _PARTITION = (("error_code", Int16), ("partition", Int32), ("epoch", Int32), ("end_offset", Int64))
    SCHEMA = Schema(
        ("throttle_time_ms", Int32),
        ("topics", Array(("topic", String("utf-8")), ("partitions", Array(*_PARTITION)))),
    )


class _Question(RequestStruct):  # type: ignore[misc]
    API_KEY, API_VERSION, RESPONSE_TYPE = _API_KEY, _VERSION, _Answer
    _PARTITION = (("partition", Int32), ("current_epoch", Int32), ("epoch", Int32))
    SCHEMA = Schema(
        ("replica_id", Int32),
        ("topics", Array(("topic", String("utf-8")), ("partitions", Array(*_PARTITION)))),
    )


class EpochEndRequest(Request[_Question]):  # type: ignore[misc]
    """Its answer's offset is -1 if the partition has not yet reached that epoch."""

    API_KEY = _API_KEY

    def __init__(self, topic: str, partition: int, epoch: int) -> None:
        self._topics = [(topic, [(partition, _ANY_EPOCH, epoch)])]

    def build(self, request_struct_class: type[_Question]) -> _Question:
        return request_struct_class(_CONSUMER, self._topics)
