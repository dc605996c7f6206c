"""Where the parts of large loads wait for their commit."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from cotally_server.store.spool import Spool


class StagedParts(Protocol):
    def loads(self) -> list[str]: ...

    def put(self, load_id: str, part: int, data: bytes) -> None: ...

    def parts(self, load_id: str) -> dict[int, Callable[[], bytes | None]]:
        """What gets each part, unless it is forgotten by then. The load counts as in use."""
        ...

    def discard(self, load_id: str) -> None: ...

    def forget_idle(self, seconds: float) -> None: ...


@dataclass
class _Load:
    spool: Spool[bytes]
    parts: dict[int, Callable[[], bytes | None]] = field(default_factory=dict)
    touched: float = 0


class PartsInFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()
        self._loads: dict[str, _Load] = {}

    def loads(self) -> list[str]:
        return list(self._loads)

    def put(self, load_id: str, part: int, data: bytes) -> None:
        with self._lock:  # its parts go straight to disk, since the budget doesn't know of them
            load = self._loads.setdefault(load_id, _Load(Spool(self._folder, bytes_in_memory=0)))
            load.touched = time.monotonic()
        load.parts[part] = load.spool.put(data, len(data))

    def parts(self, load_id: str) -> dict[int, Callable[[], bytes | None]]:
        if not (load := self._loads.get(load_id)):
            return {}
        load.touched = time.monotonic()
        return load.parts.copy()

    def discard(self, load_id: str) -> None:
        with self._lock:
            self._loads.pop(load_id, None)

    def forget_idle(self, seconds: float) -> None:
        since = time.monotonic() - seconds
        with self._lock:
            self._loads = {key: load for key, load in self._loads.items() if load.touched > since}
