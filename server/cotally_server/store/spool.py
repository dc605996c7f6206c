"""Holds the parts of a large write, so that the front process never has all of it in memory."""

import os
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Generic, TypeVar

from cotally_server.errors import disk_full

_Part = TypeVar("_Part")

# The disk holds up every commit while it writes out or frees much of a file in one go.
_BYTES_AT_ONCE = 2**25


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
                if not self._file:
                    self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
                    weakref.finalize(self, _free, self._file)
                start = self._file.seek(0, os.SEEK_END)
                pickle.dump(part, self._file, protocol=5)
                self._file.flush()
                if start > _BYTES_AT_ONCE:
                    os.fsync(self._file.fileno())
        except OSError as error:
            raise disk_full() from error
        return partial(self._get, self._file, start)

    def _get(self, file: IO[bytes], start: int) -> _Part:
        with self._lock:
            file.seek(start)
            part: _Part = pickle.load(file)
        return part


def _free(file: IO[bytes]) -> None:
    with suppress(OSError), file:  # on a full disk, it has what could not be flushed
        for size in range(file.seek(0, os.SEEK_END), 0, -_BYTES_AT_ONCE)[1:]:
            file.truncate(size)
            os.fsync(file.fileno())
