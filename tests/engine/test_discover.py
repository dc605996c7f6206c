import random
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from tests import naive, strategies
from tests.engine.checks import check_verdict
from tests.public_data import expected, fimi_rows

DATA_SETS = """BMS1 T10I4D100K T40I10D10K accidents-10k chess connect kosarak-36k mushroom
    mushroom8416 retail"""


@settings(max_examples=3 * settings().max_examples)
@given(
    strategies.datasets((20, 60, 200)),
    st.sampled_from([1, 3, 10, 100]),
    st.sampled_from(["leverage", "lift"]),
    st.sampled_from([0.05, 1.0]),
    st.sampled_from([False, False, True]),
    st.just({}) | strategies.constraints,
    st.just({}) | strategies.scopes,
)
def test_discover_equals_brute_force(holding, rows, k, by, alpha, negative, constraints, scope):
    right = naive.Data(rows, **scope).discover(k, by, Fraction(str(alpha)), negative, **constraints)
    with holding(rows) as shop:
        found = shop.discover(
            k, by, alpha=alpha, negative=negative, adjust=False, **constraints, **scope
        )
    assert [(set(row.items), row.self_sufficient) for row in found] == [
        (verdict.items, verdict.self_sufficient) for verdict in right
    ]
    for row, verdict in zip(found, right, strict=True):
        check_verdict(row, verdict)


@pytest.mark.parametrize("name", DATA_SETS.split())
def test_discover_agrees_with_opus_miner(shared, public, name):
    rows = [row for row in expected(shared, "opus-top100") if row["dataset"] == name]
    right = {frozenset(row["items"].split()): row for row in rows}
    found = {frozenset(row.items): row for row in public(name).discover(adjust=False)}
    last = min(row.leverage for row in found.values())
    assert len(found) == 100
    for itemset in found.keys() ^ right.keys():  # only a tie at the last place may differ
        leverage = (
            found[itemset].leverage if itemset in found else float(right[itemset]["leverage"])
        )
        assert leverage == approx(last, abs=2e-6)
    for itemset in found.keys() & right.keys():
        row, theirs = found[itemset], right[itemset]
        assert row.leverage == approx(float(theirs["leverage"]), abs=2e-6)
        assert (row.count, row.self_sufficient) == (
            int(theirs["count"]),
            theirs["self_sufficient"] == "true",
        )


def independent_baskets(seed, n=1000, items=30):
    """Each item's column is shuffled by itself."""
    rng = np.random.default_rng(seed)
    columns = np.arange(n)[:, None] < n * 0.5 / np.arange(1, items + 1) ** 0.7
    return [np.flatnonzero(row).tolist() for row in rng.permuted(columns, axis=0)]


def test_chance_is_rarely_discovered(holding):
    runs_with_a_discovery = 0
    for seed in range(200):
        with holding(independent_baskets(seed)) as shop:
            runs_with_a_discovery += len(shop.discover()) > 0
    assert runs_with_a_discovery <= 10


def test_planted_associations_are_found(shop):
    rng, rows = random.Random(1), independent_baskets(1, n=5000)
    for group, share in ((["20", "21", "22"], 0.04), (["10", "29"], 0.03)):
        for row in rng.sample(rows, int(share * len(rows))):
            row += group
    rows = [[item for item in row if item != 2 or 1 not in row] for row in rows]
    shop.insert(rows)
    sufficient = {row.items for row in shop.discover() if row.self_sufficient}
    assert sufficient == {("20", "21", "22"), ("10", "29")}
    assert [row.items for row in shop.discover(negative=True)] == [("1", "2")]


@pytest.mark.parametrize("containing", [["tea"], ["coffee"], ["tea", "coffee"]])
def test_an_item_is_avoided_by_one_that_it_never_meets(shop, containing):
    shop.insert([["tea", "bread", "jam"], ["coffee", "bread", "jam"]] * 500)
    (found,) = shop.discover(negative=True, containing=containing)
    assert (found.items, found.count) == (("coffee", "tea"), 0)


def test_a_scope_answers_as_a_dataset_of_its_rows_would(shared, public, holding):
    def answers(shop, **scope):
        return [
            list(shop.query([["32", "38"], ["48"], ["41", "38"], ["170", "38", "39"]], **scope)),
            list(shop.mine(min_support=0.004, beta=0.3, kind="closed", **scope)),
            list(shop.rules(min_support=0.01, **scope)),
            list(shop.discover(20, **scope)),
            list(shop.discover(5, negative=True, **scope)),
            list(shop.suggest(["170", "32"], **scope)),
            [row.items for row in shop.export(containing=["170"], **scope)],
        ]

    rows = [row for row in fimi_rows(shared, "retail") if "48" in row and "41" not in row]
    with holding(rows) as alone:
        assert answers(public("retail"), within=["48"], without=["41"]) == answers(alone)
