"""Successive copies of an array by item, each of which a write changes in a few places."""

import sys

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.types import Int32Array, resized

_ITEMS_CHEAPER_TO_COPY = size_threshold(2**15, 4)
_ITEMS_FOR_A_CHANGE = size_threshold(16, 1)  # above that share, it is as quick to copy them all
_REFERENCES_OF_ITS_OWN = 2  # its attribute, and the argument of `getrefcount`


class CopyOnWrite:
    """With millions of items, a whole copy would be most of a small write's work.

    So once nothing refers to the copy before last, that one is brought up to date and used again.
    """

    def __init__(self) -> None:
        self._latest = self._earlier = np.zeros(0, np.int32)  # each with room to grow
        self._changed: list[Int32Array] | None = None  # where they differ, if that is known
        self._changes = 0

    def copy(self, array: Int32Array, size: int, changing: Int32Array) -> Int32Array:
        """Filled up with zeros to `size`. The caller may change it only at `changing`."""
        if size < _ITEMS_CHEAPER_TO_COPY:
            return array.copy() if size == len(array) else resized(array, size)
        is_latest = array.base is self._latest
        if (
            is_latest
            and self._changed is not None
            and len(self._earlier) >= size
            and sys.getrefcount(self._earlier) == _REFERENCES_OF_ITS_OWN  # every view holds one
        ):
            copy = self._earlier
            for places in self._changed:
                copy[places] = array[places]
        else:
            copy = resized(array, size + size // 16)
        self._earlier, self._latest = self._latest if is_latest else copy[:0].copy(), copy
        self._changed, self._changes = [] if is_latest else None, 0
        self.change(changing)
        return copy[:size]

    def change(self, places: Int32Array) -> None:
        """The caller may change the latest copy here too."""
        self._changes += len(places)
        if self._changed is not None and self._changes * _ITEMS_FOR_A_CHANGE <= len(self._latest):
            self._changed.append(places.copy())
        else:
            self._changed = None
