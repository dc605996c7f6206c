"""Which sets of conditions are differences, and what each is owed to.

A difference is a real rule whose consequent is the first group's mark.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import RowLists, Table
from cotally_server.arrays.types import AnyArray, offsets
from cotally_server.mining.discover import Goal
from cotally_server.mining.growth.tags import joined
from cotally_server.mining.rules import each_item_adds, measured_rules
from cotally_server.search.comparison.counts import ConditionCounter
from cotally_server.stats.adjusted import start_adjusted
from cotally_server.stats.fisher import passing
from cotally_server.stats.verdicts import count_every_subset
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch

_BITS_TO_SIFT = size_threshold(2**27, 2**4)  # fewer take less time than another round

Suspicion = tuple[list[int], list[int]]  # some differences, and those that they may be owed to


@dataclass(frozen=True)
class Verdicts:
    counter: ConditionCounter
    goal: Goal
    marker: int  # the last rank

    def counted(self, sets: Rows) -> AnyArray:
        """In the first group, and in both."""
        return self.counter.count(Batch.of(self._marked(sets), 1)).reshape(-1, 2).T

    def sifted(self, table: Table) -> Rows:
        """Most candidates are one of a few differences with an idle condition. Few counts tell."""
        for position in range(table["items"].longest - 1):
            if table.n * self.goal.n < _BITS_TO_SIFT:
                break
            sets, count, sizes = table["items"], table["count"], table["items"].sizes
            others = (1 << sizes) - 1 & ~(1 << np.minimum(position, sizes - 1))
            first, n = self.counted(sets.parts(np.arange(sets.n), others))
            every, met = np.ones(sets.n, np.bool_), count + table["versus_count"]
            table = table.take(passing(every, self.goal.log10_levels[sizes], n, met, first, count))
        left: Rows = table["items"]
        return left

    def differences(self, asked: Sequence[tuple[ConditionCounter, Rows]]) -> Table:
        """The tests of the sets that are differences among their counter's transactions.

        `owner` is a set's place among all those asked.
        """
        counters, marked = [among for among, _ in asked], [self._marked(sets) for _, sets in asked]
        batches = list(
            zip(counters, (Batch.of(each, EVERY_SUBSET) for each in marked), strict=True)
        )
        itemsets, strata = Rows.concatenate(marked), self.goal.strata
        evidence = count_every_subset(itemsets, lambda _: self.counter.count_each(batches))
        sides, levels = 1 << itemsets.sizes - 1, self.goal.log10_levels[itemsets.sizes - 1]
        rows = np.flatnonzero(each_item_adds(evidence, np.arange(itemsets.n), sides, levels))
        rules = measured_rules(evidence, rows, sides[rows], levels[rows])
        rules = rules.take(rules["significant"])
        start_adjusted(rules, rules["significant"], strata)
        if strata and strata.divide_transactions:
            cuts = rules["owner"].searchsorted(offsets([each.n for each in marked]))
            parts = [rules.take(slice(*cut)) for cut in pairwise(cuts)]
            for among, part in zip(counters, parts, strict=True):
                if part.n:
                    tested = itemsets.take(part["owner"])
                    among.adjuster().adjust(part, part["significant"], tested, part["side"])
            rules = Table.concatenate(parts)
        return rules.take(rules["real"])

    def owners(self, conditions: Rows) -> RowLists:
        """What each of the differences, which are in order, is owed to."""
        sets = [frozenset(conditions.row(row).tolist()) for row in range(conditions.n)]
        holders = defaultdict[int, set[int]](set)
        for row, each in enumerate(sets):
            for condition in each:
                holders[condition].add(row)

        def owed(suspicions: list[Suspicion]) -> dict[int, list[int]]:
            """The rows that fail once their suspects' transactions are set aside."""
            asked, pairs = [], list[tuple[int, list[int]]]()
            for rows, suspects in filter(all, suspicions):
                rest = self.counter.without(sets[each] for each in suspects)
                asked.append((rest, conditions.take(np.array(rows))))
                pairs += [(row, suspects) for row in rows]
            passed = set(self.differences(asked)["owner"].tolist() if asked else ())
            return dict(pair for test, pair in enumerate(pairs) if test not in passed)

        supersets = (set.intersection(*map(holders.__getitem__, each)) for each in sets)
        owed_to = owed([([row], sorted(each - {row})) for row, each in enumerate(supersets)])
        for row, each in enumerate(sets):
            if row not in owed_to:
                weaker = (at for at in range(row + 1, len(sets)) if at not in owed_to)
                owed_to |= owed([([at for at in weaker if not each < sets[at]], [row])])
        return RowLists(Rows.of([owed_to.get(row, []) for row in range(len(sets))]), conditions)

    def _marked(self, sets: Rows) -> Rows:
        return joined(sets, Rows.of_matrix(np.full((sets.n, 1), self.marker)))
