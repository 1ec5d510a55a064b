"""Runs dispatcher sessions, one after another.

There is one recovery for an abort, a fenced producer and a commit of unknown outcome: start a new session.
Its producer settles the old transaction, and its consumer and restore take up from what was committed.
"""

import time
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException

from topology.clients import Sender, connect
from topology.dispatcher.budget import Budget
from topology.dispatcher.restore import Restorer, StoppedError
from topology.dispatcher.session import Session
from topology.dispatcher.store import DispatchStore
from topology.settings import Settings
from topology.shards import ShardFollower
from topology.slots import claim_slot
from topology.status import StageStatus

# No new session would cure these.
_PERMANENT = {
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.UNKNOWN_TOPIC_OR_PART,
}


def run_dispatcher(settings: Settings, status: StageStatus) -> None:
    status.stop_on_signals()
    admin = connect(settings)
    with (
        claim_slot(settings, "dispatcher") as slot,
        closing(DispatchStore(slot.folder / "rides", status.measured)) as store,
        closing(ShardFollower(settings)) as shards,
    ):
        status.store_statistics = store.statistics
        restorer = Restorer(settings, status, admin, store)
        budget = Budget(settings.transaction_timeout_s)
        while not status.stopping:
            status.beat()
            hints = Sender(settings, {"linger.ms": 1, "message.timeout.ms": 5000})
            session = Session(settings, status, store, restorer, shards, hints, budget, slot.identity)
            try:
                session.run()
            except StoppedError:
                pass
            except KafkaException as error:
                if error.args[0].code() in _PERMANENT:
                    raise
                status.counts["aborted_sessions"] += 1
                status.log.warning("starting again from what was committed: %s", error.args[0].str())
                time.sleep(0.1)
            session.close(leave=status.stopping)
            hints.producer.flush(0.5)
