import pickle
import random

import numpy as np
import pytest

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.mining.leaderboard import _SMALL_BOARD, Leaderboard

ITEMS = 300


def results(n, scores, seed):
    """Distinct itemsets, each as (score, count, items), with many ties."""
    generator = random.Random(seed)
    itemsets = {
        frozenset(generator.sample(range(ITEMS), generator.randint(1, 5))) for _ in range(n)
    }
    return [(generator.randrange(scores), generator.randrange(3), [*each]) for each in itemsets]


def filled(board, rows, piece=97):
    """The board after each piece."""
    for start in range(0, len(rows), piece):
        scores, counts, itemsets = zip(*rows[start : start + piece], strict=True)
        table = Table(
            items=Rows.of(itemsets), count=np.array(counts), score=np.array(scores, float)
        )
        yield (board := board.add(table))


@pytest.mark.parametrize("scores", [1, 20, 10**6])
@pytest.mark.parametrize("k", [1, 50, 3000, 10**5])
def test_it_keeps_what_sorting_everything_would(k, scores):
    order = np.random.default_rng(k).permutation(ITEMS).astype(np.int32)
    rows = results(12_000, scores, seed=k)
    best = sorted(rows, key=lambda r: (-r[0], -r[1], len(r[2]), sorted(order[r[2]])))[:k]
    last = best[-1][0], best[-1][1], len(best[-1][2])

    boards = list(filled(Leaderboard(k, order), rows))
    found = boards[-1].table["items"]
    assert [found.row(row).tolist() for row in range(found.n)] == [row[2] for row in best]
    assert boards[-1].settled().bar == (last if k <= len(rows) else None)
    assert [bool(board.bar) for board in boards[:-1]] == [
        97 * n >= k for n in range(1, len(boards))
    ]

    # A worker goes on from the scores alone, and never raises the bar above the true one.
    *_, workers = filled(boards[49].scores(), rows[50 * 97 :])
    if bar := workers.settled().bar:
        assert (bar.score, bar.count_, -bar.size) <= (last[0], last[1], -last[2])
        assert bar == last or k > _SMALL_BOARD


def test_the_work_for_a_row_does_not_grow_with_k(monkeypatch):
    copied, concatenate = [], Table.concatenate

    def counting(tables):
        copied.append(sum(table.n for table in tables))
        return concatenate(tables)

    def work(k):
        copied.clear()
        rising = [(score, 1, [score % ITEMS]) for score in range(3 * k)]
        *_, board = filled(Leaderboard(k, np.arange(ITEMS, dtype=np.int32)), rising, piece=500)
        assert len(pickle.dumps(board.scores())) < 1000
        return sum(copied)

    monkeypatch.setattr(Table, "concatenate", counting)
    assert work(100_000) <= 12 * work(10_000)
