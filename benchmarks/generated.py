"""Seeded transactions in shapes that nothing was tuned to."""

from dataclasses import replace

import numpy as np

from cotally._columns.texts import TextColumn
from cotally.reading import Baskets, ReadReport


def _baskets(items, sizes):
    used, items = np.unique(items, return_inverse=True)
    names = [f"item {number}" for number in used.tolist()]
    report = ReadReport("baskets", len(sizes), len(names))
    return Baskets(names, items.astype(np.int32), np.cumsum(sizes), None, None, report)


def _zipf(rng, distinct, n):
    return (distinct ** rng.random(n)).astype(np.int64) - 1


def _planted(rng, items):
    """One item in five is followed by its own partner, so that there is something to find."""
    chosen = np.flatnonzero(rng.random(len(items) - 1) < 0.2)
    items[chosen + 1] = items[chosen] ^ 1
    return items


def retail_like(n, seed=0, distinct=16_000, shift=0):
    rng = np.random.default_rng(seed)
    sizes = rng.geometric(1 / 11, n)
    items = _planted(rng, _zipf(rng, distinct, sizes.sum()))
    return _baskets((items + shift) % distinct, sizes)


def drifting(n):
    """Fifty loads that turn a window of n over five times, with other items popular each time."""
    return [retail_like(n // 10, seed, shift=seed // 10 * 3000) for seed in range(50)]


def many_items(n, seed=0):
    """n transactions over as many distinct items."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(4, 13, n)
    common, rare = _zipf(rng, n, sizes.sum()), rng.integers(0, n, sizes.sum())
    return _baskets(_planted(rng, np.where(rng.random(len(rare)) < 0.4, common, rare)), sizes)


def long_rows(n, seed=0):
    """Of 2,000 items each, from 100,000."""
    rng = np.random.default_rng(seed)
    return _baskets(rng.integers(0, 100_000, n * 2000), np.full(n, 2000))


def repeated(n, seed=0):
    """n copies of 200 distinct rows."""
    rng = np.random.default_rng(seed)
    rows = _zipf(rng, 300, 200 * 6).reshape(200, 6)
    return _baskets(rows[_zipf(rng, 200, n)].reshape(-1), np.full(n, 6))


def of_table(frame):
    """Events with no items, whose categorical columns are texts and whose others are numbers."""
    attributes = {
        name: TextColumn(list(column.cat.categories), column.cat.codes.to_numpy(np.int32))
        if column.dtype == "category"
        else column.to_numpy(np.float64)
        for name, column in frame.items()
    }
    return replace(_baskets(np.zeros(0, int), np.zeros(len(frame), int)), attributes=attributes)


def as_lists(baskets, n=None):
    ends = baskets.ends[:n]
    names = np.array(baskets.names, object)[baskets.items[: ends[-1]]]
    return [row.tolist() for row in np.split(names, ends[:-1])]
