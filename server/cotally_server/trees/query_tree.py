"""The Query-Tree of IDPI+: a trie that holds each subset that a batch needs once."""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bitmaps import lowest_bit
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.jit import brief_kernel, inline, is_set, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import BoolArray, Int32Array, Int64Array

EVERY_SUBSET = -1
LEAST_POWER_SET = 3  # items

# A child's cursor first counts its visits, with a flag for one that doesn't make a power set.
_VISIT, _PARTIAL = 2, 1


class Batch(NamedTuple):
    """Itemsets, and which of their subsets to count. Counts come back as one vector of slots.

    An itemset's first slot is its own. With `spare` = EVERY_SUBSET, slot s is for the itemset
    without the positions in the mask s. Otherwise slot s, up to `spare`, is for the itemset without
    its s-th item from the end.
    """

    itemsets: Rows  # in one order of items; counting is quickest if that puts the rarest first
    spare: Int32Array
    slots: Int64Array  # where each itemset's slots start, and then where the last ends

    @staticmethod
    def of(itemsets: Rows, spare: Int32Array | int = 0) -> "Batch":
        if isinstance(spare, int):
            spare = np.full(itemsets.n, spare, np.int32)
        batch = Batch(itemsets, spare, np.empty(itemsets.n + 1, np.int64))
        _assign_slots(batch)
        return batch


class PowerSets(NamedTuple):
    """Subtrees that one itemset has alone, left for an index to count in a loop of their own.

    Such a node's children are the itemset's remaining items, and stand for every subset of them.
    """

    place: Int32Array  # by node: which of those items it is, from 1, or else 0
    slot: Int32Array  # by the last of those nodes: the slot that keeps them all
    position: Int32Array  # and where in the itemset they start


class QueryTree(NamedTuple):
    """Every subset of a batch once, in depth-first order. Node 0 is the empty set."""

    item: Int32Array  # what each node adds to its parent's itemset
    end: Int32Array  # one past the node's last descendant, so a subtree is skipped in one step
    # The slots that have nodes, and those nodes.
    slots: Int32Array
    nodes: Int32Array
    power_sets: PowerSets
    mentioned: Int32Array  # every item, perhaps more than once
    height: int
    items: int  # one more than the largest item
    size: int  # of the count vector

    @staticmethod
    def of(batch: Batch, cancel: Cancel, merge: bool = True, whole: bool = True) -> "QueryTree":
        """Without `merge`, power sets share no nodes, so a subset may recur.

        Unless it is `whole`, it has `PowerSets`.
        """
        most, pending, height, items = _measure(batch)
        size = int(batch.slots[-1])
        item, end, *power_sets = (np.empty(most, np.int32) for _ in range(5))
        slots, nodes = np.empty((2, size), np.int32)
        rest = PowerSets(*power_sets), batch.itemsets.items, height, items, size
        scratch = _Scratch._make((*np.empty((8, pending), np.int32), np.empty(items, np.int32)))
        tree, fewest = QueryTree(item, end, slots, nodes, *rest), 64 if whole else LEAST_POWER_SET
        made, listed = _build(batch, tree, scratch, merge, fewest, cancel.flag)
        cancel.check()
        return QueryTree(item[:made], end[:made], slots[:listed], nodes[:listed], *rest)

    @property
    def node_of_slot(self) -> Int32Array:
        """Of a whole tree."""
        return self.by_slot(np.arange(len(self.item), dtype=np.int32))

    def by_slot(self, counts: Int32Array, vector: Int32Array | None = None) -> Int32Array:
        """The batch's count vector, from a count for each node and the power sets' `vector`."""
        vector = np.empty(self.size, np.int32) if vector is None else vector
        _scatter(counts, self.nodes, self.slots, vector)
        return vector


class _Scratch(NamedTuple):
    # A stack of visits. A visit is one itemset's way to a node.
    itemset: Int32Array
    position: Int32Array  # of its first item not yet taken or left out
    slot: Int32Array  # for the items left out so far
    # A stack of nodes to be made. Each owns the visits from `first` to `stop`.
    item: Int32Array
    depth: Int32Array
    first: Int32Array
    stop: Int32Array
    path: Int32Array  # the nodes from the root to the latest
    cursor: Int32Array  # by item: 0, except while visits are being sorted into children


@brief_kernel
def subsets_of(itemsets: Rows) -> int:
    """How many they have in all."""
    total = 0
    for row in range(len(itemsets.starts) - 1):
        total += 1 << (itemsets.starts[row + 1] - itemsets.starts[row])
    return total


@brief_kernel
def _assign_slots(batch: Batch) -> None:
    batch.slots[0] = 0
    for index, spare in enumerate(batch.spare):
        size = batch.itemsets.starts[index + 1] - batch.itemsets.starts[index]
        wanted = 1 << size if spare == EVERY_SUBSET else 1 + min(spare, size)
        batch.slots[index + 1] = batch.slots[index] + wanted


@brief_kernel
def _measure(batch: Batch) -> tuple[int, int, int, int]:
    """Bounds on the nodes and on the builder's stacks, and the tree's `height` and `items`."""
    nodes, pending, height, items = 1, 2, 0, 0
    for index, spare in enumerate(batch.spare):
        size = batch.itemsets.starts[index + 1] - batch.itemsets.starts[index]
        if spare == EVERY_SUBSET:
            nodes += 1 << size
            pending += 1 + size * (size + 1) // 2
        else:
            nodes += size + min(spare, size) * (min(spare, size) + 1) // 2
            pending += 1 + 2 * size
        height = max(height, size)
    for item in batch.itemsets.items:
        items = max(items, item + 1)
    return nodes, pending, height, items


@inline
def _visit(stack: _Scratch, visit: int) -> tuple[int, int, int]:
    at = np.uint64(visit)
    return int(stack.itemset[at]), int(stack.position[at]), int(stack.slot[at])


@inline
def _itemset(batch: Batch, itemset: int) -> tuple[int, int, int]:
    """Its `spare`, where its items start, and its size."""
    start = batch.itemsets.starts[np.uint64(itemset)]
    stop = batch.itemsets.starts[np.uint64(itemset + 1)]
    return batch.spare[np.uint64(itemset)], start, stop - start


@inline
def _farthest(spare: int, size: int, position: int, slot: int) -> int:
    """The last position that a visit may skip to. `size` stands for leaving out all the rest."""
    if spare == EVERY_SUBSET:
        return size
    return position + 1 if slot == 0 and 0 < size - position <= spare else position


@inline
def _slot_after(spare: int, size: int, position: int, slot: int, target: int) -> int:
    """The slot of a visit once it has skipped to `target`."""
    if spare == EVERY_SUBSET:
        return slot | ((1 << target) - (1 << position))
    return size - position if target > position else slot


@inline
def _add_power_set(
    batch: Batch, tree: QueryTree, made: tuple[int, int], visit: tuple[int, int, int], fewest: int
) -> tuple[int, int]:
    """Adds a subtree for one visit alone, as most deep ones are. `made` is the nodes and the slots.

    Its nodes count in binary, with a bit for each item that is left, the last item lowest. With
    `fewest` of those or more, it has one node for each instead.
    """
    (itemset, position, slot), (top, listed), power_sets = visit, made, tree.power_sets
    _, start, size = _itemset(batch, itemset)
    first, left = batch.slots[np.uint64(itemset)], size - position
    nodes: int = 1 if left >= fewest else 1 << left
    own = slot | (1 << size) - (1 << position)
    for number in range(nodes):
        bit = lowest_bit(number | 1 << left)
        node, entry = np.uint64(top + number), np.uint64(listed + number)
        tree.item[node] = batch.itemsets.items[np.uint64(start + size - 1 - bit)]
        tree.end[node], power_sets.place[node] = top + number + (1 << bit), 0
        own ^= (1 << size) - (1 << (size - 1 - bit)) if number else 0
        tree.slots[entry], tree.nodes[entry] = first + own, node
    if left < fewest:
        return top + nodes, listed + nodes
    for place in range(1, left + 1):
        node = np.uint64(top + place)
        tree.item[node] = batch.itemsets.items[np.uint64(start + position + place - 1)]
        tree.end[node], power_sets.place[node] = top + place + 1, place
    last = np.uint64(top + left)
    tree.end[top] = top + left + 1
    power_sets.slot[last] = first + slot
    power_sets.position[last] = position
    return top + left + 1, listed + 1


@kernel
def _build(
    batch: Batch, tree: QueryTree, stack: _Scratch, merge: bool, fewest: int, cancelled: BoolArray
) -> tuple[int, int]:
    """Makes each node from the visits that reach it, by sorting them into its children.

    That needs no hashing, and yields depth-first order. Returns the nodes and slots made.
    """
    items = batch.itemsets.items
    for at in range(len(items)):
        stack.cursor[np.uint32(items[at])] = 0
    for itemset in range(len(batch.spare)):
        stack.itemset[itemset], stack.position[itemset], stack.slot[itemset] = itemset, 0, 0
    stack.item[0], stack.depth[0], stack.first[0], stack.stop[0] = -1, 0, 0, len(batch.spare)
    waiting, nodes, listed, height = 1, 0, 0, 0
    while waiting and not is_set(cancelled):
        waiting -= 1
        depth, first, stop = stack.depth[waiting], stack.first[waiting], stack.stop[waiting]
        for level in range(depth, height):
            tree.end[np.uint32(stack.path[level])] = nodes
        node = stack.path[depth] = nodes
        tree.item[node], tree.power_sets.place[node] = stack.item[waiting], 0
        nodes, height = nodes + 1, depth + 1

        oldest_child = waiting
        for visit in range(first, stop):
            itemset, position, slot = _visit(stack, visit)
            spare, start, size = _itemset(batch, itemset)
            farthest = _farthest(spare, size, position, slot)
            if farthest == size:
                own = _slot_after(spare, size, position, slot, size)
                tree.slots[np.uint64(listed)] = batch.slots[np.uint64(itemset)] + own
                tree.nodes[np.uint64(listed)], listed = node, listed + 1
            for target in range(position, min(farthest + 1, size)):
                item = np.uint32(items[np.uint64(start + target)])
                stack.item[np.uint64(waiting)] = item
                waiting += stack.cursor[item] == 0
                is_partial = _PARTIAL * (spare != EVERY_SUBSET)
                stack.cursor[item] = stack.cursor[item] + _VISIT | is_partial
        if waiting == oldest_child:
            continue

        used, children, waiting = stop, waiting, oldest_child
        for child in range(oldest_child, children):
            item, kept = np.uint32(stack.item[np.uint64(child)]), np.uint64(waiting)
            visits, is_partial = stack.cursor[item] // _VISIT, stack.cursor[item] & _PARTIAL
            stack.item[kept], stack.depth[kept], stack.first[kept] = item, depth + 1, used
            is_shared = (visits > 1) & merge | is_partial
            stack.cursor[item] = used if is_shared else 0
            used, waiting = used + visits, waiting + is_shared
        for visit in range(first, stop):
            itemset, position, slot = _visit(stack, visit)
            spare, start, size = _itemset(batch, itemset)
            for target in range(position, min(_farthest(spare, size, position, slot) + 1, size)):
                item = np.uint32(items[np.uint64(start + target)])
                following = _slot_after(spare, size, position, slot, target)
                to = np.uint32(stack.cursor[item])
                if to:
                    stack.cursor[item] += 1
                    stack.itemset[to], stack.position[to] = itemset, target + 1
                    stack.slot[to] = following
                else:
                    lone = itemset, target + 1, following
                    nodes, listed = _add_power_set(batch, tree, (nodes, listed), lone, fewest)
        for child in range(oldest_child, waiting):
            item = np.uint32(stack.item[np.uint64(child)])
            stack.stop[np.uint64(child)], stack.cursor[item] = stack.cursor[item], 0
    for level in range(height):
        tree.end[stack.path[level]] = nodes
    return nodes, listed


@kernel
def _scatter(counts: Int32Array, nodes: Int32Array, slots: Int32Array, vector: Int32Array) -> None:
    for entry, slot in enumerate(slots):
        vector[np.uint32(slot)] = counts[np.uint32(nodes[entry])]
