"""Why an item is suggested: the part of the basket that best predicts it."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import brief_kernel, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import SingleItems, Table
from cotally_server.arrays.types import (
    AnyArray,
    BoolArray,
    FloatArray,
    Int32Array,
    Int64Array,
    offsets,
)
from cotally_server.mining.suggest.rp3beta import Baskets, Ranked
from cotally_server.stats.fisher import LOG10_TOLERANCE, fewest_significant, log10_p_values
from cotally_server.trees.cooccurrence import Spans, count_of, sums_at
from cotally_server.trees.query_tree import Batch

_Z = 1.959963984540054  # for a 95% interval
_TESTS_CHEAPER_THAN_A_ROUND = size_threshold(50, 2)


class EvidenceOptions(NamedTuple):
    alpha: float
    min_confidence: float
    max_because: int
    real_only: bool

    @property
    def leaves_items_out(self) -> bool:
        return self.real_only or self.min_confidence > 0

    def parts(self, basket_size: int) -> int:
        sizes = range(1, min(self.max_because, basket_size) + 1)
        return sum(math.comb(basket_size, size) for size in sizes)


class Significant(NamedTuple):
    """Evidence and items that pass Fisher's test together."""

    because: Rows
    item: Int32Array
    both: Int64Array
    log10_p: FloatArray
    log10_level: FloatArray

    @property
    def because_and_item(self) -> Rows:
        return _each_with(self.because, self.item)


class Counts(NamedTuple):
    """What weighing evidence needs of the transactions."""

    n: int
    distinct_items: int
    counts: Int32Array
    count_batch: Callable[[Batch], Int32Array]
    are_real: Callable[[Significant], BoolArray]


class Evidence:
    """The parts of some baskets. Each basket's are in order of size, and then of names."""

    def __init__(self, baskets: Baskets, options: EvidenceOptions, data: Counts) -> None:
        self._baskets, self._options, self._data = baskets, options, data
        self._first_part, self._entries = _parts_of(baskets.rows, options.max_because)
        self._parts = Rows(
            self._entries.starts, baskets.items[baskets.rows.items[self._entries.items]]
        )
        self._count = self._counted(self._parts, self._parts.least(data.counts))
        self.parts = np.diff(self._first_part)  # by basket
        tried = self.parts * (data.distinct_items - baskets.rows.sizes)
        self._log10_level = math.log10(options.alpha) - np.log10(np.maximum(tried, 1))
        fewest = 1
        if options.real_only:
            fewest = fewest_significant(data.n, float(self._log10_level.max()))
        # By part, no item that was with it less often can have it as evidence.
        self._least = np.maximum(self._count * options.min_confidence, fewest).astype(np.int64)

    def least_by_entry(self) -> Int64Array:
        """An item that has evidence was with some entry of its basket at least this often."""
        rows, members = self._baskets.rows, self._data.counts[self._parts.items]
        is_rarest = members == self._parts.least(self._data.counts).repeat(self._parts.sizes)
        needed = np.where(self._count > 0, self._least, 2**62).repeat(self._parts.sizes)
        least = np.full(len(rows.items), 2**62)
        np.minimum.at(least, self._entries.items[is_rarest], needed[is_rarest])
        return least

    def explain(self, ranked: Ranked) -> Table:
        """Those that have evidence which the options allow, each with its best."""
        options, n = self._options, self._data.n
        owner, part, both = self._candidates(ranked)
        item, a = ranked.item[owner], self._count[part]
        b, level = self._data.counts[item].astype(np.int64), self._log10_level[ranked.basket[owner]]
        log10_p = log10_p_values(n, a, b, both, level)
        is_allowed = (both > 0) & (both / a >= options.min_confidence)
        may_be_real = is_allowed & (log10_p <= level + LOG10_TOLERANCE) & (both * n > a * b)

        def are_real(rows: Int64Array) -> BoolArray:
            because = self._parts.take(part[rows])
            which: AnyArray = np.arange(len(rows))
            if self._baskets.rows.n > 1:  # baskets of one size test at one level, and share tests
                sizes = self._baskets.rows.sizes[ranked.basket[owner[rows]]].astype(np.int32)
                which = RowBag().add(_each_with(_each_with(because, item[rows]), sizes))
                firsts = np.unique(which, return_index=True)[1]
                because, rows = because.take(firsts), rows[firsts]
            tests = Significant(because, item[rows], both[rows], log10_p[rows], level[rows])
            return self._data.are_real(tests)[which]

        # The most confident evidence is usually real, and then the rest need no adjusted test.
        wilson, is_real = _wilson(both, a), np.zeros(len(owner), np.bool_)
        if np.count_nonzero(may_be_real) > _TESTS_CHEAPER_THAN_A_ROUND:
            best = _best(owner, np.where(may_be_real, wilson, -1))
            is_real[best], may_be_real[best] = are_real(best), False
            is_settled = np.zeros(len(ranked.item), np.bool_)
            is_settled[owner[best]] = is_real[best]
            may_be_real &= ~is_settled[owner]
        if len(rest := may_be_real.nonzero()[0]):
            is_real[rest] = are_real(rest)
        is_allowed = is_real if options.real_only else is_allowed
        best = _best(owner, np.where(is_allowed, wilson + is_real, -1))
        a, b, both, log10_p = a[best], b[best], both[best], log10_p[best]
        (rough,) = (log10_p > level[best]).nonzero()
        log10_p[rough] = log10_p_values(n, a[rough], b[rough], both[rough])
        return Table(
            basket=ranked.basket[owner[best]],
            item=item[best].view(SingleItems),
            because=self._parts.take(part[best]),
            count=both,
            confidence=both / a,
            lift=both * n / (a * b),
            log10_p=log10_p,
            real=is_real[best],
        )

    def _candidates(self, ranked: Ranked) -> tuple[Int64Array, Int64Array, Int64Array]:
        """A row of `ranked`, a part of its basket, and their count, wherever that may be enough."""
        rows = self._baskets.rows
        met = np.zeros(rows.sizes[ranked.basket].sum(), np.int32)
        for group in self._baskets.groups():
            _count_meetings(*rows, group.spans, ranked.basket, ranked.item, met)
        out = np.empty((3, self.parts[ranked.basket].sum()), np.int64)
        n = _list_candidates(
            *(rows.starts, self._first_part, *self._entries, self._least),
            *(ranked.basket, met, *out),
        )
        owner, part, most = out[:, :n]
        if self._options.max_because > 1:
            owner, part, most = (column[self._count[part] > 0] for column in (owner, part, most))
            most = self._counted(_each_with(self._parts.take(part), ranked.item[owner]), most, 2)
        return owner, part, most

    def _counted(
        self, itemsets: Rows, bounds: Int32Array | Int64Array, known: int = 1
    ) -> Int64Array:
        """Their counts, given upper bounds that are exact for those of up to `known` items."""
        counts = bounds.astype(np.int64)
        if self._options.max_because > 1 and (is_longer := itemsets.sizes > known).any():
            longer = itemsets.take(is_longer).ordered_by(self._data.counts)
            counts[is_longer] = self._data.count_batch(Batch.of(longer))
        return counts


def _each_with(rows: Rows, items: Int32Array) -> Rows:
    return Rows(rows.starts + np.arange(rows.n + 1), np.insert(rows.items, rows.starts[1:], items))


def _parts_of(baskets: Rows, largest: int) -> tuple[Int64Array, Rows]:
    """Where each basket's parts start, and each part as indexes into `baskets.items`."""
    if largest == 1:
        entries = len(baskets.items)
        return baskets.starts, Rows(np.arange(entries + 1), np.arange(entries, dtype=np.int32))
    subsets = [_subsets_of(size, largest) for size in baskets.sizes.tolist()]
    starts, positions = Rows.concatenate(subsets)
    shifts = baskets.starts[:-1].astype(np.int32).repeat([len(each.items) for each in subsets])
    return offsets([each.n for each in subsets]), Rows(starts, positions + shifts)


@lru_cache(maxsize=64)
def _subsets_of(size: int, largest: int) -> Rows:
    sizes = range(1, min(size, largest) + 1)
    return Rows.of([subset for each in sizes for subset in combinations(range(size), each)])


def _wilson(both: Int64Array, a: Int64Array) -> FloatArray:
    """The lower end of the Wilson interval of both / a, by which 80 of 100 beats 3 of 3."""
    spread = _Z * np.sqrt(both * (a - both) / a + _Z**2 / 4)
    lower: FloatArray = (both + _Z**2 / 2 - spread) / (a + _Z**2)
    return lower


def _best(owner: Int64Array, merit: FloatArray) -> Int64Array:
    """Each owner's first row of the greatest merit, unless that is negative."""
    best = np.empty(len(owner), np.int64)
    return best[: _find_best(owner, merit, best)]


@brief_kernel
def _find_best(owner: Int64Array, merit: FloatArray, best: Int64Array) -> int:
    n = 0
    for row in range(len(owner)):
        if n and owner[best[n - 1]] == owner[row]:
            if merit[row] > merit[best[n - 1]]:
                best[n - 1] = row
        elif merit[row] >= 0:
            best[n] = row
            n += 1
    return n


@kernel
def _count_meetings(
    starts: Int64Array,
    indexes: Int32Array,
    spans: Spans,
    basket_of: Int64Array,
    items: Int32Array,
    met: Int32Array,
) -> None:
    """Adds to `met` how often each item was with each entry of its basket, item by item."""
    at = 0
    for row, basket in enumerate(basket_of):
        for index in indexes[starts[basket] : starts[basket + 1]]:
            met[at] += count_of(sums_at(spans, index), items[row])
            at += 1


@kernel
def _list_candidates(
    basket_starts: Int64Array,
    first_part: Int64Array,
    part_starts: Int64Array,
    entries: Int32Array,
    least: Int64Array,
    basket_of: Int64Array,
    met: Int32Array,
    owners: Int64Array,
    parts: Int64Array,
    bounds: Int64Array,
) -> int:
    """An item is with a part no more often than with any of its members."""
    n = first_met = 0
    for row, basket in enumerate(basket_of):
        shift = first_met - basket_starts[basket]
        for part in range(first_part[basket], first_part[basket + 1]):
            most = 2**31
            for entry in entries[part_starts[part] : part_starts[part + 1]]:
                most = min(most, met[shift + entry])
            owners[n], parts[n], bounds[n] = row, part, most
            n += most >= least[part]
        first_met += basket_starts[basket + 1] - basket_starts[basket]
    return n
