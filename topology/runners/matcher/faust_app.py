"""Faust, set up to own the matchers' consumer group and deliver batches of raw records."""

import faust
from faust.auth import Credentials, OAuthCredentials, SASLCredentials, SSLCredentials

from topology.kafka.oauth import TokenProvider, tokens_of
from topology.kafka.security import reveal, tls_context
from topology.runners.matcher.faust_internals import BatchApp
from topology.settings import Settings
from topology.stores.folders import StateFolder


def _credentials(settings: Settings) -> Credentials | None:
    context = tls_context(settings)
    if settings.uses_oauth:
        return OAuthCredentials(oauth_cb=TokenProvider(tokens_of(settings)), ssl_context=context)
    if settings.uses_sasl:
        return SASLCredentials(
            username=settings.sasl_username,
            password=reveal(settings.sasl_password),
            mechanism=settings.sasl_mechanism,
            ssl_context=context,
        )
    return None if context is None else SSLCredentials(context)


def new_app(settings: Settings, state: StateFolder) -> faust.App:
    return BatchApp(
        settings.group("matcher"),
        # Otherwise variables such as BROKER_URL and APP_VERSION would override these arguments.
        env={},
        broker=[f"kafka://{address}" for address in settings.bootstrap.split(",")],
        broker_credentials=_credentials(settings),
        datadir=state.folder / "faust",
        # Raw bytes: a decode error inside Faust would silently stop consumption.
        key_serializer="raw",
        value_serializer="raw",
        web_enabled=False,
        topic_disable_leader=True,
        topic_allow_declare=False,
        # With no standby replicas, Faust uses an assignor that does not keep the two topics co-partitioned.
        table_standby_replicas=1,
        broker_session_timeout=settings.session_timeout_s,
        # A join may take the whole rebalance timeout, so the request timeout must be longer.
        broker_rebalance_timeout=max(15, settings.session_timeout_s),
        broker_request_timeout=max(30, 2 * settings.session_timeout_s),
        broker_heartbeat_interval=min(0.5, settings.session_timeout_s / 6),
        broker_commit_interval=1,
        broker_max_poll_records=5000,
        consumer_max_fetch_size=256 << 10,
        stream_buffer_maxsize=64,
        worker_redirect_stdouts=False,
    )
