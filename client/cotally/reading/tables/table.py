"""The table that every format becomes, and its columns as trimmed text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cotally._text.phrases import shown
from cotally.errors import ReadError
from cotally.reading.baskets import Indexes

Mask = NDArray[np.bool_]
Column: TypeAlias = pa.ChunkedArray


class Texts(NamedTuple):
    """Cells as codes into their distinct texts, so that each text is looked at once."""

    values: list[str]  # values[0] is "", which is a missing cell
    codes: Indexes

    @property
    def filled(self) -> Mask:
        return np.not_equal(self.codes, 0)

    def at(self, rows: Indexes | Mask) -> "Texts":
        return Texts(self.values, self.codes[rows])

    def each(self, function: Callable[[str], object]) -> NDArray[Any]:
        """The function's result for every cell."""
        return np.array(list(map(function, self.values)))[self.codes]

    def tolist(self) -> list[str]:
        cells: list[str] = np.array(self.values, object)[self.codes].tolist()
        return cells


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[Column]
    locate: Callable[[int], str] = lambda row: f"Row {row + 1}"
    index: list[int] = field(default_factory=list)  # the columns that were a DataFrame's index

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def texts(self, column: int) -> Texts:
        try:
            return as_texts(self.columns[column])
        except pa.ArrowException as error:
            raise ReadError(f"Column {shown(self.names[column])} is not text: {error}") from error

    def head(self, rows: int) -> "Table":
        return replace(self, columns=[column.slice(0, rows) for column in self.columns])

    def filter(self, keep: Mask) -> "Table":
        if keep.all():
            return self
        columns = [column.filter(keep) for column in self.columns]
        return Table(
            self.names, columns, lambda row: self.locate(np.flatnonzero(keep)[row]), self.index
        )

    def reject(self, column: int, bad: Mask, problem: str) -> None:
        """Raises an error that names the first bad cell of the column, if there is one."""
        if not bad.any():
            return
        row = int(bad.argmax())
        (cell,) = as_texts(self.columns[column].slice(row, 1)).tolist()
        found = shown(cell) if cell else "nothing"
        raise ReadError(
            f"{self.locate(row)} has {found} in column {shown(self.names[column])}, {problem}"
        )


def trim(text: str) -> str:
    # Exports of fixed width pad with NUL.
    return text.strip().rstrip("\0").rstrip()


def merge(values: Sequence[str], codes: Indexes) -> Texts:
    """Gives equal values one code."""
    code_of = dict(zip(dict.fromkeys(chain([""], values)), count()))
    merged = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    return Texts(list(code_of), merged[codes])


def as_texts(column: Column) -> Texts:
    """Null and NaN are missing cells, and 12.0 is 12."""
    if not len(column):
        return Texts([""], np.empty(0, np.int32))
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    distinct = encoded.dictionary
    values = distinct.cast(pa.large_string())
    if pa.types.is_floating(distinct.type):
        # pandas turns a column of codes into floats as soon as one is missing.
        whole = pc.and_(pc.equal(pc.floor(distinct), distinct), pc.less(pc.abs(distinct), 2.0**63))
        integers = pc.if_else(whole, distinct, None).cast(pa.int64()).cast(values.type)
        values = pc.if_else(pc.is_nan(distinct), None, pc.coalesce(integers, values))
    trimmed = [trim(value or "") for value in values.to_pylist()]
    return merge(trimmed, encoded.indices.to_numpy())


def is_list(column: Column) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
