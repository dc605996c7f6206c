import random

import fim
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cotally
from tests import naive, strategies
from tests.engine.checks import counts, write
from tests.public_data import expected, fimi_rows

many = settings(max_examples=4 * settings().max_examples)


@many
@given(
    strategies.datasets(),
    strategies.thresholds,
    strategies.constraints,
    strategies.kinds,
    strategies.scopes,
)
def test_every_combination_of_options(holding, rows, thresholds, constraints, kind, scope):
    right = naive.Data(rows, **scope).mine(kind, **thresholds, **constraints)
    with holding(rows) as shop:
        assert counts(shop.mine(kind=kind, **thresholds, **constraints, **scope)) == dict(right)


@many
@given(
    strategies.datasets(),
    strategies.thresholds | st.just({}),
    strategies.constraints,
    strategies.kinds,
    st.sampled_from([1, 2, 5, 20, 100]),
)
def test_limit_gives_the_most_frequent_in_order(
    holding, rows, thresholds, constraints, kind, limit
):
    right = naive.Data(rows).mine(kind, **thresholds, **constraints)
    with holding(rows) as shop:
        result = shop.mine(kind=kind, limit=limit, **thresholds, **constraints)
    assert [(set(row.items), row.count) for row in result] == right[:limit]
    assert result.truncated == (len(right) > limit)


@given(strategies.histories(), strategies.thresholds, strategies.kinds)
def test_thresholds_that_are_asked_again_follow_every_write(holding, history, thresholds, kind):
    with holding([]) as shop:
        for done, step in enumerate(history, 1):
            write(shop, step)
            data = naive.Data(naive.replay(history[:done]))
            for each in ("all", kind):
                assert counts(shop.mine(kind=each, **thresholds)) == dict(
                    data.mine(each, **thresholds)
                )


def test_the_example_of_the_paper(shop):
    shop.insert(map(list, ["DCAF", "GCAFE", "BACFH", "GBF", "BC"]))
    mis = dict.fromkeys("ABC", 0.8) | dict.fromkeys("DE", 0.6) | dict.fromkeys("FGH", 0.4)
    right = {"C": 4, "F": 4, "G": 2, "AF": 3, "BF": 2, "CF": 3, "FG": 2, "ACF": 3}
    assert counts(shop.mine(item_min_support=mis)) == {frozenset(x): n for x, n in right.items()}


@pytest.mark.parametrize(
    ("rows", "options", "found"),
    [
        (["ab"] * 7 + ["c"] * 18, {"min_support": 0.28}, 4),
        (["ab"] * 7 + ["a"] * 18, {"beta": 0.28, "excluding": ["b"]}, 1),
        (["a", "b"], {"min_support": 0.5}, 2),
        (["abcd"], {"min_count": 1}, 15),
    ],
)
def test_cases_that_other_miners_get_wrong(shop, rows, options, found):
    shop.insert(map(list, rows))
    assert len(shop.mine(**options)) == found


def test_an_explosion_is_refused_but_its_options_prune_it(shop):
    shop.insert([range(28)])
    for search in (shop.mine, shop.rules):
        with pytest.raises(cotally.LimitExceededError, match="max_size"):
            search(min_count=1)
    assert len(shop.mine(min_count=1, max_size=2)) == 28 + 378
    assert len(shop.mine(min_count=1, min_size=27)) == 28 + 1
    assert len(shop.mine(min_count=1, containing=range(24))) == 16
    assert [len(row.items) for row in shop.mine(limit=30)] == [1] * 28 + [2] * 2
    for kind, found in {"closed": 1, "maximal": 1, "generators": 0}.items():
        assert len(shop.mine(min_count=1, kind=kind)) == found


@pytest.mark.parametrize("support", [0, 10, -1, float("nan")])
def test_a_fraction_taken_for_a_count(shop, support):
    shop.insert([["a"]])
    with pytest.raises(cotally.InvalidArgumentError, match="min_count="):
        shop.mine(min_support=support)


def test_long_names_are_spread_over_messages(shop):
    names = [f"{n:01000}" for n in range(6000)]
    shop.insert([name] for name in names)
    assert sorted(row.items[0] for row in shop.mine(min_count=1)) == names


def test_the_expected_totals(shared, public):
    for row in expected(shared, "frequent-itemsets"):
        result = public(row["dataset"]).mine(
            min_support=float(row["min_support"]), beta=float(row["beta"])
        )
        sizes = result.to_polars()["items"].list.len()
        found = len(result), result.column("count").sum(), sizes.max()
        assert found == tuple(
            int(row[key]) for key in ("itemsets", "sum_of_counts", "largest_size")
        ), row


@pytest.mark.parametrize("kind", ["closed", "maximal", "generators"])
@pytest.mark.parametrize(
    ("name", "min_count"),
    [
        ("mushroom", 400),
        ("chess", 2100),
        ("connect", 58000),
        ("retail", 30),
        ("T10I4D100K", 100),
        ("kosarak-36k", 60),
    ],
)
def test_condensed_kinds_agree_with_pyfim(shared, public, name, min_count, kind):
    found = fim.fpgrowth(fimi_rows(shared, name), kind[0], supp=-min_count)
    right = {frozenset(items): count for items, count in found}
    mined = counts(public(name).mine(min_count=min_count, kind=kind))
    n = len(fimi_rows(shared, name))  # pyfim leaves out sets of items that are in every row
    assert {itemset: count for itemset, count in mined.items() if count < n} == right


def test_condensed_sets_of_chess_finish_where_all_would_not(public):
    chess = public("chess")
    with pytest.raises(cotally.LimitExceededError):
        chess.mine(min_support=0.3)
    # Both as pyfim counts them.
    assert len(chess.mine(min_support=0.3, kind="closed")) == 5_316_467
    assert len(chess.mine(min_support=0.3, kind="maximal")) == 134_624


def test_heavily_repeated_rows(holding):
    rng = random.Random(5)
    rows = [
        row for row in strategies.baskets(rng, 40) for _ in range(rng.choice([1, 3, 700, 4097]))
    ]
    data = naive.Data(rows)
    with holding(rows) as shop:
        for kind in ("all", "closed", "maximal", "generators"):
            assert counts(shop.mine(min_count=3, beta=0.2, kind=kind)) == dict(
                data.mine(kind, min_count=3, beta=0.2)
            )


@pytest.mark.parametrize(
    "options", [{}, {"containing": ["58"]}, {"kind": "maximal", "min_support": 0.25}]
)
def test_a_long_search_has_one_order_however_its_work_was_divided(
    clients, holding, shared, options
):
    results = []
    for client in clients:
        with holding(fimi_rows(shared, "chess"), on=client) as chess:
            results.append(chess.mine(**{"min_support": 0.5, **options}).to_arrow())
    assert results[0].num_rows > 100_000
    assert results[0] == results[1] == results[2]


def test_a_live_copy_of_real_data_gives_the_same_stream_as_a_fresh_one(shared, shop, holding):
    rows, options = fimi_rows(shared, "retail")[:20_000], {"min_support": 0.002, "beta": 0.5}
    shop.insert(held := rows[:19_000])
    for _ in range(2):
        shop.mine(**options)
    for step, kind in enumerate(["all", "all", "closed", "closed", "maximal"]):
        shop.insert(added := rows[19_000 + 200 * step :][:200])
        shop.delete(held[:100])
        held = held[100:] + added
        with holding(held) as fresh:
            live, anew = (each.mine(kind=kind, **options) for each in (shop, fresh))
            assert (list(live), live.live_copy, anew.live_copy) == (list(anew), True, False)
            best = {"limit": 50, "by": "lift", "adjust": False, **options}
            assert list(shop.rules(**best)) == list(fresh.rules(**best))


@given(strategies.seeds)
def test_a_live_copy_takes_in_items_that_leap_from_rare_to_frequent(holding, seed):
    rng = random.Random(seed)
    with holding(held := strategies.baskets(rng, 60) + [["staple"]] * 30) as shop:
        for _ in range(2):
            shop.mine(min_count=6)
        for step in range(4):
            added = [[*rng.choice(held), f"new {rng.randint(0, step)}"] for _ in range(8)]
            shop.insert(added)
            shop.delete([held.pop(0)])
            held += added
            kind = rng.choice(["all", "closed", "maximal", "generators"])
            result = shop.mine(min_count=6, kind=kind)
            assert counts(result) == dict(naive.Data(held).mine(kind, min_count=6))
            assert result.live_copy


def test_thresholds_that_are_asked_again_run_on_the_live_copy(shop):
    for times in range(1, 5):
        shop.insert([["a", "b"], ["b", "c"]] * 2)
        result = shop.mine(min_count=2)
        assert (counts(result)[frozenset("ab")], result.live_copy) == (2 * times, times > 2)
