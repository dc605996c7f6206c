"""The table that every format becomes, and its columns as trimmed text."""

import re
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, count
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cotally._text.phrases import shown
from cotally.errors import ReadError
from cotally.reading.baskets import Indexes
from cotally.reading.options import Settings, UnclearError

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

    def renamed(self, function: Callable[[str], str]) -> "Texts":
        return merge([value and function(value) for value in self.values], self.codes)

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
        return as_texts(self.columns[column])

    def head(self, rows: int) -> "Table":
        return replace(self, columns=[column.slice(0, rows) for column in self.columns])

    def filter(self, keep: Mask, only: list[int] | None = None) -> "Table":
        """With `only`, the other columns are left empty, to spare their copies."""
        if keep.all():
            return self
        nothing = pa.chunked_array([pa.nulls(np.count_nonzero(keep))])
        columns = [
            column.filter(keep) if only is None or at in only else nothing
            for at, column in enumerate(self.columns)
        ]
        return Table(
            self.names, columns, lambda row: self.locate(np.flatnonzero(keep)[row]), self.index
        )

    def reject(self, column: int, bad: Mask, problem: str, *offers: Settings) -> None:
        """Raises an error that names the first bad cell of the column, if there is one."""
        if not bad.any():
            return
        row = int(bad.argmax())
        (cell,) = as_texts(self.columns[column].slice(row, 1)).tolist()
        found = shown(cell) if cell else "nothing"
        place = f"{self.locate(row)} has {found} in column {shown(self.names[column])}"
        raise UnclearError(f"{place}, {problem}", *offers)


def joined(tables: list[Table], files: list[str]) -> Table:
    """The parts of one table. A folder such as shop=north gives its parts a column."""
    if len(tables) == 1:
        return tables[0]
    parts = []
    for table, file in zip(tables, files, strict=True):
        if table.names != tables[0].names:
            raise ReadError(f"The columns of {file} are not those of {files[0]}.")
        cells = dict(re.findall(r"([^/\\=]+)=([^/\\]*)[/\\]", file))
        added = [name for name in cells if name not in table.names]
        columns = table.columns + [pa.repeat(unquote(cells[name]), len(table)) for name in added]
        parts.append(pa.table(columns, [*map(str, range(len(table.names))), *added]))
    try:
        whole = pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException as error:
        raise ReadError(f"The parts differ in the types of their columns: {error}") from error
    starts = list(accumulate(map(len, tables), initial=0))

    def locate(row: int) -> str:
        part = bisect(starts, row) - 1
        return f"{tables[part].locate(row - starts[part])} of {files[part]}"

    names = tables[0].names + whole.column_names[len(tables[0].names) :]
    return Table(names, whole.columns, locate, tables[0].index)


def trim(text: str) -> str:
    # Exports of fixed width pad with NUL, and those of MySQL and PostgreSQL write a null as \N.
    text = text.strip().rstrip("\0").rstrip()
    return "" if text == "\\N" else text


def merge(values: Sequence[str], codes: Indexes) -> Texts:
    """Gives equal values one code."""
    code_of = dict(zip(dict.fromkeys(chain([""], values)), count()))
    merged = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
    return Texts(list(code_of), merged[codes])


def distinct_cells(column: Column) -> tuple[pa.Array, Indexes]:
    """The values in the order in which they first come, and each cell's place among them."""
    if not len(column):
        return pa.array([], pa.string()), np.empty(0, np.int32)
    if pa.types.is_dictionary(column.type):
        whole = column.combine_chunks()
        used, codes = distinct_cells(pa.chunked_array([whole.indices]))
        return whole.dictionary.take(used), codes
    try:
        encoded = column.dictionary_encode(null_encoding="encode").combine_chunks()
    except pa.ArrowNotImplementedError:  # UUIDs, for one, which Python can spell
        return distinct_cells(pa.chunked_array([_spelled(column)]))
    return encoded.dictionary, encoded.indices.to_numpy()


def as_texts(column: Column) -> Texts:
    """Null and NaN are missing cells, and 12.0 is 12."""
    distinct, codes = distinct_cells(column)
    try:
        values = distinct.cast(pa.large_string())
    except pa.ArrowException:
        values = _spelled(distinct)
    if pa.types.is_decimal(distinct.type):
        values = pc.replace_substring_regex(values, r"\.0*$|(\.\d*[1-9])0+$", r"\1")
    if pa.types.is_floating(distinct.type):
        # pandas turns a column of codes into floats as soon as one is missing.
        distinct = distinct.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(distinct), distinct), pc.less(pc.abs(distinct), 2.0**63))
        integers = pc.if_else(whole, distinct, None).cast(pa.int64()).cast(values.type)
        values = pc.if_else(pc.is_nan(distinct), None, pc.coalesce(integers, values))
    return merge([trim(value or "") for value in values.to_pylist()], codes)


def _spelled(cells: Column | pa.Array) -> pa.Array:
    return pa.array([None if cell is None else str(cell) for cell in cells.to_pylist()], "string")


def is_list(column: Column) -> bool:
    return isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
