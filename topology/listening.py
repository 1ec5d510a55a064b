"""Opens the socket of an HTTP port."""

import socket

from topology.errors import HexhailError

_BACKLOG = 2048


def open_listener(host: str, port: int) -> socket.socket:
    """The host `::` stands for every address, those of IPv4 too."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=_BACKLOG, dualstack_ipv6=host == "::")


def listen(host: str, port: int, setting: str) -> socket.socket:
    """`setting` is the one that gave the port, which an error names."""
    try:
        return open_listener(host, port)
    except OSError as error:
        where = address_of(host, port)
        raise HexhailError(f"cannot listen on {where}: {error.strerror}. Check host and {setting}.") from None


def address_of(host: str, port: int) -> str:
    """As a URL has it."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
