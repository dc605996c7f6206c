import random
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.driver import Growth
from cotally_server.mining.growth.work import Search
from cotally_server.mining.ranking import Constraints, Kind, Ranking
from tests import strategies


def naive(rows, weights, least, kind):
    counts = Counter()
    for row, weight in zip(rows, weights, strict=True):
        for size in range(1, len(row) + 1):
            counts.update(dict.fromkeys(combinations(row, size), weight))
    found = {itemset: count for itemset, count in counts.items() if count >= least}
    for itemset, count in list(found.items()) * (kind != Kind.ALL):
        for subset in combinations(itemset, len(itemset) - 1):
            if kind == Kind.MAXIMAL or counts[subset] == count:
                found.pop(subset, None)
    return found


@pytest.mark.parametrize("kind", [Kind.ALL, Kind.CLOSED, Kind.MAXIMAL])
@settings(max_examples=15)
@given(strategies.seeds)
def test_every_way_of_drawing_an_anchors_rows_finds_the_same(kind, seed):
    """Few items make bitmaps that anchors share. Of many, common ones draw every rank, and rare
    ones tally first. Weights spread the rows over planes.
    """
    rng = random.Random(seed)
    items = rng.choice([8, 60, 600])
    popularity = [1 / (rank + 1) for rank in range(items)]
    rows = [
        sorted({*rng.choices(range(items), popularity, k=rng.randint(0, 6))}) for _ in range(900)
    ]
    weights = rng.choices([0, 1, 1, 1, 2, 7, rng.choice([1, 1000])], k=len(rows))
    least = rng.choice([1, 4, 30])
    counts = np.bincount(
        np.concatenate(rows).astype(int), np.repeat(weights, [*map(len, rows)]), items
    )
    ranks, thresholds = np.arange(items, dtype=np.int32), np.full(items, least, np.int32)
    ranking = Ranking(
        ranks, counts.astype(np.int32), thresholds, ranks, ranks, ranks[counts >= least], 0
    )

    growth, found = (
        Growth(Database(Rows.of(rows), np.array(weights, np.int32), ranking), ranking),
        [],
    )
    for anchors in np.array_split(ranking.rarest_first, 3):
        for table in growth.run(Search.of(kind, Constraints()), anchors, Cancel()):
            itemsets = table["items"].take(slice(None))
            found += [
                (tuple(sorted(itemsets.row(n))), count) for n, count in enumerate(table["count"])
            ]
    assert sorted(found) == sorted(naive(rows, weights, least, kind).items())
