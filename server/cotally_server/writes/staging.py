"""The parts of large loads, until an Insert commits them."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cotally_server.dataset.values import Transactions
from cotally_server.errors import LoadIncompleteError, NoSpaceError, OverloadedError
from cotally_server.limits import Limits
from cotally_server.store.spool import Spool

_IDLE_SECONDS = 600


@dataclass
class _Load:
    spool: Spool[Transactions]
    parts: dict[int, Callable[[], Transactions]] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)
    touched: float = field(default_factory=time.monotonic)


class Staging:
    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._lock = threading.Lock()
        self._loads: dict[str, _Load] = {}

    def stage(self, load_id: str, part: int, transactions: Transactions) -> None:
        with self._lock:
            if load_id not in self._loads and len(self._loads) >= self._limits.max_staged_loads:
                raise OverloadedError(
                    "Too many loads are being staged (max_staged_loads). Try again."
                )
            load = self._loads.setdefault(load_id, self._new_load())
            load.touched = time.monotonic()
        try:
            with load.lock:
                load.parts[part] = load.spool.put(transactions, transactions.nbytes)
        except NoSpaceError:
            self.discard(load_id)  # or its parts would keep the disk full
            raise

    def take(self, load_id: str, parts: int) -> list[Callable[[], Transactions]]:
        """Ends the load."""
        with self._lock:
            load = self._loads.pop(load_id, None) or self._new_load()
        with load.lock:
            # A part that comes late must not move the file under its reader.
            staged, load.parts, load.spool = load.parts, {}, Spool(self._folder)
        if len(staged) != parts or max(staged) != parts - 1:
            raise LoadIncompleteError(
                f"The load should have parts 0 to {parts - 1}, but {len(staged)} are staged. Parts "
                "are forgotten after a failed commit, a restart or ten idle minutes. Stage them "
                "all again."
            )
        return [staged[part] for part in range(parts)]

    def discard(self, load_id: str) -> None:
        with self._lock:
            self._loads.pop(load_id, None)

    def forget_idle(self) -> None:
        since = time.monotonic() - _IDLE_SECONDS
        with self._lock:
            self._loads = {key: load for key, load in self._loads.items() if load.touched > since}

    def _new_load(self) -> _Load:
        """Its parts go straight to disk, since the memory budget doesn't know of them."""
        return _Load(Spool(self._folder, bytes_in_memory=0))
