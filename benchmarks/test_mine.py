"""The searches. The server keeps no live copy, so each round prunes and merges afresh."""

import uuid
from functools import cache, partial

import pytest
from pytest import approx  # noqa: PT013

from benchmarks.peers import programs
from benchmarks.peers.miners import Miners, count_for
from benchmarks.timing import timed

ONE_THRESHOLD = [
    ("retail", 0.001),
    ("retail", 0.0001),
    ("mushroom", 0.1),
    ("chess", 0.6),
    ("connect", 0.9),
    ("kosarak-36k", 0.002),
    ("T40I10D10K", 0.01),
    ("accidents-10k", 0.3),
]
WITH_BETA = [
    ("BMS1", 0.001),
    ("T10I4D100K", 0.001),
    ("T40I10D10K", 0.01),
    ("kosarak-36k", 0.001),
    ("kosarak-36k", 0.01),
    ("mushroom", 0.1),
    ("retail", 0.001),
    ("retail", 0.01),
]
FOR_DISCOVER = "mushroom chess retail connect T10I4D100K T40I10D10K accidents-10k BMS1 kosarak-36k"


@pytest.fixture(scope="module")
def miners(public):
    return cache(lambda name: Miners(public(name)[0]))


@pytest.mark.parametrize(("name", "support"), ONE_THRESHOLD)
@pytest.mark.parametrize("kind", ["all", "closed", "maximal"])
def test_mining_at_one_threshold(race, public, miners, name, support, kind):
    rows, dataset = public(name)
    peers = miners(name).at_one_threshold(count_for(support, len(rows)), kind)
    mine = partial(dataset.mine, min_support=support, kind=kind)
    unread = min(timed(mine).seconds for _ in range(3))
    race(lambda: mine().to_arrow(), peers, target=2, answer=len, unread_ms=1000 * unread)


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_condensed_sets_of_chess_at_30_percent(race, public, miners, kind):
    rows, dataset = public("chess")
    peers = miners("chess").at_one_threshold(count_for(0.3, len(rows)), kind)
    race(
        lambda: dataset.mine(min_support=0.3, kind=kind).to_arrow(),
        peers,
        target=2,
        answer=len,
        rounds=3,
    )


@pytest.mark.parametrize(("name", "support"), WITH_BETA)
def test_mining_with_beta(race, note, public, miners, tmp_path, name, support):
    dataset, mis = public(name)[1], miners(name).minimum_counts(support, 0.5)
    peers = miners(name).with_a_filter(mis) | {
        "SPMF": programs.cfp_growth(tmp_path, miners(name).rows, mis)
    }
    ours, theirs = race(
        lambda: dataset.mine(min_support=support, beta=0.5).to_arrow(), peers, target=2, answer=len
    )
    note(spmf_seconds=theirs["SPMF"], times_spmf=theirs["SPMF"] / ours)


@pytest.mark.parametrize("k", [100, 1000, 10_000, 100_000])
def test_mining_with_ten_times_the_limit(race, public, k):
    """The target is at most twelve times the time."""
    chess = public("chess")[1]
    race(lambda: chess.mine(limit=k), {"ten times": lambda: chess.mine(limit=10 * k)}, paired=True)


@pytest.mark.parametrize("by", ["lift", "leverage", "confidence", "log10_p"])
@pytest.mark.parametrize(
    ("name", "support"), [("mushroom", 0.05), ("chess", 0.5), ("retail", 0.001)]
)
def test_the_ten_best_rules(race, public, name, support, by):
    dataset = public(name)[1]
    race(
        lambda: dataset.rules(min_support=support, limit=10, by=by),
        {"mining": lambda: dataset.mine(min_support=support)},
        target=1 / 3,
        paired=True,
    )


@pytest.mark.parametrize("name", FOR_DISCOVER.split())
def test_discover(race, client, public, miners, tmp_path, name):
    """The peer reads its file and adjusts nothing, so our times for each of those stand beside."""
    source = programs.write_fimi(tmp_path / "rows.dat", miners(name).rows)

    def with_loading():
        fresh = client.dataset(uuid.uuid4().hex)
        seconds = timed(lambda: (fresh.load(source), fresh.discover())).seconds
        fresh.drop()
        return seconds

    unadjusted = [timed(partial(public(name)[1].discover, adjust=False)) for _ in range(3)]
    race(
        public(name)[1].discover,
        dict([programs.opus_miner(source)]),
        target=5,
        answer=lambda _: approx(unadjusted[0].result[0].leverage, abs=2e-6),
        unadjusted_ms=1000 * sorted(each.seconds for each in unadjusted)[1],
        with_loading_ms=1000 * sorted(with_loading() for _ in range(3))[1],
    )
