"""Counts a Query-Tree in one pass over a MEIT (Algorithm 6 of IDPI+).

The paper's query list holds the Query-Tree nodes whose parents the current path contains. Here that
list is kept by item, so an item on the path wakes just the nodes that wait for it, and the two
trees need not share an order of items.
"""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.jit import inline, is_set, kernel
from cotally_server.arrays.types import BoolArray, Int32Array
from cotally_server.trees.meit import Meit, Tree
from cotally_server.trees.paths import ROOT
from cotally_server.trees.query_tree import QueryTree


class _Walk(NamedTuple):
    # By MEIT node. 0 means none.
    first_child: Int32Array
    sibling: Int32Array
    listed_before: Int32Array  # the length of `listed` when the walk entered the node
    # By item.
    on_path: BoolArray
    waiting: Int32Array  # the newest Query-Tree node that waits for it, or 0
    # By Query-Tree node.
    next_waiting: Int32Array
    listed: Int32Array  # a stack of the nodes put on waiting lists, to take them off again


def count_by_walk(meit: Meit, tree: QueryTree, cancel: Cancel) -> Int32Array:
    """The count of each node of `tree`, among the rows of `meit`."""
    items = max(tree.items, int(meit.labels.max(initial=0)) + 1)
    first_child, sibling, listed_before = np.zeros((3, len(meit.nodes)), np.int32)
    walk = _Walk(
        first_child,
        sibling,
        listed_before,
        np.zeros(items, np.bool_),
        np.zeros(items, np.int32),
        np.empty(len(tree.item), np.int32),
        np.empty(len(tree.item), np.int32),
    )
    counts = np.zeros(len(tree.item), np.int32)
    _walk(meit.tree, tree, walk, counts, cancel.flag)
    cancel.check()
    return counts


@inline
def _match(
    tree: QueryTree, walk: _Walk, counts: Int32Array, query: int, rows: int, listed: int
) -> int:
    """Counts `rows` for a node that the path has come to contain, and for such descendants.

    The first descendants that it doesn't contain start to wait. Returns the new length of `listed`.
    """
    counts[query] += rows
    node = query + 1
    while node < tree.end[query]:
        item = np.uint32(tree.item[np.uint64(node)])
        if walk.on_path[item]:
            counts[np.uint64(node)] += rows
            node += 1
        else:
            walk.next_waiting[np.uint64(node)] = walk.waiting[item]
            walk.waiting[item] = walk.listed[np.uint64(listed)] = node
            listed += 1
            node = tree.end[np.uint64(node)]
    return listed


@kernel
def _walk(
    meit: Tree, tree: QueryTree, walk: _Walk, counts: Int32Array, cancelled: BoolArray
) -> None:
    nodes = meit.nodes
    for node in range(1, len(walk.sibling)):
        if nodes[node]["count"]:
            walk.sibling[node] = walk.first_child[nodes[node]["parent"]]
            walk.first_child[nodes[node]["parent"]] = node

    listed = _match(tree, walk, counts, 0, nodes[ROOT]["count"], 0)
    node, entering = walk.first_child[ROOT], True
    while node != ROOT and not is_set(cancelled):
        record = nodes[node]
        label = meit.labels[record["start"] : record["start"] + record["size"]]
        for item in label:
            walk.on_path[item] = entering
        if entering:
            walk.listed_before[node] = listed
            for item in label:
                query = walk.waiting[item]
                while query:
                    listed = _match(tree, walk, counts, query, record["count"], listed)
                    query = walk.next_waiting[query]
            entering = walk.first_child[node] != 0
            node = walk.first_child[node] if entering else node
        else:
            while listed > walk.listed_before[node]:
                listed -= 1
                query = walk.listed[listed]
                walk.waiting[tree.item[query]] = walk.next_waiting[query]
            entering = walk.sibling[node] != 0
            node = walk.sibling[node] if entering else record["parent"]
