import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import cotally
from tests import naive, strategies
from tests.engine import orders
from tests.naive_real import Orders
from tests.public_data import fimi_rows


def naive_ranking(rows, basket):
    """Every other item, best first: those that met the basket by score, and then the popular."""
    counts, scores = Counter(item for row in rows for item in row), Counter()
    for row, times in Counter(map(frozenset, rows)).items():
        if shared := row.intersection(basket):
            vote = sum(Fraction(times, len(row) * (counts[item] + 10)) for item in shared)
            scores.update(dict.fromkeys(row, vote))
    return sorted(
        counts.keys() - set(basket),
        key=lambda x: (-Fraction(scores[x] ** 4, counts[x]), 0 if scores[x] else -counts[x], x),
    )


def wilson(both, n, z=1.959963984540054):
    spread = z * math.sqrt(both / n * (1 - both / n) / n + z * z / (4 * n * n))
    return round((both / n + z * z / (2 * n) - spread) / (1 + z * z / n), 12)


def naive_suggestions(data, basket, k, alpha, is_real, **options):
    """Each as its item, its evidence, and whether that is real."""
    real_only = options.get("real_only", False)
    min_confidence = Fraction(str(options.get("min_confidence", 0.05 if real_only else 0)))
    known = set(basket) & set(data.items)
    parts = naive.subsets(known, 1, options.get("max_because", 2 if real_only else 1))
    level = alpha / max(len(parts) * (len(data.items) - len(known)), 1)
    found = []
    for item in naive_ranking(data.rows, known):
        if item in options.get("excluding", ()) or item not in options.get("among", [item]):
            continue
        evidence = [
            (is_real(part, frozenset([item]), level), wilson(both, data.counts[part]), part)
            for part in parts
            if (both := data.counts[part | {item}]) and both >= min_confidence * data.counts[part]
        ]
        real, _, because = max(evidence, key=lambda each: each[:2], default=(False, 0, frozenset()))
        if real or not (real_only or (min_confidence and not because)):
            found.append((item, because, real))
    return found[:k]


def check(found, data, baskets, k, is_real, **options):
    assert [(row.basket, row.item, set(row.because), row.real) for row in found] == [
        (index, *suggestion)
        for index, basket in enumerate(baskets)
        for suggestion in naive_suggestions(data, basket, k, Fraction(1, 2), is_real, **options)
    ]
    for row in found:
        sides = frozenset(row.because), frozenset([row.item])
        a, b, both = (data.counts[each] for each in (*sides, sides[0] | sides[1]))
        assert (row.count, row.confidence, row.lift) == (both, both / a, both * data.n / (a * b))
        assert row.log10_p == approx(naive.log10(naive.fisher(data.n, a, b, both)), abs=1e-9)


def plain_test(data):
    def is_real(because, item, level):
        a, b, both = data.counts[because], data.counts[item], data.counts[because | item]
        return both * data.n > a * b and naive.fisher(data.n, a, b, both) <= level

    return is_real


options = strategies.some_of(
    min_confidence=st.sampled_from([0, 0.05, 0.5]),
    max_because=st.integers(1, 3),
    real_only=st.just(True),
    excluding=strategies.few_items(3),
    among=strategies.few_items(8) | st.just([]),
)


@given(
    strategies.datasets(),
    strategies.itemsets,
    st.sampled_from([1, 2, 10]),
    options,
    st.just({}) | strategies.scopes,
)
def test_suggestions_follow_the_definition(holding, rows, baskets, k, options, scope):
    data = naive.Data(rows, **scope)
    with holding(rows) as shop:
        found = shop.suggest_many(baskets, k, alpha=0.5, adjust=False, **options, **scope)
    check(found, data, baskets, k, plain_test(data), **options)


@given(strategies.histories(), strategies.itemsets, st.integers(0, 2), strategies.seeds)
def test_kept_sums_follow_any_history_on_any_workers(clients, holding, history, baskets, on, seed):
    """Some baskets sit out each step, so that their sums fall behind by several writes."""
    rng = random.Random(seed)
    with holding([], clients[on]) as shop:
        for step, (kind, rows, *limit) in enumerate(history, 1):
            shop.insert(rows) if kind == "insert" else shop.delete(rows, limit=limit[0])
            asked = [[f"new{rng.randrange(step)}"], *rng.choices(baskets, k=2)]
            surviving = naive.replay(history[:step])
            found, data = shop.suggest_many(asked, alpha=0.5, adjust=False), naive.Data(surviving)
            check(found, data, asked, 10, plain_test(data))
        with holding(rng.sample(surviving, len(surviving))) as afresh:
            assert list(shop.suggest_many(baskets)) == list(afresh.suggest_many(baskets))


@given(
    orders.histories((60, 200, 400)),
    strategies.itemsets,
    options,
    st.just({}) | orders.scopes,
    orders.adjust_for,
    orders.workers,
)
def test_real_is_the_adjusted_test(
    clients, holding, history, baskets, options, scope, adjust_for, on
):
    in_scope = [order for order in history[1] if order.is_in(**scope)]
    adjusted = Orders(in_scope, adjust_for, scope.get("zone"))

    def is_real(because, item, level):
        verdict = plain_test(data)(because, item, level) and adjusted.test([(because, item)], level)
        return bool(verdict and verdict.real)

    data = naive.Data(order.items for order in in_scope)
    with orders.written(holding, history[0], clients[on]) as shop:
        found = shop.suggest_many(baskets, alpha=0.5, adjust_for=adjust_for, **options, **scope)
        check(found, data, baskets, 10, is_real, **options)


@pytest.mark.parametrize("max_because", [1, 2])
def test_large_baskets_and_a_regular_customer_make_nothing_real(shop, max_because):
    def real(item, **options):
        found = shop.suggest([item, "a"], 20, real_only=True, max_because=max_because, **options)
        return {row.item for row in found}

    rng = random.Random(0)
    shop.insert([["tea"]] * 3000 + [["gin", "tonic"]] * 30)
    assert real("gin") == {"tonic"}
    shop.insert([rng.sample("abcdefghijklmnopqrst", 12) for _ in range(100)])
    assert "c" in real("b", adjust=False)
    assert real("b") == set()
    shop.insert([["jam", "scone"]] * 30, customers=["a regular"] * 30)
    assert "scone" in real("jam", adjust=False)
    assert (real("jam"), real("gin")) == (set(), {"tonic"})


def test_an_id_that_passes_to_another_item_brings_no_sums_along(shop):
    shop.insert([["tea", "scone"], ["tea", "milk"], ["gin"]])
    assert [row.item for row in shop.suggest(["scone"], 1)] == ["tea"]
    shop.delete([["tea", "scone"]])
    shop.insert([["gin", "tonic"]])
    assert [(row.item, row.because) for row in shop.suggest(["tonic"], 2)] == [
        ("gin", ("tonic",)),
        ("milk", ()),
    ]


def test_a_write_too_large_to_follow_is_not_missed(shop):
    shop.insert([["tea", "scone"]])
    assert shop.suggest(["tea"])[0].item == "scone"
    shop.insert([["tea", "milk", *map(str, range(60))]] * 20_000 + [["tea", "milk"]])
    assert (shop.suggest(["tea"])[0].item, shop.suggest(["tea"])[0].count) == ("milk", 20_001)


def test_calls_beside_writes_each_answer_for_their_own_revision(shop):
    rng = random.Random(0)
    writes = [strategies.baskets(rng, 3) for _ in range(150)]
    first = shop.insert(writes[0]).revision

    def ask(seed):
        answers, own = [], random.Random(seed)
        while not writing.done():
            basket = own.sample(strategies.ITEMS, 2)
            answers.append((basket, shop.suggest(basket)))
        return answers

    with ThreadPoolExecutor(5) as threads:
        writing = threads.submit(lambda: [shop.insert(rows) for rows in writes[1:]])
        answers = [answer for answers in threads.map(ask, range(4)) for answer in answers]
    assert len({found.revision for _, found in answers}) > 10
    for basket, found in answers[:: len(answers) // 300 + 1]:
        rows = [row for rows in writes[: found.revision - first + 1] for row in rows]
        assert [row.item for row in found] == naive_ranking(rows, basket)
        for each in found:
            assert each.count == sum({each.item, *each.because} <= set(row) for row in rows)


def test_popularity_fills_the_list_but_is_never_real(shop):
    rows = [["pasta", "pesto"]] * 40 + [["pasta"]] * 60 + [["tea"]] * 900 + [["gin"]] * 5
    shop.insert([*row, "milk"] if n % 5 else row for n, row in enumerate(rows))
    basket = ["pasta", "never seen"]
    result = shop.suggest(basket, adjust=False)
    assert [(row.item, row.because, row.real) for row in result] == [
        ("milk", ("pasta",), False),
        ("pesto", ("pasta",), True),
        ("tea", (), False),
        ("gin", (), False),
    ]
    assert result.unknown_items == ("never seen",)
    assert [row.item for row in shop.suggest(basket, real_only=True, adjust=False)] == ["pesto"]
    assert [row.item for row in shop.suggest([], 2)] == ["tea", "milk"]
    assert len(shop.suggest_many([])) == 0


@pytest.mark.parametrize("bad", ["x" * 2000, "", " "], ids=["long", "empty", "blank"])
def test_an_error_names_the_basket(shop, bad):
    shop.insert([["tea", "milk"]], matching="folded")
    with pytest.raises(cotally.CotallyError, match=r"baskets\[2\]|Row 2\b"):
        shop.suggest_many([["tea"], ["milk"], ["tea", bad], ["tea"]])


def test_a_basket_too_large_for_pairs_is_told_the_way_out(shop):
    items = [f"item {number}" for number in range(3000)]
    shop.insert([[item, "tea"] for item in items])
    with pytest.raises(cotally.LimitExceededError, match=r"Basket 0 .* max_because=1"):
        shop.suggest(items, real_only=True)
    assert [row.item for row in shop.suggest(items)] == ["tea"]


def test_the_ranking_is_exact_in_real_data(shared, public):
    rows, rng = fimi_rows(shared, "retail"), random.Random(0)
    baskets = [["39"], ["16010"], ["9000", "2238"], rng.choice(rows), max(rows, key=len)]
    found = public("retail").suggest_many(baskets, 50)
    for index, basket in enumerate(baskets):
        right = naive_ranking(rows, basket)[:50]
        assert [row.item for row in found if row.basket == index] == right


def test_no_significant_companion_is_missed_in_real_data(shared, public):
    from scipy.stats import hypergeom

    rows = [set(row) for row in fimi_rows(shared, "retail")]
    counts = Counter(item for row in rows for item in row)
    for item in ("39", "32", "170", "16010", "2238", "9000"):
        together = Counter(other for row in rows if item in row for other in row - {item})
        right = {
            other
            for other, both in together.items()
            if both >= 0.05 * counts[item]
            and hypergeom.sf(both - 1, len(rows), counts[item], counts[other])
            <= 0.05 / (len(counts) - 1)
        }
        found = public("retail").suggest([item], 1000, real_only=True, adjust=False)
        assert {row.item for row in found} == right


def test_a_cart_whose_sums_outgrow_the_budget_is_answered(shared, public, monkeypatch):
    """Its sums take about 60 MiB. What is kept of them gives way to a write."""
    rows = fimi_rows(shared, "retail")
    counts = Counter(item for row in rows for item in row)
    cart = [item for item, _ in counts.most_common(3000)]
    baskets = [cart[:3], cart, *rows[:200]]
    monkeypatch.setenv("COTALLY_MEMORY_BUDGET", "96MiB")
    with cotally.local(workers=2) as client:
        shop = client.dataset("shop")
        shop.insert(rows)
        assert list(shop.suggest_many(baskets)) == list(public("retail").suggest_many(baskets))
        assert shop.insert(rows[:20_000]).inserted == 20_000
