"""Stopping work that nobody waits for any more."""

from collections.abc import Callable

import numpy as np

from cotally_server.errors import CancelledError


class Cancel:
    """Set once. Python code calls `check`, and kernels read `flag` with `jit.is_set`."""

    def __init__(self) -> None:
        self.flag = np.zeros(1, np.bool_)
        self.callbacks: list[Callable[[], object]] = []

    def __bool__(self) -> bool:
        return bool(self.flag[0])

    def set(self) -> None:
        self.flag[0] = True
        for callback in list(self.callbacks):
            callback()

    def check(self) -> None:
        if self.flag[0]:
            raise CancelledError("The call was cancelled.")

    def calling(self, callback: Callable[[], object]) -> "_Calling":
        """A block that runs `callback`, at least once, if the work is cancelled before its end."""
        return _Calling(self, callback)


class _Calling:
    def __init__(self, cancel: Cancel, callback: Callable[[], object]) -> None:
        self._cancel, self._callback = cancel, callback

    def __enter__(self) -> None:
        self._cancel.callbacks.append(self._callback)
        if self._cancel.flag[0]:
            self._callback()

    def __exit__(self, *exception: object) -> None:
        self._cancel.callbacks.remove(self._callback)
