"""Timeline. Each period is a stratum."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.values import NamedRows
from cotally_server.dataset.view import View
from cotally_server.pool.requests import Holdings, Request
from cotally_server.trees.intersect import count_by_stratum
from cotally_server.trees.scope import Scope
from cotally_server.trees.tally import Labels, count_bitmaps


class Timeline(NamedTuple):
    edges: range  # in microseconds since 1970
    transactions: AnyArray
    counts: AnyArray  # by itemset and period


def timeline(view: View, itemsets: NamedRows, periods: int) -> Timeline:
    snapshot, distinct = view.snapshot, RowBag()
    which = distinct.add(snapshot.rows_of(itemsets).ordered_by(view.counts))
    times = [
        time for own in snapshot.ask_shards(_Span(snapshot.shards, view.scope)) for time in own
    ]
    if not times:
        return Timeline(range(0), np.zeros(0, np.int32), np.zeros((len(which), 0), np.int32))
    length = (max(times) - min(times)) // periods + 1
    edges = range(min(times), min(times) + (periods + 1) * length, length)
    request = _CountByPeriod(snapshot.shards, view.scope, distinct.rows, edges)
    matrix = np.sum(snapshot.ask_shards(request), axis=0)
    return Timeline(edges, matrix[-1], matrix[which])


@dataclass
class _Span(Request[list[int]]):
    shard: ShardKey
    scope: Scope

    def run(self, worker: Holdings, cancel: Cancel) -> list[int]:
        shard = self.shard.find(worker)
        times = shard.times[bitmaps.members(self.scope.tids(shard))]
        return [int(times.min()), int(times.max())] if len(times) else []


@dataclass
class _CountByPeriod(Request[AnyArray]):
    """A row for each itemset, and then one for all the transactions."""

    shard: ShardKey
    scope: Scope
    itemsets: Rows
    edges: range

    def run(self, worker: Holdings, cancel: Cancel) -> AnyArray:
        shard, edges, periods = self.shard.find(worker), self.edges, len(self.edges) - 1
        tids, period = self.scope.tids(shard), (shard.times - edges.start) // edges.step
        labels = Labels(period.astype(np.int32), np.arange(periods, dtype=np.int32), periods)
        counts = count_by_stratum(shard.index, tids, self.itemsets, labels, cancel)
        return np.vstack((counts.matrix, count_bitmaps([tids], 1, labels).matrix))
