"""How often something is found where nothing is, and how often what is planted is found.

Nothing here is timed. RUNS sets the number of seeded runs.
"""

import os
import uuid
from contextlib import contextmanager
from itertools import combinations

import numpy as np
import pytest

from benchmarks import generated, nulls
from tests import planted

RUNS = int(os.environ.get("RUNS", "100"))
MOST_FALSE = 0.05


@pytest.fixture
def fresh(client):
    @contextmanager
    def fresh():
        shop = client.dataset(uuid.uuid4().hex)
        yield shop
        shop.drop()

    return fresh


@pytest.fixture
def calibrate(fresh, note):
    """`finds(shop, seed)` says whether anything was found: by default, and by the plain test."""

    def calibrate(finds):
        found = np.zeros(2)
        for seed in range(RUNS):
            with fresh() as shop:
                found += finds(shop, seed)
        note(runs=RUNS, finding_anything=found[0], unadjusted=found[1])
        assert found[0] <= MOST_FALSE * RUNS

    return calibrate


def discoveries(shop, **options):
    return bool(shop.discover(**options)), bool(shop.discover(1, adjust=False, max_size=2))


@pytest.mark.parametrize("name", nulls.PUBLIC_BASKETS)
def test_shuffled_baskets(calibrate, shared, name):
    baskets = nulls.public_baskets(shared, name)

    def finds(shop, seed):
        shop.load(nulls.shuffled(baskets, seed))
        return discoveries(shop)

    calibrate(finds)


@pytest.mark.parametrize("name", ["groceries", "Online Retail", "BMS1"])
def test_pairs_before_and_after_a_shuffle(fresh, note, shared, name):
    """The real data keeps its customers, if it has any."""
    sources = {
        "data": shared / "data" / nulls.PUBLIC_BASKETS[name],
        "shuffled": nulls.shuffled(nulls.public_baskets(shared, name), seed=0),
    }
    pairs = {}
    for label, source in sources.items():
        with fresh() as shop:
            shop.load(source)
            pairs[f"{label}_productive"] = len(shop.discover(10**6, max_size=2, adjust=False))
            pairs[f"{label}_real"] = len(shop.discover(10**6, max_size=2))
    note(**pairs)


def test_customers_with_habits(calibrate):
    def finds(shop, seed):
        shop.insert(**nulls.habits(seed))
        return discoveries(shop)

    calibrate(finds)


def test_two_stores(calibrate):
    def finds(shop, seed):
        shop.insert(**nulls.two_stores(seed))
        return discoveries(shop, adjust_for=["store"])

    calibrate(finds)


def test_a_watch_that_looks_after_every_write(calibrate):
    """Whether one of 28 pairs is ever confirmed in 100 looks, and whether ever productive."""

    def finds(shop, seed):
        rng, ever = np.random.default_rng(seed), np.zeros(2, bool)
        shop.insert([])
        with shop.watch(list(combinations(range(8), 2)), correction="bonferroni") as live:
            for _ in range(100):
                revision = shop.insert(nulls.independent(rng, 50, np.full(8, 0.3))).revision
                next(update for update in live if update.revision == revision)
                ever |= [live.current.column(flag).any() for flag in ("confirmed", "productive")]
        return ever

    calibrate(finds)


@pytest.mark.parametrize("baskets", [10, 20, 40, 80])
@pytest.mark.parametrize("size", [2, 3])
def test_planted_itemsets(fresh, note, shared, size, baskets):
    """Items of shuffled groceries with counts from 100 to 400 are added to so many baskets."""
    groceries, found = nulls.public_baskets(shared, "groceries"), np.zeros(2)
    counts = np.bincount(groceries.items)
    middling = np.array(groceries.names)[(counts >= 100) & (counts <= 400)]
    for seed in range(RUNS):
        rng, rows = np.random.default_rng(seed), generated.as_lists(nulls.shuffled(groceries, seed))
        itemset = sorted(rng.choice(middling, size, replace=False).tolist())
        for row in rng.choice(len(rows), baskets, replace=False):
            rows[row] += itemset
        with fresh() as shop:
            shop.insert(rows)
            lists = shop.discover(10_000), shop.discover(10_000, adjust=False, max_size=size)
            found += [tuple(itemset) in set(each.column("items")) for each in lists]
    note(runs=RUNS, found=found[0], unadjusted=found[1])


@pytest.mark.parametrize("causes", range(4))
def test_planted_causes(fresh, note, causes):
    """Whether the differences that aren't owed are just the causes, in 60,000 events."""
    right = 0
    for seed in range(RUNS):
        chosen = [planted.CAUSES[(seed + turn) % 3] for turn in range(causes)]
        with fresh() as shop:
            shop.load(generated.of_table(planted.events(60_000, chosen, seed)))
            right += planted.finds_just(shop.compare(where={"status": "error"}), chosen)
    note(runs=RUNS, right=right)
    assert right >= 0.95 * RUNS
