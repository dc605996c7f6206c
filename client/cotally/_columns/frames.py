"""A result's columns as a pandas, Polars or Arrow table. None of the three is required."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from cotally._columns.blocks import Column, Columns, as_array
from cotally._columns.itemlists import ItemLists, Splits
from cotally._columns.nested import AttributeTable, ItemsetLists
from cotally.errors import MissingPackageError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


def _require(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        message = f"This conversion needs {package}. Install it with: pip install {package}"
        raise MissingPackageError(message) from error


def to_pandas(columns: Columns) -> pandas.DataFrame:
    pd = _require("pandas")

    def convert(column: Column) -> Any:
        array = as_array(column)
        return pd.to_datetime(array, utc=True) if array.dtype.kind == "M" else array

    frame: pandas.DataFrame = pd.DataFrame({name: convert(c) for name, c in columns.items()})
    return frame


def to_polars(parts: Sequence[Columns]) -> polars.DataFrame:
    # Polars builds a list column from offsets only through Arrow.
    frame: polars.DataFrame = _require("polars").from_arrow(to_arrow(parts, coded=False))
    return frame


def to_arrow(parts: Sequence[Columns], *, coded: bool = True) -> pyarrow.Table:
    """If `coded`, a list of items holds indexes into a dictionary, and not a string for each."""
    pa = _require("pyarrow")
    types = {"O": pa.large_string(), "M": pa.timestamp("us", "UTC")}

    def convert(column: Column) -> Any:
        if isinstance(column, Splits):
            parts = [convert(column.left), convert(column.right)]
            return pa.StructArray.from_arrays(
                parts, ["left", "right"], mask=pa.array(column.absent)
            )
        if isinstance(column, AttributeTable):
            if not column.columns:
                return pa.nulls(len(column))  # Parquet can't hold a struct with no fields
            return pa.StructArray.from_arrays(
                list(map(convert, column.columns.values())), list(column.columns)
            )
        if isinstance(column, ItemsetLists):
            return pa.LargeListArray.from_arrays(
                np.append(0, column.sizes.cumsum()), convert(column.itemsets)
            )
        if isinstance(column, ItemLists):
            names = convert(column.names)
            codes = pa.array(column.items).cast(pa.int32(), safe=False)
            items = (
                pa.DictionaryArray.from_arrays(codes, names, safe=False)
                if coded
                else names.take(codes)
            )
            return pa.LargeListArray.from_arrays(column.offsets, items)
        # With from_pandas, NaN is null, at the price of a slow look at each number.
        has_gaps = column.dtype.kind == "f" and np.isnan(column).any()
        return pa.array(column, types.get(column.dtype.kind), from_pandas=bool(has_gaps))

    # Each part is a chunk, which spares joining them. Some parts may lack an attribute.
    tables = [pa.table({name: convert(c) for name, c in part.items()}) for part in parts]
    table: pyarrow.Table = tables[0]
    if len(tables) > 1:
        table = pa.concat_tables(tables, promote_options="permissive").unify_dictionaries()
    return table
