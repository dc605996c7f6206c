"""Counts a Query-Tree on a cover index: a node's cover is its parent's AND its item's.

Each child of the root opens a frame, the list of tids that the bits of its subtree stand for.
Under a common item that is every tid. Under a rare one it is that item's few tids, so that its
whole subtree works on bitmaps a few words long. Long bitmaps are counted a block at a time, so that
the tree's items stay in the processor's cache.
"""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps, runs
from cotally_server.arrays.bitmaps import (
    count_subsets,
    intersect,
    lowest_bit,
    overlap,
    popcount,
    set_bit,
    words_needed,
)
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import high_half, inline, is_set, kernel, low_half, pair, prefetch
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import BoolArray, Int32Array, Int64Array, UInt64Array, with_room
from cotally_server.trees.cover_index import CoverIndex, Covers, bitmap_at, list_span
from cotally_server.trees.query_tree import LEAST_POWER_SET, Batch, PowerSets, QueryTree
from cotally_server.trees.tally import NO_TALLY, Labels, StratumCounts, Tally, add_cover, is_wanted

# Up to these, counting a subset again is quicker than finding that two itemsets share it.
_WORDS_TO_RECOUNT, _WORDS_TO_RECOUNT_LONG_ITEMSETS = size_threshold(320, 8), size_threshold(768, 8)
_SLOTS_IN_A_LONG_ITEMSET = 128
_WORDS_IN_A_BLOCK, _SLOTS_FOR_BLOCKS = size_threshold(2**10, 8), size_threshold(64, 2)
_LOOKS_TO_REPAY_BITMAPS = size_threshold(4, 1)  # at each tid's stratum
_OPERAND_BITMAPS = 16  # at least this many of full length; a rare item's frame holds far more


class _Scratch(NamedTuple):
    path: UInt64Array  # the covers of the node's ancestors that have children to come
    path_end: Int32Array  # where the subtree of each of those ends
    operands: UInt64Array  # items' covers, projected in the frame
    projected: Int64Array  # by item, a pair: the generation of its operand, and where that is
    eight: Int64Array


class _Counts(NamedTuple):
    by_node: Int32Array
    by_slot: Int32Array  # of the power sets


class _Block(NamedTuple):
    """Some words of a scope. The first block also counts the subtrees of rare items, in full."""

    scope: UInt64Array
    start: int
    words: int
    tids: int  # in the index


def count_batch(index: CoverIndex, scope: UInt64Array, batch: Batch, cancel: Cancel) -> Int32Array:
    """The count for each slot of a batch."""
    are_long = batch.slots[-1] > _SLOTS_IN_A_LONG_ITEMSET * batch.itemsets.n
    merge = len(scope) > (_WORDS_TO_RECOUNT_LONG_ITEMSETS if are_long else _WORDS_TO_RECOUNT)
    tree = QueryTree.of(batch, cancel, merge, whole=False)
    return count_on_index(index, scope, tree, cancel)


def count_by_stratum(
    index: CoverIndex, scope: UInt64Array, itemsets: Rows, labels: Labels, cancel: Cancel
) -> StratumCounts:
    """For distinct itemsets, none of them empty."""
    tree = QueryTree.of(Batch.of(itemsets), cancel)
    row_of_node = np.full(len(tree.item), -1, np.int32)
    row_of_node[tree.nodes] = tree.slots
    most = itemsets.least(with_room(index.covers.size, tree.items)).sum(dtype=np.int64)
    if most > _LOOKS_TO_REPAY_BITMAPS * index.tids:
        labels = labels.with_bitmaps()
    tally = Tally.of(labels, row_of_node, itemsets.n)
    count_on_index(index, scope, tree, cancel, tally)
    return tally.result()


def count_on_index(
    index: CoverIndex, scope: UInt64Array, tree: QueryTree, cancel: Cancel, tally: Tally = NO_TALLY
) -> Int32Array:
    """The count for each slot of the tree's batch, among the tids of `scope`."""
    words, has_power_sets = len(scope), len(tree.slots) < tree.size
    levels = (min(tree.height, tree.size + 1) + 1) * (1 + has_power_sets)
    size = (_OPERAND_BITMAPS + levels) * words + min(len(tree.item) * 8, 2**13)
    block, longs = bitmaps.empty(size), np.empty(tree.items + 8, np.int64)
    path, operands = block[: levels * words], block[levels * words :]
    scratch = _Scratch(path, np.empty(levels, np.int32), operands, longs[8:], longs[:8])
    vector = (np.zeros if has_power_sets else np.empty)(tree.size, np.int32)
    counts = _Counts(np.zeros(len(tree.item), np.int32), vector)
    # A tally of customers must meet all of a node's tids in a row.
    is_divided = tree.size > _SLOTS_FOR_BLOCKS and not tally.labels.customer_count
    step = _WORDS_IN_A_BLOCK if is_divided else words + 1
    for start in range(0, words, step):
        if start and not scope[start : start + step].any():
            continue
        part = _Block(scope, start, min(step, words - start), index.tids)
        _count(index.covers, part, tree, scratch, counts, tally, cancel.flag)
    cancel.check()
    return tree.by_slot(*counts)


@inline
def _first_at_least(values: Int32Array, low: int, high: int, target: int) -> int:
    size = high - low
    while size > 1:
        half = size >> 1
        low += half if values[np.uint64(low + half - 1)] < target else 0
        size -= half
    return low


@inline
def _project_bitmap(
    lists: Int32Array, frame: slice, source: UInt64Array, start: int, out: UInt64Array, at: int
) -> None:
    """Bit i of the result stands for the frame's tid i."""
    for bit in range(0, frame.stop - frame.start, runs.LANES):
        bits = runs.look_up(source, start, lists, frame.start + bit, frame.stop - frame.start - bit)
        out[np.uint64(at + (bit >> 6))] |= np.uint64(bits << (bit & 63))


@inline
def _project_list(lists: Int32Array, frame: slice, tids: slice, out: UInt64Array, at: int) -> None:
    ours, theirs = frame.start, tids.start
    if tids.stop - theirs > 64 * (frame.stop - ours):
        for place in range(ours, frame.stop):
            theirs = _first_at_least(lists, theirs, tids.stop, lists[np.uint64(place)])
            if lists[np.uint64(theirs)] == lists[np.uint64(place)]:
                set_bit(out, at, place - ours)
        return
    while ours < frame.stop and theirs < tids.stop:  # a merge, a vector of each at a time
        bits = runs.matches(lists, ours, frame.stop - ours, theirs, tids.stop - theirs)
        bit = ours - frame.start
        out[np.uint64(at + (bit >> 6))] |= np.uint64(bits << (bit & 63))
        our_last = lists[np.uint64(min(ours + runs.LANES, frame.stop) - 1)]
        their_last = lists[np.uint64(min(theirs + runs.LANES, tids.stop) - 1)]
        ours += runs.LANES * (our_last <= their_last)
        theirs += runs.LANES * (their_last <= our_last)


@inline
def _project(
    covers: Covers, item: int, frame: slice, block: _Block, out: UInt64Array, at: int
) -> None:
    """Writes an item's cover on clear words. An empty frame stands for the block's tids."""
    bitmap, tids = bitmap_at(covers, item), list_span(covers, item)
    if bitmap >= 0:
        _project_bitmap(covers.lists, frame, covers.bitmaps, bitmap, out, at)
    elif frame.stop:
        _project_list(covers.lists, frame, tids, out, at)
    else:
        first, bits = block.start * 64, block.words * 64
        for place in range(_first_at_least(covers.lists, tids.start, tids.stop, first), tids.stop):
            bit = covers.lists[np.uint64(place)] - first
            if not 0 <= bit < bits:
                break
            set_bit(out, at, bit)


@inline
def _count_power_set(
    power_sets: PowerSets,
    last: int,
    scratch: _Scratch,
    cover: tuple[int, int],
    vector: Int32Array,
    cancelled: BoolArray,
) -> None:
    """`cover` is where a node's is in the path, and its words. Its children's come next.

    The subsets of all but the last three count in binary, and each is counted with those at once.
    """
    (top, words), path, eight = cover, scratch.path, scratch.eight
    items, position = power_sets.place[last], power_sets.position[last]
    leading, stack = items - LEAST_POWER_SET, top + items * words
    none_kept = power_sets.slot[last] + ((1 << items) - 1 << position)
    kept = 0
    while kept < 1 << leading and not is_set(cancelled):
        bit, depth = lowest_bit(kept | 1 << leading), popcount(kept)
        at = stack + depth * words if kept else top
        if kept:
            parent = at - words if depth > 1 else top
            if not intersect(path, at, path, parent, path, top + (bit + 1) * words, words):
                kept += 1 << bit
                continue
        count_subsets(eight, path, at, top + (leading + 1) * words, words)
        for mask in range(8):
            vector[np.uint64(none_kept - ((kept | mask << leading) << position))] += eight[mask]
        kept += 1


@kernel
def _count(
    covers: Covers,
    block: _Block,
    tree: QueryTree,
    scratch: _Scratch,
    out: _Counts,
    tally: Tally,
    cancelled: BoolArray,
) -> None:
    path, scope, counts = scratch.path, block.scope, out.by_node
    for item in tree.mentioned:
        scratch.projected[np.uint32(item)] = 0
        prefetch(covers.lists, list_span(covers, item).start)  # here, the cache misses overlap
    if not block.start:
        counts[0] = overlap(scope, 0, scope, 0, len(scope))
    generation, node = 0, 1
    while node < len(counts):
        top, stop = node, tree.end[node]
        bitmap, frame = bitmap_at(covers, tree.item[top]), list_span(covers, tree.item[top])
        size = count = frame.stop - frame.start
        words = words_needed(size)
        if bitmap >= 0:
            frame, words, at = slice(0, 0), block.words, block.start
            count = intersect(path, 0, covers.bitmaps, bitmap + at, scope, at, words)
        elif block.start:
            count = 0
        elif counts[0] < block.tids or is_wanted(tally, top):
            bitmaps.clear(path, 0, words)
            _project_bitmap(covers.lists, frame, scope, 0, path, 0)
            count = overlap(path, 0, path, 0, words)
        elif stop > top + 1:  # an operand has no bits past the frame's end
            bitmaps.fill(path, 0, words, -1)
        counts[top] += count
        if count and is_wanted(tally, top):
            add_cover(tally, top, path[:words], block.start, covers.lists[frame], count)
        node = top + 1 if count else stop

        generation, used, level = generation + 1, 0, 0
        scratch.path_end[0] = stop
        while node < stop:
            if is_set(cancelled):
                return
            while scratch.path_end[np.uint64(level)] <= node:
                level -= 1
            item, end = np.uint32(tree.item[np.uint64(node)]), tree.end[np.uint64(node)]
            source, at = covers.bitmaps, -1 if frame.stop else bitmap_at(covers, int(item))
            if at >= 0:
                at += block.start
            else:
                if high_half(scratch.projected[item]) != generation:
                    if used + words > len(scratch.operands):
                        generation, used = generation + 1, 0
                    scratch.projected[item] = pair(generation, used)
                    bitmaps.clear(scratch.operands, used, words)
                    _project(covers, int(item), frame, block, scratch.operands, used)
                    used += words
                source, at = scratch.operands, low_half(scratch.projected[item])

            parent, place = level * words, tree.power_sets.place[np.uint64(node)]
            if place:
                intersect(path, parent + place * words, path, parent, source, at, words)
                if end == scratch.path_end[np.uint64(level)]:
                    _count_power_set(
                        tree.power_sets, node, scratch, (parent, words), out.by_slot, cancelled
                    )
                node = end
                continue
            if end == node + 1 and not is_wanted(tally, node):
                counts[np.uint64(node)] += overlap(path, parent, source, at, words)
                node = end
                continue
            level += end < scratch.path_end[np.uint64(level)]  # a last child overwrites its parent
            scratch.path_end[np.uint64(level)] = end
            count = intersect(path, level * words, path, parent, source, at, words)
            counts[np.uint64(node)] += count
            if count and is_wanted(tally, node):
                add_cover(
                    tally,
                    node,
                    path[level * words :][:words],
                    block.start,
                    covers.lists[frame],
                    count,
                )
            node = node + 1 if count else end
