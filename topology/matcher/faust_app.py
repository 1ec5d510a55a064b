"""Faust, set up to own the matchers' consumer group and deliver batches of raw records."""

import os
import sys
import threading

import faust
from faust.app.base import BootStrategy
from faust.auth import Credentials, SASLCredentials, SSLCredentials

from topology.matcher.faust_batches import BatchTransport
from topology.security import reveal, tls_context
from topology.settings import Settings
from topology.slots import Slot

_SHUTDOWN_WAIT_S = 8


class _Boot(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


def _credentials(settings: Settings) -> Credentials | None:
    context = tls_context(settings)
    if settings.uses_sasl:
        return SASLCredentials(
            username=settings.sasl_username,
            password=reveal(settings.sasl_password),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return None if context is None else SSLCredentials(context)


def new_app(settings: Settings, slot: Slot) -> faust.App:
    class App(faust.App):
        BootStrategy = _Boot

        def _new_transport(self) -> BatchTransport:
            return BatchTransport(self.conf.broker_consumer, self)

    return App(
        settings.group("matcher"),
        broker=[f"kafka://{address}" for address in settings.bootstrap.split(",")],
        broker_credentials=_credentials(settings),
        datadir=slot.folder / "faust",
        # Raw bytes: a decode error inside Faust would silently stop consumption.
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        # With none, Faust swaps in an assignor that does not keep the two topics co-partitioned.
        table_standby_replicas=1,
        broker_session_timeout=settings.session_timeout_s,
        broker_request_timeout=max(30, settings.session_timeout_s),
        broker_heartbeat_interval=min(0.5, settings.session_timeout_s / 6),
        broker_commit_interval=1,
        broker_max_poll_records=5000,
        consumer_max_fetch_size=256 << 10,
        stream_buffer_maxsize=64,
        worker_redirect_stdouts=False,
    )


class Worker(faust.Worker):
    def _setup_logging(self) -> None:
        """The command line has set logging up."""

    def carp(self, msg: str) -> None:
        """Faust's banner for Ctrl-C."""

    async def on_startup_finished(self) -> None:
        """The stage announces itself, once it has caught up."""

    def on_worker_shutdown(self) -> None:
        # After a crash, Faust's orderly stop now and then waits for good. A matcher has nothing to save.
        deadline = threading.Timer(_SHUTDOWN_WAIT_S, self._end_now)
        deadline.daemon = True
        deadline.start()

    def _end_now(self) -> None:
        if error := self.crash_reason:
            sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1 if error else 0)
