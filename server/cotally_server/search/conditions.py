"""A comparison's conditions as items, so that a copy of the transactions can hold them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cotally_server.arrays import bitmaps
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, FloatArray, Int32Array, offsets
from cotally_server.dataset.columns import Column, spelled
from cotally_server.dataset.values import NamedCondition
from cotally_server.dataset.view import View
from cotally_server.mining.growth.tags import joined
from cotally_server.mining.ranking import ItemCounts
from cotally_server.search.dynamic_cfp_growth import Source, WeightedRows
from cotally_server.stats.cut_points import cut_points
from cotally_server.trees.details import is_present
from cotally_server.trees.scope import EVERYTHING, Field, Scope
from cotally_server.trees.shard import ShardVersion

_CELLS_AT_ONCE = 2**18


class _Coding(NamedTuple):
    """How a field's values stand for conditions."""

    field: Field
    cuts: FloatArray | None  # a value's code is how many of these it reaches, or else its own id
    conditions: Rows  # by code. The last is for a transaction without a value.

    def codes(self, shard: ShardVersion, tids: Int32Array) -> AnyArray:
        values, absent = self.field.column(shard)[tids], self.conditions.n - 1
        codes = values if self.cuts is None else self.cuts.searchsorted(values, "right")
        return np.where(is_present(values), codes, np.int32(absent))


class Conditions:
    """Items keep their ids. The attributes' conditions follow, and then the first group's mark."""

    def __init__(
        self, first: View, both: View, columns: list[Column], left_out: Collection[int]
    ) -> None:
        self._first, self._both = first, both
        items = first.item_counts()
        self._names, self._parts = [items.names[: len(items.counts)]], dict[int, NamedCondition]()
        self._in_first, self._in_both = [first.counts.copy()], [both.counts.copy()]
        self._in_first[0][[*left_out]] = self._in_both[0][[*left_out]] = 0
        self._size = len(first.counts)
        self.codings = [self._coding(column) for column in columns]
        self.occurring = sum(map(np.count_nonzero, self._in_both))
        self._add([b""], [None], [first.state.transactions], [first.state.transactions])
        self.marker = self._size - 1
        self.counts_in_both = np.concatenate(self._in_both)
        counts, names = np.concatenate(self._in_first), np.concatenate(self._names)
        self.item_counts = ItemCounts(counts, counts, names, np.zeros(len(counts), np.int32))

    def parts(self, id_: int) -> NamedCondition:
        return self._parts.get(id_) or NamedCondition(item=self.item_counts.names[id_])

    def _coding(self, column: Column) -> _Coding:
        values, counts = self._both.value_counts(column.field)
        own_values, own_counts = self._first.value_counts(column.field)
        in_first = np.zeros_like(counts)
        in_first[values.searchsorted(own_values)] = own_counts
        name, attribute = column.name, column.attribute
        if attribute and not attribute.is_numeric:
            texts = self._both.snapshot.attributes.texts(attribute, values).tolist()
            parts = [NamedCondition(name, (text,)) for text in texts]
            ids = self._add([name + b"=" + text for text in texts], parts, in_first, counts)
            sizes = np.zeros(values.max(initial=-1) + 2, np.int64)
            sizes[values] = 1
            return _Coding(column.field, None, Rows(offsets(sizes), self._as_items(column, ids)))

        cuts = cut_points(values, counts)
        places, bounds = values.searchsorted(cuts), cuts.tolist()
        below = [offsets(each)[places] for each in (in_first, counts)]
        names = [name + sign + spelled(cut) for sign in (b">=", b"<") for cut in bounds]
        parts = [NamedCondition(name, at_least=cut) for cut in bounds]
        parts += [NamedCondition(name, below=cut) for cut in bounds]
        totals = (
            np.append(each.sum() - under, under)
            for each, under in zip((in_first, counts), below, strict=True)
        )
        ids, n = self._add(names, parts, *totals).tolist(), len(cuts)
        return _Coding(
            column.field,
            cuts,
            Rows.of([*(ids[:code] + ids[n + code :] for code in range(n + 1)), []]),
        )

    def _as_items(self, column: Column, ids: Int32Array) -> Int32Array:
        """An item that is spelled as one of the latest conditions is the same condition."""
        if len(self._both.columns.find(column.name, "")) > 1:
            snapshot = self._both.snapshot
            items = snapshot.vocabulary.find(Texts.of(self._names[-1].tolist()), snapshot.limits)
            twins = np.flatnonzero((items >= 0) & (items < len(snapshot.counts)))
            ids[twins] = items[twins]
            for counts in (self._in_first, self._in_both):  # which may now be too high, at no harm
                counts[0][items[twins]] += counts[-1][twins]
                counts[-1][twins] = 0
        return ids

    def _add(
        self,
        names: list[bytes],
        parts: Sequence[NamedCondition | None],
        in_first: ArrayLike,
        in_both: ArrayLike,
    ) -> Int32Array:
        ids = np.arange(self._size, self._size + len(names), dtype=np.int32)
        self._size += len(names)
        self._names.append(np.fromiter(names, object, len(names)))
        self._parts |= {id_: each for id_, each in zip(ids.tolist(), parts, strict=True) if each}
        self._in_first.append(np.array(in_first, np.int32))
        self._in_both.append(np.array(in_both, np.int32))
        return ids


@dataclass(frozen=True)
class ConditionSource(Source):
    """Each transaction's row has its items, the conditions that it meets, and its group."""

    first: Scope = EVERYTHING
    codings: tuple[_Coding, ...] = ()

    def read(self, shard: ShardVersion, worker: int, labels: Int32Array) -> WeightedRows:
        tids, is_first = self.scope.tids(shard), np.zeros(len(shard.sizes), np.int32)
        is_first[bitmaps.members(self.first.tids(shard))] = 1
        tree, members = shard.pruned(tids, labels), bitmaps.members(tids)
        lists = [Rows.of([[], [len(labels) - 1]]), *(coding.conditions for coding in self.codings)]
        table, firsts = Rows.concatenate(lists).relabel(labels), offsets([each.n for each in lists])
        parts, step = [], _CELLS_AT_ONCE // len(lists)
        for start in range(0, len(members), step):
            some = members[start : start + step]
            codes = np.column_stack(
                [is_first[some], *(each.codes(shard, some) for each in self.codings)]
            )
            cells = table.take((codes + firsts[:-1]).reshape(-1))
            met = Rows(cells.starts[:: len(lists)].copy(), cells.items)
            rows = joined(tree.rows_at(shard.nodes[some]), met).made_sets()
            parts.append(self.tagged(rows, shard, worker, some))
        return Rows.concatenate(parts), np.ones(len(members), np.int32)
