"""Association rules, from frequent itemsets and the exact counts of their subsets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.bitmaps import popcount
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import inline, is_set, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import (
    BoolArray,
    FloatArray,
    Int32Array,
    Int64Array,
    offsets,
)
from cotally_server.errors import LimitExceededError
from cotally_server.mining.best_rules import MEASURES, RuleGoal, RuleSearch
from cotally_server.mining.growth.driver import Growth
from cotally_server.mining.growth.work import Search
from cotally_server.mining.ranking import Constraints, Kind, Ranking
from cotally_server.mining.task import Assignment, too_many_results
from cotally_server.stats.adjusted import Adjuster, Explanation
from cotally_server.stats.fisher import LOG10_TOLERANCE, log10_p_values
from cotally_server.stats.strata import Strata
from cotally_server.stats.verdicts import Evidence, count_every_subset

SUBSETS_IN_A_PIECE = 2**20
_CONSEQUENTS_AT_ONCE = size_threshold(16, 2)


class Shape(NamedTuple):
    """Which ways of dividing an itemset are rules."""

    max_consequent_size: int
    min_confidence: float
    keep_redundant: bool
    not_antecedent: BoolArray  # by item
    not_consequent: BoolArray


@dataclass(frozen=True)
class Bounds:
    min_lift: float = 0
    min_leverage: float = -np.inf
    min_conviction: float = 0
    max_log10_p: float = 0
    significant_only: bool = False
    real_only: bool = False


@dataclass(frozen=True)
class FindRules:
    search: Search
    shape: Shape
    bounds: Bounds
    log10_levels: FloatArray  # by size, up to the largest that a rule may have
    max_results: int
    strata: Strata | None

    def run(self, job: Assignment) -> Iterator[Table]:
        largest = len(self.log10_levels) - 1
        for table in job.grow(self.search):
            if job.growth.is_sure_to_pass(self.max_results):
                raise too_many_results(self.max_results)
            itemsets = table["items"].take(slice(None)).ordered_by(job.ranking.counts)
            if itemsets.longest > largest:
                raise LimitExceededError(
                    f"A frequent itemset has {itemsets.longest} items, but a rule may have at most "
                    f"{largest} (max_itemset_size). Set max_size, or raise the thresholds."
                )
            for piece in pieces(offsets(1 << itemsets.sizes), SUBSETS_IN_A_PIECE):
                evidence = count_every_subset(itemsets.take(piece), job.counter.count)
                yield self.judged(self.measured(evidence, job), evidence, job)

    def judged(self, rules: Table, evidence: Evidence, job: Assignment) -> Table:
        rules = judged_rules(rules, evidence, job.counter.adjuster(self.strata))
        return rules.take(rules["real"]) if self.bounds.real_only else rules

    def measured(
        self, evidence: Evidence, job: Assignment, only: Int64Array | None = None
    ) -> Table:
        """The rules within the bounds. `only` has the mask of one consequent for each itemset."""
        owner, consequent = np.empty((2, len(evidence.vector)), np.int64)
        found = _divide(evidence, self.shape, owner, consequent, job.cancel.flag)
        job.cancel.check()
        bounds, owner, consequent = self.bounds, owner[:found], consequent[:found]
        if only is not None:
            is_chosen = consequent == only[owner]
            owner, consequent = owner[is_chosen], consequent[is_chosen]
        levels = self.log10_levels[evidence.itemsets.sizes[owner]]
        rules = measured_rules(evidence, owner, consequent, levels)
        return rules.take(
            (rules["lift"] >= bounds.min_lift)
            & (rules["leverage"] >= bounds.min_leverage)
            & (rules["conviction"] >= bounds.min_conviction)
            & (rules["log10_p"] <= bounds.max_log10_p)
            & (rules["significant"] | (not (bounds.significant_only or bounds.real_only)))
        )


@dataclass
class FindBestRules:
    """Its anchors are the ranks that a consequent may end with."""

    rules: FindRules
    by: str  # the column that it ranks by
    # Each worker makes them once.
    _search: RuleSearch | None = None
    _growth: Growth | None = None

    def anchors(self, ranking: Ranking) -> Int32Array:
        """The most promising first, so that the bar rises early."""
        ranks = np.flatnonzero(~self.rules.shape.not_consequent).astype(np.int32)
        counts = ranking.counts[ranks]
        return ranks[np.argsort(counts if self.by == "lift" else -counts, kind="stable")]

    def run(self, job: Assignment) -> Iterator[Table]:
        rules, board = self.rules, job.board
        assert board
        search = self._search = self._search or RuleSearch(
            job.database, job.ranking, self._goal(), board.k
        )
        search.bar = board.bar
        for consequents in self._consequents(job):
            for paths, sizes in search.contenders(consequents, job.cancel):
                itemsets, sides = _with_sides(paths, sizes, job.ranking.counts)
                for piece in pieces(offsets(1 << itemsets.sizes), SUBSETS_IN_A_PIECE):
                    evidence = count_every_subset(itemsets.take(piece), job.counter.count)
                    found = rules.measured(evidence, job, sides[piece])
                    found["score"] = -found[self.by] if self.by == "log10_p" else found[self.by]
                    if not rules.bounds.real_only:  # which spares the rest the adjusted test
                        found = board.contenders(found)
                    found = board.contenders(rules.judged(found, evidence, job))
                    board = board.add(found)
                    search.bar = board.bar
                    yield found

    def _goal(self) -> RuleGoal:
        shape, measure = self.rules.shape, MEASURES.index(self.by)
        sizes = self.rules.search.min_size, len(self.rules.log10_levels) - 1
        least = float(shape.min_confidence), float(self.rules.bounds.min_lift)
        return RuleGoal(measure, *sizes, *least, shape.keep_redundant, shape.not_antecedent)

    def _consequents(self, job: Assignment) -> Iterator[Rows]:
        largest = min(self.rules.shape.max_consequent_size, len(self.rules.log10_levels) - 2)
        if largest <= 1:
            for first in range(0, len(job.anchors), _CONSEQUENTS_AT_ONCE):
                if first and job.time_slice.is_over:
                    job.time_slice.unopened += len(job.anchors) - first
                    return
                yield Rows.of_matrix(job.anchors[first : first + _CONSEQUENTS_AT_ONCE, None])
            return
        # The antecedent may be what holds the required items, or the one with the lowest threshold.
        lowest = np.full_like(job.ranking.thresholds, job.ranking.thresholds.min())
        ranking = job.ranking._replace(thresholds=lowest, required=0)
        self._growth = self._growth or Growth(job.database, ranking)
        search = Search.of(Kind.ALL, Constraints(max_size=largest))
        for table in job._replace(growth=self._growth).grow(search, _CONSEQUENTS_AT_ONCE):
            found = table["items"].take(slice(None))
            yield found.take(found.sum(self.rules.shape.not_consequent[found.items]) == 0)


def _with_sides(paths: Rows, sizes: Int64Array, counts: Int32Array) -> tuple[Rows, Int64Array]:
    """The rows in order of count, and as masks the places of the first sizes[i] items of each."""
    row = np.arange(paths.n).repeat(paths.sizes)
    order, place = np.lexsort((paths.items, counts[paths.items], row)), np.arange(len(row))
    place -= paths.starts[row]
    itemsets = Rows(paths.starts, paths.items[order])
    return itemsets, itemsets.sum((place < sizes[row])[order] << place)


def measured_rules(
    evidence: Evidence, owner: Int64Array, consequent: Int64Array, log10_levels: FloatArray
) -> Table:
    """Rule i divides the itemset owner[i], and has the positions in the mask consequent[i]."""
    empty, antecedent = evidence.empty_slot[owner], evidence.whole[owner] - consequent
    n, a, c, both = (
        evidence.vector[empty - side].astype(np.int64)
        for side in (0, antecedent, consequent, evidence.whole[owner])
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        rules = Table(
            count=both,
            antecedent_count=a,
            consequent_count=c,
            confidence=both / a,
            lift=both * n / (a * c),
            leverage=(both * n - a * c) / (n * n),
            conviction=np.where(both == a, np.inf, (n - c) * a / (n * (a - both))),
            log10_p=log10_p_values(n, a, c, both),
            log10_alpha=log10_levels,
        )
    rules["significant"] = rules["log10_p"] <= log10_levels + LOG10_TOLERANCE
    return Table(rules, owner=owner, side=consequent)


def judged_rules(rules: Table, evidence: Evidence, adjuster: Adjuster) -> Table:
    """From `measured_rules`: with their items, and with whether they are real."""
    itemsets, owner, consequent = evidence.itemsets, rules["owner"], rules["side"]
    rules = Table(
        antecedent=itemsets.parts(owner, evidence.whole[owner] - consequent),
        consequent=itemsets.parts(owner, consequent),
        **rules.without("owner", "side"),
    )
    adjuster.adjust(rules, rules["significant"], itemsets.take(owner), consequent)
    rows = np.flatnonzero(rules["real"])
    adds = each_item_adds(evidence, owner[rows], consequent[rows], rules["log10_alpha"][rows])
    rules["real"][rows[~adds]], rules["explained_by"][rows[~adds]] = False, Explanation.SHORTER_RULE
    return rules


def each_item_adds(
    evidence: Evidence, owner: Int64Array, consequent: Int64Array, log10_levels: FloatArray
) -> BoolArray:
    """Whether each item passes with the consequent, given the other items (Webb 2007)."""
    adds, antecedent = np.ones(len(owner), np.bool_), evidence.whole[owner] - consequent
    untested = antecedent.copy()
    while len(rows := np.flatnonzero(adds & (untested > 0))):
        item, levels = untested[rows] & -untested[rows], log10_levels[rows]
        untested[rows] -= item
        rest = evidence.empty_slot[owner[rows]] - (antecedent[rows] - item)
        sides = 0, item, consequent[rows], item + consequent[rows]
        n, a, c, both = (evidence.vector[rest - side] for side in sides)
        adds[rows] = log10_p_values(n, a, c, both, levels) <= levels + LOG10_TOLERANCE
    return adds


@inline
def _mask_of(itemsets: Rows, row: int, flags: BoolArray) -> int:
    mask = 0
    for position, item in enumerate(
        itemsets.items[itemsets.starts[row] : itemsets.starts[row + 1]]
    ):
        mask |= (1 << position) * flags[item]
    return mask


@inline
def _improves(vector: Int32Array, empty: int, antecedent: int, consequent: int) -> bool:
    """Whether a rule is more confident than each one with only a part of its antecedent."""
    both, count = vector[empty - (antecedent | consequent)], vector[empty - antecedent]
    # The parts that lack one item come first, since one of them nearly always settles it.
    rest = antecedent if antecedent & (antecedent - 1) else 0
    while rest:
        part, rest = antecedent ^ rest & -rest, rest & (rest - 1)
        if vector[empty - (part | consequent)] * count >= both * vector[empty - part]:
            return False
    part = (antecedent - 1) & antecedent
    while part:
        if vector[empty - (part | consequent)] * count >= both * vector[empty - part]:
            return False
        part = (part - 1) & antecedent
    return True


@kernel
def _divide(
    evidence: Evidence,
    shape: Shape,
    owners: Int64Array,
    consequents: Int64Array,
    cancelled: BoolArray,
) -> int:
    """Lists each rule as an itemset and the mask of its consequent, and returns how many."""
    itemsets, vector, found = evidence.itemsets, evidence.vector, 0
    for row, empty in enumerate(evidence.empty_slot):
        whole = evidence.whole[row]
        must = _mask_of(itemsets, row, shape.not_antecedent)
        must_not = _mask_of(itemsets, row, shape.not_consequent)
        consequent = 1
        while consequent < whole and not is_set(cancelled):
            antecedent = whole ^ consequent
            if (
                not (antecedent & must or consequent & must_not)
                and evidence.counts[row] / vector[empty - antecedent] >= shape.min_confidence
                and (shape.keep_redundant or _improves(vector, empty, antecedent, consequent))
            ):
                owners[found], consequents[found] = row, consequent
                found += 1
            at_most = popcount(consequent) >= shape.max_consequent_size
            consequent += consequent & -consequent if at_most else 1
    return found
