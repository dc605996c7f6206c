"""The rows of a MEIT, in a form that can be read while the tree changes.

Splits and merges change where a node hangs, but never the items between it and the root. So the
parent and the label that a node had at any one time spell its row for good.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays.jit import emit_prefetch, inline, instruction, kernel, prefetch
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.runs import copy_run
from cotally_server.arrays.types import Int32Array

LINK = np.dtype([("start", np.int32), ("size", np.int32), ("parent", np.int32)])
LinkArray = Annotated[NDArray[np.void], LINK]

ROOT = 0

_LEVELS_AHEAD, _ROWS_FOR_A_FETCH = 4, 6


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


@instruction(emit_prefetch)
def _prefetch_link(nodes: LinkArray, at: int) -> None:
    raise NotImplementedError


@inline
def _fetch_ahead(paths: Paths, ends: Int32Array, row: int) -> None:
    """Ancestors are scattered. As a row's turn nears, they are fetched a level at a time."""
    _prefetch_link(paths.nodes, ends[max(row - (_LEVELS_AHEAD + 1) * _ROWS_FOR_A_FETCH, 0)])
    for level in range(_LEVELS_AHEAD):
        node = np.uint32(ends[max(row - (_LEVELS_AHEAD - level) * _ROWS_FOR_A_FETCH, 0)])
        for _ in range(level):
            node = np.uint32(max(paths.nodes[node]["parent"], ROOT))
        prefetch(paths.labels, paths.nodes[node]["start"])
        _prefetch_link(paths.nodes, paths.nodes[node]["parent"])


@kernel
def _read_rows(paths: Paths, ends: Int32Array, out: Rows) -> None:
    # A climb meets a row's labels last first, so the output is filled from its end.
    at = out.starts[len(ends)] = len(out.items)
    for row in range(len(ends) - 1, -1, -1):
        _fetch_ahead(paths, ends, row)
        node = np.uint32(ends[row])
        while node != ROOT:
            record = paths.nodes[node]
            at -= record["size"]
            copy_run(out.items, at, paths.labels, record["start"], record["size"])
            node = np.uint32(record["parent"])
        out.starts[row] = at
