from collections import Counter
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from itertools import combinations, compress
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.stats import hypergeom

import cotally
from cotally_server.stats.cut_points import cut_points
from tests import naive_real, planted
from tests.engine import orders

MEASURES = "support versus_support rate baseline_rate lift leverage log10_p"
ERRORS = {"where": {"status": "error"}}
first_groups = st.sampled_from(
    [{"where": {"store": "x"}}, {"within": ["a"]}, {"without": ["b"]}, {"where": {"total": 7}}]
)


@settings(max_examples=2 * settings().max_examples)
@given(
    orders.histories((5, 200, 400), list("abcdef")),
    first_groups,
    st.just({}) | orders.scopes.map(lambda scope: scope | {"zone": None}),
    st.sampled_from([1, 4, 100]),
    st.sampled_from(["leverage", "lift"]),
    st.integers(1, 3),
    st.booleans(),
    st.sampled_from([[], [], ["time.month"]]),
    orders.workers,
)
def test_compare_equals_brute_force(
    holding, clients, history, scope, versus, k, by, max_size, negative, adjust_for, on
):
    options = {"max_size": max_size, "negative": negative, "adjust_for": adjust_for}
    with orders.written(holding, history[0], clients[on]) as shop:
        right = naive_real.compare(history[1], scope, versus, k, by, Fraction(9, 10), **options)
        options |= {"alpha": 0.9, "versus": cotally.Scope(**versus), **scope}
        found = []
        with suppress(cotally.InvalidArgumentError) if adjust_for and not right else nullcontext():
            found = shop.compare(k, by, **options)
    assert [
        (set(r.conditions), r.count, r.versus_count, set(map(frozenset, r.owed_to))) for r in found
    ] == [(r.conditions, r.count, r.versus_count, r.owed_to) for r in right]
    for row, theirs in zip(found, right, strict=True):
        for measure in MEASURES.split():
            assert getattr(row, measure) == approx(float(getattr(theirs, measure)))


def differences_by_scipy(rows, max_size):
    """Of the rows with "bad" from the rest: their counts, by the definition."""
    first, both = Counter(), Counter()
    for row in rows:
        items = sorted(row - {"bad"})
        subsets = [each for size in range(max_size + 1) for each in combinations(items, size)]
        both.update(subsets)
        first.update(subsets * ("bad" in row))
    conditions, found = sum(len(each) == 1 for each in both), {}
    for size in range(1, max_size + 1):
        sets = [each for each in first if len(each) == size and first[each] > 2]
        met, count = np.array([(both[each], first[each]) for each in sets]).T
        passes = np.ones(len(sets), bool)
        for rests in (
            [()] * len(sets),
            *zip(*(combinations(s, size - 1) for s in sets), strict=True),
        ):
            n, marked = np.array([(both[each], first[each]) for each in rests]).T
            passes &= hypergeom.sf(count - 1, n, marked, met) <= 0.05 / 2**size / comb(
                conditions, size
            )
        found |= {frozenset(s): (first[s], both[s] - first[s]) for s in compress(sets, passes)}
    return found


@pytest.mark.parametrize(("items", "size"), [(24, 5), (900, 4)], ids=["dense", "sparse"])
def test_a_small_group_among_many_equals_scipy(shop, items, size):
    """Large enough that the second group is counted a part at a time."""
    rng, causes = np.random.default_rng(items), [{"0", "1", "2"}, {"3", "4"}, {"9"}]
    drawn = (items ** rng.random((70_000, size))).astype(int) - 1
    rows = [set(map(str, row)) for row in drawn.tolist()]
    for row, chance in zip(rows, rng.random(len(rows)), strict=True):
        row.update(["bad"] * int(chance < (0.6 if any(c <= row for c in causes) else 0.05)))
    shop.insert(rows)
    right = differences_by_scipy(rows, 3)
    assert right.keys() >= set(map(frozenset, causes))
    every = shop.compare(1000, within=["bad"], max_size=3, adjust=False)
    assert {frozenset(r.conditions): (r.count, r.versus_count) for r in every} == right
    for by in ("leverage", "lift"):
        best = shop.compare(3, by, within=["bad"], max_size=3, adjust=False)
        assert best.column(by).tolist() == sorted(every.column(by))[:-4:-1]


def test_adjusting_for_what_tells_the_groups_apart_is_refused(shop):
    planted.insert(shop, planted.events(2000, planted.CAUSES, seed=0))
    with pytest.raises(cotally.InvalidArgumentError, match="tells the groups apart"):
        shop.compare(where={"status": "error"}, adjust_for=["status"])


@pytest.mark.parametrize("causes", range(4))
def test_the_rows_that_are_not_owed_are_the_planted_causes(shop, causes):
    planted.insert(shop, planted.events(30_000, planted.CAUSES[:causes], seed=causes))
    found = shop.compare(100, **ERRORS)
    assert planted.finds_just(found, planted.CAUSES[:causes])
    for row in found[:5]:
        assert shop.items(scope=found.scope(row)).transactions == row.count + row.versus_count


@pytest.mark.parametrize("scale", [1e-7, 1, 1e12])
def test_cut_points_are_round_and_divide_evenly(scale):
    values = np.sort(np.random.default_rng(0).lognormal(5, 1, 10_000) - 100) * scale
    cuts = cut_points(values, np.ones(len(values), int))
    assert len(cuts) == 21
    assert 0 in cuts
    assert all(float(f"{cut:.2g}") == cut or float(f"{cut:.3g}") == cut for cut in cuts)
    assert np.diff(values.searchsorted(cuts)).max() <= 1000


def test_only_listed_attributes_are_conditions_and_time_only_if_listed(shop):
    times = [datetime(2024, 1, 1, 3 if n % 2 else 15, tzinfo=UTC) for n in range(200)]
    rows = [{"status": "error" if n % 2 else "ok", "host": "ab"[n % 2]} for n in range(200)]
    shop.insert([["x"] * (n % 2) for n in range(200)], times=times, attributes=rows)

    def found(**options):
        return {row.conditions for row in shop.compare(**ERRORS, **options)}

    assert found() == {("host=b",), ("x",)}
    assert found(excluding=["x", "host"]) == set()
    assert found(excluding=["x", "host=b"]) == set()
    assert not shop.compare(**ERRORS, excluding=["host=b"]).unknown_items
    assert found(attributes=["time.hour"], zone="Europe/Paris") == {("time.hour<16",), ("x",)}


def test_an_item_and_an_attribute_with_one_text_are_one_condition(shop):
    shop.insert([["os=a", "bad"]] * 30 + [["os=b", "fine"]] * 60)
    shop.insert([["bad", "more"]] * 30, attributes=[{"os": "a"}] * 30)
    (row,) = found = shop.compare(1, within=["bad"])
    assert (row.conditions, row.count) == (("os=a",), 60)
    assert len(shop.export(scope=found.scope(row))) == 60


def test_a_comparison_needs_a_first_group(shop):
    shop.insert([["a"]])
    with pytest.raises(cotally.InvalidArgumentError, match="first group"):
        shop.compare()


def reach(live, revision, seen):
    for update in live:
        seen += [(change, row) for change in ("entered", "left") for row in getattr(update, change)]
        if update.revision >= revision:
            return


def test_a_lasting_fault_is_reported_once_and_leaves_when_it_ends(shop):
    """At this size it is near its level, so that fresh searches differ from one to the next."""
    cause, seen, polled = planted.CAUSES[0], [], set()
    shop.set_window(max_transactions=3000)
    planted.insert(shop, planted.events(3000, [], seed=0))
    with shop.watch_compare(**ERRORS, interval=0.1) as live:
        for turn in range(1, 25):
            revision = planted.insert(shop, planted.events(1000, [cause], turn)).revision
            reach(live, revision, seen)
            polled |= {row.conditions for row in shop.compare(**ERRORS) if not row.owed_to}
        assert len(polled) > 1
        assert [set(row.conditions) for row in live.current] == [cause]
        assert [(change, set(row.conditions) <= cause) for change, row in seen] == [
            ("entered", True)
        ]
        reach(live, planted.insert(shop, planted.events(3000, [], seed=99)).revision, seen)
        assert [change for change, _ in seen] == ["entered", "left"]


def test_a_second_fault_is_reported_beside_the_first(shop):
    seen = []
    planted.insert(shop, planted.events(20_000, planted.CAUSES[:1], seed=0))
    with shop.watch_compare(**ERRORS, interval=0.1) as live:
        more = planted.events(20_000, planted.CAUSES[:2], seed=1)
        reach(live, planted.insert(shop, more).revision, seen)
    assert [set(row.conditions) for _, row in seen] == planted.CAUSES[:2]


def test_a_comparison_of_periods_slides_with_the_clock(shop):
    now = datetime.now(UTC)
    shop.insert([["old"]] * 50, times=[now - timedelta(hours=1)] * 50)
    shop.insert([["new"]] * 50, times=[now - timedelta(seconds=57)] * 50)
    with shop.watch_compare(since=timedelta(minutes=1), interval=0.1) as live:
        first, later = next(live), next(update for update in live if len(update.left))
    assert [row.conditions for row in (*first.entered, *later.left)] == [("new",)] * 2
    assert (first.revision, later.groups.transactions) == (later.revision, 0)


def test_a_watched_discovery_enters_once_and_leaves_when_it_ends(shop):
    others, seen = [[f"x{n % 7}", f"y{n % 11}"] for n in range(770)], []
    shop.insert(others)
    with shop.watch_discover(interval=0.1) as live:
        for _ in range(3):
            reach(live, shop.insert([["gin", "tonic"]] * 20).revision, seen)
        assert [(row.items, row.count) for row in live.current] == [(("gin", "tonic"), 60)]
        reach(live, shop.delete([["gin", "tonic"]], None).revision, seen)
    assert [change for change, row in seen if "gin" in row.items] == ["entered", "left"]
