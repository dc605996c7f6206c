"""The memory budget. Work that wouldn't fit is refused before it takes the room."""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Self

from cotally_server.errors import NoSpaceError, OverloadedError
from cotally_server.limits import MIB

_ALWAYS_GRANTED = 4 * MIB  # so that a server that is full of data still answers small calls
_TRIFLE = MIB // 16  # not worth the time to count
_SECONDS_TO_OUTLAST = 3
_PARTS_FOR_A_REBUILD = 2  # one such part of the largest holding is kept free
_FREELY = nullcontext()


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._lock = threading.Lock()
        self._freed = threading.Condition(self._lock)
        self._held: dict[str, int] = {}
        self.held = 0  # by datasets, live copies and watches
        self.reserved = 0  # by calls in progress
        self._by_call: Counter[int] = Counter()  # the same, by the thread that runs each
        self._promised: Counter[int] = Counter()  # what will be held, so that waiting won't free it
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

    def _change(self, call: int, more: int, to_keep: bool) -> None:
        with self._lock:
            own = self._by_call.get(call, 0)
            if more > 0 and (to_keep or own + more > _ALWAYS_GRANTED):
                self._wait_for_room(call, more, self._kept_back(more) if to_keep else 0)
            self.reserved += more
            self._by_call[call] += more
            self._promised[call] += more * to_keep
            if not self._by_call[call]:
                del self._by_call[call], self._promised[call]
            if more < 0:
                self._freed.notify_all()
        if more > 0:
            self._call_in_loans()

    def _call_in_loans(self) -> None:
        if self.lent and self.spare < 0:
            self.reclaim(-self.spare)

    def _kept_back(self, more: int) -> int:
        """A delete is never refused, but it may rebuild a dataset beside the old one."""
        if self.held + self.held // _PARTS_FOR_A_REBUILD + self.reserved + more <= self.limit:
            return 0  # without looking for the largest
        return max(self._held.values(), default=0) // _PARTS_FOR_A_REBUILD

    def _wait_for_room(self, call: int, more: int, kept_back: int) -> None:
        """Calls that grow side by side would all fail, so the largest outlasts the rest."""
        own = self._by_call[call]
        nbytes = own + more

        def fits() -> bool:
            return self.held + kept_back + self.reserved + more <= self.limit

        if fits():
            return
        taken = self.held + kept_back + self._promised.total() - self._promised[call]
        is_largest = own > _ALWAYS_GRANTED and own == max(self._by_call.values())
        could_fit = taken + nbytes <= self.limit
        if is_largest and could_fit and self._freed.wait_for(fits, _SECONDS_TO_OUTLAST):
            return
        situation = (
            f"This call needs about {nbytes / MIB:,.1f} MiB, and data and watches need "
            f"{taken / MIB:,.1f} of the server's memory budget of {self.limit / MIB:,.0f} MiB "
            "(memory_budget)."
        )
        if not could_fit:
            raise NoSpaceError(
                f"{situation} Ask for less, delete data, set a window or raise the budget."
            )
        raise OverloadedError(f"{situation} Other calls have the rest. Try again.")


class Reservation:
    """Room for the length of a block. Work that can't tell its size at first resizes it."""

    def __init__(self, budget: Budget, nbytes: int = 0, to_keep: bool = False) -> None:
        self._budget, self._first, self._to_keep = budget, nbytes, to_keep
        self._call, self.nbytes = threading.get_ident(), 0

    def __enter__(self) -> Self:
        self.resize(self._first)
        return self

    def __exit__(self, *exception: object) -> None:
        self.resize(0)

    def resize(self, nbytes: int) -> None:
        self._budget._change(self._call, nbytes - self.nbytes, self._to_keep)
        self.nbytes = nbytes
