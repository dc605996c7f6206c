"""The numbers by which transactions' ids are indexed, so that no index holds their text."""

import numpy as np

from cotally_server.arrays.jit import kernel
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import ByteArray, Int64Array

_FNV_OFFSET, _FNV_PRIME = 0x811C9DC5, 0x01000193


def id_keys(ids: Texts) -> Int64Array:
    """A hash of all but the last two bytes, and then those. So ids that count up stay together."""
    keys = np.empty(ids.n, np.int64)
    _id_keys(np.frombuffer(bytearray(ids.data), np.uint8), ids.lengths, keys)
    return keys


@kernel
def _id_keys(data: ByteArray, lengths: Int64Array, keys: Int64Array) -> None:
    start = 0
    for index, length in enumerate(lengths):
        hashed, last = _FNV_OFFSET, 0
        for at in range(length):
            byte = int(np.int64(data[np.uint64(start + at)]))
            if at < length - 2:
                hashed = (hashed ^ byte) * _FNV_PRIME & 0xFFFFFFFF
            else:
                last = last << 8 | byte
        keys[index], start = hashed << 16 | last, start + length + 1
