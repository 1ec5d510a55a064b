"""Keeps the bootstrap servers known to every librdkafka client.

As the last broker shuts down it may report a cluster with no brokers. A client then forgets them all, and
now and then never looks for one again (confluentinc/librdkafka#5301). No setting prevents that, and
confluent-kafka does not wrap the function that cures it, so it is called here through ctypes.
"""

import ctypes
import threading
import time
from functools import cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from confluent_kafka import Consumer, Producer, cimpl
from confluent_kafka.admin import AdminClient

_INTERVAL_S = 2
_add_brokers = ctypes.CDLL(cimpl.__file__).rd_kafka_brokers_add
_servers: WeakKeyDictionary[object, bytes] = WeakKeyDictionary()
_lock = threading.RLock()

_Client = TypeVar("_Client", "RemindedProducer", "RemindedConsumer", AdminClient)


class RemindedProducer(Producer):
    def close(self) -> Any:
        _forget(self)
        return super().close()


class RemindedConsumer(Consumer):
    def close(self) -> None:
        _forget(self)
        super().close()


def reminded(kind: type[_Client], config: dict[str, Any]) -> _Client:
    client = kind(config)
    with _lock:
        _servers[client] = config["bootstrap.servers"].encode()
        _start()
    return client


def _forget(client: object) -> None:
    """Closing frees the handle."""
    with _lock:
        _servers.pop(client, None)


def _remind_all() -> None:
    with _lock:
        for client, servers in list(_servers.items()):
            # The handle is the first field of each client's C struct. pyproject.toml pins that layout.
            if handle := ctypes.c_void_p.from_address(id(client) + object.__basicsize__):
                _add_brokers(handle, servers)


@cache
def _start() -> None:
    def remind() -> None:
        while True:
            time.sleep(_INTERVAL_S)
            _remind_all()

    threading.Thread(target=remind, name="bootstrap", daemon=True).start()
