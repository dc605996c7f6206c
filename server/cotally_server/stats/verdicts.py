"""Whether itemsets are productive and redundant: what to count, and what the counts mean."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.bitmaps import lowest_bit
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import brief_kernel, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Positions, Table
from cotally_server.arrays.types import (
    BoolArray,
    FloatArray,
    Int32Array,
    Int64Array,
    offsets,
)
from cotally_server.stats.fisher import LOG10_TOLERANCE, LOG_FACTORIALS
from cotally_server.stats.splits import SplitInputs, Strength, Subsets, weakest_splits
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch, QueryTree

Count = Callable[[Batch], Int32Array]
Mapper = Callable[[Callable[[slice], None], list[slice]], Iterable[None]]

_SLOTS_FOR_THREADS = size_threshold(2**17, 64)  # fewer take less time than waking a thread
_PIECES_FOR_THREADS = 16
# A round of counting costs as much as this many slots for each itemset, and so many more.
_SLOTS_FOR_AN_ITEMSET, _SLOTS_FOR_A_ROUND = 16, size_threshold(4096, 0)


class Evidence(NamedTuple):
    """Itemsets with the counts that a verdict on them needs."""

    itemsets: Rows
    counts: Int32Array
    redundant: BoolArray
    vector: Int32Array
    empty_slot: Int64Array  # in `vector`, for each itemset whose subsets were all counted; else -1
    whole: Int64Array  # for each of those, the mask of all its positions; else 0

    @staticmethod
    def of(batch: Batch, vector: Int32Array) -> "Evidence":
        n = batch.itemsets.n
        counts, redundant = np.empty(n, np.int32), np.empty(n, np.bool_)
        empty_slot, whole = np.empty(n, np.int64), np.empty(n, np.int64)
        evidence = Evidence(batch.itemsets, counts, redundant, vector, empty_slot, whole)
        _read_vector(batch, evidence)
        return evidence


class FisherSettings(NamedTuple):
    """What the tests of some itemsets have in common."""

    n: int
    log10_levels: FloatArray  # by size
    name_keys: Int32Array  # a hash of the name of each item of each itemset
    negative: bool = False


def count_every_subset(itemsets: Rows, count: Count) -> Evidence:
    batch = Batch.of(itemsets, EVERY_SUBSET)
    return Evidence.of(batch, count(batch))


def count_needed_subsets(itemsets: Rows, count: Count) -> Evidence:
    """Counts what the usual test needs, which is little for an itemset that never occurs.

    That one needs only its immediate subsets, for redundancy, and usually just the first of them.
    Finding out costs a round of counting, which isn't worth it for small itemsets.
    """
    batch = Batch.of(itemsets, EVERY_SUBSET)
    if batch.slots[-1] <= _SLOTS_FOR_AN_ITEMSET * itemsets.n + _SLOTS_FOR_A_ROUND:
        return Evidence.of(batch, count(batch))
    batch = Batch.of(itemsets, 1)
    first = Evidence.of(batch, count(batch))
    unsettled = np.flatnonzero((first.counts > 0) | ~first.redundant)
    if not len(unsettled):
        return first
    rest = itemsets.take(unsettled)
    spare = np.where(first.counts[unsettled] > 0, EVERY_SUBSET, rest.sizes).astype(np.int32)
    batch = Batch.of(rest, spare)
    second = Evidence.of(batch, count(batch))
    first.redundant[unsettled], first.empty_slot[unsettled] = second.redundant, second.empty_slot
    first.whole[unsettled] = second.whole
    return first._replace(vector=second.vector)


def judge(
    evidence: Evidence, settings: FisherSettings, cancel: Cancel, spread: Mapper = map
) -> Table:
    """The verdict on each itemset. `weakest_split` is a mask over its positions."""
    itemsets = evidence.itemsets
    subsets = Subsets(evidence.empty_slot, itemsets.starts[:-1], evidence.whole)
    never = np.zeros(len(settings.log10_levels))
    strength = _test(evidence, subsets, settings, never, cancel, spread)
    return _verdicts(strength, itemsets.sizes, evidence.counts, evidence.redundant, settings)


class DistinctSubsets(NamedTuple):
    """Each subset of two or more items of some itemset, once."""

    itemset: Int64Array
    mask: Int64Array

    @staticmethod
    def of(itemsets: Rows, cancel: Cancel) -> "DistinctSubsets":
        batch = Batch.of(itemsets, EVERY_SUBSET)
        tree = QueryTree.of(batch, cancel)
        slots = np.empty(len(tree.item), np.int64)
        slots = slots[: _first_slots(tree.node_of_slot, np.zeros(len(slots), np.bool_), slots)]
        cancel.check()
        itemset = np.searchsorted(batch.slots, slots, side="right") - 1
        mask = batch.slots[itemset + 1] - 1 - slots
        several = mask & (mask - 1) != 0
        return DistinctSubsets(itemset[several], mask[several])


def productive_subsets(
    evidence: Evidence,
    distinct: DistinctSubsets,
    settings: FisherSettings,
    cancel: Cancel,
    spread: Mapper,
) -> Table:
    """Algorithm 7 of IDPI+: the subsets that are productive and not redundant, with their items."""
    owner, mask = distinct
    redundant = are_redundant(evidence, owner, mask)
    owner, mask = owner[~redundant], mask[~redundant]
    subsets = Subsets(evidence.empty_slot[owner], evidence.itemsets.starts[owner], mask)
    strength = _test(evidence, subsets, settings, settings.log10_levels, cancel, spread)
    counts = evidence.vector[subsets.empty_slot - mask]
    sizes = np.bitwise_count(mask)
    table = _verdicts(strength, sizes, counts, np.zeros(len(mask), np.bool_), settings)
    owner, mask = owner[table["productive"]], mask[table["productive"]]
    table = table.take(table["productive"])
    table["items"] = evidence.itemsets.parts(owner, mask)
    sides = table["weakest_split"]
    table["weakest_split"] = positions_of(evidence.itemsets, owner, sides, table["items"])
    return table


def are_redundant(evidence: Evidence, owner: Int64Array, mask: Int64Array) -> BoolArray:
    """For parts of itemsets whose subsets were all counted."""
    redundant = np.empty(len(mask), np.bool_)
    _find_redundant(evidence.vector, evidence.empty_slot[owner], mask, redundant)
    return redundant


def positions_of(itemsets: Rows, owner: Int64Array, sides: Int64Array, listed: Rows) -> Positions:
    """For each split, given by a side's mask, the positions in `listed` on its first item's side.

    Split i is of itemsets[owner[i]], and listed[i] has the same items.
    """
    masks = np.empty(len(sides), np.int64)
    _find_positions(itemsets, owner, np.asarray(sides), listed, masks)
    return masks.view(Positions)


def _test(
    evidence: Evidence,
    subsets: Subsets,
    settings: FisherSettings,
    give_up: FloatArray,
    cancel: Cancel,
    spread: Mapper,
) -> Strength:
    n, _, keys, negative = settings
    inputs = SplitInputs(LOG_FACTORIALS, evidence.vector, keys, n, negative, give_up)
    strength = Strength.empty(len(subsets.mask))

    def test(piece: slice) -> None:
        chosen = Subsets(*(column[piece] for column in subsets))
        weakest_splits(inputs, chosen, Strength._make(out[piece] for out in strength), cancel.flag)

    if len(evidence.vector) < _SLOTS_FOR_THREADS:
        weakest_splits(inputs, subsets, strength, cancel.flag)
    else:
        work = offsets(1 << np.bitwise_count(subsets.mask).astype(np.int64))
        size = max(_SLOTS_FOR_THREADS // 2, int(work[-1]) // _PIECES_FOR_THREADS)
        list(spread(test, pieces(work, size)))
    cancel.check()
    return strength


def _verdicts(
    strength: Strength,
    sizes: Int64Array,
    counts: Int32Array,
    redundant: BoolArray,
    by: FisherSettings,
) -> Table:
    log10_alpha = by.log10_levels[sizes]
    return Table(
        count=counts,
        log10_p=strength.log10_p,
        log10_alpha=log10_alpha,
        productive=(sizes > 1) & (strength.log10_p <= log10_alpha + LOG10_TOLERANCE),
        redundant=redundant,
        lift=strength.lift,
        leverage=strength.leverage,
        weakest_split=strength.split.view(Positions),
    )


@brief_kernel
def _read_vector(batch: Batch, out: Evidence) -> None:
    for row, spare in enumerate(batch.spare):
        first, slots = batch.slots[row], batch.slots[row + 1] - batch.slots[row]
        out.counts[row] = out.vector[first]
        out.empty_slot[row] = first + slots - 1 if spare == EVERY_SUBSET else -1
        out.whole[row] = slots - 1 if spare == EVERY_SUBSET else 0
        slot, redundant = 1, False
        while slot < slots:
            redundant |= out.vector[first + slot] == out.counts[row]
            slot += slot if spare == EVERY_SUBSET else 1
        out.redundant[row] = redundant


@kernel
def _first_slots(node_of_slot: Int32Array, is_seen: BoolArray, slots: Int64Array) -> int:
    found = 0
    for slot, node in enumerate(node_of_slot):
        if not is_seen[node]:
            is_seen[node], slots[found] = True, slot
            found += 1
    return found


@kernel
def _find_redundant(
    vector: Int32Array, empty: Int64Array, masks: Int64Array, out: BoolArray
) -> None:
    for row, mask in enumerate(masks):
        rest, out[row] = mask, False
        while rest:
            out[row] |= vector[empty[row] - (mask ^ rest & -rest)] == vector[empty[row] - mask]
            rest &= rest - 1


@brief_kernel
def _find_positions(
    itemsets: Rows, owner: Int64Array, sides: Int64Array, listed: Rows, masks: Int64Array
) -> None:
    for row, side in enumerate(sides):
        first, size = listed.starts[row], listed.starts[row + 1] - listed.starts[row]
        mask, rest = 0, side
        while rest:
            item = itemsets.items[itemsets.starts[owner[row]] + lowest_bit(rest)]
            rest &= rest - 1
            for position in range(size):
                mask |= (1 << position) * (listed.items[np.uint64(first + position)] == item)
        every_position = 2 ** (size - 1) - 1 << 1 | 1  # in two steps, lest 63 overflow
        masks[row] = mask if mask & 1 or not mask else mask ^ every_position
