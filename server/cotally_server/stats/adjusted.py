"""The adjusted test, which says whether something that passes Fisher's test is real.

It takes a second round of counts, by stratum, and only for what passed.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import inline, is_set, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import (
    AnyArray,
    BoolArray,
    FloatArray,
    Int32Array,
    Int64Array,
    offsets,
)
from cotally_server.stats.fisher import LN10, LOG10_TOLERANCE, LOG_FACTORIALS, log_p
from cotally_server.stats.strata import UNBOUNDED, Strata
from cotally_server.stats.stratified import (
    SCRATCH_SIZE,
    Margins,
    expected_count,
    log_p_bound,
    stratified_log_p,
)
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.tally import StratumCounts

COUNTS_IN_A_PIECE = size_threshold(2**21, 2**8)
_COUNTS_BESIDE_A_SUBSET = 16  # its items and its place in the trees take about as much room


class Explanation(IntEnum):
    """As the schema numbers them."""

    NONE = 0
    BASKET_SIZE = 1
    ATTRIBUTES = 2
    CUSTOMERS = 3
    SHORTER_RULE = 4


class Counter(Protocol):
    """Some transactions: a scope on the shards, or a worker's copy of one."""

    def count(self, batch: Batch) -> Int32Array: ...

    def count_by_stratum(self, itemsets: Rows) -> StratumCounts: ...


class Splits(NamedTuple):
    """Test t has the splits from starts[t] to starts[t + 1]. The others are rows of counts."""

    starts: Int64Array
    left: Int32Array
    right: Int32Array
    whole: Int32Array  # by test


class Adjuster(NamedTuple):
    strata: Strata | None  # None turns the adjustment off
    counter: Counter
    cancel: Cancel

    def adjust(
        self, table: Table, passed: BoolArray, itemsets: Rows, sides: Int64Array | None = None
    ) -> None:
        """Adds the adjusted columns to a table of plain tests, of which some `passed`.

        Row i is about itemsets[i]: all its splits, or else the one that has the mask sides[i].
        """
        strata, rows = self.strata, np.flatnonzero(passed)
        start_adjusted(table, passed, strata)
        if not (strata and len(rows) and (strata.divide_transactions or strata.raised_n)):
            return
        chosen = itemsets.take(rows)
        subsets = 1 << chosen.sizes if sides is None else np.full(len(rows), 3)
        work = offsets(subsets * (len(strata.sizes) + _COUNTS_BESIDE_A_SUBSET))
        for piece in pieces(work, COUNTS_IN_A_PIECE):
            some = rows[piece]
            counted, splits = _splits_of(chosen.take(piece), None if sides is None else sides[some])
            if strata.divide_transactions:
                counts = self.counter.count_by_stratum(counted)
            else:
                counts = StratumCounts.of_one(self.counter.count(Batch.of(counted)))
            judge_splits(table, some, splits, counts, strata, self.cancel)


def start_adjusted(table: Table, passed: BoolArray, strata: Strata | None) -> None:
    """Adds the adjusted columns, as they are if the adjustment changes nothing."""
    present = np.where(passed, 1.0, np.nan) if strata else np.ones(len(passed))
    for name in ("log10_p", "lift", "leverage"):
        table[f"adjusted_{name}"] = table[name] * present
    table["design_effect"] = present
    table["explained_by"], table["real"] = np.zeros(len(passed), np.uint8), passed.copy()


def _splits_of(itemsets: Rows, sides: Int64Array | None) -> tuple[Rows, Splits]:
    """The distinct subsets to count, and the splits in terms of them."""
    whole, starts = (1 << itemsets.sizes) - 1, np.arange(itemsets.n + 1)
    owner = tests = starts[:-1]
    if sides is None:  # the last item stays on the right, so that each split comes once
        starts, owner = offsets(whole >> 1), tests.repeat(whole >> 1)
        sides = np.arange(1, len(owner) + 1) - starts[owner]
    masks = np.concatenate((sides, whole[owner] - sides, whole))
    distinct = RowBag()
    rows = distinct.add(itemsets.parts(np.concatenate((owner, owner, tests)), masks))
    n = len(owner)
    return distinct.rows, Splits(starts, rows[:n], rows[n : 2 * n], rows[2 * n :])


def judge_splits(
    table: Table, rows: AnyArray, splits: Splits, counts: StratumCounts, by: Strata, cancel: Cancel
) -> None:
    """Lowers the adjusted columns of these rows, which start as the plain ones."""
    negative, totals, n = bool(by.raised_n), counts.totals, int(by.sizes.sum())
    plain, passes = table["log10_p"][rows], table["log10_alpha"][rows] + LOG10_TOLERANCE
    both, log10_p = totals[splits.whole], plain
    explanation = np.zeros(len(rows), np.uint8)
    for cause, sizes, matrix in _stages(by, counts):
        log10_p, expected = _weakest(sizes, matrix, splits, log10_p, negative, cancel)
        explanation[(explanation == 0) & (log10_p > passes)] = cause
        least_favourable = np.maximum if negative else np.minimum
        lift = np.divide(both, expected, out=np.ones(len(rows)), where=expected > 0)
        for name, values in (("adjusted_lift", lift), ("adjusted_leverage", (both - expected) / n)):
            table[name][rows] = least_favourable(table[name][rows], values)
    if by.has_attributes and not negative and explanation.any():
        firsts = np.flatnonzero(np.diff(by.bands, prepend=-1))
        sizes = np.add.reduceat(by.sizes, firsts)
        matrix = np.add.reduceat(counts.matrix, firsts, axis=1, dtype=np.int32)
        by_size = _weakest(sizes, matrix, splits, plain, negative, cancel)[0]
        explanation[(explanation > 0) & (by_size <= passes)] = Explanation.ATTRIBUTES

    effects = counts.design_effects
    effect = effects[splits.whole]
    if negative:
        of_sides = np.maximum(effects[splits.left], effects[splits.right])
        effect = np.maximum.reduceat(of_sides, splits.starts[:-1])
    log10_p = log10_p / effect
    explanation[(explanation == 0) & (log10_p > passes)] = Explanation.CUSTOMERS
    table["adjusted_log10_p"][rows], table["design_effect"][rows] = log10_p, effect
    table["explained_by"][rows], table["real"][rows] = explanation, explanation == 0


def _stages(by: Strata, counts: StratumCounts) -> Iterator[tuple[Explanation, AnyArray, AnyArray]]:
    """The ways of dividing the transactions in which a split must pass."""
    if by.raised_n:
        yield Explanation.BASKET_SIZE, np.array([by.raised_n]), counts.totals[:, None]
    if len(by.sizes) > 1:
        cause = Explanation.ATTRIBUTES if by.raised_n else Explanation.BASKET_SIZE
        yield cause, by.sizes, counts.matrix


class _Tests(NamedTuple):
    log_factorials: FloatArray
    counts: Int32Array  # a row of len(margins.n) for each subset
    negative: bool
    margins: Margins  # of the split in hand
    scratch: FloatArray


def _weakest(
    sizes: AnyArray,
    matrix: AnyArray,
    splits: Splits,
    log10_p: FloatArray,
    negative: bool,
    cancel: Cancel,
) -> tuple[FloatArray, FloatArray]:
    """Each test's largest log10 p, or the given one, and its least favourable expected count."""
    log10_p, expected = log10_p.copy(), np.zeros(len(log10_p))
    if sizes[0] == UNBOUNDED:
        return log10_p * 0, expected
    margins = Margins(sizes.astype(np.int64), *np.empty((2, len(sizes)), np.int64))
    counts = matrix.astype(np.int32, copy=False).reshape(-1)
    tests = _Tests(LOG_FACTORIALS, counts, negative, margins, np.empty(SCRATCH_SIZE))
    _test_splits(tests, splits, log10_p, expected, cancel.flag)
    cancel.check()
    return log10_p, expected


@inline
def _take_split(tests: _Tests, splits: Splits, split: int) -> tuple[float, int]:
    """Fills the margins as those of an upper tail. Returns the expected count, and the left's."""
    n, a, b = tests.margins
    left, right, total = splits.left[split] * len(n), splits.right[split] * len(n), 0
    for s in range(len(n)):
        a[s], b[s] = tests.counts[np.uint64(left + s)], tests.counts[np.uint64(right + s)]
        total += a[s]
    expected = expected_count(tests.margins)
    if tests.negative:  # too few with A and B is too many with A and without B
        for s in range(len(n)):
            b[s] = n[s] - b[s]
    return expected, total


@kernel
def _test_splits(
    tests: _Tests, splits: Splits, log10_p: FloatArray, expected: FloatArray, cancelled: BoolArray
) -> None:
    """The split with the most extreme expected count goes first, and a bound rules out most."""
    table, (n, a, b), sign = tests.log_factorials, tests.margins, -1 if tests.negative else 1
    for test, whole in enumerate(splits.whole):
        first, stop, both = splits.starts[test], splits.starts[test + 1], 0
        for s in range(len(n)):
            both += tests.counts[whole * len(n) + s]
        weakest, extreme = first, -np.inf
        for split in range(first, stop):
            value = sign * _take_split(tests, splits, split)[0]
            weakest, extreme = (split, value) if value > extreme else (weakest, extreme)
        expected[test] = sign * extreme

        for turn in range(first, stop):
            if log10_p[test] == 0 or is_set(cancelled):
                break
            split = weakest if turn == first else turn - (turn <= weakest)
            mean, total = _take_split(tests, splits, split)
            mean, count = (total - mean, total - both) if tests.negative else (mean, both)
            if log_p_bound(mean, count) <= log10_p[test] * LN10:
                continue
            if len(n) == 1:
                value = log_p(table, n[0], a[0], b[0], count)
            else:
                value = stratified_log_p(table, tests.margins, count, tests.scratch)
            log10_p[test] = max(log10_p[test], value / LN10)
