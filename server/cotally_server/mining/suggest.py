"""The items most worth adding to a basket."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.jit import brief_kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import SingleItems, Table
from cotally_server.arrays.types import BoolArray, FloatArray, Int32Array, Int64Array, offsets
from cotally_server.stats.fisher import LOG10_TOLERANCE, fewest_significant, log10_p_values
from cotally_server.stats.verdicts import Counter
from cotally_server.trees.cooccurrence import MinCooccurrence
from cotally_server.trees.query_tree import Batch

_FEW_ENOUGH_TO_NAME = 200
_Z = 1.959963984540054  # for a 95% interval


@dataclass(frozen=True)
class SuggestOptions:
    k: int = 10
    alpha: float = 0.05
    min_confidence: float = 0.05
    max_because: int = 2

    def evidence_sets(self, basket_size: int) -> int:
        sizes = range(1, min(self.max_because, basket_size) + 1)
        return sum(math.comb(basket_size, size) for size in sizes)


class Counts(NamedTuple):
    """What suggesting needs of the dataset."""

    n: int
    distinct_items: int
    counts: Int32Array
    count_batch: Counter
    cooccurring: Callable[[Rows, MinCooccurrence], list[Rows]]  # from each shard
    shards: int
    name_order: Callable[[Int32Array], Int32Array]  # each item's place among these, by name


def suggest(baskets: Rows, options: SuggestOptions, data: Counts) -> Table:
    """For baskets of distinct items that all occur, rarest first.

    An item that reaches `min_confidence` overall reaches it in some shard, and likewise for its
    part of a significant count, which asks more where the evidence is rare. So the shards' own
    cooccurring of each evidence set are all the candidates, and a second round counts them exactly.
    """
    patterns = [_subsets_of(size, options.max_because) for size in baskets.sizes.tolist()]
    sets = np.array([pattern.n for pattern in patterns], np.int64)
    basket_of = np.repeat(np.arange(baskets.n), sets)
    evidence = Rows.concatenate(
        Rows(pattern.starts, baskets.row(row)[pattern.items])
        for row, pattern in enumerate(patterns)
    )
    tried = sets * (data.distinct_items - baskets.sizes)
    levels = math.log10(options.alpha) - np.log10(np.maximum(tried, 1))
    fewest = fewest_significant(data.n, float(levels.max(initial=-300)))
    is_rare = evidence.least(data.counts) * options.min_confidence < fewest
    minimum = MinCooccurrence(
        np.where(is_rare, 0.0, options.min_confidence), np.where(is_rare, fewest / data.shards, 0.5)
    )
    found = data.cooccurring(evidence, minimum)
    because, rules = _candidates(baskets, basket_of, evidence, found, len(data.counts))
    both, a = data.count_batch(Batch.of(rules, 1)).reshape(-1, 2).T.astype(np.int64, order="C")
    item = rules.items[rules.starts[1:] - 1]
    c = data.counts[item].astype(np.int64)

    basket = basket_of[because]
    levels = levels[basket]
    log10_p = log10_p_values(data.n, a, c, both, levels)
    worthy = (log10_p <= levels + LOG10_TOLERANCE) & (both * data.n > a * c)
    rows = np.flatnonzero(worthy & (both / np.maximum(a, 1) >= options.min_confidence))
    if len(rows) > _FEW_ENOUGH_TO_NAME:
        rows = rows[_contenders(basket[rows], item[rows], _wilson(both[rows], a[rows]), options.k)]
    basket, item, both, a, c = basket[rows], item[rows], both[rows], a[rows], c[rows]
    evidence, wilson = evidence.take(because[rows]), _wilson(both, a)

    places = data.name_order(np.concatenate((item, evidence.items)))
    by_name = Rows(evidence.starts, np.arange(len(item), len(places), dtype=np.int32))
    names = by_name.relabel(places).padded()
    order = np.lexsort((*names[::-1], evidence.sizes, places[: len(item)], c, -wilson, basket))
    order = order[_first_of_each(basket[order], item[order], options.k)]
    return Table(
        basket=basket,
        item=item.view(SingleItems),
        because=evidence,
        count=both,
        confidence=both / a,
        lift=both * data.n / (a * c),
        log10_p=log10_p[rows],
    ).take(order)


@lru_cache(maxsize=64)
def _subsets_of(size: int, largest: int) -> Rows:
    sizes = range(1, min(size, largest) + 1)
    return Rows.of([subset for each in sizes for subset in combinations(range(size), each)])


def _candidates(
    baskets: Rows, basket_of: Int64Array, evidence: Rows, found: list[Rows], items: int
) -> tuple[Int64Array, Rows]:
    """Each evidence set with each of its candidates from outside its basket, and the set."""
    cooccurring = Rows.concatenate(found)
    because = np.empty(len(cooccurring.items), np.int64)
    room = len(because) * (evidence.longest + 1)
    rules = Rows(np.zeros(len(because) + 1, np.int64), np.empty(room, np.int32))
    taken = np.full(items, -1, np.int32)
    n = _extend(baskets, basket_of, evidence, cooccurring, taken, because, rules)
    return because[:n], Rows(rules.starts[: n + 1], rules.items[: rules.starts[n]])


def _wilson(both: Int64Array, a: Int64Array) -> FloatArray:
    """The lower end of the Wilson interval of both / a."""
    spread = _Z * np.sqrt(both * (a - both) / a + _Z**2 / 4)
    lower: FloatArray = (both + _Z**2 / 2 - spread) / (a + _Z**2)
    return lower


def _contenders(basket: Int64Array, item: Int32Array, score: FloatArray, k: int) -> BoolArray:
    """Marks the rows that score as well as their basket's kth item. Only they need names."""
    order = np.argsort(basket - score)  # a score is between 0 and 1
    best = order[_first_of_each(basket[order], item[order], k)]
    least = np.ones(basket.max(initial=0) + 1)
    np.minimum.at(least, basket[best], score[best])
    return score >= least[basket] - 1e-9


def _first_of_each(basket: Int64Array, item: Int32Array, k: int) -> BoolArray:
    """In rows sorted by basket, marks each item's first row, for a basket's first k items."""
    first = np.zeros(len(item), np.bool_)
    first[np.unique(basket << 32 | item, return_index=True)[1]] = True
    before = offsets(first)
    return first & (before[:-1] - before[np.searchsorted(basket, basket)] < k)


@brief_kernel
def _extend(
    baskets: Rows,
    basket_of: Int64Array,
    evidence: Rows,
    cooccurring: Rows,
    taken: Int32Array,
    because: Int64Array,
    out: Rows,
) -> int:
    """`cooccurring` has one row for each evidence set from the first shard, then from the next."""
    n = used = 0
    for row, basket in enumerate(basket_of):
        for item in baskets.items[baskets.starts[basket] : baskets.starts[basket + 1]]:
            taken[item] = row
        for listed in range(row, len(cooccurring.starts) - 1, len(basket_of)):
            for item in cooccurring.items[
                cooccurring.starts[listed] : cooccurring.starts[listed + 1]
            ]:
                if taken[item] == row:
                    continue
                taken[item], because[n] = row, row
                for member in evidence.items[evidence.starts[row] : evidence.starts[row + 1]]:
                    out.items[used] = member
                    used += 1
                out.items[used] = item
                n, used = n + 1, used + 1
                out.starts[n] = used
    return n
