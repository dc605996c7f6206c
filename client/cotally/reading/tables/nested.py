"""Objects inside cells, as columns and rows of their own."""

import json
import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cotally._text.formulas import unguarded
from cotally.errors import ReadError
from cotally.reading.tables.table import Column, Table, is_list

LINES = re.compile(r"(?i)(^|\.)(line|order|cart|invoice)?[_ ]?(items|lines|products|positions)$")


def flattened(table: Table) -> Table:
    """A field of an object becomes a column, such as `customer.id`."""
    while structs := [at for at, cells in enumerate(table.columns) if _is_object(cells.type)]:
        at = structs[0]
        names = [f"{table.names[at]}.{field.name}" for field in table.columns[at].type]
        table = replace(
            table,
            names=table.names[:at] + names + table.names[at + 1 :],
            columns=table.columns[:at] + table.columns[at].flatten() + table.columns[at + 1 :],
            index=[label + (len(names) - 1) * (label > at) for label in table.index],
        )
    return table


def exploded(table: Table) -> Table:
    """Orders that list their lines as objects get a row for each, and their number as its index."""
    lists = [
        at
        for at, cells in enumerate(table.columns)
        if is_list(cells) and _is_object(cells.type.value_type) and LINES.search(table.names[at])
    ]
    if not lists:
        return table
    at = min(lists, key=lambda at: len(table.names[at].split(".")))
    orders = np.asarray(pc.list_parent_indices(table.columns[at]))
    lines = pc.list_flatten(table.columns[at])
    others = [other for other in range(len(table.names)) if other != at]
    names = [table.names[other] for other in others]
    vague = {"id", "name", "title", *names}
    names += [f"item {field.name}" if field.name in vague else field.name for field in lines.type]
    columns = [table.columns[other].take(orders) for other in others] + lines.flatten()
    numbers = pa.chunked_array([orders])
    return flattened(
        Table([*names, ""], [*columns, numbers], lambda r: table.locate(orders[r]), [len(names)])
    )


def parsed(table: Table, column: int) -> Table:
    """With objects in the column where it has them as JSON text, or as maps."""
    cells: Column = table.columns[column]
    if _is_object(cells.type):
        return table
    try:
        if pa.types.is_map(cells.type):
            objects = pa.array(cells.to_pylist(maps_as_pydicts="strict"))
        else:
            texts, codes = table.texts(column)
            objects = pa.array([dict(json.loads(unguarded(text) or "{}")) for text in texts])
            objects = objects.take(codes)
    except (ValueError, TypeError, RecursionError, OverflowError) as error:
        raise ReadError(f"Column {table.names[column]!r} holds no JSON objects: {error}") from error
    columns = table.columns.copy()
    columns[column] = pa.chunked_array([objects])
    return replace(table, columns=columns)


def _is_object(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind))
