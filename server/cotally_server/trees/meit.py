"""The memory-efficient itemset tree (Algorithms 3 to 5 of IDPI+).

It is a trie of sorted rows in which a node holds only the items that it adds to its parent. Every
node but the root either ends a row or has at least two children, so a multiset of rows has exactly
one tree. A node at which rows end keeps its index through splits and merges, and so can stand for
its row elsewhere. Only its writer may look at a MEIT; others read its `paths`, or a copy.
"""

from collections.abc import Callable
from copy import copy
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows, mix
from cotally_server.arrays.runs import copy_run
from cotally_server.arrays.types import AnyArray, Int32Array, Int64Array, resized, with_room
from cotally_server.trees.paths import LINK, ROOT, LinkArray, Paths

_NODE = np.dtype(
    [
        ("start", np.int32),  # its label is labels[start : start + size]
        ("size", np.int32),
        ("parent", np.int32),  # -1 for the root and for a removed node
        ("count", np.int32),  # rows that end here or below
        ("own", np.int32),  # rows that end here
        ("children", np.int32),  # the XOR of their indexes, which names an only child
        ("next", np.int32),  # the next node in its bucket, or 0
    ]
)
NodeArray = Annotated[NDArray[np.void], _NODE]

_NODES, _LABELS, _OCCURRENCES = range(3)


class Tree(NamedTuple):
    nodes: NodeArray
    labels: Int32Array
    buckets: Int32Array  # children, hashed by (parent, first item): the root may have millions
    state: Int64Array  # nodes and labels used, and the rows' total size
    links: LinkArray  # by node: its parent and label when it was made, or last settled


class Meit:
    """Keeps room in a `Tree` for what the kernels add to it."""

    def __init__(self) -> None:
        nodes = np.zeros(1, _NODE)
        nodes["parent"] = -1
        state, links = np.array([1, 0, 0], np.int64), np.array([(0, 0, -1)], LINK)
        self.tree = Tree(nodes, np.zeros(0, np.int32), np.zeros(1, np.int32), state, links)
        self._longest = 0

    @property
    def nodes(self) -> NodeArray:
        """Every node that has been used. Removed ones have a count of 0, and are never reused."""
        return self.tree.nodes[: self.tree.state[_NODES]]

    @property
    def labels(self) -> Int32Array:
        return self.tree.labels[: self.tree.state[_LABELS]]

    @property
    def paths(self) -> Paths:
        """They stay true of the rows that it holds now, whatever is inserted or deleted."""
        return Paths(self.tree.links[: self.tree.state[_NODES]], self.labels)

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

    def frozen(self) -> "Meit":
        """A copy to walk. It shares the labels, which are only ever added to."""
        frozen = copy(self)
        frozen.tree = self.tree._replace(nodes=self.nodes.copy(), state=self.tree.state.copy())
        return frozen

    def settle(self) -> None:
        """After a large insert, gives back unused room, and lets the paths share all they can."""
        nodes = min(len(self.tree.nodes), len(self.nodes) * 17 // 16)
        labels = min(len(self.tree.labels), len(self.labels) * 17 // 16)
        self._resize(resized, links=0, nodes=nodes, labels=labels)
        self._resize(resized, links=nodes)
        for field in ("start", "size", "parent"):
            self.tree.links[field] = self.tree.nodes[field]
        if len(self.tree.buckets) > nodes:
            self._rehash(nodes // 2)

    def _reserve(self, nodes: int, labels: int) -> None:
        nodes += int(self.tree.state[_NODES])
        labels += int(self.tree.state[_LABELS])
        if nodes > len(self.tree.nodes) or labels > len(self.tree.labels):
            self._resize(with_room, nodes=nodes, labels=labels, links=nodes)
        if nodes > 2 * len(self.tree.buckets):
            self._rehash(nodes * 2 // 3)

    def _resize(self, how: Callable[[AnyArray, int], AnyArray], **sizes: int) -> None:
        """One array at a time, so that only one is ever held twice."""
        for name, size in sizes.items():
            self.tree = self.tree._replace(**{name: how(getattr(self.tree, name), size)})

    def _rehash(self, least: int) -> None:
        buckets = np.zeros(1 << least.bit_length(), np.int32)
        self.tree = self.tree._replace(buckets=buckets)
        _link_all(self.tree)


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
    node: int = tree.state[_NODES]
    tree.state[_NODES] += 1
    _attach(tree, node, parent, start, size)
    link = tree.links[node]
    link["parent"], link["start"], link["size"] = parent, start, size
    return node


@inline
def _remove_node(tree: Tree, node: int) -> None:
    _detach(tree, node)
    tree.nodes[node]["parent"], tree.nodes[node]["count"] = -1, 0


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
    _remove_node(tree, node)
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
            _remove_node(tree, end)
        _merge_with_only_child(tree, survivor)
    return len(ends)


@kernel
def _link_all(tree: Tree) -> None:
    for node in range(1, tree.state[_NODES]):
        if tree.nodes[node]["count"]:
            bucket = _bucket_of(tree, node)
            tree.nodes[node]["next"] = tree.buckets[bucket]
            tree.buckets[bucket] = node
