"""Many names in one run of bytes, so that looking them up makes no Python object for each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from cotally_server.arrays.bitmaps import lowest_bit
from cotally_server.arrays.jit import brief_kernel, instruction, pointer_to
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, ByteArray, Int64Array

TERMINATOR = b"\xff"  # which UTF-8 never holds

_LOW_BITS, _HIGH_BITS = 0x01010101, 0x80808080


class Texts:
    def __init__(self, data: bytes) -> None:
        """Each text in `data` is followed by the terminator."""
        self.data = data
        self.n = int(np.count_nonzero(np.frombuffer(data, np.uint8) == TERMINATOR[0]))
        self._parts: tuple[Int64Array, Rows] | None = None

    @property
    def words(self) -> Rows:
        """Each text with its terminator, four bytes to an integer, as a `RowBag` can hold it."""
        return self._parse()[1]

    @staticmethod
    def of(texts: Sequence[bytes]) -> "Texts":
        return Texts(TERMINATOR.join([*texts, b""]))

    @property
    def lengths(self) -> Int64Array:
        return np.diff(self._parse()[0]) - 1

    @property
    def nbytes(self) -> int:
        return 2 * len(self.data) + 20 * self.n

    def tolist(self) -> list[bytes]:
        return self.data.split(TERMINATOR)[:-1]

    def take(self, indexes: AnyArray) -> "Texts":
        starts, stops = self._parse()[0][indexes], self._parse()[0][indexes + 1]
        shifts = np.repeat(stops - np.cumsum(stops - starts), stops - starts)
        return Texts(np.frombuffer(self.data, np.uint8)[shifts + np.arange(len(shifts))].tobytes())

    def _parse(self) -> tuple[Int64Array, Rows]:
        """Where each text starts, and `words`."""
        if self._parts is None:
            starts, word_starts = np.empty((2, self.n + 1), np.int64)
            words = np.empty(len(self.data) // 4 + self.n, np.int32)
            padded = np.frombuffer(bytearray(self.data + TERMINATOR * 3), np.uint8)
            used = _split(padded, starts, Rows(word_starts, words))
            self._parts = starts, Rows(word_starts, words[:used])
        return self._parts


def _emit_load(builder: Any, data: Any, at: Any) -> Any:
    pointer = pointer_to(builder, ir.IntType(32), data, at)
    return builder.zext(builder.load(pointer, align=1), ir.IntType(64))


@instruction(_emit_load)
def _four_bytes(data: ByteArray, at: int) -> int:
    """The first is the lowest, on every CPU that numba runs on."""
    raise NotImplementedError


@brief_kernel
def _split(data: ByteArray, starts: Int64Array, words: Rows) -> int:
    at = used = starts[0] = words.starts[0] = 0
    for text in range(1, len(starts)):
        while True:
            word = _four_bytes(data, at)
            ends = (~word - _LOW_BITS) & word & _HIGH_BITS  # its lowest bit marks the first 0xFF
            words.items[np.uint64(used)] = word & (ends ^ (ends - 1))
            used += 1
            if ends:
                break
            at += 4
        at += (lowest_bit(ends) >> 3) + 1
        starts[np.uint64(text)], words.starts[np.uint64(text)] = at, used
    return used
