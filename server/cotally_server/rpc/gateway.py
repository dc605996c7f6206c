"""What every call passes through, by gRPC or by HTTP: access, admission, cancelling and metrics."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from cotally.v1 import service_pb2 as pb
from cotally_server import errors
from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.budget import Budget
from cotally_server.limits import Limits
from cotally_server.rpc import tenancy
from cotally_server.rpc.access import READS, Access, role_refusal
from cotally_server.rpc.encodings import Encoding
from cotally_server.rpc.service import Service
from cotally_server.rpc.statuses import for_caller, status_of
from cotally_server.tenants import Tenant

SERVICE = pb.DESCRIPTOR.services_by_name["CotallyService"]

Observer = Callable[[str, str, float], None]  # the method, its status code and its seconds

_KINDS_OF_CALL = _CALLS, _SEARCHES, _WATCHES = "max_calls", "max_searches", "max_watches"
_THREADS_TO_REFUSE_WITH = 16
_UNREAD_SECONDS_WHILE_OTHERS_WAIT = 10
_SECONDS_FOR_A_SMALL_CALL = 0.1


class Method(NamedTuple):
    name: str
    request: type[Message]
    is_stream: bool

    @property
    def limit(self) -> str:
        """The one on how many such calls may be in progress."""
        return _WATCHES if self.name == "Watch" else _SEARCHES if self.is_stream else _CALLS


METHODS = {
    each.name: Method(each.name, GetMessageClass(each.input_type), each.server_streaming)
    for each in SERVICE.methods
}


class Call:
    """Its protocol sets `cancel` when the caller leaves. `hang_up` frees a blocked sender."""

    def __init__(
        self,
        method: Method,
        request: bytes,
        encoding: Encoding,
        authorization: str,
        hang_up: Callable[[], object] = lambda: None,
    ) -> None:
        self.method, self.request, self.encoding, self.hang_up = method, request, encoding, hang_up
        self.authorization = authorization
        self.datasets: list[str] = []  # that it names, if it is a tenant's
        self.cancel, self.start = Cancel(), time.perf_counter()
        self.unread_since: float | None = None  # while a message of it waits to be sent
        self.failure: errors.ServiceError | None = None

    def end(self, failure: errors.ServiceError) -> None:
        self.failure = failure
        self.cancel.set()
        if self.unread_since:
            self.hang_up()


class Gateway:
    """A call fails with nothing but a `ServiceError`."""

    def __init__(
        self, service: Service, access: Access, limits: Limits, budget: Budget, observe: Observer
    ) -> None:
        self._service, self._access, self._budget = service, access, budget
        self.limits, self._observe = limits, observe
        self._lock = threading.Lock()
        self._calls: dict[str, set[Call]] = {limit: set() for limit in _KINDS_OF_CALL}
        self._was_overloaded = False
        most_calls = sum(getattr(limits, limit) for limit in _KINDS_OF_CALL)
        self.threads = ThreadPoolExecutor(most_calls + _THREADS_TO_REFUSE_WITH, "call")

    def refusal(self, method: str, authorization: str) -> errors.ServiceError | None:
        """To be asked before the request is read."""
        if refusal := self._access.refusal(method, authorization):
            self._observe("refused", status_of(refusal).code.name, 0)
        return refusal

    def answer(self, call: Call) -> bytes:
        with self._admitted(call):
            return call.encoding.serialize(self._handle(call))

    def stream(self, call: Call) -> Iterator[bytes]:
        with self._admitted(call):
            for data in map(call.encoding.serialize, self._handle(call)):
                call.unread_since = time.perf_counter()
                yield data
                call.unread_since = None
                call.cancel.check()

    def in_progress(self) -> list[Call]:
        with self._lock:
            return [call for calls in self._calls.values() for call in calls]

    def end_unread_streams(self) -> None:
        """They hold memory and a place, so they get less time once others are turned away."""
        seconds = self.limits.max_unread_seconds
        if self._was_overloaded:
            self._was_overloaded, seconds = False, min(seconds, _UNREAD_SECONDS_WHILE_OTHERS_WAIT)
        for call in self.in_progress():
            if (since := call.unread_since) and time.perf_counter() - since > seconds:
                message = f"The stream was not read for {seconds} s (max_unread_seconds)."
                call.end(errors.UnavailableError(f"{message} Ask again."))

    def follow_tenants(self) -> None:
        """Reads their file again, and ends the calls that it no longer allows."""
        if self._access.tenants and self._access.tenants.reload():
            for call in self.in_progress():
                try:
                    self._tenant_of(call)
                except errors.ServiceError as refusal:
                    call.end(refusal)

    def shed(self) -> bool:
        """Ends the latest long read, to free memory. A watch goes only if there is no other."""
        began_by = time.perf_counter() - _SECONDS_FOR_A_SMALL_CALL
        reads = [c for c in self.in_progress() if c.method.name in READS and c.start < began_by]
        if not reads or any(call.failure for call in reads):
            return False
        latest = max(reads, key=lambda call: (call.method.limit != _WATCHES, call.start))
        situation = "The server's memory budget ran out during this call (memory_budget)."
        if sum(call.method.limit == latest.method.limit for call in reads) > 1:
            latest.end(errors.OverloadedError(f"{situation} Others have a share. Try again."))
        else:
            latest.end(errors.NoSpaceError(f"{situation} Ask for less, or raise the budget."))
        return True

    def _handle(self, call: Call) -> Any:
        request = call.encoding.parse(call.method.request, call.request)
        handle = getattr(self._service, call.method.name)
        if not self._access.tenants:
            return handle(request, call.cancel)
        call.datasets = tenancy.datasets_of(request)
        if not (tenant := self._tenant_of(call)):
            return handle(request, call.cancel)
        tenancy.make_ids_private(tenant, request)
        return tenancy.visible_part(tenant, handle(request, call.cancel))

    def _tenant_of(self, call: Call) -> Tenant | None:
        """None for the operator's own tokens. It raises unless the call is allowed just now."""
        if self._access.is_operator(call.authorization):
            return None
        tenant = self._access.tenant(call.authorization)
        if refusal := role_refusal(tenant.role if tenant else None, call.method.name):
            raise refusal
        assert tenant
        if refusal := tenancy.refusal(tenant, call.datasets):
            raise refusal
        return tenant

    @contextmanager
    def _admitted(self, call: Call) -> Iterator[None]:
        code, limit = "CANCELLED", call.method.limit
        with self._lock:
            if has_place := len(self._calls[limit]) < getattr(self.limits, limit):
                self._calls[limit].add(call)
        try:
            if not has_place:
                raise errors.OverloadedError(
                    f"Too many calls are in progress ({limit}). Try again."
                )
            with self._budget.admit(len(call.request) * call.encoding.growth):
                yield
            code = "OK"
        except Exception as error:
            failure = call.failure or for_caller(error, call.method.name)
            code = status_of(failure).code.name
            self._was_overloaded |= isinstance(failure, errors.OverloadedError)
            is_operator = self._access.is_operator(call.authorization)
            raise (failure if is_operator else tenancy.discreet(failure)) from None
        finally:
            with self._lock:
                self._calls[limit].discard(call)
            self._observe(call.method.name, code, time.perf_counter() - call.start)
