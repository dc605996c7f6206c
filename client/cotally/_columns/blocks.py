"""A reply's packed table as numpy columns, and a column as Python values."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any, Literal, get_args, get_type_hints

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import Integers, ItemLists, Items, Split, Splits
from cotally._columns.nested import (
    AttributeTable,
    AttributeValues,
    ItemsetLists,
    Itemsets,
    optional_texts,
)
from cotally._columns.packed import unpack_integers, unpack_texts
from cotally.v1 import columns_pb2 as pb

Column = NDArray[Any] | ItemLists | Splits | ItemsetLists | AttributeTable
Columns = Mapping[str, Column]

Explanation = Literal["basket_size", "attributes", "customers", "shorter_rule"]

_EXPLANATIONS = np.array([None, *get_args(Explanation)], object)  # by their numbers in the schema


def _or_else(values: NDArray[Any], rows: int, default: object) -> NDArray[Any]:
    return values if len(values) else np.full(rows, default, values.dtype)


def _integers(column: pb.Column, rows: int) -> NDArray[np.int64]:
    return _or_else(unpack_integers(column.integers).astype(np.int64), rows, 0)


def _doubles(column: pb.Column, rows: int) -> NDArray[np.float64]:
    return _or_else(np.frombuffer(column.doubles, "<f8"), rows, np.nan)


def _items(column: pb.Column, rows: int) -> ItemLists:
    is_sent = column.HasField("rows")
    return ItemLists.unpack(column.rows, by_name=True) if is_sent else ItemLists.empty(rows)


# By the type of the row's field. A column that is left out is absent, false or empty in every row.
_DECODERS: dict[object, Callable[[pb.Column, int], Any]] = {
    int: _integers,
    float: _doubles,
    float | None: _doubles,
    bool: lambda column, rows: _or_else(np.frombuffer(column.flags, np.bool_), rows, False),
    str: lambda column, rows: np.array(unpack_texts(column.texts), object),
    str | None: lambda column, rows: _or_else(optional_texts(column.texts), rows, None),
    datetime: lambda column, rows: np.frombuffer(column.times, "<M8[us]"),
    Items: _items,
    Split | None: lambda column, rows: _integers(column, rows).view(np.uint64),
    Explanation | None: lambda column, rows: _EXPLANATIONS.take(_integers(column, rows)),
    Itemsets: lambda column, rows: ItemsetLists.unpack(column.row_lists, rows),
    AttributeValues: lambda column, rows: AttributeTable.unpack(column.attributes, rows),
}


@cache
def field_types(row_type: type) -> dict[str, object]:
    return get_type_hints(row_type)


class Block:
    """Some rows of a result, whose columns are made when they are first read."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.size = len(next(iter(columns.values())))

    def column(self, name: str) -> Column:
        return self.columns[name]


class PackedBlock(Block):
    """One message's table, kept as it came.

    A reply to a query doesn't repeat the itemsets, so they are given as `asked`. A reply to a
    part of a list of baskets numbers them from 0, so `first_basket` is added.
    """

    def __init__(
        self,
        row_type: type,
        table: pb.Table,
        transactions: int,
        asked: "pb.PackedRows | ItemLists | None" = None,
        first_basket: int = 0,
    ) -> None:
        self._row_type, self._table, self._transactions = row_type, table, transactions
        self._asked, self._first_basket = asked, first_basket
        counted = "count" in table.columns
        per_row = self._packed("count").integers if counted else self._packed("items").rows.sizes
        self.size = len(per_row.data) // (per_row.width or 1)

    def _packed(self, name: str) -> pb.Column:
        return self._table.columns.get(name) or pb.Column()

    def column(self, name: str) -> Column:
        """A column of numbers doesn't wait for the items to be decoded."""
        if field_types(self._row_type)[name] in (Items, Split | None):
            return self.columns[name]
        column: Column = self._decode(name)
        return column

    def _decode(self, name: str) -> Any:
        if name == "support" and name not in self._table.columns:
            return unpack_integers(self._packed("count").integers) / max(self._transactions, 1)
        values = _DECODERS[field_types(self._row_type)[name]](self._packed(name), self.size)
        return values + self._first_basket if name == "basket" else values

    @cached_property
    def columns(self) -> Columns:  # type: ignore[override]
        types = field_types(self._row_type)
        is_split = "weakest_split" in types  # whose positions are those of the items as sent
        is_listed = is_split or self._asked is not None
        columns: dict[str, Any] = {
            n: None if n == "items" and is_listed else self._decode(n) for n in types
        }
        return self._with_listed_items(columns) if is_listed else columns

    def _with_listed_items(self, columns: dict[str, Any]) -> Columns:
        asked = self._asked
        if isinstance(asked, ItemLists):
            listed = asked[columns["index"]]
        else:
            listed = ItemLists.unpack(self._packed("items").rows if asked is None else asked)
        places = listed.places_by_name() if asked is None else listed.places_without_repeats()
        columns["items"] = listed.pick(places)
        if (masks := columns.get("weakest_split")) is not None:
            positions = places - listed.starts[rows := listed.row_of_item[places]]
            sides = masks[rows] >> positions.astype(np.uint64) & 1 == 1
            columns["weakest_split"] = Splits.of(columns["items"], sides, masks != 0)
        return columns


class SlicedBlock(Block):
    """Some rows of a reply that several results share, which is decoded once for all of them."""

    def __init__(self, whole: Callable[[], Columns], rows: slice) -> None:
        self._whole, self._rows, self.size = whole, rows, rows.stop - rows.start

    @cached_property
    def columns(self) -> Columns:  # type: ignore[override]
        return take(self._whole(), self._rows)


def take(columns: Columns, rows: Integers | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def concatenate(parts: Sequence[Columns]) -> Columns:
    def join(columns: list[Any]) -> Column:
        kind = type(columns[0])
        joined: Column = (np if kind is np.ndarray else kind).concatenate(columns)
        return joined

    return {name: join([part[name] for part in parts]) for name in parts[0]}


def python_values(column: Column) -> list[Any]:
    """The column as a row shows it: None for NaN, and times that know their zone."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind == "M":
            return [time.replace(tzinfo=UTC) for time in column.tolist()]
        if column.dtype.kind == "f" and (absent := np.isnan(column)).any():
            column = np.where(absent, np.array(None), column)
    values: list[Any] = column.tolist()
    return values


def as_array(column: Column) -> NDArray[Any]:
    """The column as one array, in which a list of items is a tuple."""
    if isinstance(column, np.ndarray):
        return column
    return np.fromiter(column.tolist(), object, len(column))
