"""The adjusted test, and reads that are scoped by attribute and time."""

import gzip
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013

import cotally
from cotally.v1 import service_pb2 as pb
from tests import naive, naive_real, strategies
from tests.engine import orders
from tests.engine.checks import counts
from tests.engine.orders import written
from tests.naive_real import SLACK, Orders
from tests.public_data import expected

ADJUSTED = "adjusted_log10_p", "adjusted_lift", "adjusted_leverage", "design_effect"
ALPHA = Fraction(1, 2)
maybe_scopes = st.just({}) | orders.scopes


def scoped(held, scope, **options):
    return Orders(
        [order for order in held if order.is_in(**scope)], zone=scope.get("zone"), **options
    )


def check(row, right):
    if right is None:
        assert [getattr(row, field) for field in ADJUSTED] == [None] * 4
        return
    assert row.adjusted_log10_p == approx(right.adjusted_log10_p, abs=SLACK)
    for field in ADJUSTED[1:]:
        assert getattr(row, field) == approx(float(getattr(right, field))), field


@settings(max_examples=2 * settings().max_examples)
@given(orders.histories(), maybe_scopes, orders.adjust_for, st.booleans(), orders.workers)
def test_verdicts_follow_the_definitions(
    holding, clients, history, scope, adjust_for, negative, on
):
    data = scoped(history[1], scope, adjust_for=adjust_for, negative=negative)
    asked = naive.subsets("abcde", 1, 3) + naive.subsets("defghz", 2, 2) + naive.subsets("abcdh", 4)
    with written(holding, history[0], clients[on]) as shop:
        options = {"alpha": 0.3, "correction": "none", "negative": negative, **scope}
        found = shop.query(asked, adjust_for=adjust_for, **options)
        assert found.transactions == data.n
        for row, x in zip(found, asked, strict=True):
            right = data.test(naive.splits(x), Fraction(3, 10))
            assert (row.count, row.productive) == (data.count(x), bool(right))
            check(row, right)
            assert row.real == bool(right and right.real)
            assert bool(row.explained_by) == (row.productive and not row.real)
        for row in shop.query(asked, adjust=False, **options):
            assert row.real == row.productive
            assert (row.adjusted_log10_p, row.adjusted_lift) == (row.log10_p, row.lift)


@settings(max_examples=2 * settings().max_examples)
@given(
    orders.histories((60, 200, 400)),
    st.sampled_from([1, 3, 100]),
    st.sampled_from(["leverage", "lift"]),
    st.sampled_from([False, False, False, True]),
    st.just({}) | strategies.constraints,
    maybe_scopes,
    orders.adjust_for,
    orders.workers,
)
def test_discover_equals_brute_force(
    holding, clients, history, k, by, negative, constraints, scope, adjust_for, on
):
    data = scoped(history[1], scope, adjust_for=adjust_for, negative=negative)
    with written(holding, history[0], clients[on]) as shop:
        right = data.discover(k, by, ALPHA, **constraints)
        found = shop.discover(
            k, by, alpha=0.5, negative=negative, adjust_for=adjust_for, **constraints, **scope
        )
    assert {frozenset(row.items) for row in found} == set(right)
    scores = [getattr(row, f"adjusted_{by}") for row in found]
    assert scores == sorted(scores, reverse=not negative)
    for row in found:
        check(row, verdict := right[frozenset(row.items)])
        assert set(map(frozenset, row.owed_to)) == verdict.owed_to
        assert (row.real, row.self_sufficient) == (True, not verdict.owed_to)


@given(orders.histories(), maybe_scopes, orders.adjust_for, orders.workers)
def test_a_rule_is_real_if_its_split_is_and_each_item_adds(
    holding, clients, history, scope, adjust_for, on
):
    data = scoped(history[1], scope, adjust_for=adjust_for)
    options = {"min_count": 8, "max_size": 3, "max_consequent_size": 2, "adjust_for": adjust_for}
    options |= {"alpha": 0.03, "correction": "none", **scope}
    with written(holding, history[0], clients[on]) as shop:
        rules, level = shop.rules(**options), Fraction(3, 100)
        for rule in rules:
            sides = frozenset(rule.antecedent), frozenset(rule.consequent)
            check(rule, right := data.test([sides], level))
            assert rule.real == bool(right and right.real and data.each_adds(*sides, level))
        real = [rule for rule in rules if rule.real]
        assert set(shop.rules(real_only=True, **options)) == set(real)
        top = shop.rules(real_only=True, limit=3, by="count", **options)
        assert [rule.count for rule in top] == sorted((r.count for r in real), reverse=True)[:3]


@given(orders.histories(), orders.scopes, orders.workers)
def test_every_read_takes_the_whole_scope(holding, clients, history, scope, on):
    inside = [order for order in history[1] if order.is_in(**scope)]
    data = naive.Data(order.items for order in inside)
    with (
        written(holding, history[0], clients[on]) as shop,
        holding([o.items for o in inside]) as alone,
    ):
        assert counts(shop.mine(min_count=3, **scope)) == data.frequent(min_count=3)
        assert list(shop.items(**scope)) == list(alone.items())
        assert [row.item for row in shop.suggest(["a"], **scope)] == [
            row.item for row in alone.suggest(["a"])
        ]
        exported = shop.export(**scope)
        assert [(row.id, row.attributes) for row in exported] == [
            (o.id, o.attributes) for o in inside
        ]
        assert list(shop.export(limit=2, **scope)) == list(exported[:2])
        store, total = shop.attributes(**scope)
        assert store.values == Counter(filter(None, (order.value("store") for order in inside)))
        totals = [order.value("total") for order in inside if order.value("total")]
        assert (total.count, total.least) == (len(totals), min(totals, default=None))


@given(orders.histories((60, 200)), maybe_scopes, orders.adjust_for)
def test_watches_follow_a_scope_and_confirm_by_e_values(
    holding, client, history, scope, adjust_for
):
    (first, *later), asked = history[0], naive.subsets("abcd", 2, 3)
    options = {"adjust_for": adjust_for, **scope}
    with (
        written(holding, [first], client) as shop,
        shop.watch(asked, **options) as verdicts,
        shop.watch(min_count=5, **scope) as frequent,
    ):
        for write in later:
            revision = write(shop).revision
            for live in (verdicts, frequent):
                next(update for update in live if update.revision == revision)
        data = scoped(history[1], scope)
        assert counts(frequent.current) == naive.Data(data.rows).frequent(min_count=5)
        for row, fresh, x in zip(
            verdicts.current, shop.query(asked, **options), asked, strict=True
        ):
            assert (row.real, row.adjusted_log10_p) == (fresh.real, fresh.adjusted_log10_p)
            tables = ((data.n, data.count(a), data.count(b), row.count) for a, b in naive.splits(x))
            sure = (naive_real.log10_e_value(*table) >= -row.log10_alpha for table in tables)
            assert row.confirmed == (row.real and all(sure))


def test_a_scope_that_counts_back_from_now_slides(shop):
    shop.insert([["a"], ["a"]], times=[datetime.now(UTC) - timedelta(seconds=s) for s in (58, 0)])
    with shop.watch([["a"]], counts_only=True, since=timedelta(minutes=1), interval=0.1) as live:
        next(update for update in live if update.transactions == 1)
        assert live.current[0].count == 1


def test_what_explains_an_itemset_away_is_named(shop):
    rng, others = random.Random(0), [f"other {n}" for n in range(30)]
    rows = [(rng.sample(others, 2), None, "in") for _ in range(2000)]
    rows += [
        ([*rng.sample(others, 20), *(x for x in "ab" if rng.random() < 0.7)], None, "in")
        for _ in range(200)
    ]
    rows += [(["c", "d"], "regular", "in")] * 40
    rows += [([rng.choice("eg"), rng.choice("fh")], None, "out") for _ in range(400)]
    items, customers, places = zip(*rows, strict=True)
    shop.insert(items, customers=customers, attributes=[{"place": place} for place in places])
    asked = [["a", "b"], ["c", "d"], ["e", "f"]]
    assert [row.explained_by for row in shop.query(asked)] == ["basket_size", "customers", None]
    assert shop.query(asked, adjust_for=["place"])[2].explained_by == "attributes"


def test_a_categorical_item_answers_as_an_attribute(shop):
    shop.insert([["Smoker=yes", "class=1"]] * 3 + [["Smoker=no", "class=3"]] * 2, matching="folded")
    assert shop.items(where={"smoker": "YES"}).transactions == 3
    assert shop.items(where_not={"class": cotally.Range(None, 2)}).transactions == 2
    assert shop.attributes()[0].values == {"yes": 3, "no": 2}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"where": {"contry": "FR"}},
            "no attribute 'contry'. It has 'country', 'total', time.hour",
        ),
        ({"adjust_for": ["contry"]}, "no attribute 'contry'"),
        ({"where": {"total": "ten"}}, "'total' holds numbers"),
        ({"where": {"country": cotally.Range(1, 2)}}, "'country' holds texts"),
        ({"where": {"time.hour": 24}}, "from 0 to 23"),
        ({"zone": "Paris"}, "no time zone 'Paris'"),
        ({"adjust": False, "adjust_for": ["country"]}, "can't go with"),
    ],
)
def test_a_mistaken_scope_is_an_error_that_says_why(shop, options, message):
    shop.insert([["a"]], attributes=[{"country": "FR", "total": 1}])
    with pytest.raises(cotally.InvalidArgumentError, match=message):
        shop.query([["a"]], **options)


def test_a_value_that_no_transaction_has_is_named(shop):
    shop.insert([["smoker=yes"]], attributes=[{"country": "FR", "total": 3}])
    scope = {"where": {"smoker": ["yes", "si"], "total": 4}, "where_not": {"country": ["FR", "F"]}}
    assert shop.query([["smoker=yes"]], **scope).unknown_items == ("smoker=si", "country=F")


def test_a_timeline_counts_each_period(shop):
    times = [orders.START + timedelta(days=day) for day in (0, 1, 5, 9, 9)]
    shop.insert([["a", "b"], ["a"], ["b"], ["a", "b"], ["c"]], times=times)
    request = pb.TimelineRequest(dataset=shop.name, buckets=3, scope={"without": ["c"]})
    request.itemsets.extend(pb.TimelineRequest(itemsets=[{"items": "ab"}, {"items": "a"}]).itemsets)
    transport = shop._inner._transport
    reply = transport.start(transport.stub.Timeline, request)
    assert (len(reply.edges), reply.transactions) == (4, [2, 1, 1])
    assert [series.counts for series in reply.itemsets] == [[1, 0, 1], [2, 0, 1]]


def check_published(found, right):
    for row, line in zip(found, right, strict=True):
        assert (row.count, row.real) == (int(line["count"]), line["real"] == "true")
        assert row.adjusted_log10_p == approx(float(line["adjusted_log10_p"]), abs=SLACK)
        for field in ("design_effect", "adjusted_lift"):
            assert getattr(row, field) == approx(float(line[field]), abs=1e-6)


def test_the_published_verdicts_on_groceries_come_back(shared, shop):
    right = [line for line in expected(shared, "adjusted") if line["data"] == "groceries"]
    shop.load(shared / "data/named/groceries.csv")
    check_published(shop.query([line["itemset"].split(" | ") for line in right]), right)
    check_published(shop.discover(), [line for line in right if line["real"] == "true"])


def test_the_published_verdicts_on_online_retail_come_back(shared, shop):
    with gzip.open(shared / "data/named/OnlineRetail.csv.gz") as file:
        lines = pd.read_csv(file, dtype=str, encoding="latin-1")
    by_order = lines[lines.Quantity.astype(int) > 0].groupby("InvoiceNo")
    firsts = by_order.first()
    attributes = [{"Country": country} for country in firsts.Country]
    shop.insert(by_order.StockCode.agg(list), customers=firsts.CustomerID, attributes=attributes)
    for name, adjust_for in (("OnlineRetail", []), ("OnlineRetail by Country", ["Country"])):
        right = [line for line in expected(shared, "adjusted") if line["data"] == name]
        asked = [line["itemset"].split(" | ") for line in right]
        check_published(shop.query(asked, adjust_for=adjust_for), right)
