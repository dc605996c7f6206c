"""Seeded transactions in which nothing is associated, though Fisher's test would say so."""
# ruff: noqa: NPY002

from dataclasses import replace

import numba
import numpy as np

from cotally import reading

PUBLIC_BASKETS = {
    "groceries": "named/groceries.csv",
    "BreadBasket": "named/BreadBasket_DMS.csv",
    "Market Basket Optimisation": "named/Market_Basket_Optimisation.csv",
    "Online Retail": "named/OnlineRetail.csv.gz",
    "BMS1": "fimi/BMS1.dat.gz",
    "retail": "fimi/retail.dat.gz",
    "kosarak-36k": "fimi/kosarak-36k.dat.gz",
}


def public_baskets(shared, name):
    """Only their items, each once in a basket."""
    read = reading.read(shared / "data" / PUBLIC_BASKETS[name])
    rows, m = np.arange(len(read.ends)).repeat(np.diff(read.ends, prepend=0)), len(read.names)
    rows, items = np.divmod(np.unique(rows * m + read.items), m)
    ends = np.bincount(rows, minlength=len(read.ends)).cumsum()
    return reading.Baskets(read.names, items.astype(np.int32), ends, None, None, read.report)


def shuffled(baskets, seed):
    """Every basket keeps its size, and every item its count."""
    items = baskets.items.copy()
    _trade(items, np.append(0, baskets.ends), len(baskets.names), seed)
    return replace(baskets, items=items)


@numba.njit
def _trade(items, starts, distinct, seed):
    """Curveball (Strona et al. 2014): two baskets redeal the items that they don't share."""
    np.random.seed(seed)
    owner = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    holders, places = np.zeros(distinct, np.int8), np.empty(2 * distinct, np.int64)
    for _ in range(8 * len(starts)):
        # Large baskets trade more often, since they have more to mix.
        one = owner[np.random.randint(len(items))]
        other = np.random.randint(len(starts) - 1)
        if np.random.random() < 0.5:
            other = owner[np.random.randint(len(items))]
        n = 0
        for row in (one, other):
            for at in range(starts[row], starts[row + 1]):
                holders[items[at]] += 1
        for row in (one, other):
            for at in range(starts[row], starts[row + 1]):
                places[n] = at
                n += holders[items[at]] == 1
        for row in (one, other):
            for at in range(starts[row], starts[row + 1]):
                holders[items[at]] = 0
        for last in range(n - 1, 0, -1):
            a, b = places[last], places[np.random.randint(last + 1)]
            items[a], items[b] = items[b], items[a]


def independent(rng, n, chances):
    """Each item is in a basket with its own chance, which may differ by basket."""
    return [np.flatnonzero(row).tolist() for row in rng.random((n, chances.shape[-1])) < chances]


def popularity(items=200):
    return 0.3 / np.arange(1, items + 1) ** 0.7


def habits(seed, n=10_000, customers=500):
    """Each customer has six favourites, chosen at random. A few customers place most orders."""
    rng = np.random.default_rng(seed)
    chances = np.tile(popularity() / 2, (customers, 1))
    for own in chances:
        own[rng.choice(len(own), 6, replace=False)] = 0.6
    weights = 1 / np.arange(1, customers + 1) ** 0.8
    who = rng.choice(customers, n, p=weights / weights.sum())
    return {"rows": independent(rng, n, chances[who]), "customers": who.tolist()}


def two_stores(seed, n=10_000):
    rng = np.random.default_rng(seed)
    ranges, store = (
        np.array([rng.permutation(popularity()) for _ in range(2)]),
        rng.integers(2, size=n),
    )
    attributes = [{"store": "ab"[each]} for each in store]
    return {"rows": independent(rng, n, ranges[store]), "attributes": attributes}
