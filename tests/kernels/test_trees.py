import random
from collections import Counter

import numpy as np
from hypothesis import given

from cotally_server.arrays import bitmaps
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.trees.details import NO_DETAILS
from cotally_server.trees.intersect import count_on_index
from cotally_server.trees.meit import Meit
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch, QueryTree
from cotally_server.trees.shard import Entries, Shard
from cotally_server.trees.walk import count_by_walk
from tests import naive, strategies

IDS = {name: n for n, name in enumerate([*strategies.ITEMS, "z", *(f"new{n}" for n in range(40))])}


def as_rows(rows):
    return Rows.of([sorted({IDS[item] for item in row}) for row in rows])


def write(shard, rows=(), first_serial=0, times=None, gone=(), more=False):
    serials = np.arange(first_serial, first_serial + len(rows))
    times = serials if times is None else np.array(times)
    added = Entries(Rows.of(rows), serials, times, np.zeros(len(rows), np.bool_), NO_DETAILS)
    shard.write(added, np.array([*gone], np.int64), more)


def shape(meit):
    """Each node as the labels from the root down to it, with its counts."""
    nodes, labels = meit.nodes, meit.labels.tolist()

    def path(node):
        start, size, parent = (int(nodes[node][field]) for field in ("start", "size", "parent"))
        return (*path(parent), tuple(labels[start : start + size])) if node else ()

    live = [0, *np.flatnonzero(nodes["count"])]
    return {path(node): (int(nodes[node]["count"]), int(nodes[node]["own"])) for node in live}


def naive_shape(rows, above=()):
    """A trie in which no node has a single child and no row of its own."""
    found = {above: (len(rows), rows.count(()))}
    for first in {row[0] for row in rows if row}:
        below = [row for row in rows if row[:1] == (first,)]
        size = next(
            n
            for n in range(1, 99)
            if len({row[: n + 1] for row in below}) > 1 or len(below[0]) == n
        )
        found |= naive_shape([row[size:] for row in below], (*above, below[0][:size]))
    return found


@given(strategies.histories(steps=20))
def test_the_meit_has_the_shape_of_a_fresh_build_after_any_history(history):
    meit = Meit()
    for done, (kind, rows, *limit) in enumerate(history, 1):
        before, after = naive.replay(history[: done - 1]), naive.replay(history[:done])
        if kind == "insert":
            meit.insert(as_rows(rows))
        else:
            limits = np.full(1, limit[0] or 2**31 - 1, np.int32)
            removed = sum(meit.delete(meit.find(as_rows([row])), limits)[0] for row in rows)
            assert removed == len(before) - len(after)
    fresh = Meit()
    fresh.insert(as_rows(after))
    assert shape(meit) == shape(fresh)
    assert shape(meit) == naive_shape([tuple(sorted(map(IDS.get, row))) for row in after])
    assert meit.occurrences == sum(map(len, after))


def wanted_subsets(itemset, spare):
    if spare == EVERY_SUBSET:
        positions = list(enumerate(itemset))
        return [
            {x for at, x in positions if not slot >> at & 1} for slot in range(2 ** len(itemset))
        ]
    return [set(itemset), *(set(itemset) - {item} for item in itemset[::-1][:spare])]


@given(strategies.seeds)
def test_both_ways_of_counting_agree_with_the_definition(seed):
    """Items range from nearly everywhere to rare, so that bitmaps meet lists in every order."""
    rng, shard, held, serial = random.Random(seed), Shard(), {}, 0
    weights = [1 / (rank + 1) ** 1.5 for rank in range(60)]
    for _ in range(rng.randint(1, 6)):
        n = rng.choice([1, 30, 600, 3000])
        rows = [sorted(set(rng.choices(range(60), weights, k=rng.randint(0, 9)))) for _ in range(n)]
        serials = np.arange(serial, serial := serial + n)
        write(shard, rows, serials[0])
        held |= zip(serials.tolist(), map(frozenset, rows), strict=True)
        gone = rng.sample(sorted(held), int(len(held) * rng.choice([0, 0.1, 0.6])))
        write(shard, gone=gone[::2], more=True)
        write(shard, gone=gone[1::2])
        for each in gone:
            del held[each]

    order = rng.sample(range(62), 62)
    asked = [
        {*rng.choice([*held.values(), ()]), *rng.sample(order, rng.randint(0, 1))}
        for _ in range(20)
    ]
    asked = [sorted(itemset, key=order.index)[:6] for itemset in asked]
    spare = [rng.choice([EVERY_SUBSET, EVERY_SUBSET, 0, 1, 9]) for _ in asked]
    subsets = [
        subset for each in zip(asked, spare, strict=True) for subset in wanted_subsets(*each)
    ]
    distinct = Counter(held.values()).items()
    right = [sum(times for row, times in distinct if row >= subset) for subset in subsets]

    batch = Batch.of(Rows.of(asked), np.array(spare, np.int32))
    merged, apart = (QueryTree.of(batch, Cancel(), merge) for merge in (True, False))
    assert len(set(merged.node_of_slot)) == len(set(map(frozenset, subsets)))
    for tree in (merged, apart):
        assert tree.by_slot(count_by_walk(shard.meit, tree, Cancel())).tolist() == right
    for tree in (merged, apart, *(QueryTree.of(batch, Cancel(), m, False) for m in (True, False))):
        assert count_on_index(shard.index, shard.version().alive, tree, Cancel()).tolist() == right


@given(strategies.seeds)
def test_of_equal_rows_the_most_senior_are_selected(seed):
    rng, shard, held = random.Random(seed), Shard(), {}
    serial = rng.choice([0, 2**32 - 150])
    shuffled_from = serial + rng.choice([0, 100, 10**6])
    for _ in range(30):
        rows = [tuple(range(rng.randint(0, 3))) for _ in range(rng.choice([1, 3, 40]))]
        serials = np.arange(serial, serial := serial + len(rows))
        seniority = [s // 2 if s < shuffled_from else rng.randrange(99) for s in serials.tolist()]
        write(shard, rows, serials[0], seniority)
        held |= zip(serials.tolist(), zip(rows, seniority, strict=True), strict=True)

        row, limit = tuple(range(rng.randint(0, 3))), rng.choice([1, 2, 30])
        equal = sorted((s for s in held if held[s][0] == row), key=lambda s: held[s][1])
        selected = shard.select(Rows.of([row]), np.array([limit]))
        assert sorted(selected.serials) == sorted(equal[:limit])
        gone = {*equal[: limit * rng.randint(0, 1)], *rng.sample(sorted(held), len(held) // 9)}
        write(shard, gone=gone)
        held = {s: held[s] for s in held if s not in gone}


@given(strategies.seeds)
def test_a_version_stays_as_it_was_through_any_later_writes(seed):
    rng, shard, held, serial, versions = random.Random(seed), Shard(), {}, 0, []
    for _ in range(25):
        n = rng.choice([0, 1, 5, 5, 300])
        rows = [tuple(sorted(rng.sample(range(12), rng.randint(0, 5)))) for _ in range(n)]
        held |= enumerate(rows, serial)
        gone = rng.sample(sorted(held), int(len(held) * rng.choice([0, 0.02, 0.02, 0.7])))
        write(shard, rows, serial, gone=gone)
        held, serial = {s: held[s] for s in held.keys() - gone}, serial + n
        versions.append((shard.version(), [held[s] for s in sorted(held)]))

    def listed(rows):
        return [tuple(rows.row(at).tolist()) for at in range(rows.n)]

    pairs = [sorted(rng.sample(range(12), 2)) for _ in range(8)]
    labels = np.array([rng.choice([-1, item]) for item in range(12)], np.int32)
    for version, rows in versions:
        tids = bitmaps.members(version.alive)
        assert listed(version.rows(tids)) == rows
        assert version.sizes[tids].tolist() == list(map(len, rows))
        counts = version.count(Batch.of(Rows.of(pairs), 0), None, Cancel())
        assert counts.tolist() == [sum({*pair} <= {*row} for row in rows) for pair in pairs]
        kept, pruned = (
            [tuple(x for x in row if labels[x] >= 0) for row in rows],
            version.pruned(None, labels),
        )
        assert listed(pruned.rows_at(version.nodes[tids])) == kept
        merged, weights = pruned.rows()
        assert sorted(listed(merged.take(np.repeat(np.arange(merged.n), weights)))) == sorted(kept)
