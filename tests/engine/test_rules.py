import math
from fractions import Fraction

import fim
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

from tests import naive, strategies
from tests.public_data import fimi_rows

MEASURES = ("confidence", "lift", "leverage", "conviction")

shapes = strategies.some_of(max_consequent_size=st.integers(1, 4), keep_redundant=st.just(True))
filters = strategies.some_of(
    min_confidence=strategies.fractions,
    min_lift=st.sampled_from([1, 1.25]),
    min_leverage=st.sampled_from([-0.01, 0, 0.02]),
    min_conviction=st.sampled_from([1, 1.5]),
    max_log10_p=st.sampled_from([-0.51, -3.1]),
)
sides = strategies.some_of(
    antecedent_containing=strategies.few_items(1),
    antecedent_excluding=strategies.few_items(),
    consequent_containing=strategies.few_items(1),
    consequent_excluding=strategies.few_items(),
)


def key(rule):
    return frozenset(rule.antecedent), frozenset(rule.consequent)


def passes(rule, option, value):
    if option == "max_log10_p":
        return naive.log10(rule.p) <= value
    if option.startswith("min_"):
        return getattr(rule, option.removeprefix("min_")) >= Fraction(str(value))
    side, condition = option.split("_")
    items = getattr(rule, side)
    return items >= set(value) if condition == "containing" else items.isdisjoint(value)


@settings(max_examples=2 * settings().max_examples)
@given(
    strategies.datasets((5, 20, 60)),
    strategies.thresholds,
    strategies.constraints | st.just({}),
    shapes,
    filters | sides,
    strategies.scopes | st.just({}),
)
def test_rules_follow_the_definitions(holding, rows, thresholds, constraints, shape, wanted, scope):
    if any(option.endswith("_containing") for option in wanted):
        constraints.pop("excluding", None)
    rules = naive.Data(rows, **scope).rules(**shape, **thresholds, **constraints)
    right = {
        key(rule): rule for rule in rules if all(passes(rule, *each) for each in wanted.items())
    }
    with holding(rows) as shop:
        result = shop.rules(**thresholds, **constraints, **shape, **wanted, **scope)
    assert (len(result), set(map(key, result))) == (len(right), set(right))
    for rule in result:
        expected = right[key(rule)]
        assert rule.count == expected.count
        assert rule.log10_p == approx(naive.log10(expected.p), abs=1e-9)
        assert [getattr(rule, m) for m in MEASURES] == [
            float(getattr(expected, m)) for m in MEASURES
        ]


def best_first(rules, by):
    def order(rule):
        score = rule.log10_p if by == "log10_p" else -getattr(rule, by)
        size = len(rule.antecedent) + len(rule.consequent)
        return score, -rule.count, size, rule.antecedent, rule.consequent

    return sorted(rules, key=order)


@settings(max_examples=3 * settings().max_examples)
@given(
    strategies.datasets(),
    st.integers(1, 30),
    strategies.thresholds,
    strategies.constraints | st.just({}),
    shapes,
    filters | sides | st.sampled_from([{"significant_only": True}, {"real_only": True}]),
)
def test_the_top_k_are_the_first_of_all(
    holding, rows, limit, thresholds, constraints, shape, wanted
):
    if any(option.endswith("_containing") for option in wanted):
        constraints.pop("excluding", None)
    options = {**thresholds, **constraints, **shape, **wanted}
    with holding(rows) as shop:
        every = list(shop.rules(**options))
        for by in (*MEASURES, "count", "log10_p"):
            top = shop.rules(limit=limit, by=by, **options)
            assert list(top) == best_first(every, by)[:limit]
            assert top.truncated == (len(every) > limit)


@pytest.mark.parametrize(("name", "min_count"), [("retail", 100), ("mushroom", 1700)])
def test_the_top_k_are_the_first_of_all_in_real_data(public, name, min_count):
    every = list(public(name).rules(min_count=min_count))
    for by in (*MEASURES, "count", "log10_p"):
        top = public(name).rules(min_count=min_count, limit=200, by=by)
        assert list(top) == best_first(every, by)[:200]


@pytest.mark.parametrize("keep_redundant", [False, True])
def test_the_top_k_among_inseparable_items_need_no_list_of_their_subsets(shop, keep_redundant):
    items = [f"{number:03}" for number in range(300)]
    shop.insert([items] * 20 + [["tea"]] * 80)
    top = shop.rules(min_count=5, limit=3, by="lift", keep_redundant=keep_redundant)
    assert [(*rule.antecedent, *rule.consequent, rule.lift) for rule in top] == [
        ("000", other, 5) for other in items[1:4]
    ]


def test_the_level_is_shared_among_an_itemsets_rules(shop):
    shop.insert([["a", "b", "c"]] * 30 + [["d"]] * 30)
    for rule in shop.rules(min_count=1, keep_redundant=True, significant_only=True):
        size = len(rule.antecedent) + 1
        assert 10**rule.log10_alpha == approx(naive.layered(0.05, 4, size) / size)
        assert rule.conviction == math.inf
    bonferroni = shop.rules(min_count=1, correction="bonferroni")
    assert 10 ** bonferroni[0].log10_alpha == approx(0.05 / (6 * 2 + 4 * 3 + 4))


@pytest.mark.parametrize(
    ("name", "min_count"), [("retail", 100), ("chess", 2700), ("T10I4D100K", 300)]
)
def test_rules_agree_with_pyfim(shared, public, name, min_count):
    found = fim.arules(
        fimi_rows(shared, name), supp=-min_count, conf=51, zmin=2, report="ab", mode="o"
    )
    right = {
        (frozenset(body), frozenset([head])): (both, alone) for head, body, both, alone in found
    }
    rules = public(name).rules(min_count=min_count, min_confidence=0.51, keep_redundant=True)
    assert {key(rule): (rule.count, rule.antecedent_count) for rule in rules} == right


def test_rules_on_groceries_agree_with_mlxtend(shared, shop):
    from mlxtend.frequent_patterns import association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    path = shared / "data" / "named" / "groceries.csv"
    rows = [[item.strip() for item in line.split(",")] for line in path.read_text().splitlines()]
    encoder = TransactionEncoder().fit(rows)
    frequent = fpgrowth(
        pd.DataFrame(encoder.transform(rows), columns=encoder.columns_), 0.004, use_colnames=True
    )
    right = association_rules(frequent, min_threshold=0.101).set_index(
        ["antecedents", "consequents"]
    )
    right = right.to_dict("index")
    shop.load(path)
    rules = shop.rules(
        min_support=0.004, min_confidence=0.101, keep_redundant=True, max_consequent_size=15
    )
    assert set(map(key, rules)) == set(right)
    assert len(rules) > 2000
    for rule in rules:
        for measure in ("support", *MEASURES):
            assert getattr(rule, measure) == approx(right[key(rule)][measure])
