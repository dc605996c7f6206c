"""Suggest: how often it finds a hidden item, and how fast it answers."""

import itertools
import random
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
import pytest
from implicit.nearest_neighbours import CosineRecommender
from scipy.sparse import csr_matrix

from benchmarks.generated import as_lists, retail_like
from benchmarks.peers.echo import echo
from benchmarks.test_query import draw
from cotally.reading import ReadOptions, read
from tests.public_data import fimi_rows

FILES = {
    "Groceries": "groceries.csv",
    "BreadBasket": "BreadBasket_DMS.csv",
    "Market Basket": "Market_Basket_Optimisation.csv",
    "Online Retail": "OnlineRetail.csv.gz",
}
EASE_LAMBDAS = (30, 100, 300, 1000, 3000)


@pytest.fixture(scope="module")
def empty_call():
    with echo() as call:
        yield call


@cache
def rows_of(shared, name):
    """In the file's order, which is by time where it has times."""
    if name not in FILES:
        return [sorted(set(row)) for row in fimi_rows(shared, name)]
    baskets = read(shared / "data" / "named" / FILES[name], ReadOptions())
    return [sorted(set(row)) for row in as_lists(baskets)]


def as_matrix(rows, ids):
    starts = np.cumsum([0, *map(len, rows)])
    items = [ids[item] for row in rows for item in row]
    return csr_matrix((np.ones(len(items), np.float32), items, starts), (len(rows), len(ids)))


def ids_of(rows):
    return {item: number for number, item in enumerate(sorted(set().union(*rows)))}


class Trials:
    """The last fifth is held out. Of up to 4,000, each shows up to five items and hides one."""

    def __init__(self, rows):
        rng, cut, ids = random.Random(0), len(rows) - len(rows) // 5, ids_of(rows)
        self.known = rows[:cut]
        trials = [rng.sample(row, min(len(row), 6)) for row in rows[cut:] if len(row) > 1][:4000]
        self.hidden, self.baskets = [row[0] for row in trials], [row[1:] for row in trials]
        self._shown, self._hidden = as_matrix(self.baskets, ids), [ids[x] for x in self.hidden]
        known = as_matrix(self.known, ids)
        self._gram = (known.T @ known).toarray()

    def _hits(self, scores):
        scores[self._shown.nonzero()] = -np.inf
        hidden = scores[np.arange(len(scores)), self._hidden]
        return (scores >= hidden[:, None]).sum(axis=1) <= 10

    def bestsellers(self):
        return self._hits(np.tile(self._gram.diagonal(), (len(self.hidden), 1)))

    def ease(self, penalty):
        """Steck 2019."""
        inverse = np.linalg.inv(self._gram + penalty * np.eye(len(self._gram), dtype=np.float32))
        return self._hits(self._shown @ (-inverse / inverse.diagonal()))


@pytest.mark.parametrize("name", [*FILES, "BMS1"])
@pytest.mark.parametrize("split", ["random", "in order"])
def test_hits_in_ten(note, shared, shop, split, name):
    """In percent. EASE's λ is tuned on a split of the known rows. `error` is that of the gap."""
    rows = rows_of(shared, name)
    trials = Trials(random.Random(0).sample(rows, len(rows)) if split == "random" else rows)
    validation = Trials(trials.known)
    penalty = max(EASE_LAMBDAS, key=lambda penalty: validation.ease(penalty).mean())
    shop.insert(trials.known)
    hits, ease = np.zeros(len(trials.hidden)), trials.ease(penalty)
    for row in shop.suggest_many(trials.baskets):
        hits[row.basket] += row.item == trials.hidden[row.basket]
    note(
        cotally=100 * hits.mean(),
        bestsellers=100 * trials.bestsellers().mean(),
        ease=100 * ease.mean(),
        error=100 * np.std(hits - ease) / len(hits) ** 0.5,
        penalty=penalty,
    )


@contextmanager
def steady_writes(shop, rows):
    """Fifty writes of ten rows a second."""
    stop = threading.Event()

    def write():
        for first in itertools.cycle(range(0, len(rows), 10)):
            if stop.wait(0.02):
                return
            shop.insert(rows[first : first + 10])

    with ThreadPoolExecutor(1) as threads:
        writing = threads.submit(write)
        try:
            yield
        finally:
            stop.set()
    writing.result()


@pytest.mark.parametrize("use", ["first use", "kept"])
@pytest.mark.parametrize("name", ["retail", "10 million"])
def test_a_basket_of_five_under_writes(race, shared, shop, empty_call, name, use):
    """Where the sums are kept, each item has been asked about before, and none of the baskets."""
    if name == "retail":
        shop.insert(rows := rows_of(shared, name))
    else:
        shop.load(generated := retail_like(10**7))
        rows = as_lists(generated, 100_000)
    baskets = draw(rows, (5, 5), "baskets", 1000)
    if use == "kept":
        shop.suggest_many([[item] for item in set().union(*baskets)])
    asked = iter(baskets)
    with steady_writes(shop, rows):
        race(
            lambda: shop.suggest(next(asked)),
            {"empty call": lambda: empty_call(b"")},
            target={"retail": 1 / 3, "10 million": 1 / 6}[name] if use == "kept" else None,
            rounds=1000,
            paired=True,
        )


@pytest.mark.parametrize("customers", [False, True], ids=["no customers", "customers"])
def test_a_cart_of_200(race, shared, shop, customers):
    rows, rng = rows_of(shared, "Online Retail"), random.Random(0)
    if customers:
        shop.load(shared / "data" / "named" / FILES["Online Retail"], keep_case=True)
    else:
        shop.insert(rows)
    carts = [rng.sample(row, 200) for row in rows if len(row) >= 200][:100]
    shop.suggest_many([[item] for item in set().union(*carts)])
    asked, itemsets = itertools.cycle(carts), iter(draw(rows, (2, 4), "baskets", 200))
    race(
        lambda: shop.suggest(next(asked)),
        {"small query": lambda: shop.query([next(itemsets)])},
        target=1 / 20,
        rounds=200,
        paired=True,
    )


@pytest.mark.parametrize("name", ["Groceries", "Online Retail", "BMS1", "retail"])
def test_ten_thousand_baskets_of_five(race, shared, shop, name):
    """implicit's item-kNN is trained, in process, with its default of 20 neighbours."""
    rows = rows_of(shared, name)
    baskets, ids = draw(rows, (5, 5), "baskets", 10_000), ids_of(rows)
    model = CosineRecommender()
    with warnings.catch_warnings(action="ignore"):  # about a format that it makes itself
        model.fit(as_matrix(rows, ids).astype(np.float64), show_progress=False)
    shown = as_matrix(baskets, ids).astype(np.float64)
    shop.insert(rows)
    shop.suggest_many([[item] for item in ids])
    race(
        lambda: shop.suggest_many(baskets),
        {"implicit": lambda: model.recommend(np.arange(len(baskets)), shown)},
        target=1,
        paired=True,
    )
