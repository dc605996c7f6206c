"""Ranks items for baskets by RP3β (Paudel et al. 2016), a random walk through the transactions.

    score(j) = Σ over i in the basket of weight(i, j) / (count(i) + 10), over count(j)^¼

The 10 keeps an item that was sold once or twice from having as much say as a well-known one. Both
constants were chosen on validation splits. The fourth power of the score stands in for it, so that
no root is taken. The weights are integers and are added in order of name, so the same transactions
give the same bits.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, BoolArray, FloatArray, Int32Array, Int64Array
from cotally_server.trees.cooccurrence import Spans, SumsList, sums_at

_SHRINKAGE = 10
_BLOCK = size_threshold(32, 2)
_RANKED_AT_ONCE = size_threshold(2**16, 8)


class Baskets(NamedTuple):
    rows: Rows  # of rising indexes into `items`
    items: Int32Array  # in order of name
    # Each group has the sums of the next of the items, and none for the others. Only a single
    # basket may have several groups.
    groups: Callable[[], Iterator[SumsList]]
    group_count: int


class Catalog(NamedTuple):
    counts: Int32Array
    is_barred: BoolArray
    name_order: Callable[[Int32Array], Int32Array]  # each item's place among these, by name


class Ranked(NamedTuple):
    """By basket, and then best first."""

    basket: Int64Array
    item: Int32Array
    place: Int64Array  # in its basket's list

    def take(self, chosen: AnyArray | slice) -> "Ranked":
        return Ranked(self.basket[chosen], self.item[chosen], self.place[chosen])


class _Work(NamedTuple):
    totals: FloatArray  # by item; 0 between baskets
    best: FloatArray  # a min-heap of the basket's best scores so far
    # The contenders. Each basket's are its best, and those that tie with the last of them.
    basket: Int64Array
    item: Int32Array
    score: FloatArray


def rank(
    baskets: Baskets, catalog: Catalog, k: int, least: Int64Array, cancel: Cancel
) -> Iterator[Ranked]:
    """Each basket's k best of the items that ever met it, for some baskets at a time.

    `least` is empty, or has a count for each entry of the baskets. An item may then be left out
    unless it met one of them that often.
    """
    items, rows = len(catalog.counts), baskets.rows
    room = items + min(rows.n * 2 * k, _RANKED_AT_ONCE)
    work = _Work(
        np.zeros(items),
        np.empty(k if k < items else 0),
        np.empty(room, np.int64),
        np.empty(room, np.int32),
        np.empty(room),
    )
    groups = baskets.groups()
    for _ in range(baskets.group_count - 1):
        group = next(groups)
        _add_group(baskets.items, group.spans, catalog.counts, work.totals)
    group, done = next(groups), 0
    while done < rows.n:
        cancel.check()
        done, n = _find_contenders(
            *(rows, baskets.items, group.spans, least, baskets.group_count > 1),
            *(catalog.counts, catalog.is_barred, work, done),
        )
        yield _in_order(work.basket[:n], work.item[:n], work.score[:n], k, catalog)


def _in_order(
    basket: Int64Array, item: Int32Array, score: FloatArray, k: int, catalog: Catalog
) -> Ranked:
    order = np.lexsort((-score, basket))
    item, score = item[order], score[order]
    ties_with_previous = np.zeros(len(item) + 1, np.bool_)
    ties_with_previous[1:-1] = (score[1:] == score[:-1]) & (basket[1:] == basket[:-1])
    (tied,) = (ties_with_previous[1:] | ties_with_previous[:-1]).nonzero()
    if len(tied):
        runs = np.cumsum(~ties_with_previous[tied])
        item[tied] = item[tied[np.lexsort((catalog.name_order(item[tied]), runs))]]
    place = np.arange(len(item)) - basket.searchsorted(basket)
    return Ranked(basket, item, place).take(place < k)


@inline
def _add(spans: Spans, index: int, count: int, totals: FloatArray) -> None:
    share = 1 / (count + _SHRINKAGE)
    for entry in sums_at(spans, index):
        totals[np.uint32(entry["key"])] += entry["weight"] * share


@kernel
def _add_group(items: Int32Array, spans: Spans, counts: Int32Array, totals: FloatArray) -> None:
    for index, item in enumerate(items):
        _add(spans, index, counts[item], totals)


@inline
def _replace_least(heap: FloatArray, value: float) -> None:
    at, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = value


@inline
def _rounded(score: float) -> float:
    """To 33 bits (Veltkamp's split), so that equal scores tie however their sums were rounded."""
    scaled = score * (2**20 + 1)
    return scaled - (scaled - score)


@inline
def _may_pass(total: float, count: int, bar: float) -> bool:
    """It only spares most items a division, so it errs towards letting them by."""
    return (total * total) * (total * total) > bar * (1 - 1e-9) * count


@inline
def _consider(
    item: int, counts: Int32Array, is_barred: BoolArray, work: _Work, bar: float, n: int
) -> tuple[float, int]:
    """Lists the item if its score reaches `bar`, and clears its total. Returns `bar` and `n`."""
    at = np.uint32(item)
    total, work.totals[at] = work.totals[at], 0
    if _may_pass(total, counts[at], bar) and not is_barred[at]:
        work.item[n], work.score[n] = item, _rounded((total * total) ** 2 / counts[at])
        if len(work.best) and work.score[n] > bar:
            _replace_least(work.best, work.score[n])
            bar = work.best[0]
        n += 1
    return bar, n


@inline
def _consider_all(
    counts: Int32Array, is_barred: BoolArray, work: _Work, n: int
) -> tuple[float, int]:
    """Most blocks of items have no contender, which a loop of vector instructions can tell."""
    bar, whole = 0.0, len(counts) // _BLOCK * _BLOCK
    for first in range(0, whole, _BLOCK):
        passing = 0
        for offset in range(_BLOCK):
            at = np.uint64(first + offset)
            passing += _may_pass(work.totals[at], counts[at], bar)
        if passing:
            for item in range(first, first + _BLOCK):
                bar, n = _consider(item, counts, is_barred, work, bar, n)
        for offset in range(_BLOCK):
            work.totals[np.uint64(first + offset)] = 0
    for item in range(whole, len(counts)):
        bar, n = _consider(item, counts, is_barred, work, bar, n)
    return bar, n


@kernel
def _find_contenders(
    baskets: Rows,
    items: Int32Array,
    spans: Spans,
    least: Int64Array,
    has_earlier_groups: bool,
    counts: Int32Array,
    is_barred: BoolArray,
    work: _Work,
    done: int,
) -> tuple[int, int]:
    """Goes on from basket `done` while there is room. Returns how far it got, and the rows."""
    totals, n = work.totals, 0
    while done < len(baskets.starts) - 1 and n + len(totals) <= len(work.item):
        start, stop = baskets.starts[done], baskets.starts[done + 1]
        entries, first, bar = 0, n, 0.0
        for index in baskets.items[start:stop]:
            _add(spans, index, counts[items[index]], totals)
            entries += spans[index]["length"]
        for index in baskets.items[start:stop]:
            totals[items[index]] = 0
        for at in range(len(work.best)):
            work.best[at] = 0

        if has_earlier_groups or (4 * entries > len(totals) and not len(least)):
            bar, n = _consider_all(counts, is_barred, work, n)
        else:
            for at in range(start, stop):
                for entry in sums_at(spans, baskets.items[at]):
                    if not len(least) or entry["count"] >= least[at]:
                        bar, n = _consider(entry["key"], counts, is_barred, work, bar, n)
            for index in baskets.items[start : stop if len(least) else start]:
                for entry in sums_at(spans, index):
                    totals[np.uint32(entry["key"])] = 0

        listed, n = n, first
        for at in range(first, listed):
            work.basket[n], work.item[n], work.score[n] = done, work.item[at], work.score[at]
            n += work.score[at] >= bar
        done += 1
    return done, n
