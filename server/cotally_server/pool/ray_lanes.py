"""Connections between the server and an actor on any node.

A Ray call takes milliseconds, and its large replies pass through the object store. So Ray only
arranges each lane: the server listens, and the actor calls back with a key that serves once. The
lanes use Ray's TLS certificates whenever Ray does.
"""

import contextlib
import hmac
import os
import secrets
import socket
import ssl
import time
from collections.abc import Callable
from typing import NamedTuple

_KEY_BYTES = 32
_SECONDS_TO_CONNECT, _SECONDS_TO_SHOW_THE_KEY = 30, 3


class Invitation(NamedTuple):
    host: str
    port: int
    key: bytes


def uses_tls() -> bool:
    return os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true")


def invite(host: str, deliver: Callable[[Invitation], object]) -> socket.socket:
    """The server's end. Nothing is read from a caller but its key, unless that is right."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((host, 0), family=family) as listener:
        key = secrets.token_bytes(_KEY_BYTES)
        deliver(Invitation(host, listener.getsockname()[1], key))
        deadline = time.monotonic() + _SECONDS_TO_CONNECT
        while (seconds := deadline - time.monotonic()) > 0:
            listener.settimeout(seconds)
            connection, _ = listener.accept()
            with contextlib.suppress(OSError):
                connection.settimeout(_SECONDS_TO_SHOW_THE_KEY)
                connection = _prepared(connection, ssl.PROTOCOL_TLS_SERVER)
                if hmac.compare_digest(connection.recv(_KEY_BYTES), key):
                    connection.settimeout(None)
                    connection.sendall(b"!")
                    return connection
            connection.close()
    raise TimeoutError("No actor called back.")


def call_back(invitation: Invitation) -> Callable[[], socket.socket]:
    """The actor's end. It returns the steps that must wait for the server to accept."""
    connection = socket.create_connection(invitation[:2], _SECONDS_TO_CONNECT)

    def finish() -> socket.socket:
        prepared = _prepared(connection, ssl.PROTOCOL_TLS_CLIENT)
        prepared.sendall(invitation.key)
        prepared.recv(1)
        prepared.settimeout(None)
        return prepared

    return finish


def _prepared(connection: socket.socket, side: ssl._SSLMethod) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if not uses_tls():
        return connection
    # Any holder of a certificate from the cluster's authority can run code on it already.
    context = ssl.SSLContext(side)
    context.check_hostname, context.verify_mode = False, ssl.CERT_REQUIRED
    context.load_verify_locations(os.environ["RAY_TLS_CA_CERT"])
    context.load_cert_chain(os.environ["RAY_TLS_SERVER_CERT"], os.environ["RAY_TLS_SERVER_KEY"])
    return context.wrap_socket(connection, server_side=side == ssl.PROTOCOL_TLS_SERVER)
