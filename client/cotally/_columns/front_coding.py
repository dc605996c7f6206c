"""Spells out rows that were sent as how many items each shares with the last, and the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]

_DEEPEST_TREE = 64


def is_tree_walk(suffixes: Integers, sizes: Integers, shared: Integers) -> bool:
    """Whether the rows are most of the nodes of a shallow tree, as frequent itemsets are."""
    is_dense = 0 < len(suffixes) <= 2 * len(sizes)
    return bool(is_dense and sizes.max() <= _DEEPEST_TREE and (shared < sizes).all())


def sorted_rows(suffixes: Integers, sizes: Integers, shared: Integers) -> Integers:
    """The rows of a tree walk, each in rising order.

    Each item that was sent is a node, whose parent is the last one before it that is less deep.
    The paths to the nodes of one depth are a matrix, with a column for each node. It is the
    parents' columns with one item put in order, which takes no sort.
    """
    depths, places = _nodes(sizes, shared)
    total = int(places[-1]) + int(sizes[-1])
    places[places < 0] = total  # the paths that are no row go to a spare end
    items = np.empty(total + _DEEPEST_TREE, suffixes.dtype)
    is_first_child = np.concatenate([[True], depths[1:] > depths[:-1], [False]])
    by_depth = depths.argsort(kind="stable")
    ends = depths.take(by_depth).searchsorted(np.arange(sizes.max(), dtype=np.int8), "right")

    paths, parents = np.empty((0, 1), suffixes.dtype), np.zeros(1, np.intp)
    for depth, nodes in enumerate(np.split(by_depth, ends[:-1])):
        firsts = np.flatnonzero(is_first_child.take(nodes))
        above = paths.take(parents.repeat(np.diff(firsts, append=len(nodes))), axis=1)
        paths = np.empty((depth + 1, len(nodes)), suffixes.dtype)
        paths[:] = suffixes.take(nodes)
        np.minimum(paths[:-1], above, out=paths[:-1])
        np.maximum(paths[1:], above, out=paths[1:])
        parents = np.flatnonzero(is_first_child[1:].take(nodes))

        # Seen as one value, a path is copied to its place in one step.
        path = np.dtype((np.void, (depth + 1) * items.itemsize))
        windows: NDArray[Any] = np.ndarray(total + 1, path, items, strides=items.itemsize)
        windows[places.take(nodes)] = np.ascontiguousarray(paths.T).view(path)[:, 0]
    return items[:total]


def _nodes(sizes: Integers, shared: Integers) -> tuple[NDArray[np.int8], NDArray[np.int64]]:
    """Each node's depth, and where its path starts among the rows' items, or -1 if it is no row."""
    depths, places = (sizes - 1).astype(np.int8), sizes.cumsum(dtype=np.int64) - sizes
    leaps = np.flatnonzero(depths != shared)  # the rows that add several items
    skipped = (depths[leaps] - shared[leaps]).astype(np.int64)
    before = leaps.repeat(skipped)
    between = np.arange(len(before)) - (skipped.cumsum() - depths[leaps]).repeat(skipped)
    return np.insert(depths, before, between), np.insert(places, before, -1)


def rows(suffixes: Integers, sizes: Integers, shared: Integers) -> Integers:
    """Any rows, in the order of their items as sent, a depth at a time.

    A row that shares its item at some depth follows a row that is at least as deep. So among the
    rows that reach that depth, the item is the one that was last spelled out.
    """
    items = np.empty(sizes.sum(), suffixes.dtype)
    places = sizes.cumsum() - sizes
    suffix_starts = (sizes - shared).cumsum() - sizes  # where depth 0 would be, were it sent
    for depth in range(sizes.max(initial=0)):
        if sizes.min() <= depth:
            rows = np.flatnonzero(sizes > depth)
            columns = sizes, shared, places, suffix_starts
            sizes, shared, places, suffix_starts = (column.take(rows) for column in columns)
        spelled = np.flatnonzero(shared <= depth)
        runs = np.diff(spelled, append=len(sizes))
        items[depth:][places] = suffixes.take(suffix_starts.take(spelled) + depth).repeat(runs)
    return items
