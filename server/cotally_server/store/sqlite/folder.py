"""The data folder: its lock, and the room that is kept back for when its disk is full."""

import fcntl
import os
import shutil
import threading
from pathlib import Path

from cotally_server.errors import StartError

_MOST_RESERVED_BYTES = 2**24


class Folder:
    """The lock file is as large as the room that is kept back, so that nothing else can take it."""

    def __init__(self, path: Path) -> None:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path = path
        self.reserve_bytes = min(_MOST_RESERVED_BYTES, shutil.disk_usage(path).total // 8)
        self._changing = threading.Lock()
        self._file = os.open(path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:  # the system releases it however the server ends
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise StartError(
                f"Another cotally server is using {path}. Stop it, or give another --data-dir."
            ) from None
        self.has_reserve = os.fstat(self._file).st_size >= self.reserve_bytes

    def release_reserve(self) -> None:
        with self._changing:
            os.ftruncate(self._file, 0)
            self.has_reserve = False

    def take_reserve(self) -> bool:
        """Only if that leaves some room, or the next write would lose it again."""
        with self._changing:
            wanted = self.reserve_bytes
            if not self.has_reserve and shutil.disk_usage(self.path).free >= wanted * 5 // 4:
                try:
                    self.has_reserve = os.pwrite(self._file, bytes(wanted), 0) == wanted
                except OSError:
                    self.has_reserve = False
                if not self.has_reserve:
                    os.ftruncate(self._file, 0)
            return self.has_reserve

    def close(self) -> None:
        os.close(self._file)
