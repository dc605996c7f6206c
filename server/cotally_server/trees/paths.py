"""The rows of a MEIT, in a form that can be read while the tree changes.

Splits and merges change where a node hangs, but never the items between it and the root. So the
parent and the label that a node had at any one time spell its row for good.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays.jit import kernel, prefetch
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.runs import copy_run
from cotally_server.arrays.types import Int32Array

LINK = np.dtype([("start", np.int32), ("size", np.int32), ("parent", np.int32)])
LinkArray = Annotated[NDArray[np.void], LINK]

ROOT = 0


class Paths(NamedTuple):
    """A node's row is its parent's, and then labels[start : start + size]."""

    nodes: LinkArray
    labels: Int32Array

    def rows(self, ends: Int32Array, most_items: int) -> Rows:
        """The rows that end at these nodes, which have at most `most_items` in all."""
        out = Rows(np.empty(len(ends) + 1, np.int64), np.empty(most_items, np.int32))
        _read_rows(self, ends, out)
        first = int(out.starts[0])
        out.starts[:] -= first
        return Rows(out.starts, out.items[first:])


@kernel
def _read_rows(paths: Paths, ends: Int32Array, out: Rows) -> None:
    # A climb meets a row's labels last first, so the output is filled from its end.
    at = out.starts[len(ends)] = len(out.items)
    for row in range(len(ends) - 1, -1, -1):
        node, ahead = ends[row], ends[max(row - 8, 0)]
        for _ in range(2):  # its ancestors are scattered, and these loads don't hold up this row
            ahead = max(paths.nodes[ahead]["parent"], ROOT)
            prefetch(paths.labels, paths.nodes[ahead]["start"])
        while node != ROOT:
            record = paths.nodes[node]
            at -= record["size"]
            copy_run(out.items, at, paths.labels, record["start"], record["size"])
            node = record["parent"]
        out.starts[row] = at
