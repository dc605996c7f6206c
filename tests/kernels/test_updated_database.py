import random

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.rows import Rows
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.spans import plane_of, run_of
from cotally_server.mining.growth.updated import LiveDatabase, UpdatedDatabase
from cotally_server.mining.ranking import Ranking, labels_for
from tests import strategies

LABELS = 40


def ranked(order):
    items = np.array(order, np.int32)
    return labels_for(items, LABELS), Ranking(*[items] * 6, 0)


def afresh(bag, order):
    ranks, ranking = ranked(order)
    return Database(bag.rows.relabel(ranks), bag.weights.copy(), ranking)


def contents(database, whole):
    """The transactions, and by rank the runs that its spans stand for."""
    rows, (starts, spans) = database.rows, database.spans_by_item(whole)
    runs = []
    for span in spans.tolist():
        start, size = run_of.py_func(span)
        runs.append((rows.items[start : start + size].tolist(), plane_of.py_func(span)))
    held = sorted(rows.row(row).tolist() for row in np.arange(rows.n).repeat(database.weights))
    return held, [sorted(runs[starts[rank] : starts[rank + 1]]) for rank in range(database.items)]


@given(strategies.seeds, st.booleans())
def test_an_updated_database_equals_one_made_afresh(seed, whole):
    rng, bag = random.Random(seed), RowBag()

    def some_rows(n):
        return [sorted(rng.sample(range(LABELS), rng.randint(0, 4))) for _ in range(n)]

    held, order = some_rows(400), rng.sample(range(LABELS), LABELS)
    bag.add(Rows.of(held))
    live, updates = LiveDatabase(afresh(bag, order[:35]), ranked(order[:35])[0]), 0
    live.database.spans_by_item(whole)
    for _ in range(8):
        bag.add(Rows.of(added := some_rows(rng.randint(0, 6))))
        held += added
        bag.add(Rows.of([held.pop(rng.randrange(len(held))) for _ in range(rng.randint(0, 6))]), -1)
        at = rng.randrange(LABELS)
        order.insert(at + rng.randint(0, 5), order.pop(at))
        frequent = order[: rng.choice([35, 35, 36])]
        live = live.update(bag.rows, bag.weights, *ranked(frequent))
        updates += isinstance(live.database, UpdatedDatabase)
        assert contents(live.database, whole) == contents(afresh(bag, frequent), whole)
    assert updates
