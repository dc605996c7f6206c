"""gRPC calls, with their retries and errors, for blocking code and for asyncio.

The client's logic is written once, as coroutines over a `Transport`. Those of `BlockingTransport`
block and never suspend, so they run to their end with no event loop.
"""

from __future__ import annotations

import asyncio
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar, cast

import grpc

from cotally import errors
from cotally._wire import statuses
from cotally._wire.channels import Channels
from cotally._wire.endpoint import Endpoint
from cotally._wire.server_process import ServerProcess
from cotally.v1.service_pb2 import DescribeServerRequest
from cotally.v1.service_pb2_grpc import CotallyServiceStub

T = TypeVar("T")
Request = TypeVar("Request")
Reply = TypeVar("Reply")

PATIENCE = 60.0  # seconds of retries: enough for a restart that has to compile
FIRST_PATIENCE = 1.5  # before any reply, a wrong address is likelier than a restart

_jitter = random.SystemRandom()  # leaves the caller's seeded generator alone

_BYTES_THAT_PROXIES_TAKE = 2**20  # nginx's default
_FEWEST_REQUEST_BYTES = 2**15


class Limits(NamedTuple):
    """What one request may hold. Until the server has said, nothing is known to be too much."""

    max_batch_itemsets: int = 2**62
    max_batch_subsets: int = 2**62
    max_request_bytes: int = 2**62
    max_request_rows: int = 2**62


class Transport(ABC):
    def __init__(self, endpoint: Endpoint, server: ServerProcess | None, flavour: Any) -> None:
        """`flavour` is the module `grpc` or `grpc.aio`."""
        self.endpoint = endpoint
        self._server = server
        self._metadata = (("authorization", f"Bearer {endpoint.token}"),) if endpoint.token else ()
        self._reached = server is not None
        self._closed = False
        self._limits = Limits()
        self._channels = Channels(endpoint, flavour)
        self.stub: CotallyServiceStub = CotallyServiceStub(cast(grpc.Channel, self._channels))

    @abstractmethod
    async def _outcome(self, started: Any) -> Any:
        """What a method of the channel or of the stub gives in the end."""

    @abstractmethod
    async def _next(self, call: Any) -> Any:
        """A stream's next message, or None after the last."""

    @abstractmethod
    async def _sleep(self, seconds: float) -> None: ...

    @abstractmethod
    def event(self) -> Any:
        """For `wait`."""

    @abstractmethod
    async def wait(self, event: Any, seconds: float | None = None) -> None:
        """Until the event is set, or for so long."""

    @abstractmethod
    async def offload(self, work: Callable[[], T]) -> T:
        """Does long work without holding up an event loop."""

    @abstractmethod
    async def two_at_a_time(self, calls: Sequence[Callable[[], Coroutine[Any, Any, T]]]) -> list[T]:
        """The outcomes, in order. One call is packed and sent while the server works on another."""

    async def call(
        self, method: grpc.UnaryUnaryMultiCallable[Request, Reply], request: Request
    ) -> Reply:
        async def attempt() -> Reply:
            try:
                reply: Reply = await self._outcome(self.start(method, request))
            except grpc.RpcError as error:
                raise self._translate(error, is_write=hasattr(request, "request_id")) from None
            self._reached = True
            return reply

        return await self.retrying(attempt)

    async def collect(
        self, method: grpc.UnaryStreamMultiCallable[Request, Reply], request: Request
    ) -> list[Reply]:
        """A whole stream. One that breaks is asked for again from its start."""

        async def attempt() -> list[Reply]:
            call, replies = self.start(method, request), []
            try:
                while (reply := await self.read(call)) is not None:
                    replies.append(reply)
            finally:
                call.cancel()
            return replies

        return await self.retrying(attempt)

    async def stream(
        self, method: grpc.UnaryStreamMultiCallable[Request, Reply], request: Request
    ) -> AsyncGenerator[Reply, None]:
        """A stream's messages. Once one is handed over, a break is the caller's error."""
        call: Any = None

        async def attempt() -> Any:
            nonlocal call
            call = self.start(method, request)
            return await self.read(call)

        try:
            reply = await self.retrying(attempt)
            while reply is not None:
                yield reply
                reply = await self.read(call)
        finally:
            if call is not None:
                call.cancel()

    def start(self, method: Callable[..., Any], request: object, *, endless: bool = False) -> Any:
        if self._closed:
            raise _closed()
        timeout = None if endless else self.endpoint.timeout
        return method(request, metadata=self._metadata, timeout=timeout)

    async def read(self, call: Any) -> Any:
        try:
            reply = await self._next(call)
        except grpc.RpcError as error:
            raise self._translate(error) from None
        self._reached = True
        return reply

    async def retrying(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Safe for writes too, since each has its request_id before the first attempt."""
        first_failure, pause, failures, channels = None, 0.05, 0, self._channels
        while True:
            tried = channels.current
            try:
                return await attempt()
            except errors.UnavailableError:
                channels.move_on_from(tried)
                if (failures := failures + 1) % len(channels.each):
                    continue  # every server is tried before a pause
                if self._server and (status := self._server.process.poll()) is not None:
                    raise errors.UnavailableError(
                        f"The local server ended with status {status}. Start another."
                    ) from None
                first_failure = first_failure or time.monotonic()
                patience = PATIENCE if self._reached else FIRST_PATIENCE
                waited = time.monotonic() - first_failure
                if waited + pause > min(patience, self.endpoint.timeout or patience):
                    raise
            await self._sleep(pause * _jitter.uniform(0.5, 1))
            pause = min(2 * pause, 1.0)

    async def within_limits(
        self, attempt: Callable[[Limits], Awaitable[T]], *, is_large: bool = False
    ) -> T:
        """Runs work that cuts its requests to some limits, and again if they prove to be lower.

        Small work asks for them only once it is refused. A proxy doesn't say what it takes, so
        that is found by trying, and each time afresh: a repeated write must be cut the same way.
        """
        limits = self._limits
        if is_large and limits == Limits():
            limits = await self._ask_for_limits()
        while True:
            try:
                return await attempt(limits)
            except errors.LimitExceededError as error:
                tried, limits = limits, Limits._make(map(min, limits, await self._ask_for_limits()))
                if limits == tried:
                    fewer = min(limits.max_request_bytes // 2, _BYTES_THAT_PROXIES_TAKE)
                    is_too_large = isinstance(error, statuses.RequestTooLargeError)
                    if not is_too_large or fewer < _FEWEST_REQUEST_BYTES:
                        raise
                    limits = limits._replace(max_request_bytes=fewer)

    async def close(self) -> None:
        self._closed = True
        for channel in self._channels.each:
            await self._outcome(channel.close())
        if self._server:
            await self.offload(self._server.close)

    async def _ask_for_limits(self) -> Limits:
        reply = await self.call(self.stub.DescribeServer, DescribeServerRequest())
        self._limits = Limits._make(reply.limits[name] for name in Limits._fields)
        return self._limits

    def _translate(self, error: grpc.RpcError, is_write: bool = False) -> errors.CotallyError:
        if self._closed:
            return _closed()
        details = error.details() or ""
        trailers: Any = error.trailing_metadata() or ()
        if reason := dict(iter(trailers)).get("cotally-reason"):
            self._reached = True
            return statuses.from_server(reason, details)
        return statuses.from_network(error.code(), details, self.endpoint, is_write)


def run_blocking(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as end:
        outcome: T = end.value
        return outcome
    raise AssertionError("a coroutine suspended on the blocking transport")


class _Turnstile:
    """An event whose waiters wake one by one, and so don't all fight for the interpreter."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lock.acquire()
        self.set = self._lock.release

    def wait(self, seconds: float | None) -> None:
        if seconds is None:
            with self._lock:
                pass
        elif self._lock.acquire(timeout=seconds):
            self._lock.release()


class BlockingTransport(Transport):
    def __init__(self, endpoint: Endpoint, server: ServerProcess | None) -> None:
        super().__init__(endpoint, server, grpc)

    async def _outcome(self, started: Any) -> Any:
        return started

    async def _next(self, call: Any) -> Any:
        return next(call, None)

    async def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def event(self) -> _Turnstile:
        return _Turnstile()

    async def wait(self, event: _Turnstile, seconds: float | None = None) -> None:
        event.wait(seconds)

    async def offload(self, work: Callable[[], T]) -> T:
        return work()

    async def two_at_a_time(self, calls: Sequence[Callable[[], Coroutine[Any, Any, T]]]) -> list[T]:
        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(lambda call: run_blocking(call()), calls))


class AsyncioTransport(Transport):
    def __init__(self, endpoint: Endpoint, server: ServerProcess | None) -> None:
        super().__init__(endpoint, server, grpc.aio)

    async def _outcome(self, started: Any) -> Any:
        try:
            return await started
        except asyncio.CancelledError:
            # gRPC raises this for a call that was closed, too, though nobody cancelled the task.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise _closed() from None

    async def _next(self, call: Any) -> Any:
        reply = await self._outcome(call.read())
        return None if reply is grpc.aio.EOF else reply

    async def _sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    def event(self) -> asyncio.Event:
        return asyncio.Event()

    async def wait(self, event: asyncio.Event, seconds: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await event.wait()

    async def offload(self, work: Callable[[], T]) -> T:
        return await asyncio.to_thread(work)

    async def two_at_a_time(self, calls: Sequence[Callable[[], Coroutine[Any, Any, T]]]) -> list[T]:
        turns = asyncio.Semaphore(2)

        async def in_turn(call: Callable[[], Coroutine[Any, Any, T]]) -> T:
            async with turns:
                return await call()

        tasks = [asyncio.create_task(in_turn(call)) for call in calls]
        try:
            return await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()


def _closed() -> errors.CotallyError:
    return errors.CotallyError("The client is closed. Make calls inside its `with` block.")
