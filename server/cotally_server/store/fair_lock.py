"""A lock that goes to its waiters in the order in which they came."""

import threading
from collections import deque


class FairLock:
    """With a plain lock, a thread that takes it over and over could keep others out for good."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._is_held = False
        self._waiting: deque[threading.Lock] = deque()

    def __enter__(self) -> None:
        with self._mutex:
            if not self._is_held:
                self._is_held = True
                return
            self._waiting.append(turn := threading.Lock())
            turn.acquire()
        turn.acquire()

    def __exit__(self, *exception: object) -> None:
        with self._mutex:
            if self._waiting:
                self._waiting.popleft().release()
            else:
                self._is_held = False
