"""The memory budget. Work that wouldn't fit is refused before it starts."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from cotally_server.errors import NoSpaceError, OverloadedError
from cotally_server.limits import MIB

_ALWAYS_GRANTED = 4 * MIB  # so that a server that is full of data still answers small calls
_TRIFLE = MIB // 16  # not worth the time to count
_GROWTH_IN_DECODING = 8
_FREELY = nullcontext()


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._lock = threading.Lock()
        self._held: dict[str, int] = {}
        self.held = 0  # by datasets
        self.reserved = 0  # by calls in progress
        self._promised = 0  # the part of that which will be held, so that waiting won't free it
        self._requests = 0

    def hold(self, key: str, nbytes: int) -> None:
        with self._lock:
            self.held += nbytes - self._held.pop(key, 0)
            if nbytes:
                self._held[key] = nbytes

    def reserve(self, nbytes: int, *, to_keep: bool = False) -> AbstractContextManager[None]:
        """Room for the length of a call. `to_keep` is for room that it will go on to hold."""
        return self._reserved(nbytes, to_keep) if to_keep or nbytes > _TRIFLE else _FREELY

    def admit(self, request_bytes: int) -> AbstractContextManager[None]:
        """Requests in progress may take a quarter as much again as the budget.

        They are counted apart, or a call would wait for the room that its own request takes.
        """
        nbytes = _GROWTH_IN_DECODING * request_bytes
        return self._admitted(nbytes) if nbytes > _ALWAYS_GRANTED else _FREELY

    @contextmanager
    def _reserved(self, nbytes: int, to_keep: bool) -> Iterator[None]:
        with self._lock:
            if to_keep or nbytes > _ALWAYS_GRANTED:
                self._check(nbytes)
            self.reserved += nbytes
            self._promised += nbytes * to_keep
        try:
            yield
        finally:
            with self._lock:
                self.reserved -= nbytes
                self._promised -= nbytes * to_keep

    @contextmanager
    def _admitted(self, nbytes: int) -> Iterator[None]:
        with self._lock:
            if self._requests and self._requests + nbytes > self.limit // 4:
                raise OverloadedError(
                    "Too many large requests are in progress (memory_budget). Try again."
                )
            self._requests += nbytes
        try:
            yield
        finally:
            with self._lock:
                self._requests -= nbytes

    def _check(self, nbytes: int) -> None:
        if self.held + self.reserved + nbytes <= self.limit:
            return
        taken = self.held + self._promised
        situation = (
            f"This call needs about {nbytes / MIB:,.1f} MiB more, and data takes "
            f"{taken / MIB:,.1f} of the server's memory budget of {self.limit / MIB:,.0f} MiB "
            "(memory_budget)."
        )
        if taken + nbytes > self.limit:
            raise NoSpaceError(f"{situation} Delete data, set a window or raise the budget.")
        raise OverloadedError(f"{situation} Other calls have the rest. Try again.")
