"""QueryBatch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.row_errors import naming_the_row
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.values import Adjustment, Answer, NamedRows, NamedScope
from cotally_server.dataset.view import View
from cotally_server.errors import ServiceError
from cotally_server.reads.coalescing import Coalescer
from cotally_server.stats.adjusted import Adjuster
from cotally_server.stats.corrections import Significance
from cotally_server.stats.verdicts import (
    DistinctSubsets,
    Evidence,
    FisherSettings,
    Mapper,
    count_every_subset,
    count_needed_subsets,
    judge,
    positions_of,
    productive_subsets,
)
from cotally_server.trees.query_tree import Batch, subsets_of

_POSITIONS_IN_A_MASK = 63
_ITEMS_IN_A_SMALL_CALL, _SIZE_IN_A_SMALL_CALL = 128, 8
_BYTES_FOR_A_SUBSET = 24  # in each process: the tree, its counts and the vector
_BYTES_FOR_A_LISTED_ITEM = 48


@dataclass(frozen=True)
class Query:
    itemsets: NamedRows
    significance: Significance = field(default_factory=Significance)
    negative: bool = False
    subsets: bool = False
    counts_only: bool = False
    scope: NamedScope = field(default_factory=NamedScope)
    adjustment: Adjustment = field(default_factory=Adjustment)


class Asked(NamedTuple):
    """A query's itemsets at one revision."""

    listed: Rows
    itemsets: Rows  # as sets, rarest item first
    bytes_to_count: int

    @staticmethod
    def of(query: Query, view: View) -> "Asked":
        with naming_the_row(query.itemsets, view.snapshot.ids_of):
            limits, listed = view.snapshot.limits, view.snapshot.rows_of(query.itemsets)
        itemsets = listed.ordered_by(view.counts)
        nbytes = _BYTES_FOR_A_LISTED_ITEM * len(itemsets.items)
        if not query.counts_only:
            if (longest := listed.longest) > limits.max_itemset_size:
                size = longest if longest > _POSITIONS_IN_A_MASK else itemsets.longest
                limits.check("max_itemset_size", size)
            limits.check("max_batch_subsets", subsets := subsets_of(itemsets))
            nbytes += _BYTES_FOR_A_SUBSET * subsets
        return Asked(listed, itemsets, nbytes * (view.snapshot.pool.size + 1))

    def settings(self, query: Query, view: View, family: int = 0) -> FisherSettings:
        if query.significance.needs_family and not family:
            bag = RowBag()
            bag.add(self.itemsets)
            family = bag.rows.n
        levels = query.significance.log10_levels(view.distinct_items, self.itemsets.longest, family)
        keys = view.snapshot.name_keys(self.itemsets.items)
        return FisherSettings(view.state.transactions, levels, keys, query.negative)

    def verdicts(
        self, evidence: Evidence, settings: FisherSettings, spread: Mapper, adjuster: Adjuster
    ) -> Table:
        table = judge(evidence, settings, adjuster.cancel, spread)
        adjuster.adjust(table, table["productive"], self.itemsets)
        sides = table["weakest_split"]
        table["weakest_split"] = positions_of(
            self.itemsets, np.arange(len(sides)), sides, self.listed
        )
        return table


def query_batch(snapshot: Snapshot, query: Query, spread: Mapper) -> tuple[Answer, Table | None]:
    """The verdicts, and the productive subsets if they were asked for."""
    view, cancel = View(snapshot, query.scope), snapshot.cancel
    asked = Asked.of(query, view)
    names = snapshot.names() if query.subsets else np.zeros(0, object)
    with snapshot.budget.reserve(asked.bytes_to_count):
        if query.counts_only:
            table = Table(count=view.count(Batch.of(asked.itemsets)))
            return Answer(view.state, table, names, snapshot.unknown), None
        count = count_every_subset if query.negative or query.subsets else count_needed_subsets
        evidence = count(asked.itemsets, view.count)
        distinct = DistinctSubsets.of(asked.itemsets, cancel) if query.subsets else None
    settings = asked.settings(query, view, len(distinct.mask) if distinct else 0)
    adjuster, subsets = StratifiedView(view, query.adjustment, query.negative).adjuster, None
    table = asked.verdicts(evidence, settings, spread, adjuster)
    if distinct:
        subsets = productive_subsets(evidence, distinct, settings, cancel, spread)
        adjuster.adjust(subsets, subsets["productive"], subsets["items"])
    return Answer(view.state, table, names, snapshot.unknown), subsets


class Queries:
    """Small queries that arrive together, with the same settings, share one Query-Tree."""

    def __init__(self, catalog: Catalog, spread: Mapper) -> None:
        self._catalog, self._spread = catalog, spread
        self._coalescer: Coalescer[Query, Answer] = Coalescer()

    def answer(
        self, name: str, allow_stale: bool, query: Query, cancel: Cancel
    ) -> tuple[Answer, Table | None]:
        rows, find = query.itemsets.rows, partial(self._catalog.get, name, allow_stale)
        is_small = (
            len(rows.items) <= _ITEMS_IN_A_SMALL_CALL and rows.longest <= _SIZE_IN_A_SMALL_CALL
        )
        if is_small and not (query.subsets or query.significance.needs_family or any(query.scope)):
            kind = (
                name,
                allow_stale,
                query.significance,
                query.negative,
                query.counts_only,
                query.adjustment,
            )
            if answer := self._coalescer.run(kind, query, partial(self._together, find, cancel)):
                return answer, None
        return self._alone(find, query, cancel)

    def _alone(
        self, find: Callable[[], Dataset], query: Query, cancel: Cancel
    ) -> tuple[Answer, Table | None]:
        with Snapshot(find(), cancel) as snapshot:
            return query_batch(snapshot, query, self._spread)

    def _together(
        self, find: Callable[[], Dataset], cancel: Cancel, queries: list[Query]
    ) -> list[Answer | None]:
        if len(queries) == 1:
            return [self._alone(find, queries[0], cancel)[0]]
        joined = NamedRows.concatenate([query.itemsets for query in queries])
        try:
            whole, _ = self._alone(find, replace(queries[0], itemsets=joined), cancel)
        except ServiceError:
            return [None] * len(queries)  # so that it reaches only the call that caused it
        cuts = accumulate((query.itemsets.rows.n for query in queries), initial=0)
        tables = (whole.table.take(slice(*cut)) for cut in pairwise(cuts))
        # A count of 0 may be owed to an unknown name, and each call must hear only of its own.
        return [
            None
            if whole.unknown and not table["count"].all()
            else Answer(whole.state, table, whole.names)
            for table in tables
        ]
