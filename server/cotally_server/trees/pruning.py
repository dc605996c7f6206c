"""A copy of a MEIT without the items that a search has no use for, as CFP-Growth++ makes."""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.trees.paths import ROOT, Paths


class PrunedTree(NamedTuple):
    """A node that has lost all its items is merged into the nearest one above that has some.

    Rare items come last in a row, so that merges most rows that have become equal.
    """

    paths: Paths
    weights: Int32Array  # by node: how many rows end there
    most_items: int

    @staticmethod
    def of(whole: Paths, weights: Int32Array, labels: Int32Array, most_items: int) -> "PrunedTree":
        """Each item becomes labels[item], or is pruned if that is negative."""
        nodes, items = len(whole.nodes), len(whole.labels)
        paths = Paths(np.empty_like(whole.nodes), np.empty(items, np.int32))
        kept_before, heir = np.empty(items + 1, np.int32), np.empty(nodes, np.int32)
        _prune(whole, labels, paths, kept_before, heir)
        moved = np.zeros(nodes, np.int32)
        _merge_upwards(paths, heir, weights, moved)
        return PrunedTree(paths, moved, most_items)

    def rows(self) -> tuple[Rows, Int32Array]:
        """Each sorted, with its weight."""
        ends = np.flatnonzero(self.weights != 0).astype(np.int32)
        return self.rows_at(ends), self.weights.take(ends)

    def rows_at(self, nodes: Int32Array) -> Rows:
        """The sorted row at each of these MEIT nodes, which may be listed once for each row."""
        return self.paths.rows(nodes, self.most_items).made_sets()


@kernel
def _prune(
    whole: Paths, labels: Int32Array, out: Paths, kept_before: Int32Array, heir: Int32Array
) -> None:
    """A node's heir starts as itself, or as its parent if it keeps no item."""
    kept = 0
    for at in range(len(whole.labels)):
        label = out.labels[np.uint64(kept)] = labels[np.uint32(whole.labels[at])]
        kept_before[at] = kept
        kept += label >= 0
    kept_before[len(whole.labels)] = kept
    for node in range(len(heir)):
        source, record = whole.nodes[node], out.nodes[node]
        start = record["start"] = kept_before[np.uint32(source["start"])]
        size = record["size"] = kept_before[np.uint32(source["start"] + source["size"])] - start
        parent = record["parent"] = max(source["parent"], ROOT)
        heir[node] = node if size else parent


@kernel
def _merge_upwards(tree: Paths, heir: Int32Array, weights: Int32Array, moved: Int32Array) -> None:
    changed = 1
    while changed:  # each pass at least halves the way that is left
        changed = 0
        for node in range(len(heir)):
            further = heir[np.uint32(heir[node])]
            changed |= further ^ heir[node]
            heir[node] = further
    for node in range(len(heir)):
        tree.nodes[node]["parent"] = heir[np.uint32(tree.nodes[node]["parent"])]
    for node in range(len(weights)):
        moved[np.uint32(heir[node])] += weights[node]
