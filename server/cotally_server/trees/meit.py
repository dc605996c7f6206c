"""The memory-efficient itemset tree (Algorithms 3 to 5 of IDPI+).

It is a trie of sorted rows in which a node holds only the items that it adds to its parent. Every
node but the root either ends a row or has at least two children, so a multiset of rows has exactly
one tree. A node at which rows end keeps its index through splits and merges, and so can stand for
its row elsewhere.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays.jit import emit_prefetch, inline, instruction, kernel, prefetch
from cotally_server.arrays.rows import Rows, mix
from cotally_server.arrays.runs import copy_run
from cotally_server.arrays.types import Int32Array, Int64Array, resized, with_room

_NODE = np.dtype(
    [
        ("start", np.int32),  # its label is labels[start : start + size]
        ("size", np.int32),
        ("parent", np.int32),  # -1 for the root and for a free node
        ("count", np.int32),  # rows that end here or below
        ("own", np.int32),  # rows that end here
        ("children", np.int32),  # the XOR of their indexes, which names an only child
        ("next", np.int32),  # the next node in its bucket, or in the free list; 0 ends both
    ]
)
NodeArray = Annotated[NDArray[np.void], _NODE]

ROOT = 0
_NODES, _LABELS, _FREE, _OCCURRENCES = range(4)


class Tree(NamedTuple):
    nodes: NodeArray
    labels: Int32Array
    buckets: Int32Array  # children, hashed by (parent, first item): the root may have millions
    state: Int64Array  # nodes and labels used, the first free node, and the rows' total size


class Meit:
    """Keeps room in a `Tree` for what the kernels add to it."""

    def __init__(self) -> None:
        nodes = np.zeros(1, _NODE)
        nodes["parent"] = -1
        state = np.array([1, 0, 0, 0], np.int64)
        self.tree = Tree(nodes, np.zeros(0, np.int32), np.zeros(1, np.int32), state)
        self._longest = 0

    @property
    def nodes(self) -> NodeArray:
        """Every node that has been used. Free ones have a count of 0."""
        return self.tree.nodes[: self.tree.state[_NODES]]

    @property
    def labels(self) -> Int32Array:
        return self.tree.labels[: self.tree.state[_LABELS]]

    @property
    def occurrences(self) -> int:
        return int(self.tree.state[_OCCURRENCES])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.tree)

    def insert(self, rows: Rows) -> Int32Array:
        """Adds sorted rows, and returns the node at which each ends."""
        self._longest = max(self._longest, rows.longest)
        self._reserve(2 * rows.n, len(rows.items))
        ends = np.empty(rows.n, np.int32)
        _insert(self.tree, rows, ends)
        return ends

    def find(self, rows: Rows) -> Int32Array:
        """The node at which each row ends, or -1. A mere prefix of other rows is not found."""
        ends = np.empty(rows.n, np.int32)
        _find(self.tree, rows, ends)
        return ends

    def delete(self, ends: Int32Array, limits: Int32Array) -> Int32Array:
        """Removes up to limits[i] of the rows that end at ends[i], and returns how many went."""
        removed = limits.copy()
        done = 0
        while done < len(ends):
            self._reserve(0, self._longest)
            done += _delete(self.tree, ends[done:], removed[done:], self._longest)
        return removed

    def rows(self, ends: Int32Array) -> Rows:
        """The rows that end at these nodes. A node may be listed once for each of its rows."""
        return read_rows(self.tree, ends, min(self.occurrences, len(ends) * self._longest))

    def trim(self) -> None:
        """Gives back the room that a large insert reserved and didn't use."""
        tree = self.tree
        self.tree = tree._replace(
            nodes=resized(tree.nodes, min(len(tree.nodes), len(self.nodes) * 17 // 16)),
            labels=resized(tree.labels, min(len(tree.labels), len(self.labels) * 17 // 16)),
        )

    def _reserve(self, nodes: int, labels: int) -> None:
        tree = self.tree
        nodes += int(tree.state[_NODES])
        labels += int(tree.state[_LABELS])
        tree = Tree(with_room(tree.nodes, nodes), with_room(tree.labels, labels), *tree[2:])
        if nodes > 2 * len(tree.buckets):
            tree = tree._replace(buckets=np.zeros(1 << nodes.bit_length(), np.int32))
            _link_all(tree)
        self.tree = tree


def read_rows(tree: Tree, ends: Int32Array, most_items: int) -> Rows:
    out = Rows(np.empty(len(ends) + 1, np.int64), np.empty(most_items, np.int32))
    _read_rows(tree, ends, out)
    return Rows(out.starts - out.starts[0], out.items[out.starts[0] :])


@instruction(emit_prefetch)
def prefetch_node(nodes: NodeArray, node: int) -> None:
    raise NotImplementedError


@inline
def _bucket(tree: Tree, parent: int, item: int) -> int:
    return mix(np.int64(parent) << 32 | item) & (len(tree.buckets) - 1)  # type: ignore[arg-type]


@inline
def _bucket_of(tree: Tree, node: int) -> int:
    return _bucket(tree, tree.nodes[node]["parent"], tree.labels[tree.nodes[node]["start"]])


@inline
def _child(tree: Tree, parent: int, item: int) -> int:
    """The child whose label starts with `item`, or 0."""
    nodes = tree.nodes
    node: int = tree.buckets[_bucket(tree, parent, item)]
    while node and (nodes[node]["parent"] != parent or tree.labels[nodes[node]["start"]] != item):
        node = nodes[node]["next"]
    return node


@inline
def _attach(tree: Tree, node: int, parent: int, start: int, size: int) -> None:
    record = tree.nodes[node]
    record["parent"], record["start"], record["size"] = parent, start, size
    tree.nodes[parent]["children"] ^= node
    bucket = _bucket_of(tree, node)
    record["next"] = tree.buckets[bucket]
    tree.buckets[bucket] = node


@inline
def _detach(tree: Tree, node: int) -> None:
    nodes = tree.nodes
    nodes[nodes[node]["parent"]]["children"] ^= node
    bucket = _bucket_of(tree, node)
    before = tree.buckets[bucket]
    if before == node:
        tree.buckets[bucket] = nodes[node]["next"]
    else:
        while nodes[before]["next"] != node:
            before = nodes[before]["next"]
        nodes[before]["next"] = nodes[node]["next"]


@inline
def _new_node(tree: Tree, parent: int, start: int, size: int) -> int:
    node: int = tree.state[_FREE]
    if node:
        tree.state[_FREE] = tree.nodes[node]["next"]
    else:
        node = tree.state[_NODES]
        tree.state[_NODES] += 1
    _attach(tree, node, parent, start, size)
    return node


@inline
def _free_node(tree: Tree, node: int) -> None:
    _detach(tree, node)
    record = tree.nodes[node]
    record["parent"], record["count"], record["next"] = -1, 0, tree.state[_FREE]
    tree.state[_FREE] = node


@inline
def _new_label(tree: Tree, items: Int32Array, start: int, size: int) -> int:
    used: int = tree.state[_LABELS]
    copy_run(tree.labels, used, items, start, size)
    tree.state[_LABELS] += size
    return used


@inline
def _common_size(tree: Tree, node: int, items: Int32Array, at: int, stop: int) -> int:
    """How many leading items a node's label shares with items[at:stop]."""
    start, most = tree.nodes[node]["start"], min(tree.nodes[node]["size"], stop - at)
    size = 1
    while size < most and tree.labels[start + size] == items[at + size]:
        size += 1
    return size


@inline
def _split(tree: Tree, node: int, size: int) -> int:
    """Moves the first items of a node's label to a new parent, and returns that."""
    record = tree.nodes[node]
    _detach(tree, node)
    upper = _new_node(tree, record["parent"], record["start"], size)
    tree.nodes[upper]["count"] = record["count"]
    _attach(tree, node, upper, record["start"] + size, record["size"] - size)
    return upper


@inline
def _merge_with_only_child(tree: Tree, node: int) -> None:
    """Algorithm 5. It does nothing if rows end at the node, or if it has several children."""
    upper = tree.nodes[node]
    child = upper["children"]
    if node == ROOT or upper["own"] or child >= tree.state[_NODES]:
        return
    lower = tree.nodes[child]
    if lower["parent"] != node or lower["count"] != upper["count"]:
        return
    parent, start = upper["parent"], upper["start"]
    if start + upper["size"] != lower["start"]:
        start = _new_label(tree, tree.labels, upper["start"], upper["size"])
        _new_label(tree, tree.labels, lower["start"], lower["size"])
    _detach(tree, child)
    _free_node(tree, node)
    _attach(tree, child, parent, start, upper["size"] + lower["size"])


@kernel
def _insert(tree: Tree, rows: Rows, ends: Int32Array) -> None:
    """Algorithm 3."""
    for row in range(len(ends)):
        node, at, stop = ROOT, rows.starts[row], rows.starts[row + 1]
        tree.nodes[ROOT]["count"] += 1
        while at < stop:
            child = _child(tree, node, rows.items[at])
            if child:
                size = _common_size(tree, child, rows.items, at, stop)
                node = _split(tree, child, size) if size < tree.nodes[child]["size"] else child
            else:
                size = stop - at
                node = _new_node(tree, node, _new_label(tree, rows.items, at, size), size)
            tree.nodes[node]["count"] += 1
            at += size
        tree.nodes[node]["own"] += 1
        ends[row] = node
    tree.state[_OCCURRENCES] += len(rows.items)


@kernel
def _find(tree: Tree, rows: Rows, ends: Int32Array) -> None:
    for row in range(len(ends)):
        node, at, stop = ROOT, rows.starts[row], rows.starts[row + 1]
        while at < stop:
            node = _child(tree, node, rows.items[at])
            size = tree.nodes[node]["size"]
            if not node or _common_size(tree, node, rows.items, at, stop) < size:
                break
            at += size
        ends[row] = node if at == stop and tree.nodes[node]["own"] else -1


@kernel
def _delete(tree: Tree, ends: Int32Array, limits: Int32Array, longest: int) -> int:
    """Algorithm 4. It stops if a merge might lack room for its label, and says how far it got."""
    nodes = tree.nodes
    for done, end in enumerate(ends):
        if len(tree.labels) - tree.state[_LABELS] < longest:
            return done
        removed = limits[done] = min(limits[done], nodes[end]["own"]) if end >= 0 else 0
        if not removed:
            continue
        nodes[end]["own"] -= removed
        node = end
        while node >= 0:
            nodes[node]["count"] -= removed
            tree.state[_OCCURRENCES] -= np.int64(removed) * nodes[node]["size"]
            node = nodes[node]["parent"]
        survivor = end
        if end != ROOT and not nodes[end]["count"]:
            survivor = nodes[end]["parent"]
            _free_node(tree, end)
        _merge_with_only_child(tree, survivor)
    return len(ends)


@kernel
def _link_all(tree: Tree) -> None:
    for node in range(1, tree.state[_NODES]):
        if tree.nodes[node]["count"]:
            bucket = _bucket_of(tree, node)
            tree.nodes[node]["next"] = tree.buckets[bucket]
            tree.buckets[bucket] = node


@kernel
def _read_rows(tree: Tree, ends: Int32Array, out: Rows) -> None:
    # A climb meets a row's labels last first, so the output is filled from its end.
    at = out.starts[len(ends)] = len(out.items)
    for row in range(len(ends) - 1, -1, -1):
        node, ahead = ends[row], ends[max(row - 8, 0)]
        for _ in range(2):  # its ancestors are scattered, and these loads don't hold up this row
            ahead = max(tree.nodes[ahead]["parent"], ROOT)
            prefetch(tree.labels, tree.nodes[ahead]["start"])
        while node != ROOT:
            record = tree.nodes[node]
            at -= record["size"]
            copy_run(out.items, at, tree.labels, record["start"], record["size"])
            node = record["parent"]
        out.starts[row] = at
