"""Self-sufficiency, as in OPUS Miner: whether an itemset is still real apart from its supersets."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import RowLists, Table
from cotally_server.mining.discover import Goal
from cotally_server.mining.growth.database import DatabaseCounter
from cotally_server.mining.task import Assignment, Task
from cotally_server.stats.verdicts import FisherSettings, count_every_subset, judge


def self_sufficiency(
    itemsets: Rows, goal: Goal, threads: int, run: Callable[[Sequence[Task]], list[Table]]
) -> Table:
    """The flag and `owed_to` for each. Those of one size are tested side by side, largest first."""
    sets = [frozenset(itemsets.row(row).tolist()) for row in range(itemsets.n)]
    owed_to: list[list[int]] = [[] for _ in sets]
    holders = defaultdict[int, set[int]](set)  # by item, the larger self-sufficient itemsets
    for size in np.unique(itemsets.sizes)[::-1]:
        rows = np.flatnonzero(itemsets.sizes == size).tolist()
        for row in rows:
            owed_to[row] = sorted(set.intersection(*(holders[item] for item in sets[row])))
        suspects = np.array([row for row in rows if owed_to[row]], np.int64)
        shares = [suspects[first::threads] for first in range(min(threads, len(suspects)))]
        tasks = [
            _TestAmongTheRest(
                goal,
                itemsets.take(share),
                [[sets[other] - sets[row] for other in owed_to[row]] for row in share],
            )
            for share in shares
        ]
        for share, table in zip(shares, run(tasks), strict=True):
            for row in share[table["real"]]:
                owed_to[row] = []
        for row in rows:
            for item in () if owed_to[row] else sets[row]:
                holders[item].add(row)
    owners = Rows.of(owed_to)
    return Table(self_sufficient=owners.sizes == 0, owed_to=RowLists(owners, itemsets))


@dataclass(frozen=True)
class _TestAmongTheRest:
    """Tests each itemset on the transactions that hold none of what its supersets add to it."""

    goal: Goal
    itemsets: Rows
    additions: list[list[frozenset[int]]]

    def run(self, job: Assignment) -> Iterator[Table]:
        real = [
            self._is_real(self.itemsets.take(slice(row, row + 1)), job.counter.without(added), job)
            for row, added in enumerate(self.additions)
        ]
        yield Table(real=np.array(real))

    def _is_real(self, itemset: Rows, among: DatabaseCounter, job: Assignment) -> bool:
        evidence = count_every_subset(itemset, among.count)
        keys = job.ranking.name_keys[itemset.items]
        settings = FisherSettings(int(evidence.vector[-1]), self.goal.log10_levels, keys)
        table = judge(evidence, settings, job.cancel)
        if table["productive"][0]:
            among.adjuster(self.goal.strata).adjust(table, table["productive"], itemset)
        return bool(table["productive"][0] and table["real"][0])
