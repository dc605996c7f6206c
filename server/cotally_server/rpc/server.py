"""The gRPC server, with standard health and reflection."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from cotally_server.engine import Engine
from cotally_server.errors import StartError
from cotally_server.rpc.access import Access
from cotally_server.rpc.gateway import SERVICE, Gatekeeper, Gateway, Observer
from cotally_server.rpc.service import Service

_THREADS_TO_REFUSE_WITH = 16


class _Health(health.HealthServicer):
    """It has threads of its own, so that it answers however busy the others are."""

    def __init__(self) -> None:
        threads = ThreadPoolExecutor(4, "health")
        super().__init__(experimental_non_blocking=True, experimental_thread_pool=threads)

        def check(request: Any, context: Any) -> Any:
            return health.HealthServicer.Check(self, request, context)

        check.experimental_thread_pool = threads  # type: ignore[attr-defined]
        self.Check = check  # type: ignore[method-assign]


class Server:
    def __init__(self, engine: Engine, access: Access, observe: Observer) -> None:
        gateway = Gateway(Service(engine), engine.limits, engine.budget, observe)
        self._server = grpc.server(
            ThreadPoolExecutor(gateway.most_calls + _THREADS_TO_REFUSE_WITH, "call"),
            interceptors=[Gatekeeper(access, observe)],
            options=[
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
                ("grpc.max_receive_message_length", engine.limits.max_request_bytes),
                # Finds watchers that have gone without a word, and lets them look for us.
                ("grpc.keepalive_time_ms", 60_000),
                ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
            ],
        )
        handler = grpc.method_handlers_generic_handler(SERVICE.full_name, gateway.handlers())
        self._server.add_generic_rpc_handlers([handler])
        self._health, self._is_serving = _Health(), True
        self.set_serving(False)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME
        reflection.enable_server_reflection(services, self._server)

    def start(self, listen: str, key_and_certificate: tuple[bytes, bytes] | None) -> str:
        """Returns the address, with the port that 0 picked."""
        try:
            if key_and_certificate:
                credentials = grpc.ssl_server_credentials([key_and_certificate])
                port = self._server.add_secure_port(listen, credentials)
            else:
                port = self._server.add_insecure_port(listen)
        except RuntimeError:
            cause = ", or the TLS key doesn't fit its certificate" if key_and_certificate else ""
            raise StartError(
                f"Can't listen on {listen}: the port is in use, or the address is not this "
                f"machine's{cause}."
            ) from None
        self._server.start()
        return f"{listen.rpartition(':')[0]}:{port}"

    def set_serving(self, is_serving: bool) -> None:
        if is_serving != self._is_serving:
            self._is_serving, reply = is_serving, health_pb2.HealthCheckResponse
            for service in ("", SERVICE.full_name):
                self._health.set(service, reply.SERVING if is_serving else reply.NOT_SERVING)

    def drain(self, seconds: float) -> None:
        """Takes no new call, and waits for those in progress."""
        self.set_serving(False)
        self._server.stop(seconds).wait()
