"""The Connect protocol, for every call in the schema.

The event loop only moves bytes. A call is parsed, run and serialized on one of the gateway's
threads.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from connectrpc.code import Code
from connectrpc.compression.gzip import GzipCompression
from connectrpc.errors import ConnectError
from connectrpc.method import IdempotencyLevel, MethodInfo, StreamType
from connectrpc.request import RequestContext
from connectrpc.server import ConnectASGIApplication, Endpoint

from cotally_server.errors import ServiceError
from cotally_server.rpc.encodings import BINARY, JSON, Encoding
from cotally_server.rpc.gateway import METHODS, SERVICE, Call, Gateway, Method
from cotally_server.rpc.statuses import REASON_KEY, status_of

PATH = f"/{SERVICE.full_name}"

_Request = tuple[bytes, Encoding]
_Context = RequestContext[Any, Any]


class Connect(ConnectASGIApplication[Gateway]):
    def __init__(self, gateway: Gateway) -> None:
        super().__init__(
            service=gateway,
            endpoints=_endpoints,
            interceptors=[_Gatekeeper(gateway)],
            read_max_bytes=gateway.limits.max_request_bytes,
            compressions=[GzipCompression(level=1)],
            codecs=[_Unparsed(BINARY), _Unparsed(JSON)],
        )

    @property
    def path(self) -> str:
        return PATH


class _Unparsed:
    """A codec that leaves the work to the gateway."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding

    def name(self) -> str:
        return self._encoding.name

    def encode(self, message: bytes) -> bytes:
        return message

    def decode(self, data: bytes | bytearray, message_class: type[Any]) -> _Request:
        return bytes(data), self._encoding


class _Gatekeeper:
    """Turns away a caller without a token before its request is read."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway

    async def on_start(self, ctx: _Context) -> None:
        if refusal := self._gateway.refusal(ctx.method.name, _authorization(ctx)):
            raise _failure(refusal, ctx)

    async def on_end(self, token: None, ctx: _Context, error: Exception | None, /) -> None:
        pass


def _endpoints(gateway: Gateway) -> Mapping[str, Any]:
    def endpoint(method: Method) -> Endpoint[Any, Any]:
        info = MethodInfo(
            name=method.name,
            service_name=SERVICE.full_name,
            input=tuple,
            output=bytes,
            idempotency_level=IdempotencyLevel.UNKNOWN,  # so only a POST is taken
            stream_type=StreamType.SERVER_STREAM if method.is_stream else StreamType.UNARY,
        )
        if method.is_stream:
            return Endpoint.server_stream(info, partial(_stream, gateway, method))
        return Endpoint.unary(info, partial(_answer, gateway, method))

    return {f"{PATH}/{name}": endpoint(method) for name, method in METHODS.items()}


async def _answer(gateway: Gateway, method: Method, request: _Request, context: _Context) -> bytes:
    call = Call(method, *request, _authorization(context))
    try:
        return await asyncio.wrap_future(gateway.threads.submit(gateway.answer, call))
    except ServiceError as error:
        raise _failure(error, context) from None
    finally:
        call.cancel.set()


async def _stream(
    gateway: Gateway, method: Method, request: _Request, context: _Context
) -> AsyncIterator[bytes]:
    """One thread runs the whole call, and goes on only when its last message has been sent."""
    loop, sent = asyncio.get_running_loop(), threading.Semaphore(0)
    call = Call(method, *request, _authorization(context))
    messages: asyncio.Queue[bytes | None] = asyncio.Queue()

    def hand_over(message: bytes | None) -> None:
        with suppress(RuntimeError):  # the loop has closed, and so the call is cancelled
            loop.call_soon_threadsafe(messages.put_nowait, message)

    def run() -> None:
        with call.cancel.calling(sent.release):
            for message in gateway.stream(call):
                hand_over(message)
                sent.acquire()

    running = gateway.threads.submit(run)
    running.add_done_callback(lambda _: hand_over(None))
    try:
        while (message := await messages.get()) is not None:
            yield message
            sent.release()
        running.result()
    except ServiceError as error:
        raise _failure(error, context) from None
    finally:
        call.cancel.set()


def _authorization(context: _Context) -> str:
    return context.request_headers.get("authorization", "")


def _failure(error: ServiceError, context: _Context) -> ConnectError:
    code, reason = status_of(error)
    is_unary = context.method.stream_type is StreamType.UNARY
    (context.response_headers if is_unary else context.response_trailers)[REASON_KEY] = reason
    return ConnectError(Code[code.name.replace("CANCELLED", "CANCELED")], str(error))
