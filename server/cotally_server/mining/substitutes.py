"""The pairs that avoid each other most."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.jit import kernel, prefetch
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, Int32Array, offsets
from cotally_server.mining.discover import Goal
from cotally_server.mining.growth.spans import ROWS_AHEAD, Spans, plane_of, run_of
from cotally_server.mining.ranking import Ranking
from cotally_server.mining.task import Assignment
from cotally_server.stats.fisher import passing

_PAIRS_IN_A_PIECE = 2**15


@dataclass(frozen=True)
class FindSubstitutes:
    goal: Goal

    def run(self, job: Assignment) -> Iterator[Table]:
        goal, database, ranking, board = self.goal, job.database, job.ranking, job.board
        assert board is not None
        adjuster = job.counter.adjuster(goal.strata)
        partners = self._partners(job.anchors, ranking, goal.least_score(board))
        searched, partners = job.anchors[partners > 0], partners[partners > 0]
        for piece in pieces(offsets(partners), _PAIRS_IN_A_PIECE):
            job.cancel.check()
            starts = offsets(partners[piece])
            together = Rows(starts, np.zeros(starts[-1], np.int32))
            spans = database.spans_by_item(whole=False)
            _count_pairs(database.rows.items, spans, searched[piece], together)
            anchors = searched[piece].repeat(partners[piece])
            others = np.arange(len(anchors)) - starts[:-1].repeat(partners[piece])
            a, b, both = ranking.counts[anchors], ranking.counts[others], together.items
            scoring = -goal.score(a, b, both) >= goal.least_score(board)
            # Too few with A and B is too many with A and without B.
            level = np.broadcast_to(goal.log10_levels[2], len(a))
            hopeful = np.flatnonzero(passing(scoring, level, goal.n, a, goal.n - b, a - both))
            if len(hopeful):
                pairs = Rows.of_matrix(np.column_stack((anchors[hopeful], others[hopeful])))
                found = board.contenders(goal.qualify(pairs, ranking.name_keys, adjuster))
                board = board.add(found)
                yield found

    def _partners(self, anchors: Int32Array, ranking: Ranking, score: float) -> Int32Array:
        """How many of the first ranks each anchor has to be counted with."""
        if ranking.required:  # the required one, or the first of two required with the second
            return np.where((anchors == 1) | (ranking.required == 1), np.minimum(anchors, 1), 0)
        # Counts fall with rank, and a rarer partner is harder to avoid.
        a, low, high = ranking.counts[anchors], np.zeros_like(anchors), anchors
        while (low < high).any():
            middle = (low + high) // 2
            b = ranking.counts[middle]
            will_do = can_avoid(self.goal, a, b) & (-self.goal.score(a, b, a * 0) >= score)
            will_do &= low < high
            low, high = np.where(will_do, middle + 1, low), np.where(will_do, high, middle)
        return low


def can_avoid(goal: Goal, a: AnyArray, b: AnyArray) -> AnyArray:
    """Whether two items with these counts could be a significant negative pair.

    The chance of no overlap is at least (1 − a / (N − b + 1))^b.
    """
    with np.errstate(divide="ignore"):
        log10_p = b * np.log10(np.maximum(1 - a / (goal.n + 1.0 - b), 0))
    possible: AnyArray = log10_p <= goal.log10_levels[2] + 1e-9
    return possible


@kernel
def _count_pairs(items: Int32Array, rows: Spans, anchors: Int32Array, out: Rows) -> None:
    """Row i of `out` gets anchor i's count with each of the first ranks."""
    for index, anchor in enumerate(anchors):
        counts = out.items[out.starts[index] : out.starts[index + 1]]
        for at in range(rows.starts[anchor], rows.stops[anchor]):
            prefetch(items, run_of(rows.spans[min(at + ROWS_AHEAD, len(rows.spans) - 1)])[0])
            start, size = run_of(rows.spans[at])
            for item in items[start : start + size]:
                if item >= len(counts):
                    break
                counts[item] += 1 << plane_of(rows.spans[at])
