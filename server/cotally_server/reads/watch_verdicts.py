"""Verdicts on listed itemsets that a watch keeps live."""

import numpy as np

from cotally_server.arrays.table import Table
from cotally_server.dataset.feed import Changes
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.values import Answer
from cotally_server.dataset.view import View
from cotally_server.mining.live import Standing
from cotally_server.reads.query_batch import Asked, Query
from cotally_server.reads.watch import Change, Update, differing
from cotally_server.stats.e_values import are_confirmed
from cotally_server.stats.verdicts import Evidence, Mapper
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch
from cotally_server.trees.scope import Scope


class WatchedVerdicts:
    def __init__(self, query: Query, spread: Mapper) -> None:
        self._query, self._spread = query, spread
        self._basis: tuple[bytes, Scope] | None = None  # the ids that the standing batch stands on
        self._reported: Table | None = None

    @property
    def nbytes(self) -> int:
        return self._standing.nbytes

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        query, cancel, view = self._query, snapshot.cancel, View(snapshot, self._query.scope)
        asked = Asked.of(query, view)
        basis = asked.listed.items.tobytes(), view.scope
        written = changes and view.rows_written(changes)
        if written and basis == self._basis:
            asked = asked._replace(itemsets=self._standing.batch.itemsets)
        else:
            batch = Batch.of(asked.itemsets, 0 if query.counts_only else EVERY_SUBSET)
            with snapshot.budget.reserve(asked.bytes_to_count):
                self._standing: Standing = Standing(batch, view.count(batch))
            self._basis, written = basis, None
        settings = None if query.counts_only else asked.settings(query, view)
        if written:
            self._standing.update(*written, cancel)
        evidence = Evidence.of(self._standing.batch, self._standing.vector)
        table = Table(count=evidence.counts)
        if settings:
            adjuster = StratifiedView(view, query.adjustment, query.negative).adjuster
            table = asked.verdicts(evidence, settings, self._spread, adjuster)
            levels = table["log10_alpha"]
            table["confirmed"] = are_confirmed(evidence, table["real"], levels, query.negative)
        table["index"] = np.arange(table.n)

        before, self._reported = self._reported, table
        if before is not None:
            table = table.take(differing(table, before))
        answer = Answer(view.state, table, np.zeros(0, object))
        change = Change.ENTERED if before is None else Change.CHANGED
        return Update(view.state, {change: answer}, snapshot.unknown)
