"""QueryBatch, from Python lists of names to the client's result."""

import random
from collections import Counter
from functools import cache
from statistics import median

import pytest

from benchmarks import generated
from benchmarks.peers.duckdb_counts import DuckDBCounts
from benchmarks.peers.itemset_tree import ItemsetTree
from benchmarks.peers.roaring import RoaringIndex
from benchmarks.timing import timed
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.trees.meit import Meit
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch, QueryTree
from cotally_server.trees.walk import count_by_walk

DATA_SETS = ["mushroom", "chess", "connect", "retail", "accidents-10k", "kosarak-36k"]

each_size = pytest.mark.parametrize("sizes", [(2, 4), (5, 7), (8, 10)], ids="{0[0]}-{0[1]}".format)


def draw(rows, sizes, how, n=5000):
    rng = random.Random(0)
    baskets = [sorted(set(row)) for row in rows]
    items = sorted({item for row in rows for item in row})
    large_enough = cache(lambda size: [basket for basket in baskets if len(basket) >= size])
    wanted = (rng.randint(*sizes) for _ in range(n))
    return [
        rng.sample(items if how == "uniform" else rng.choice(large_enough(k)), k) for k in wanted
    ]


def counts_of(result):
    return result.column("count").tolist()


@each_size
@pytest.mark.parametrize("how", ["uniform", "baskets"])
@pytest.mark.parametrize("name", DATA_SETS)
def test_5000_queries(race, public, name, how, sizes):
    rows, dataset = public(name)
    asked, index = draw(rows, sizes, how), RoaringIndex(rows)
    peers = {"pyroaring": lambda: index.count_batch(asked)}
    race(lambda: dataset.query(asked), peers, target=4, answer=counts_of, rounds=11)


@each_size
@pytest.mark.parametrize("how", ["uniform", "baskets"])
@pytest.mark.parametrize("name", DATA_SETS)
def test_5000_queries_beside_duckdb(race, public, name, how, sizes):
    """DuckDB only counts each whole itemset. Our time for just that stands beside the test's."""
    rows, dataset = public(name)
    asked = draw(rows, sizes, how)
    peers = DuckDBCounts(rows).ways_to_count(asked)
    counting = median(
        timed(lambda: dataset.query(asked, counts_only=True)).seconds for _ in range(7)
    )
    race(lambda: dataset.query(asked), peers, answer=counts_of, counts_only_ms=1000 * counting)


@each_size
@pytest.mark.parametrize("how", ["uniform", "baskets"])
@pytest.mark.parametrize("name", DATA_SETS)
def test_the_cost_of_the_adjusted_test(race, public, name, how, sizes):
    """The target is at most 1.5 times the time without it."""
    rows, dataset = public(name)
    asked = draw(rows, sizes, how)
    peers = {"adjust=False": lambda: dataset.query(asked, adjust=False)}
    race(lambda: dataset.query(asked), peers, target=0.667, rounds=11, paired=True)


@each_size
@pytest.mark.parametrize("name", DATA_SETS)
def test_the_papers_ways_of_counting(note, public, name, sizes):
    """5,000 uniform itemsets, counted on one core. The Itemset Tree's time is scaled from a few."""
    rows, dataset = public(name)
    popular = Counter(item for row in rows for item in set(row)).most_common()
    ids = {item: number for number, (item, _) in enumerate(popular)}
    named = draw(rows, sizes, "uniform")
    rows, asked = ([sorted({ids[item] for item in row}) for row in each] for each in (rows, named))
    right = counts_of(dataset.query(named))

    tree, few = ItemsetTree(rows), asked[: 2**10 >> sizes[1]]
    tree.count_batch([[0]])
    counts, by_tree = timed(lambda: tree.count_batch(few))
    assert counts == right[: len(few)]
    subsets = [sum(2 ** len(itemset) - 1 for itemset in batch) for batch in (asked, few)]

    meit, batch = Meit(), Batch.of(Rows.of([each[::-1] for each in asked]), EVERY_SUBSET)
    meit.insert(Rows.of(rows))
    query_tree = QueryTree.of(batch, Cancel())
    counts, by_walk = timed(lambda: count_by_walk(meit, query_tree, Cancel()))
    assert query_tree.by_slot(counts)[batch.slots[:-1]].tolist() == right
    note(itemset_tree_seconds=by_tree * subsets[0] / subsets[1], meit_walk_seconds=by_walk)


@pytest.fixture(scope="module")
def one_worker(serve):
    with serve(workers=1) as server:
        yield server.connect()


@pytest.mark.parametrize("name", ["connect", "retail", "accidents-10k"])
def test_two_workers_on_large_batches(race, public, one_worker, name):
    (rows, two), (_, one) = public(name), public(name, one_worker)
    asked = draw(rows, (8, 10), "baskets")
    peers = {"one worker": lambda: counts_of(one.query(asked))}
    race(lambda: two.query(asked), peers, target=1.7, answer=counts_of)


@pytest.mark.parametrize(
    ("name", "support", "kind"),
    [("chess", 0.3, "closed"), ("T40I10D10K", 0.005, "all"), ("retail", 0.0001, "all")],
)
def test_two_workers_on_mining(race, public, one_worker, name, support, kind):
    (_, two), (_, one) = public(name), public(name, one_worker)
    peers = {"one worker": lambda: len(one.mine(min_support=support, kind=kind))}
    race(lambda: two.mine(min_support=support, kind=kind), peers, target=1.7, answer=len)


@pytest.fixture(scope="module")
def two_million_rows(client, one_worker):
    baskets, datasets = (
        generated.retail_like(2_000_000),
        [c.dataset("large") for c in (client, one_worker)],
    )
    for dataset in datasets:
        dataset.load(baskets)
    yield generated.as_lists(baskets, 20_000), *datasets
    for dataset in datasets:
        dataset.drop()


@pytest.mark.parametrize("work", ["query", "mine", "closed"])
def test_two_workers_on_two_million_rows(race, two_million_rows, work):
    rows, two, one = two_million_rows
    asked = draw(rows, (8, 10), "baskets")
    call = {
        "query": lambda dataset: dataset.query(asked),
        "mine": lambda dataset: dataset.mine(min_support=0.001),
        "closed": lambda dataset: dataset.mine(min_support=0.001, kind="closed"),
    }[work]
    peers = {"one worker": lambda: counts_of(call(one))}
    race(lambda: call(two), peers, target=1.8, answer=counts_of, paired=True)
