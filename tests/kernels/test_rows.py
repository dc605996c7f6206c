import random

import numpy as np
from hypothesis import given

from cotally_server.arrays.rows import Rows
from tests import strategies


def as_lists(rows):
    return [rows.row(row).tolist() for row in range(rows.n)]


@given(strategies.seeds)
def test_relabelled_rows_are_sorted_sets(seed):
    """The sizes lie around those at which the way of sorting changes."""
    rng = random.Random(seed)
    items = rng.choice([20, 300, 5000])
    labels = [rng.randrange(-items // 8, items) for _ in range(items)]
    sizes = rng.choices([0, 1, 2, 15, 16, 17, 18, 33, 63, 64, 65, 72, 200], k=rng.randint(0, 30))
    rows = [rng.choices(range(items), k=size) for size in sizes]
    relabelled = Rows.of(rows).relabel(np.array(labels, np.int32))
    right = [sorted({labels[item] for item in row if labels[item] >= 0}) for row in rows]
    assert as_lists(relabelled) == right
    assert as_lists(relabelled.relabel(np.arange(items, dtype=np.int32))) == right
