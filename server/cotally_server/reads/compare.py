"""Compare."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from cotally_server.dataset.columns import Column, Columns
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.values import Adjustment, Answer, Groups, NamedScope, Names
from cotally_server.dataset.view import View
from cotally_server.errors import InvalidArgumentError
from cotally_server.mining.differences import log10_levels
from cotally_server.mining.discover import Goal
from cotally_server.search.comparison.best import DifferenceSearch
from cotally_server.search.comparison.conditions import Conditions
from cotally_server.trees.scope import EVERYTHING, Field


@dataclass(frozen=True)
class Comparison:
    scope: NamedScope
    versus: NamedScope
    k: int
    by: str
    alpha: float
    max_size: int
    negative: bool
    attributes: Names
    excluding: Names
    adjustment: Adjustment


class TwoGroups:
    """A comparison's groups at one revision and one time."""

    def __init__(self, snapshot: Snapshot, asked: Comparison) -> None:
        self.asked, self.columns = asked, Columns(snapshot)
        self.zone = asked.scope.zone or asked.versus.zone
        first = self.columns.scope(asked.scope._replace(zone=self.zone))
        versus = self.columns.scope(asked.versus._replace(zone=asked.versus.zone or self.zone))
        both = EVERYTHING if versus == EVERYTHING else EVERYTHING.and_any_of(first, versus)
        if asked.negative:
            first = versus._replace(outside=(first,))
        self.first, self.both = View(snapshot, first, self.zone), View(snapshot, both, self.zone)
        self.stratified = StratifiedView(self.both, asked.adjustment)

    @property
    def sizes(self) -> tuple[int, int]:
        first = self.first.state.transactions
        return first, self.both.state.transactions - first

    def check_overlap(self) -> None:
        """Strata that each hold one group leave nothing to compare, which isn't "no difference"."""
        strata, is_later_look = self.stratified.strata, self.both.snapshot.is_later_look
        if strata and strata.has_attributes and all(self.sizes) and not is_later_look:
            in_first = self.stratified.count_scopes([self.first.scope]).matrix[0]
            if ((in_first == 0) | (in_first == strata.sizes)).all():
                raise InvalidArgumentError(
                    "adjust_for compares transactions that share its attributes' values, but the "
                    "two groups never do. Leave out the attribute that tells the groups apart."
                )

    def conditions(self) -> Conditions:
        """Of all but what the scopes name, and what the request leaves out."""
        asked, snapshot, columns = self.asked, self.both.snapshot, self.columns
        scopes = asked.scope, asked.versus
        named = [each for scope in scopes for each in (*scope.where, *scope.where_not)]
        items = [name for scope in scopes for name in (*scope.within, *scope.without)]
        items += [each.item for each in named if each.item]
        items += [name for name in asked.excluding if not columns.find(name, self.zone)]
        names = *(each.attribute for each in named if each.attribute), *asked.excluding
        unwanted = {column.field for name in names for column in columns.find(name, self.zone)}

        categorical = [Field(items=column.items) for column in columns.item_columns().values()]
        chosen = [Column(each.name, Field(each.id), each) for each in snapshot.attributes.all()]
        if asked.attributes:
            chosen = [
                each for name in asked.attributes for each in columns.require(name, self.zone)
            ]
            unwanted |= {*categorical} - {column.field for column in chosen}
        left_out = {*snapshot.id_set(tuple(items)), *(i for field in unwanted for i in field.items)}
        kept = {
            each.field: each
            for each in chosen
            if each.field not in unwanted and not each.field.items
        }
        known = [item for item in left_out if item < len(snapshot.counts)]
        return Conditions(self.first, self.both, list(kept.values()), known, {*asked.excluding})


def compare(groups: TwoGroups, cleanup: ExitStack) -> Answer:
    """The answer has its room in the budget until `cleanup` closes."""
    asked, both, (first, second) = groups.asked, groups.both, groups.sizes
    snapshot, conditions = both.snapshot, groups.conditions()
    snapshot.limits.check("max_results", asked.k)
    snapshot.limits.check("max_itemset_size", asked.max_size + 1)
    groups.check_overlap()
    largest = max(min(asked.max_size, conditions.occurring), 1)
    levels = log10_levels(asked.alpha, conditions.occurring, largest)
    goal = Goal(asked.by, max(first + second, 1), levels, groups.stratified.strata)

    search = DifferenceSearch(groups.first, groups.stratified, conditions, goal, cleanup)
    table, ranking, parts = search.best(asked.k), search.ranking, {}
    names = conditions.item_counts.names[ranking.items]
    if table.n:
        table["owed_to"] = search.verdicts.owners(table["conditions"])
        used = np.unique(table["conditions"].items).tolist()
        parts = {names[rank]: conditions.parts(int(ranking.items[rank])) for rank in used}
    described = Groups(first, second, parts)
    unknown = tuple(name for name in snapshot.unknown if name not in conditions.dropped)
    return Answer(both.state, table, names, unknown, table.n == asked.k, described)
