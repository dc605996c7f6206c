import random

import numpy as np
import pytest
from hypothesis import given

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.rows import Rows
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.mis_tree import MisTree
from cotally_server.mining.growth.spans import plane_of, run_of
from cotally_server.mining.ranking import Ranking, labels_for
from tests import strategies

LABELS = 40


def ranked(order):
    items = np.array(order, np.int32)
    return labels_for(items, LABELS), Ranking(*[items] * 6, 0)


def afresh(bag, order):
    ranks, ranking = ranked(order)
    return Database(bag.rows.relabel(ranks), bag.weights.copy(), ranking)


def contents(database, whole, ranks):
    """The transactions, and by rank the runs that its spans stand for, without the later ranks."""
    rows, (starts, stops, spans) = database.rows, database.spans_by_item(whole)

    def runs(rank):
        for span in spans[starts[rank] : stops[rank]].tolist():
            start, size = run_of.py_func(span)
            if run := [item for item in rows.items[start : start + size].tolist() if item < ranks]:
                yield from [run] * 2 ** plane_of.py_func(span)

    held = (rows.row(row).tolist() for row in np.arange(rows.n).repeat(database.weights))
    transactions = sorted([item for item in row if item < ranks] for row in held)
    return transactions, [sorted(runs(rank)) for rank in range(ranks)]


def some_rows(rng, n):
    return [sorted(rng.sample(range(LABELS), rng.randint(0, 4))) for _ in range(n)]


def write(tree, rows, sign):
    tree.add(Rows.of(rows), np.full(len(rows), sign, np.int32))


@given(strategies.seeds)
def test_an_updated_tree_equals_a_copy_made_afresh(seed):
    rng, bag = random.Random(seed), RowBag()
    held, order, whole = some_rows(rng, 400), rng.sample(range(LABELS), LABELS), False
    bag.add(Rows.of(held))
    tree = MisTree(bag)
    for _ in range(12):
        frequent, whole = order[: rng.choice([35, 35, 36, 20])], whole ^ (rng.random() < 0.2)
        live, fresh = tree.in_order(*ranked(frequent)), afresh(bag, frequent)
        if rng.random() < 0.8:
            assert contents(live, whole, len(frequent)) == contents(fresh, whole, len(frequent))
            counts = live.index.item_counts(live.index.everything())[: len(frequent)]
            assert counts.tolist() == [sum(item in row for row in held) for item in frequent]
        most = rng.choice([0, 6, 6, 6, 300])
        write(tree, added := some_rows(rng, rng.randint(0, most)), 1)
        held += added
        gone = rng.randint(0, min(most, len(held)))
        write(tree, [held.pop(rng.randrange(len(held))) for _ in range(gone)], -1)
        at = rng.randrange(LABELS)
        order.insert(at + rng.randint(0, 5), order.pop(at))


@pytest.mark.parametrize(("moved", "in_place"), [(3, True), (LABELS, False)])
def test_it_is_updated_in_place_unless_the_order_is_far_off(moved, in_place):
    rng, bag, order = random.Random(0), RowBag(), list(range(LABELS))
    bag.add(Rows.of([sorted(rng.sample(order, 20)) for _ in range(100)]))
    tree = MisTree(bag)
    before = tree.in_order(*ranked(order)).spans_by_item(False)
    write(tree, some_rows(rng, 3), 1)
    order[:moved] = order[:moved][::-1]
    after = tree.in_order(*ranked(order))
    assert (after.spans_by_item(False).spans is before.spans) == in_place
    assert contents(after, False, LABELS) == contents(afresh(bag, order), False, LABELS)
