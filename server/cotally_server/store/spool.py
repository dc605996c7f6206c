"""Holds the parts of a large write, so that the front process never has all of it in memory."""

import pickle
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Generic, TypeVar

from cotally_server.errors import disk_full

_Part = TypeVar("_Part")


class Spool(Generic[_Part]):
    """Past its first parts, it uses a nameless file, which no crash can leave behind."""

    def __init__(self, folder: Path, bytes_in_memory: int = 2**25) -> None:
        self._folder = folder
        self._room = bytes_in_memory
        self._lock = threading.Lock()
        self._file: IO[bytes] | None = None

    def put(self, part: _Part, nbytes: int) -> Callable[[], _Part]:
        """Returns what gets the part back."""
        self._room -= nbytes
        if self._room > 0:
            return lambda: part
        try:
            with self._lock:
                self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                start = self._file.seek(0, 2)
                pickle.dump(part, self._file, protocol=5)
                self._file.flush()
        except OSError as error:
            raise disk_full() from error
        return partial(self._get, self._file, start)

    def _get(self, file: IO[bytes], start: int) -> _Part:
        with self._lock:
            file.seek(start)
            part: _Part = pickle.load(file)
        return part
