"""Numbers that ride at the end of each row of a copy, so that only rows that share them merge."""

import numpy as np

from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.runs import copy_run
from cotally_server.arrays.types import AnyArray, Int32Array


def joined(left: Rows, right: Rows) -> Rows:
    """Each row of `left`, followed by that of `right`."""
    rows = Rows(left.starts + right.starts, np.empty(len(left.items) + len(right.items), np.int32))
    _join(left, right, rows.items)
    return rows


def untagged(rows: Rows, tags: int) -> tuple[Rows, AnyArray]:
    """The rows, and a matrix with a row for each tag."""
    matrix = rows.items[rows.starts[1:] - np.arange(tags, 0, -1)[:, None]]
    starts = rows.starts - tags * np.arange(rows.n + 1)
    bare = Rows(starts, np.empty(starts[-1], np.int32))
    _copy_heads(rows, bare)
    return bare, matrix


@kernel
def _join(left: Rows, right: Rows, out: Int32Array) -> None:
    for row in range(len(left.starts) - 1):
        start, stop, first = left.starts[row], left.starts[row + 1], right.starts[row]
        copy_run(out, start + first, left.items, start, stop - start)
        copy_run(out, stop + first, right.items, first, right.starts[row + 1] - first)


@kernel
def _copy_heads(rows: Rows, out: Rows) -> None:
    for row in range(len(rows.starts) - 1):
        start = out.starts[row]
        copy_run(out.items, start, rows.items, rows.starts[row], out.starts[row + 1] - start)
