"""The gRPC server, with standard health and reflection."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from cotally_server.errors import ServiceError, StartError
from cotally_server.rpc.encodings import BINARY
from cotally_server.rpc.gateway import METHODS, SERVICE, Call, Gateway, Method
from cotally_server.rpc.statuses import REASON_KEY, status_of


class _Health(health.HealthServicer):
    """It has threads of its own, so that it answers however busy the others are."""

    def __init__(self) -> None:
        threads = ThreadPoolExecutor(4, "health")
        super().__init__(experimental_non_blocking=True, experimental_thread_pool=threads)

        def check(request: Any, context: Any) -> Any:
            return health.HealthServicer.Check(self, request, context)

        check.experimental_thread_pool = threads  # type: ignore[attr-defined]
        self.Check = check  # type: ignore[method-assign]


class _Gatekeeper(grpc.ServerInterceptor):
    """Turns away a caller without a token before its request is read. Health needs none."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    def intercept_service(self, continuation: Any, details: grpc.HandlerCallDetails) -> Any:
        service, _, method = details.method.rpartition("/")
        if service != "/grpc.health.v1.Health":
            authorization = _authorization(details.invocation_metadata)
            if refusal := self._gateway.refusal(method, authorization):
                return grpc.stream_stream_rpc_method_handler(
                    lambda _, context: _abort(context, refusal)
                )
        return continuation(details)


class GrpcServer:
    def __init__(self, gateway: Gateway) -> None:
        self._server = grpc.server(
            gateway.threads,
            interceptors=[_Gatekeeper(gateway)],
            options=[
                ("grpc.so_reuseport", 0),  # or a second server would silently share the port
                ("grpc.max_receive_message_length", gateway.limits.max_request_bytes),
                # Finds watchers that have gone without a word, and lets them look for us.
                ("grpc.keepalive_time_ms", 60_000),
                ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
            ],
        )
        handlers = {name: _handler(gateway, method) for name, method in METHODS.items()}
        self._server.add_generic_rpc_handlers(
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)]
        )
        self._health, self._is_serving = _Health(), True
        self.set_serving(False)
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME
        reflection.enable_server_reflection(services, self._server)

    def start(self, listen: str, key_and_certificate: tuple[Path, Path] | None) -> str:
        """Returns the address, with the port that 0 picked."""
        try:
            if key_and_certificate:
                key, certificate = map(Path.read_bytes, key_and_certificate)
                credentials = grpc.ssl_server_credentials([(key, certificate)])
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

    def stop(self, seconds: float) -> None:
        """Takes no new call, and cuts off those that are still open after so long."""
        self.set_serving(False)
        self._stopped = self._server.stop(seconds)

    def join(self) -> None:
        self._stopped.wait()


def _handler(gateway: Gateway, method: Method) -> Any:
    """It takes bytes, so that a request that can't be parsed is the caller's fault."""

    def begin(request: bytes, context: grpc.ServicerContext) -> Call:
        authorization = _authorization(context.invocation_metadata())
        call = Call(method, request, BINARY, authorization, hang_up=context.cancel)
        if not context.add_callback(call.cancel.set):
            call.cancel.set()
        return call

    def unary(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return gateway.answer(begin(request, context))
        except ServiceError as error:
            _abort(context, error)

    def stream(request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            yield from gateway.stream(begin(request, context))
        except ServiceError as error:
            _abort(context, error)

    if method.is_stream:
        return grpc.unary_stream_rpc_method_handler(stream)
    return grpc.unary_unary_rpc_method_handler(unary)


def _authorization(metadata: Any) -> str:
    return str(dict(metadata).get("authorization", ""))


def _abort(context: grpc.ServicerContext, error: ServiceError) -> NoReturn:
    code, reason = status_of(error)
    context.set_trailing_metadata(((REASON_KEY, reason),))
    context.abort(code, str(error))
