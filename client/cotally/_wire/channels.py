"""The connections to an endpoint's servers, of which one is in use."""

import json
from collections.abc import Callable
from typing import Any

import grpc

from cotally._wire.endpoint import Endpoint
from cotally._wire.tokens import is_loopback

_OPTIONS = [
    # gRPC's own pause between attempts to connect grows to two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # replicas' addresses change in an upgrade
    ("grpc.use_local_subchannel_pool", 1),
    # A stream is read by the thread that wants it, which saves a hop for each message.
    ("SingleThreadedUnaryStream", 1),
    # A call must notice a server that has vanished or frozen. Ours allows a ping every 5 s.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),  # or gRPC waits its own minute for the answer
    ("grpc.http2.max_pings_without_data", 0),
]
# If a name has several addresses, a retry then reaches another server.
_IN_TURN = json.dumps({"loadBalancingConfig": [{"round_robin": {}}]})


class Channels:
    """It stands in for one channel when a stub is made. Each connects at its first call."""

    def __init__(self, endpoint: Endpoint, flavour: Any) -> None:
        """`flavour` is the module `grpc` or `grpc.aio`."""
        self.each = [_open(address, endpoint, flavour) for address in endpoint.addresses]
        self.current = 0

    def move_on_from(self, failed: int) -> None:
        """Calls that fail together move on once."""
        if self.current == failed:
            self.current = (failed + 1) % len(self.each)

    def unary_unary(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return self._on_current([channel.unary_unary(*method, **coding) for channel in self.each])

    def unary_stream(self, *method: Any, **coding: Any) -> Callable[..., Any]:
        return self._on_current([channel.unary_stream(*method, **coding) for channel in self.each])

    def _on_current(self, methods: list[Callable[..., Any]]) -> Callable[..., Any]:
        if len(methods) == 1:
            return methods[0]
        return lambda request, **options: methods[self.current](request, **options)


def _open(address: str, endpoint: Endpoint, flavour: Any) -> Any:
    own = (
        ("grpc.enable_http_proxy", 0) if is_loopback(address) else ("grpc.service_config", _IN_TURN)
    )
    if endpoint.tls:
        credentials = grpc.ssl_channel_credentials(endpoint.certificates)
        return flavour.secure_channel(address, credentials, [*_OPTIONS, own])
    return flavour.insecure_channel(address, [*_OPTIONS, own])
