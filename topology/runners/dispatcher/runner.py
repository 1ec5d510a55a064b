"""Runs dispatcher sessions, one after another.

There is one recovery for an abort, a fenced producer and a commit of unknown outcome: start a new session.
Its producer settles the old transaction, and its consumer and restore take up from what was committed.
"""

import time
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException

from processors.pricing.notices import currency_notices
from processors.schema.records import InvalidRecordError
from topology.errors import HexhailError
from topology.kafka.admin import connect
from topology.kafka.clients import REQUEST_TIMEOUT_S
from topology.kafka.published import PublishedFollower
from topology.kafka.quote_secret import ensure_secret, links_need_stored_secret
from topology.kafka.register import LostTopicError
from topology.kafka.sender import Sender
from topology.kafka.topics import ensure_zone_topic
from topology.runners.dispatcher.budget import Budget
from topology.runners.dispatcher.restore import Restorer, StoppedError
from topology.runners.dispatcher.session import Session
from topology.runners.topic_watch import TopicWatch
from topology.settings import Settings
from topology.stores.folders import lock_state_folder
from topology.stores.rides import RocksRideStore
from topology.telemetry.logs import log
from topology.telemetry.status import StageStatus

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


def run_dispatcher(settings: Settings, status: StageStatus, watch: TopicWatch) -> None:
    status.stop_on_signals()
    admin = connect(settings)
    with (
        lock_state_folder(settings, "dispatcher") as state,
        closing(RocksRideStore(state.folder / "rides", status.measured)) as store,
        closing(PublishedFollower(settings, uses_quotes=True)) as follower,
    ):
        for notice in currency_notices(follower.policy().plan):
            log.warning("%s", notice)
        ensure_zone_topic(admin, settings, follower.policy())
        if follower.why_no_quote_key or links_need_stored_secret(settings):
            ensure_secret(settings, admin)
        _await_quote_key(settings, follower)
        status.store_statistics = store.statistics
        restorer = Restorer(settings, status, admin, store, watch)
        budget = Budget(settings.transaction_timeout_s)
        while not status.stopping:
            status.beat()
            search_sender = Sender(settings, patience_s=5)
            session = Session(
                settings,
                status,
                admin,
                store,
                restorer,
                watch,
                follower,
                search_sender,
                budget,
                state.identity,
            )
            is_fenced = False
            try:
                session.run()
            except StoppedError:
                pass
            except LostTopicError:
                session.close(leave=True)
                raise
            except InvalidRecordError as error:
                raise HexhailError(str(error)) from None
            except KafkaException as error:
                if error.args[0].code() in _PERMANENT:
                    raise
                status.counts["aborted_sessions"] += 1
                status.log.warning("starting again from what was committed: %s", error.args[0].str())
                is_fenced = _is_fenced(error.args[0])
                time.sleep(0.1)
            session.close(leave=status.stopping or is_fenced)
            if is_fenced:
                # With the same identity it would fence the other in turn, for ever.
                status.log.warning("taking a new identity, in case a copy of %s has this one", state.folder)
                state.take_new_identity()
            search_sender.drain(0.5)


def _is_fenced(error: KafkaError) -> bool:
    """A consumer reports it with the code for any fatal error."""
    return error.code() in (KafkaError._FENCED, KafkaError.FENCED_INSTANCE_ID, KafkaError._FATAL)


def _await_quote_key(settings: Settings, follower: PublishedFollower) -> None:
    # A transaction that a dead dispatcher left open hides a stored secret until it times out.
    deadline = time.monotonic() + REQUEST_TIMEOUT_S + 2 * settings.transaction_timeout_s
    while follower.why_no_quote_key:
        if time.monotonic() > deadline:
            raise HexhailError(follower.why_no_quote_key)
        follower.poll(0.02)
