"""A view's transactions divided into strata, and the shards' counts by stratum, added up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.values import Adjustment
from cotally_server.dataset.view import View
from cotally_server.errors import LimitExceededError
from cotally_server.pool.requests import Holdings, Request
from cotally_server.stats.adjusted import Adjuster
from cotally_server.stats.strata import Strata, bands_of_sizes, raised_n
from cotally_server.trees.intersect import count_by_stratum
from cotally_server.trees.scope import Field, Scope, remembered
from cotally_server.trees.shard import ShardVersion
from cotally_server.trees.tally import Labels, StratumCounts, count_bitmaps

_MOST_STRATA, _MOST_PROFILES = 2**14, 2**18


class Layout(NamedTuple):
    """How a worker finds a transaction's stratum, from its profile: its size and some fields."""

    scope: Scope
    fields: tuple[Field, ...]
    profiles: Rows | None  # None if they are just the sizes
    strata: Int32Array  # by profile
    stratum_count: int
    has_customers: bool

    def labels(self, shard: ShardVersion) -> Labels:
        labels = Labels(shard.sizes, self.strata, self.stratum_count)
        if self.profiles:
            (own, by_tid), every = _profiles(shard, self.scope, self.fields), RowBag()
            every.add(self.profiles)
            labels = Labels(by_tid, self.strata[every.find(own.rows)], self.stratum_count)
        if self.has_customers and shard.customers is not None:
            return labels._replace(customers=shard.customers, customer_count=shard.customer_count)
        return labels


class StratifiedView:
    def __init__(self, view: View, adjustment: Adjustment, negative: bool = False) -> None:
        """The negative test has no bands. Without adjustment, `strata` and `layout` are None."""
        self.view, self.count = view, view.count
        self.strata: Strata | None = None
        self.layout: Layout | None = None  # None too if plain counts will do
        if not adjustment.adjust:
            return
        if adjustment.adjust_for or negative or view.scope != Scope():
            self._divide(adjustment, negative)
        else:  # the usual case, which a small query mustn't work out again
            cache = view.snapshot.version.cache
            self.strata, self.layout = remembered(cache, Strata, lambda: self._divide(adjustment))

    @property
    def adjuster(self) -> Adjuster:
        return Adjuster(self.strata, self, self.view.snapshot.cancel)

    def count_by_stratum(self, itemsets: Rows) -> StratumCounts:
        """For distinct itemsets."""
        return self._added(itemsets)

    def count_scopes(self, scopes: list[Scope]) -> StratumCounts:
        """How many of the view's transactions are in each of these."""
        return self._added(scopes)

    def _added(self, counted: Rows | list[Scope]) -> StratumCounts:
        view, snapshot = self.view, self.view.snapshot
        one = Layout(view.scope, (), None, np.zeros(len(view.size_counts), np.int32), 1, False)
        request = _Count(snapshot.shards, counted, self.layout or one)
        return StratumCounts.added(snapshot.ask_shards(request))

    def _divide(
        self, adjustment: Adjustment, negative: bool = False
    ) -> tuple[Strata, Layout | None]:
        view, size_counts = self.view, self.view.size_counts
        band_of_size = bands_of_sizes(size_counts) * np.int32(not negative)
        named = (view.columns.require(name, view.zone) for name in adjustment.adjust_for)
        columns = [column for found in named for column in found]
        fields, profiles = tuple(column.field for column in columns), None
        strata, bands = band_of_size, np.unique(band_of_size)
        weights: AnyArray = size_counts
        if fields and view.state.transactions:
            merged = RowBag()
            for own in view.snapshot.ask_shards(_Profile(view.snapshot.shards, view.scope, fields)):
                merged.add(*own)
            profiles, weights = merged.rows, merged.weights
            sizes, *values = profiles.items.view(np.float64).reshape(profiles.n, -1).T
            places = map(view.columns.places, columns, values)
            keys = np.column_stack((band_of_size[sizes.astype(np.int64)], *places))
            distinct, strata = np.unique(keys, axis=0, return_inverse=True)
            _check_strata(len(distinct), _MOST_STRATA)
            strata, bands = strata.astype(np.int32), distinct[:, 0].astype(np.int32)
        self.strata = Strata(
            np.bincount(strata, weights).astype(np.int64),
            bands,
            view.has_customers,
            bool(fields),
            raised_n(size_counts) if negative else 0,
        )
        if self.strata.divide_transactions:
            self.layout = Layout(
                view.scope, fields, profiles, strata, len(bands), view.has_customers
            )
        return self.strata, self.layout


def _check_strata(count: int, most: int) -> None:
    if count > most:
        raise LimitExceededError(
            f"adjust_for may divide the transactions into {_MOST_STRATA:,} strata, but these "
            "attributes have more values. Leave one out, or insert it in fewer, wider groups."
        )


def _profiles(
    shard: ShardVersion, scope: Scope, fields: tuple[Field, ...]
) -> tuple[RowBag, Int32Array]:
    """The distinct ones in the scope, as the halves of doubles, and which each tid has."""

    def make() -> tuple[RowBag, Int32Array]:
        members, bag = bitmaps.members(scope.tids(shard)), RowBag()
        columns: list[AnyArray] = [shard.sizes, *(field.column(shard) for field in fields)]
        matrix = np.column_stack([column[members] for column in columns]) + 0.0  # no -0.0
        matrix[np.isnan(matrix)] = np.nan  # which has many spellings
        by_tid = np.zeros(len(shard.sizes), np.int32)
        by_tid[members] = bag.add(Rows.of_matrix(matrix.view(np.int32)))
        _check_strata(bag.rows.n, _MOST_PROFILES)
        distinct = RowBag()  # without the room that the first kept for every transaction
        distinct.add(bag.rows, bag.weights)
        return distinct, by_tid

    return remembered(shard.cache, (scope, fields), make)


@dataclass
class _Profile(Request[tuple[Rows, Int32Array]]):
    shard: ShardKey
    scope: Scope
    fields: tuple[Field, ...]

    def run(self, worker: Holdings, cancel: Cancel) -> tuple[Rows, Int32Array]:
        bag, _ = _profiles(self.shard.find(worker), self.scope, self.fields)
        return bag.rows, bag.weights


@dataclass
class _Count(Request[StratumCounts]):
    shard: ShardKey
    counted: Rows | list[Scope]
    layout: Layout

    def run(self, worker: Holdings, cancel: Cancel) -> StratumCounts:
        shard = self.shard.find(worker)
        tids, labels = self.layout.scope.tids(shard), self.layout.labels(shard)
        if isinstance(self.counted, Rows):
            return count_by_stratum(shard.index, tids, self.counted, labels, cancel)
        return count_bitmaps(
            (tids & each.tids(shard) for each in self.counted), len(self.counted), labels
        )
