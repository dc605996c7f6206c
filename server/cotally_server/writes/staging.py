"""The parts of large loads, until an Insert commits them."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from cotally_server.arrays.types import Int64Array
from cotally_server.dataset.customers import digests_of
from cotally_server.dataset.values import Transactions
from cotally_server.errors import (
    LoadIncompleteError,
    NoSpaceError,
    OverloadedError,
    UnavailableError,
)
from cotally_server.limits import Limits
from cotally_server.store.spool import Spool
from cotally_server.store.store import Store

_IDLE_SECONDS = 600


class Part(NamedTuple):
    """Transactions that may be put on a disk, since their customers are digests."""

    transactions: Transactions  # with no customers
    customers: Int64Array | None


@dataclass
class _Load:
    spool: Spool[Part]
    parts: dict[int, Callable[[], Part]] = field(default_factory=dict)
    touched: float = field(default_factory=time.monotonic)


class Staging:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._limits = store, limits
        self._lock = threading.Lock()
        self._loads: dict[str, _Load] = {}

    def digested(self, transactions: Transactions) -> Part:
        if transactions.customers is None:
            return Part(transactions, None)
        customers = digests_of(transactions.customers, self._store.customer_key)
        return Part(transactions._replace(customers=None), customers)

    def stage(self, load_id: str, part: int, transactions: Transactions) -> None:
        with self._lock:
            if load_id not in self._loads and len(self._loads) >= self._limits.max_staged_loads:
                raise OverloadedError(
                    "Too many loads are being staged (max_staged_loads). Try again."
                )
            # Its parts go straight to disk, since the memory budget doesn't know of them.
            load = self._loads.setdefault(load_id, _Load(Spool(self._store.folder, 0)))
            load.touched = time.monotonic()
        try:
            load.parts[part] = load.spool.put(self.digested(transactions), transactions.nbytes)
        except NoSpaceError:
            self._discard(load_id)  # or its parts would keep the disk full
            raise

    def parts(self, load_id: str, parts: int, last: Part) -> list[Callable[[], Part]]:
        """Those of a load, if there is one, and then `last`."""
        staged = load.parts.copy() if (load := self._loads.get(load_id)) else {}
        if len(staged) != parts or max(staged, default=-1) != parts - 1:
            raise LoadIncompleteError(
                f"The load should have parts 0 to {parts - 1}, but {len(staged)} are staged. Parts "
                "are forgotten after a failed commit, a restart or ten idle minutes. Stage them "
                "all again."
            )
        return [*(staged[part] for part in range(parts)), lambda: last]

    @contextmanager
    def committing(self, load_id: str) -> Iterator[None]:
        """Ends the load, unless the caller is told to try again."""
        is_over = True
        try:
            yield
        except (OverloadedError, UnavailableError):
            is_over = False
            raise
        finally:
            if is_over:
                self._discard(load_id)
            elif load := self._loads.get(load_id):
                load.touched = time.monotonic()

    def forget_idle(self) -> None:
        since = time.monotonic() - _IDLE_SECONDS
        with self._lock:
            self._loads = {key: load for key, load in self._loads.items() if load.touched > since}

    def _discard(self, load_id: str) -> None:
        with self._lock:
            self._loads.pop(load_id, None)
