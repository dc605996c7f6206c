"""Finds the items that often accompany an itemset in one shard."""

from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import lowest_bit, overlap
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.jit import inline, is_set, kernel, prefetch
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import BoolArray, FloatArray, Int32Array, UInt64Array, with_room
from cotally_server.trees.cover_index import Covers, copy_cover, count_in
from cotally_server.trees.paths import ROOT, Paths, prefetch_node
from cotally_server.trees.shard import Scope, ShardVersion


class MinCooccurrence(NamedTuple):
    """For each itemset, how many of its transactions an item must be in: the larger one."""

    share: FloatArray
    fewest: FloatArray


class _Source(NamedTuple):
    covers: Covers
    commonest: Int32Array
    paths: Paths
    node_of_tid: Int32Array
    scope: UInt64Array


class _Scratch(NamedTuple):
    cover: UInt64Array
    wider: UInt64Array
    tally: Int32Array  # by item; 0 between itemsets
    climbing: Int32Array


def find_cooccurring(
    shard: ShardVersion, itemsets: Rows, minimum: MinCooccurrence, scope: Scope, cancel: Cancel
) -> Rows:
    """For each itemset, the items in enough of the transactions that contain it."""
    index, tids = shard.index, shard.tids_in(scope)
    source = _Source(index.covers, index.commonest, shard.paths, shard.nodes, tids)
    items, words = len(index.covers.size), len(tids)
    block = bitmaps.empty(2 * words)
    scratch = _Scratch(
        block[:words], block[words:], np.zeros(items, np.int32), np.empty(256, np.int32)
    )
    found = Rows(np.zeros(itemsets.n + 1, np.int64), np.empty(2 * items + 1, np.int32))
    done = 0
    while done < itemsets.n and not cancel:
        found = found._replace(items=with_room(found.items, int(found.starts[done]) + items + 1))
        done = _find(source, itemsets, minimum, scratch, found, done, cancel.flag)
    return Rows(found.starts, found.items[: found.starts[-1]])


@inline
def _tally_rows(source: _Source, cover: UInt64Array, scratch: _Scratch, seen: Int32Array) -> int:
    """Tallies the items of a cover's rows, lists each once in `seen`, and returns how many.

    Many rows climb to the root together, a level at a time, so that their cache misses overlap.
    """
    (nodes, labels), tally, climbing = source.paths, scratch.tally, scratch.climbing
    distinct = word = 0
    while word < len(cover):
        waiting = 0
        while word < len(cover) and waiting + 64 <= len(climbing):
            bits = int(np.int64(cover[word]))
            while bits:
                climbing[waiting] = word * 64 + lowest_bit(bits)
                bits, waiting = bits & (bits - 1), waiting + 1
            word += 1
        for at in range(waiting):
            climbing[at] = source.node_of_tid[climbing[at]]
            prefetch_node(nodes, climbing[at])
        while waiting:
            for node in climbing[:waiting]:
                prefetch(labels, nodes[node]["start"])
                prefetch_node(nodes, nodes[node]["parent"])
            level, waiting = waiting, 0
            for node in climbing[:level]:
                record = nodes[node]
                for at in range(record["start"], record["start"] + record["size"]):
                    item = np.uint32(labels[np.uint64(at)])
                    seen[np.uint64(distinct)] = item
                    distinct += tally[item] == 0
                    tally[item] += 1
                climbing[waiting] = record["parent"]
                waiting += record["parent"] > ROOT
    return distinct


@kernel
def _find(
    source: _Source,
    itemsets: Rows,
    minimum: MinCooccurrence,
    scratch: _Scratch,
    found: Rows,
    done: int,
    cancelled: BoolArray,
) -> int:
    """Goes on from itemset `done` while `found` has room for every item. Returns how far it got."""
    covers, commonest = source.covers, source.commonest
    for row in range(done, len(itemsets.starts) - 1):
        used = found.starts[row]
        if used + len(scratch.tally) >= len(found.items) or is_set(cancelled):
            return row
        cover, out, other = source.scope, scratch.cover, scratch.wider
        for item in itemsets.items[itemsets.starts[row] : itemsets.starts[row + 1]]:
            copy_cover(covers, item, cover, out)
            cover, out, other = out, other, out
        rows = overlap(cover, 0, cover, 0, len(cover))
        least = max(minimum.fewest[row], minimum.share[row] * rows * (1 - 1e-12))

        # Counting one item costs about as much as reading one row, so take whichever are fewer.
        candidates = 0
        while (
            candidates < min(rows, len(commonest)) and covers.size[commonest[candidates]] >= least
        ):
            candidates += 1
        if candidates < min(rows, len(commonest)) or candidates == len(covers.size):
            for item in commonest[:candidates]:
                found.items[used] = item
                used += count_in(covers, item, cover) >= least
        else:
            seen = found.items[used:]
            for item in seen[: _tally_rows(source, cover, scratch, seen)]:
                found.items[used] = item
                used += scratch.tally[item] >= least
                scratch.tally[item] = 0
        found.starts[row + 1] = used
    return len(itemsets.starts) - 1
