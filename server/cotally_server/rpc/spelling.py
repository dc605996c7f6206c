"""Spells out a search's itemsets in order of name, which takes a client ten times as long."""

import numpy as np

from cotally_server.arrays.jit import kernel
from cotally_server.arrays.table import FrontCoded
from cotally_server.arrays.types import ByteArray, Int32Array

_LONGEST = 64  # putting an item in order costs a step for each one before it


def in_order(rows: FrontCoded, names: int, most_bytes: int) -> FrontCoded:
    """Rows that share nothing and whose items rise, unless those would be too large."""
    width = 1 if names <= 2**8 else 2
    nbytes = width * int(rows.sizes.sum(dtype=np.int64))
    is_tree = rows.sizes.max() <= _LONGEST and (rows.shared < rows.sizes).all()
    if names > 2**16 or nbytes > most_bytes or not is_tree:
        return rows
    out = np.empty(nbytes, np.uint8)
    wide = FrontCoded._make(array.astype(np.int32, copy=False) for array in rows)
    _spell_in_order(wide, np.empty((_LONGEST + 1) * _LONGEST, np.int32), width == 2, out)
    return FrontCoded(rows.sizes, np.zeros(rows.n, np.uint8), out.view(f"<u{width}"))


@kernel
def _spell_in_order(rows: FrontCoded, paths: Int32Array, is_wide: bool, out: ByteArray) -> None:
    """Row d of `paths` is the first d items of the latest itemset, sorted.

    Each row of `rows` must have an item of its own, since it is written as that one is put in.
    """
    read = written = 0
    for row, size in enumerate(rows.sizes):
        for depth in range(rows.shared[row], size):
            item, lower = rows.items[np.uint64(read)], np.int32(0)
            read += 1
            paths[np.uint64(depth * _LONGEST + depth)] = item  # so that the last step has a bound
            for place in range(depth + 1):
                upper = paths[np.uint64(depth * _LONGEST + place)]
                value, lower = max(lower, min(upper, item)), upper
                paths[np.uint64((depth + 1) * _LONGEST + place)] = value
                if is_wide:
                    out[np.uint64(2 * (written + place))] = value
                    out[np.uint64(2 * (written + place) + 1)] = value >> 8
                else:
                    out[np.uint64(written + place)] = value
        written += size
