"""The numbers by which transactions' ids are indexed, so that no index holds their text."""

import numpy as np

from cotally_server.arrays.jit import kernel
from cotally_server.arrays.texts import TERMINATOR, Texts
from cotally_server.arrays.types import ByteArray, Int64Array

_FNV_OFFSET, _FNV_PRIME = 0x811C9DC5, 0x01000193
_END = TERMINATOR[0]


def id_keys(ids: Texts) -> Int64Array:
    """A hash of all but the last two bytes, and then those. So ids that count up stay together."""
    keys = np.empty(ids.n, np.int64)
    _id_keys(np.frombuffer(bytearray(ids.data), np.uint8), keys)
    return keys


@kernel
def _id_keys(data: ByteArray, keys: Int64Array) -> None:
    index, length, hashed, last = 0, 0, _FNV_OFFSET, 0
    for byte in data:
        if byte == _END:
            keys[index] = hashed << 16 | last
            index, length, hashed, last = index + 1, 0, _FNV_OFFSET, 0
            continue
        if length >= 2:
            hashed = (hashed ^ last >> 8) * _FNV_PRIME & 0xFFFFFFFF
        length, last = length + 1, (last << 8 | int(np.int64(byte))) & 0xFFFF
