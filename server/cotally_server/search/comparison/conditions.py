"""A comparison's conditions as items, with their names and their counts in the two groups."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import ArrayLike

from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, Int32Array, offsets
from cotally_server.dataset.attributes import Attribute
from cotally_server.dataset.columns import Column, spelled
from cotally_server.dataset.values import NamedCondition
from cotally_server.dataset.view import View
from cotally_server.mining.ranking import ItemCounts, Ranking
from cotally_server.stats.cut_points import cut_points
from cotally_server.trees.condition_index import RankedConditions
from cotally_server.trees.scope import Condition, Field, Scope


class Conditions:
    """Items keep their ids. The attributes' conditions follow, and then the first group's mark."""

    def __init__(
        self,
        first: View,
        both: View,
        columns: list[Column],
        left_out: Collection[int],
        unwanted: Collection[bytes],
    ) -> None:
        """`left_out` are items, and `unwanted` the texts of other conditions."""
        self._unwanted, self.dropped = unwanted, set[bytes]()
        self._both, items = both, first.item_counts()
        self._names, self._parts = [items.names[: len(items.counts)]], dict[int, NamedCondition]()
        self._in_first, self._in_both = [first.counts.copy()], [both.counts.copy()]
        self._in_first[0][[*left_out]] = self._in_both[0][[*left_out]] = 0
        self._size = self._items = len(first.counts)
        self._texts: list[tuple[Field, Int32Array]] = []  # by a text's id, its condition or -1
        self._others: dict[int, Condition | Scope] = {}
        self._families: list[Int32Array] = []
        fields = [column.field for column in columns]
        for column, (values, counts), (own_values, own_counts) in zip(
            columns, both.value_counts(fields), first.value_counts(fields), strict=True
        ):
            in_first = np.zeros_like(counts)
            in_first[values.searchsorted(own_values)] = own_counts
            if column.attribute and column.field.holds_texts:
                self._add_texts(column.attribute, values, in_first, counts)
            else:
                self._add_bounds(column, values, in_first, counts)
        self.occurring = sum(map(np.count_nonzero, self._in_both))
        self._add([b""], [], [first.state.transactions], [first.state.transactions])
        self.marker = self._size - 1
        self._others[self.marker] = first.scope
        self.counts_in_both = np.concatenate(self._in_both)
        counts, names = np.concatenate(self._in_first), np.concatenate(self._names)
        self.item_counts = ItemCounts(counts, counts, names, np.zeros(len(counts), np.int32))

    def parts(self, id_: int) -> NamedCondition:
        return self._parts.get(id_) or NamedCondition(item=self.item_counts.names[id_])

    def ranked(self, ranking: Ranking) -> RankedConditions:
        ranks = ranking.labels(self._size + 1)  # so that an id of -1 has no rank
        others = {int(ranks[id_]): each for id_, each in self._others.items() if ranks[id_] >= 0}
        items = np.where(ranking.items < self._items, ranking.items, np.int32(-1))
        items[[*others]] = -1
        texts = [(field, ranks[ids]) for field, ids in self._texts]
        texts = [(field, each) for field, each in texts if each.max() >= 0]
        return RankedConditions(self.counts_in_both[ranking.items], items, texts, others)

    def families(self, ranking: Ranking) -> Int32Array:
        """By rank. The lower bounds of one number are a family, and so are the upper ones."""
        family = np.arange(self._size, dtype=np.int32)
        for ids in self._families:
            family[ids] = ids[:1]
        return family[ranking.items]

    def _add_texts(
        self, attribute: Attribute, values: AnyArray, in_first: AnyArray, in_both: AnyArray
    ) -> None:
        snapshot, name, field = self._both.snapshot, attribute.name, Field(attribute.id)
        texts = snapshot.attributes.texts(attribute, values).tolist()
        names = [name + b"=" + text for text in texts]
        ids = np.full(values.max(initial=-1) + 2, -1, np.int32)
        parts = [NamedCondition(name, (text,)) for text in texts]
        ids[values] = self._add(names, parts, in_first, in_both)
        self._texts.append((field, ids))
        if not (self._items and len(self._both.columns.find(name, "")) > 1):
            return
        # An item that is spelled as one of these conditions is the same condition.
        items = snapshot.vocabulary.find(Texts.of(names), snapshot.limits)
        twins = np.flatnonzero((items >= 0) & (items < self._items))
        for value, item in zip(values[twins].tolist(), items[twins].tolist(), strict=True):
            self._parts[item] = self._parts[ids[value]]  # since `where` matches the two
            self._others[item], ids[value] = Condition(field, (value,), items=(item,)), -1
        for counts in (self._in_first, self._in_both):  # which may now be too high, at no harm
            counts[0][items[twins]] += counts[-1][twins]
            counts[-1][twins] = 0

    def _add_bounds(
        self, column: Column, values: AnyArray, in_first: AnyArray, in_both: AnyArray
    ) -> None:
        name, cuts = column.name, cut_points(values, in_both)
        places, bounds = values.searchsorted(cuts), cuts.tolist()
        below = [offsets(each)[places] for each in (in_first, in_both)]
        names = [name + sign + spelled(cut) for sign in (b">=", b"<") for cut in bounds]
        parts = [NamedCondition(name, at_least=cut) for cut in bounds]
        parts += [NamedCondition(name, below=cut) for cut in bounds]
        totals = (
            np.append(each.sum() - under, under)
            for each, under in zip((in_first, in_both), below, strict=True)
        )
        ids = self._add(names, parts, *totals)
        self._families += np.split(ids, 2)
        for id_, part in zip(ids.tolist(), parts, strict=True):
            self._others[id_] = Condition(column.field, None, part.at_least, part.below)

    def _add(
        self,
        names: list[bytes],
        parts: Sequence[NamedCondition],
        in_first: ArrayLike,
        in_both: ArrayLike,
    ) -> Int32Array:
        ids = np.arange(self._size, self._size + len(names), dtype=np.int32)
        self._parts.update(enumerate(parts, self._size))
        self._size += len(names)
        self._names.append(np.fromiter(names, object, len(names)))
        is_wanted = np.array([name not in self._unwanted for name in names], np.int32)
        self.dropped.update(name for name in names if name in self._unwanted)
        self._in_first.append(np.array(in_first, np.int32) * is_wanted)
        self._in_both.append(np.array(in_both, np.int32) * is_wanted)
        return ids
