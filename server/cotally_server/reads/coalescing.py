"""Lets concurrent small calls be answered by one piece of work."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

_Call = TypeVar("_Call")
_Result = TypeVar("_Result")


class _Waiter(Generic[_Call, _Result]):
    def __init__(self, call: _Call) -> None:
        self.call = call
        self.result: _Result | None = None
        self.leads: list[_Waiter[_Call, _Result]] = []
        self.turn = threading.Lock()
        self.turn.acquire()


class Coalescer(Generic[_Call, _Result]):
    """A call that finds none of its kind in progress runs at once, so nothing waits for company.

    Those that arrive meanwhile run together next, on the thread of the first of them. Each group
    starts after all its calls began, and so sees every write that any of them must.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, list[_Waiter[_Call, _Result]]] = {}

    def run(
        self,
        kind: Hashable,
        call: _Call,
        work: Callable[[list[_Call]], Sequence[_Result | None]],
    ) -> _Result | None:
        """None means that the call is to be run by itself, as when its group has failed."""
        me: _Waiter[_Call, _Result] = _Waiter(call)
        with self._lock:
            if kind in self._waiting:
                self._waiting[kind].append(me)
            else:
                self._waiting[kind], me.leads = [], [me]
                me.turn.release()
        me.turn.acquire()
        if me.leads:
            self._lead(kind, me.leads, work)
        return me.result

    def _lead(
        self,
        kind: Hashable,
        group: list[_Waiter[_Call, _Result]],
        work: Callable[[list[_Call]], Sequence[_Result | None]],
    ) -> None:
        try:
            for waiter, result in zip(group, work([each.call for each in group]), strict=True):
                waiter.result = result
        finally:
            with self._lock:
                if following := self._waiting.pop(kind):
                    self._waiting[kind], following[0].leads = [], following
            for waiter in (*following[:1], *group[1:]):
                waiter.turn.release()
            group.clear()  # its leader refers to it
