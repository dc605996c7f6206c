"""Suggest."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import offsets
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.values import Answer, NamedRows
from cotally_server.dataset.view import View
from cotally_server.dataset.vocabulary import name_order
from cotally_server.mining import suggest as suggesting
from cotally_server.pool.requests import Holdings, Request
from cotally_server.trees.cooccurrence import MinCooccurrence, find_cooccurring
from cotally_server.trees.shard import Scope

_BYTES_FOR_A_CANDIDATE, _CANDIDATES_IN_A_PIECE = 128, 2**20
_SUBSETS_FOR_AN_EVIDENCE_SET = 64


def suggest(view: View, baskets: NamedRows, options: suggesting.SuggestOptions) -> Answer:
    snapshot = view.snapshot

    def cooccurring(itemsets: Rows, minimum: MinCooccurrence) -> list[Rows]:
        return snapshot.ask_shards(_FindCooccurring(snapshot.shards, itemsets, minimum, view.scope))

    names, listed = snapshot.names(), snapshot.rows_of(baskets)
    occurs = np.append(view.counts, 0).take(listed.items, mode="clip") > 0
    labels = np.where(occurs, listed.items, -1).astype(np.int32)
    known = Rows(listed.starts, np.arange(len(labels), dtype=np.int32)).relabel(labels)
    sets = [min(options.evidence_sets(size), 2**40) for size in known.sizes.tolist()]
    snapshot.limits.check("max_batch_subsets", sum(sets) * _SUBSETS_FOR_AN_EVIDENCE_SET)
    n, items, shards = view.state.transactions, view.distinct_items, snapshot.pool.size
    order = partial(name_order, names)
    data = suggesting.Counts(n, items, view.counts, view.count, cooccurring, shards, order)
    mean_size = snapshot.occurrences / max(snapshot.state.transactions, 1)
    candidates = offsets(sets) * int(min(items, mean_size / max(options.min_confidence, 1e-9)) + 1)
    known, tables = known.ordered_by(view.counts), []
    for piece in pieces(candidates, _CANDIDATES_IN_A_PIECE):
        nbytes = _BYTES_FOR_A_CANDIDATE * int(candidates[piece.stop] - candidates[piece.start])
        with snapshot.budget.reserve(nbytes * (shards + 1)):
            tables.append(suggesting.suggest(known.take(piece), options, data))
        tables[-1]["basket"] += piece.start
    table = Table.concatenate(tables)
    return Answer(view.state, table, names, snapshot.unknown)


@dataclass
class _FindCooccurring(Request[Rows]):
    shard: ShardKey
    itemsets: Rows
    minimum: MinCooccurrence
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> Rows:
        shard = self.shard.find(worker)
        return find_cooccurring(shard, self.itemsets, self.minimum, self.scope, cancel)
