"""The memory budget. Work that wouldn't fit is refused before it takes the room."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Self

from cotally_server.errors import NoSpaceError, OverloadedError
from cotally_server.limits import MIB

_ALWAYS_GRANTED = 4 * MIB  # so that a server that is full of data still answers small calls
_TRIFLE = MIB // 16  # not worth the time to count
_FREELY = nullcontext()


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._lock = threading.Lock()
        self._held: dict[str, int] = {}
        self.held = 0  # by datasets, live copies and watches
        self.reserved = 0  # by calls in progress
        self._promised = 0  # the part of that which will be held, so that waiting won't free it
        self._requests = 0
        self.lent = 0  # to indexes that can be given up, and so never cause a refusal
        self.reclaim: Callable[[int], None] = lambda nbytes: None  # at least so much of `lent`

    @property
    def spare(self) -> int:
        """What nothing has taken. It is negative until what was lent has been given back."""
        return self.limit - self.held - self.reserved - self.lent

    def hold(self, key: str, nbytes: int) -> None:
        with self._lock:
            self.held += nbytes - self._held.pop(key, 0)
            if nbytes:
                self._held[key] = nbytes
        self._call_in_loans()

    def reserve(self, nbytes: int, *, to_keep: bool = False) -> AbstractContextManager[object]:
        """Room for the length of a call. `to_keep` is for room that it will go on to hold."""
        return Reservation(self, nbytes, to_keep) if to_keep or nbytes > _TRIFLE else _FREELY

    def admit(self, nbytes: int) -> AbstractContextManager[None]:
        """Requests in progress may take an eighth as much again as the budget, once decoded.

        They are counted apart, or a call would wait for the room that its own request takes.
        """
        return self._admitted(nbytes) if nbytes > _ALWAYS_GRANTED else _FREELY

    @contextmanager
    def _admitted(self, nbytes: int) -> Iterator[None]:
        with self._lock:
            if self._requests and self._requests + nbytes > self.limit // 8:
                raise OverloadedError(
                    "Too many large requests are in progress (memory_budget). Try again."
                )
            self._requests += nbytes
        try:
            yield
        finally:
            with self._lock:
                self._requests -= nbytes

    def _change(self, old: int, new: int, to_keep: bool) -> None:
        with self._lock:
            if new > old and (to_keep or new > _ALWAYS_GRANTED):
                self._check(new, old, to_keep)
            self.reserved += new - old
            self._promised += (new - old) * to_keep
        if new > old:
            self._call_in_loans()

    def _call_in_loans(self) -> None:
        if self.lent and self.spare < 0:
            self.reclaim(-self.spare)

    def _check(self, nbytes: int, own: int, to_keep: bool) -> None:
        if self.held + self.reserved - own + nbytes <= self.limit:
            return
        taken = self.held + self._promised - own * to_keep
        situation = (
            f"This call needs about {nbytes / MIB:,.1f} MiB more, and data and watches take "
            f"{taken / MIB:,.1f} of the server's memory budget of {self.limit / MIB:,.0f} MiB "
            "(memory_budget)."
        )
        if taken + nbytes > self.limit:
            raise NoSpaceError(
                f"{situation} Ask for less, delete data, set a window or raise the budget."
            )
        raise OverloadedError(f"{situation} Other calls have the rest. Try again.")


class Reservation:
    """Room for the length of a block. Work that can't tell its size at first resizes it."""

    def __init__(self, budget: Budget, nbytes: int = 0, to_keep: bool = False) -> None:
        self._budget, self._first, self._to_keep = budget, nbytes, to_keep
        self.nbytes = 0

    def __enter__(self) -> Self:
        self.resize(self._first)
        return self

    def __exit__(self, *exception: object) -> None:
        self.resize(0)

    def resize(self, nbytes: int) -> None:
        self._budget._change(self.nbytes, nbytes, self._to_keep)
        self.nbytes = nbytes
