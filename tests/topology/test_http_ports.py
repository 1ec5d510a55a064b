"""The port for probes and metrics, and the addresses that every HTTP port listens on."""

import socket
import threading
from contextlib import ExitStack

import httpx
import pytest
from prometheus_client import CollectorRegistry

from hexhail.local.api import with_local_api
from hexhail.local.broker import free_port
from tests.system import wait_for
from topology.errors import HexhailError
from topology.listening import listen, open_listener
from topology.settings import Settings
from topology.telemetry.probes import MAX_CONNECTIONS, serve_metrics


def has_ipv6():
    try:
        open_listener("::1", 0).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not has_ipv6(), reason="needs the address ::1")


def status(url):
    return httpx.get(url, trust_env=False, timeout=60).status_code


@pytest.fixture(scope="module")
def address():
    listener = open_listener("127.0.0.1", 0)
    serve_metrics(listener, CollectorRegistry(), {"/healthz": lambda: True})
    return listener.getsockname()


@pytest.mark.parametrize("sent", [b"", b"GET /healthz HTTP/1.1\r\nHost: loc"], ids=["idle", "half sent"])
def test_a_probe_passes_among_waiting_connections_which_take_few_threads(address, sent):
    threads = threading.active_count()
    with ExitStack() as stack:
        waiting = [stack.enter_context(socket.create_connection(address, timeout=60)) for _ in range(300)]
        for connection in waiting:
            connection.sendall(sent)

        assert status(f"http://127.0.0.1:{address[1]}/healthz") == 200
        assert threading.active_count() - threads < 2 * MAX_CONNECTIONS


def test_a_head_that_is_too_large_gets_no_answer(address):
    with socket.create_connection(address, timeout=60) as connection:
        connection.sendall(b"GET /healthz HTTP/1.1\r\nLong: ".ljust(16 << 10, b"x"))

        assert connection.recv(1) == b""


@needs_ipv6
@pytest.mark.slow
def test_every_port_serves_on_an_ipv6_address(new_system):
    system = new_system(host="[::1]", api_port=free_port())
    own, apis = free_port(), free_port()
    system.launch("api", api_metrics_port=apis)
    system.start("gate", metrics_port=own)
    wait_for(system.running("api")[0].ready.is_set, "the API")

    assert system.settings.api_url == f"http://[::1]:{system.settings.api_port}/"
    assert status(f"{system.settings.api_url}rides") == 200
    assert status(f"http://[::1]:{own}/healthz") == status(f"http://[::1]:{apis}/metrics") == 200


@needs_ipv6
def test_a_busy_port_is_looked_for_at_the_host_and_named_as_in_a_url():
    with open_listener("::1", 0) as busy:
        port = busy.getsockname()[1]
        by_default = Settings(host="::1").model_copy(update={"api_port": port})
        by_default.model_fields_set.remove("api_port")

        assert with_local_api(by_default).api_port != port
        with pytest.raises(HexhailError, match=rf"\[::1\]:{port}: .* api_port"):
            listen("::1", port, "api_port")


@pytest.mark.parametrize(("host", "dialled"), [("0.0.0.0", "127.0.0.1"), ("::", "[::1]")])
def test_the_printed_address_is_one_that_can_be_opened(host, dialled):
    assert Settings(host=host).api_url == f"http://{dialled}:8000/"
