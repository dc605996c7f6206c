"""Results as columns, named as the fields of the schema's messages are."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cotally_server.arrays.jit import kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import AnyArray, BoolArray, Int32Array, offsets


def narrowed(values: AnyArray) -> AnyArray:
    """Non-negative integers in the fewest bytes, for sending."""
    return values.astype(np.min_scalar_type(values.max(initial=0)))


class SingleItems(np.ndarray[Any, Any]):
    """A column of one item a row."""


class Positions(np.ndarray[Any, Any]):
    """A column of masks, in which bit i stands for position i of the row's itemset."""


class FrontCoded(NamedTuple):
    """Rows that leave out the leading items that they share with the row before."""

    sizes: Int32Array
    shared: Int32Array
    items: Int32Array

    @property
    def n(self) -> int:
        return len(self.sizes)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def narrowed(self) -> "FrontCoded":
        return FrontCoded._make(map(narrowed, self))

    def last_items(self) -> Int32Array:
        """Of rows that each have an item of their own."""
        return self.items.take(offsets(self.sizes - self.shared)[1:] - 1)

    def take(self, chosen: AnyArray | slice) -> Rows:
        """As `Rows.take`. Only a mask spares the work of spelling out the other rows."""
        if isinstance(chosen, slice) or chosen.dtype != np.bool_:
            return self.take(np.ones(self.n, np.bool_)).take(chosen)
        starts = offsets(self.sizes[chosen])
        rows = Rows(starts, np.empty(starts[-1], np.int32))
        wide = FrontCoded._make(array.astype(np.int32, copy=False) for array in self)
        _spell_out(wide, chosen, np.empty(self.sizes.max(initial=0), np.int32), rows.items)
        return rows


class RowLists(NamedTuple):
    """For each row, some of `itemsets`."""

    indexes: Rows
    itemsets: Rows

    @property
    def nbytes(self) -> int:
        return self.indexes.nbytes + self.itemsets.nbytes

    def take(self, chosen: AnyArray | slice) -> "RowLists":
        return RowLists(self.indexes.take(chosen), self.itemsets)


class Table(dict[str, Any]):
    """Columns of one length: arrays, or the classes here. The type of each says what it is."""

    @staticmethod
    def concatenate(tables: Sequence["Table"]) -> "Table":
        tables = [table for table in tables if table.n] or tables[:1]
        if len(tables) <= 1:
            return tables[0] if tables else Table()
        return Table({name: _join([table[name] for table in tables]) for name in tables[0]})

    @property
    def n(self) -> int:
        column = next(iter(self.values()), ())
        return column.n if isinstance(column, Rows | FrontCoded) else len(column)

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.values())

    def take(self, chosen: AnyArray | slice) -> "Table":
        return type(self)(
            {
                name: column[chosen] if isinstance(column, np.ndarray) else column.take(chosen)
                for name, column in self.items()
            }
        )

    def without(self, *names: str) -> "Table":
        return Table({name: column for name, column in self.items() if name not in names})


class AttributeColumns(Table):
    """One column of a table: by name, numbers with NaN for none, or strings with "" for none."""


def _join(columns: list[Any]) -> Any:
    if isinstance(columns[0], np.ndarray):
        return np.concatenate(columns).view(type(columns[0]))
    if all(isinstance(column, FrontCoded) for column in columns):
        return FrontCoded(*map(np.concatenate, zip(*columns, strict=True)))
    return Rows.concatenate(column.take(slice(None)) for column in columns)


@kernel
def _spell_out(rows: FrontCoded, chosen: BoolArray, path: Int32Array, out: Int32Array) -> None:
    read = written = 0
    for row, size in enumerate(rows.sizes):
        for position in range(rows.shared[row], size):
            path[np.uint64(position)] = rows.items[np.uint64(read)]
            read += 1
        if chosen[row]:
            for position in range(size):
                out[np.uint64(written + position)] = path[np.uint64(position)]
            written += size
