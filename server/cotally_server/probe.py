"""A container's health check. It finds the server by the same COTALLY_ variables."""

import os
import socket
import sys

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from cotally._wire.endpoint import DEFAULT_ADDRESS

_SECONDS = 5


def is_healthy() -> bool:
    host, _, port = os.environ.get("COTALLY_LISTEN", DEFAULT_ADDRESS).rpartition(":")
    host = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(host, host)
    if os.environ.get("COTALLY_TLS_CERT"):
        # The certificate is for a public name and from any authority, so gRPC wouldn't accept it.
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS).close()
        return True
    with grpc.insecure_channel(f"{host}:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        check = health_pb2_grpc.HealthStub(channel).Check  # type: ignore[attr-defined]
        reply = check(health_pb2.HealthCheckRequest(), timeout=_SECONDS)
    return bool(reply.status == reply.SERVING)


if __name__ == "__main__":
    try:
        sys.exit(None if is_healthy() else "The server is not serving.")
    except (OSError, grpc.RpcError):
        sys.exit("No server answers.")
