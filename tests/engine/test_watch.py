import random
import threading
from dataclasses import astuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cotally
from tests import naive, strategies
from tests.engine.checks import counts, write
from tests.public_data import fimi_rows


class Follower:
    """Checks that each update is exactly the difference between two results."""

    def __init__(self, live):
        self.live, self.held, self.revision = live, {}, -1

    def advance(self):
        update = next(self.live)
        entered, left, changed = map(counts, (update.entered, update.left, update.changed))
        assert update.revision > self.revision
        assert left.items() <= self.held.items()
        self.held = {x: count for x, count in self.held.items() if x not in left}
        assert self.held.keys().isdisjoint(entered)
        assert all(self.held[x] != count for x, count in changed.items())
        self.held |= entered | changed
        self.revision = update.revision
        assert counts(self.live.current) == self.held

    def reach(self, revision):
        while self.revision < revision:
            self.advance()
        return self.held


@st.composite
def trickles(draw):
    """A load and then small writes that drift from it, as the margin is made for."""
    rng = random.Random(draw(strategies.seeds))
    rows, later = strategies.baskets(rng, 600), strategies.baskets(rng, 20, [*"abcdef", "x", "y"])
    history = [("insert", rows)]
    for _ in range(14):
        some = rng.choices(rng.choice([rows, later, later]), k=rng.choice([1, 3, 8, 70]))
        history.append(("insert", some) if rng.random() < 0.65 else ("delete", some, 1))
    return history


@settings(max_examples=2 * settings().max_examples)
@given(
    strategies.histories() | trickles(),
    strategies.thresholds,
    st.just({}) | strategies.constraints,
    st.just({}) | strategies.some_of(kind=strategies.kinds, limit=st.integers(1, 20)),
    st.just({}) | strategies.scopes,
)
def test_a_watch_equals_fresh_mining_at_every_revision(
    holding, history, thresholds, constraints, choice, scope
):
    options = thresholds | constraints | choice
    with holding([]) as shop, shop.watch(**options, **scope) as live:
        follower = Follower(live)
        for done, step in enumerate(history, 1):
            revision = write(shop, step).revision
            data = naive.Data(naive.replay(history[:done]), **scope)
            assert follower.reach(revision) == dict(data.mine(**options))
            assert live.current.transactions == data.n


@given(strategies.histories(), strategies.itemsets, st.booleans(), st.just({}) | strategies.scopes)
def test_watched_verdicts_equal_a_fresh_query(holding, history, asked, negative, scope):
    with holding([]) as shop, shop.watch(itemsets=asked, negative=negative, **scope) as live:
        for step in history:
            revision = write(shop, step).revision
            while next(live).revision < revision:
                pass
            fresh = shop.query(asked, negative=negative, **scope)
            assert [astuple(row)[:-2] for row in live.current] == list(map(astuple, fresh))


def test_a_watcher_that_races_a_writer_is_right_at_each_revision_that_it_reports(shop):
    rng = random.Random(3)
    rows, options = strategies.baskets(rng, 2000), {"min_support": 0.03, "beta": 0.1}
    for first in range(0, 900, 150):
        rows += strategies.baskets(rng, 150, [*"abcde", f"x{first}", f"y{first}"])
    shop.set_window(max_transactions=2000)
    base = shop.insert(rows[:2000]).revision
    writer = threading.Thread(
        target=lambda: [shop.insert(rows[n : n + 5]) for n in range(2000, 2900, 5)]
    )
    with shop.watch(**options) as live:
        follower, seen = Follower(live), {}
        writer.start()
        while follower.revision < base + 180:
            follower.advance()
            seen[follower.revision - base] = follower.held
    writer.join()
    for writes in sorted(seen)[:: len(seen) // 25 + 1]:
        assert seen[writes] == naive.Data(rows[5 * writes : 2000 + 5 * writes]).frequent(**options)


def test_a_watch_on_retail_follows_additions_new_items_and_deletions(shared, shop):
    rows, options = fimi_rows(shared, "retail"), {"min_support": 0.001, "beta": 0.5}
    shop.insert(rows[:80000])
    renamed = [[f"{item}'" if int(item) % 3 else item for item in row] for row in rows[:900]]
    steps = [
        ("insert", rows[n : n + size]) for n, size in ((80000, 10), (80010, 90), (80100, 2000))
    ]
    with shop.watch(**options) as live:
        follower = Follower(live)
        for step in (
            *steps,
            ("insert", renamed),
            ("delete", rows[:800], 1),
            ("delete", rows[800:30000], 1),
        ):
            assert follower.reach(write(shop, step).revision) == counts(shop.mine(**options))


def test_a_name_that_takes_anothers_id_is_another_item(shop):
    shop.insert([["old", "kept"]], ids=["only"])
    with shop.watch(min_count=1) as live:
        follower = Follower(live)
        for name in ("new", "newer", "old"):
            shop.delete(ids=["only"])
            found = follower.reach(shop.insert([[name, "kept"]], ids=["only"]).revision)
            assert found == dict.fromkeys(naive.subsets([name, "kept"], 1), 1)


def test_a_result_that_explodes_ends_the_watch(shop):
    shop.insert([["a"]])
    with shop.watch(min_support=0.01) as live:
        next(live)
        shop.insert([range(40)])
        with pytest.raises(cotally.LimitExceededError, match=r"min_count.*max_size"):
            next(live)


def test_dropping_the_dataset_ends_the_watch(shop):
    shop.insert([["a"]])
    with shop.watch(min_count=1) as live:
        next(live)
        shop.drop()
        with pytest.raises(cotally.DatasetNotFoundError):
            next(live)
