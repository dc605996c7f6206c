"""Tables with a row for each transaction, whose items are `column=value`."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cotally._text.phrases import listed
from cotally.reading.baskets import Baskets, Details, assemble
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import numbers_in
from cotally.reading.columns.keys import MOST_CATEGORIES, is_code
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE, is_timestamp
from cotally.reading.columns.times import time_columns
from cotally.reading.options import Settings
from cotally.reading.tables.table import Table, distinct_cells, is_list
from cotally.reading.transactions.cells import Cells, cells_of, gather, unquoted
from cotally.reading.transactions.details import read_details
from cotally.reading.transactions.wide import named_columns

_UNIX_TIME = re.compile(r"1\d{9}")


def read_categorical(table: Table, options: Settings) -> Baskets:
    plain = options | {"customer_column": ""}
    options = _with_time(table, options)
    columns, measures, labels = [], {}, []
    for column in named_columns(table, options):
        name, cells = table.names[column], table.columns[column]
        numbers = None if is_code(name) else numbers_in(cells)
        if numbers is not None and _are_measures(numbers[~np.isnan(numbers)]):
            measures[column] = numbers
        elif not is_list(cells) and _are_all_but_unique(table, column):
            labels.append(column)
        else:
            columns.append(column)
    details = read_details(table, [*columns, *measures, *labels], options)
    details.attributes |= {table.names[column]: numbers for column, numbers in measures.items()}
    for chosen, note in [
        (measures, "Kept columns of many numbers as attributes, not as items: {}."),
        (labels, "Left out columns that are all but unique: {}."),
    ]:
        if chosen:
            details.notes.append(note.format(listed([table.names[at] for at in chosen])))
    parts = [_items(table, column, options, tidy=True) for column in columns]
    baskets = assemble("categorical", *gather(parts, len(table)), details)
    if headers.describes(options) or options.get("events"):
        return baskets
    # The table is known by all of its cells, whatever is made of each column.
    parts = [_items(table, column, options) for column in named_columns(table, plain)]
    times = details.times if time_columns(table, plain) else None
    whole = assemble("categorical", *gather(parts, len(table)), Details(details.ids, times))
    return replace(baskets, plainly=whole)


def _items(table: Table, column: int, options: Settings, tidy: bool = False) -> Cells:
    """Weka quotes names with ', and writes an item's absence as ?."""
    rows, cells = cells_of(table, column, options.get("item_separator"))
    name = table.names[column]
    if tidy:
        name, cells = unquoted(name), cells.renamed(unquoted)
        if len(cells.values) <= 3 and set(cells.values) <= {"", "?", "t", "1"}:
            cells = cells.renamed(lambda text: text.strip("?"))
    filled = cells.filled
    items = cells._replace(values=["", *(f"{name}={value}" for value in cells.values[1:])])
    return Cells(rows[filled], items.at(filled))


def _with_time(table: Table, options: Settings) -> Settings:
    """A column of timestamps is the time under any name, since as items they would be useless."""
    if options.get("time_column") is None and not time_columns(table, options):
        head = table.head(100)
        for column in named_columns(table, options):
            values = head.texts(column).values[1:]
            is_unix = table.names[column] in ("ts", "epoch") and all(map(_UNIX_TIME.match, values))
            if values and (is_unix or all(map(is_timestamp, values))):
                return options | {"time_column": headers.spelled(table.names, column)}
    return options


def _is_varied(distinct: int, filled: int) -> bool:
    return distinct >= MOST_CATEGORIES or distinct == filled >= FEWEST_TO_JUDGE


def _are_measures(numbers: NDArray[np.float64]) -> bool:
    """Many numbers, but not those that count the rows."""
    distinct = len(np.unique(numbers))
    return _is_varied(distinct, len(numbers)) and not (np.diff(numbers) == 1).all()


def _are_all_but_unique(table: Table, column: int) -> bool:
    if len(distinct_cells(table.columns[column])[0]) < FEWEST_TO_JUDGE:
        return False
    cells = table.texts(column)
    distinct, filled = len(cells.values) - 1, int(cells.filled.sum())
    return _is_varied(distinct, filled) and distinct * 3 > filled * 2
