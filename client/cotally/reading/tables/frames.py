"""Tables that come with types: DataFrames, Arrow, Parquet and JSON."""

import json
import re
from bisect import bisect
from collections.abc import Callable
from itertools import compress, count
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cotally._text.phrases import shown
from cotally.errors import ReadError
from cotally.reading.tables.nested import LINES
from cotally.reading.tables.table import Column, Table, trim

if TYPE_CHECKING:
    import pandas as pd

_EXPORTED = re.compile(r'\s*\{(?=.*"items": ?\[(?!\{))(?=.*"customer":)(?=.*"attributes":)')


def from_arrow(source: object) -> Table:
    """Anything with Arrow's stream interface, as Polars has."""
    try:
        table = pa.table(source)
    except (pa.ArrowException, TypeError) as error:
        raise ReadError(f"The source is not a table: {error}") from error
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    for level in index:  # An index of consecutive numbers is only described.
        if isinstance(level, dict) and level["name"] not in (None, *table.column_names):
            numbers = np.arange(level["start"], level["stop"], level["step"])
            if len(numbers) == len(table):
                table, index = table.add_column(0, level["name"], [numbers]), [level["name"]]
    names = [re.sub(r"__index_level_\d+__", "", trim(name)) for name in table.column_names]
    labels = [at for at, name in enumerate(table.column_names) if name in index]
    return Table(names, list(map(_without_views, table.columns)), index=labels)


def from_pandas(frame: "pd.DataFrame") -> Table:
    # An unnamed index of integers is only what is left of the rows' positions.
    positional = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    levels = [] if positional else range(frame.index.nlevels)
    columns = [frame.index.get_level_values(level).to_series() for level in levels]
    columns += [column for _, column in frame.items()]
    names = [_column_name(column.name) for column in columns]
    return Table(names, list(map(_from_series, columns)), index=list(levels))


def from_file(data: bytes) -> Table:
    """Parquet, or Arrow's own format."""
    import pyarrow.parquet

    try:
        if data.startswith(b"PAR1"):
            return from_arrow(pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read())
        return from_arrow(pa.ipc.open_file(data).read_all())
    except (pa.ArrowException, OSError) as error:
        raise ReadError(f"The Parquet or Arrow file is broken: {error}") from error


def from_arff(text: str) -> tuple[Table, bool]:
    """Weka's table, and whether it is one-hot: sparse, or declared as all 0 or 1."""
    import arff  # type: ignore[import-untyped]

    try:
        relation = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise ReadError(f"The ARFF file is broken: {error}") from error
    names, kinds = map(list, zip(*relation["attributes"], strict=True))
    columns = [pa.chunked_array([cells]) for cells in zip(*relation["data"], strict=True)]
    is_sparse = bool(re.search(r"(?m)^\s*\{", text))
    return Table(names, columns), is_sparse or all(kind == ["0", "1"] for kind in kinds)


def from_json(text: str) -> Table:
    """JSON Lines or one array, of objects or of arrays of items."""
    # Numbers stay as they are written, since a field may hold both 71053 and "85123A".
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
    if _EXPORTED.match(text):  # Its numbers and its texts must stay apart.
        decoder = json.JSONDecoder()
    whole = re.match(r"\s*(\[\s*[\[{]|\{[^\n]*[\[{,]\s*\n|\{\s*\n)", text)
    lines = [text] if whole else text.split("\n")
    numbers = list(compress(count(1), map(str.strip, lines)))
    records: list[Any] = []
    try:
        records.extend(map(decoder.decode, filter(str.strip, lines)))
    except json.JSONDecodeError as error:
        line = numbers[len(records)] + error.lineno - 1
        raise ReadError(f"Line {line} is not JSON: {error.msg}.") from error
    except RecursionError as error:
        raise ReadError(f"Line {numbers[len(records)]} is nested too deeply.") from error

    if len(records) == 1:
        records = records[0] if whole and isinstance(records[0], list) else _json_records(*records)

    def locate(row: int) -> str:
        return f"Line {numbers[row]}" if len(numbers) > 1 else f"Record {row + 1}"

    rows = _json_rows(records, locate)
    if pa.types.is_struct(rows.type):
        return Table([trim(field.name) for field in rows.type], rows.flatten(), locate)
    return Table(["items"], [rows], locate)


def _json_rows(records: list[Any], locate: Callable[[int], str]) -> Column:
    def convert(stop: int) -> Column | None:
        try:
            rows = pa.chunked_array([pa.array(records[:stop])])
        except (pa.ArrowException, UnicodeError):
            return None
        return rows if pa.types.is_nested(rows.type) and not rows.null_count else None

    if (rows := convert(len(records))) is not None:
        return rows
    row = bisect(range(len(records)), False, key=lambda row: convert(row + 1) is None)
    raise ReadError(
        f"{locate(row)} is not an object or an array like those before it: "
        f"{shown(json.dumps(records[row]))}."
    )


def _json_records(value: Any) -> list[Any]:
    """A file of one object may wrap the records, map ids to lists of items, or hold columns."""
    if not isinstance(value, dict):
        return [value]
    lists = {key: rows for key, rows in value.items() if isinstance(rows, list)}
    if lists.keys() - {"index"} == {"columns", "data"}:  # pandas' orient="split"
        names, rows = list(map(str, lists["columns"])), lists["data"]
        if all(isinstance(row, list) and len(row) == len(names) for row in rows):
            if len(labels := lists.get("index", [])) == len(rows):
                names = ["", *names]
                rows = [[at, *row] for at, row in zip(labels, rows, strict=True)]
            return [dict(zip(names, row, strict=True)) for row in rows]
    nested = {key: rows for key, rows in lists.items() if rows and isinstance(rows[0], list | dict)}
    if len(nested) == 1:
        [(key, rows)] = nested.items()
        if not LINES.search(key) or isinstance(rows[0], list) or any(map(LINES.search, rows[0])):
            return list(rows)
    if nested or not len(value) == len(lists) > 1:
        return [value]
    if len(set(map(len, lists.values()))) > 1 or any(re.search(r"\d", key) for key in value):
        return [{"id": key, "items": items} for key, items in value.items()]
    return [dict(zip(value, row, strict=True)) for row in zip(*lists.values(), strict=True)]


def _column_name(label: object) -> str:
    if isinstance(label, tuple):  # a pivot table's, such as ("Quantity", "bread")
        return _column_name(label[-1])
    return "" if label is None else trim(str(label))


def _from_series(series: "pd.Series[Any]") -> Column:
    kind = getattr(series.dtype, "categories", series).dtype
    if str(kind).startswith(("interval", "period")):
        series = series.astype(str).where(series.notna())
    values = np.asarray(series) if str(series.dtype).startswith("Sparse") else series
    try:
        return _without_views(pa.table([pa.array(values, from_pandas=True)], [""])[0])
    except (pa.ArrowException, OverflowError):
        # Python objects of several types, such as the codes 71053 and "85123A".
        cells = list(map(_as_text, series.where(series.notna(), None)))
    try:
        return pa.chunked_array([pa.array(cells)])
    except pa.ArrowException as error:
        raise ReadError(
            f"Column {shown(str(series.name))} mixes lists with single values."
        ) from error


def _as_text(cell: object) -> object:
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return [_as_text(item) for item in cell]
    if isinstance(cell, float):
        return None if np.isnan(cell) else str(cell).removesuffix(".0")
    return None if cell is None else str(cell)


def _without_views(column: Column) -> Column:
    """Polars gives text as views, which many of Arrow's functions don't take."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type))
        if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return pa.large_list(plain(kind.value_type))
        if isinstance(kind, pa.StructType):
            return pa.struct((field.name, plain(field.type)) for field in kind)
        return pa.large_string() if pa.types.is_string_view(kind) else kind

    if "list_view" in str(column.type):  # which can't be cast
        return pa.chunked_array([column.to_pylist()])
    return column.cast(plain(column.type)) if "_view" in str(column.type) else column
