"""Columns whose every cell holds several things: itemsets, or attributes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import Integers, ItemLists, Items
from cotally._columns.packed import unpack_integers, unpack_texts
from cotally.v1 import columns_pb2 as pb

Itemsets = tuple[Items, ...]
AttributeValues = dict[str, str | float]


@dataclass(frozen=True, eq=False)
class ItemsetLists:
    """Each row has the next `sizes[row]` of the itemsets."""

    itemsets: ItemLists
    sizes: NDArray[np.int64]

    @classmethod
    def unpack(cls, message: pb.PackedRowLists, rows: int) -> Self:
        sizes = unpack_integers(message.sizes).astype(np.int64)
        if not sizes.any():
            return cls(ItemLists.empty(0), np.zeros(rows, np.int64))
        return cls(ItemLists.unpack(message.itemsets, by_name=True), sizes)

    @classmethod
    def concatenate(cls, parts: Sequence["ItemsetLists"]) -> Self:
        itemsets = ItemLists.concatenate([part.itemsets for part in parts])
        return cls(itemsets, np.concatenate([part.sizes for part in parts]))

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: Integers | slice) -> Self:
        chosen = self._positions(self.itemsets.names)[rows]
        return type(self)(self.itemsets[chosen.items], chosen.sizes)

    def tolist(self) -> list[Any]:
        return self._positions(np.fromiter(self.itemsets.tolist(), object)).tolist()

    def _positions(self, names: NDArray[np.object_]) -> ItemLists:
        return ItemLists(names, np.arange(len(self.itemsets)), self.sizes)


@dataclass(frozen=True, eq=False)
class AttributeTable:
    """For each attribute, its numbers with NaN for none, or its texts with None."""

    columns: Mapping[str, NDArray[Any]]
    size: int

    @classmethod
    def unpack(cls, table: pb.Table, rows: int) -> Self:
        def values(column: pb.Column) -> NDArray[Any]:
            if column.HasField("doubles"):
                return np.frombuffer(column.doubles, "<f8")
            return optional_texts(column.texts)

        return cls({name: values(table.columns[name]) for name in sorted(table.columns)}, rows)

    @classmethod
    def concatenate(cls, parts: Sequence["AttributeTable"]) -> Self:
        kinds = dict(chain.from_iterable(part.columns.items() for part in parts))

        def values(part: AttributeTable, name: str) -> NDArray[Any]:
            if name in part.columns:
                return part.columns[name]
            return np.full(part.size, None, kinds[name].dtype)

        joined = {name: np.concatenate([values(p, name) for p in parts]) for name in sorted(kinds)}
        return cls(joined, sum(map(len, parts)))

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, rows: Integers | slice) -> Self:
        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        return type(self)({name: column[rows] for name, column in self.columns.items()}, size)

    def tolist(self) -> list[AttributeValues]:
        rows: list[AttributeValues] = [{} for _ in range(self.size)]
        for name, column in self.columns.items():
            present = np.flatnonzero(is_present(column))
            for row, value in zip(present.tolist(), column[present].tolist(), strict=True):
                rows[row][name] = value
        return rows


def optional_texts(data: bytes) -> NDArray[np.object_]:
    return np.array([text or None for text in unpack_texts(data)], object)


def is_present(column: NDArray[Any]) -> NDArray[np.bool_]:
    """Neither None nor NaN."""
    present: NDArray[np.bool_] = column == column
    return present & np.not_equal(column, np.array(None)) if column.dtype == object else present
