"""Tables with a row for each transaction, whose cells are items `column=value` or attributes."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from cotally._text.phrases import listed
from cotally.reading.baskets import Baskets, Details, assemble
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import numbers_in
from cotally.reading.columns.keys import MOST_CATEGORIES, is_code, is_version
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE, is_full_date
from cotally.reading.columns.times import time_columns
from cotally.reading.options import Settings
from cotally.reading.tables.table import Table, Texts, distinct_cells, is_list
from cotally.reading.transactions.cells import Cells, cells_of, gather, respelled, unquoted
from cotally.reading.transactions.details import Orders, as_text, read_details
from cotally.reading.transactions.wide import named_columns

_UNIX_TIME = re.compile(r"1\d{9}")
_MOST_ATTRIBUTES = 256  # of a dataset


def read_categorical(table: Table, options: Settings) -> Baskets:
    plain = options | {"customer_column": ""}
    options = _with_time(table, options)
    named = named_columns(table, options)
    fits = len(named) + len(headers.attributes(table.names, options)) <= _MOST_ATTRIBUTES
    are_events = options.get("events") and fits and not options.get("item_separator")
    details = read_details(table, named, options)
    if options.get("events") and not fits:
        details.notes.append(f"Took values for items: {_MOST_ATTRIBUTES} attributes are the most.")
    columns, kept, labels = [], [], []
    for column in named:
        name, cells = table.names[column], table.columns[column]
        is_fact = bool(are_events) and not name.lower().startswith("time.")  # which is reserved
        numbers = None if is_code(name) else numbers_in(cells)
        if numbers is not None and _is_attribute(numbers[~np.isnan(numbers)], is_fact):
            details.attributes[name] = numbers
            kept.append(name)
        elif not is_list(cells) and _are_all_but_unique(table, column):
            labels.append(name)
        elif is_list(cells) or not is_fact or options.get("browsing"):  # The explorer needs items.
            columns.append(column)
        elif (
            texts := _tidied(table.texts(column), name)
        ).filled.any():  # An empty one has no kind.
            rows = Orders(np.arange(len(table)), len(table))
            details.attributes[unquoted(name)] = as_text(texts, name, rows, details.notes)
            kept.append(name)
    which = "" if are_events else " of many numbers"
    for chosen, note in [
        (kept, f"Kept columns{which} as attributes, not as items"),
        (labels, "Left out columns that are all but unique"),
    ]:
        if chosen:
            details.notes.append(f"{note}: {listed(chosen)}.")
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
    rows, cells = cells_of(table, column, options.get("item_separator"))
    name = table.names[column]
    if tidy:
        name, cells = unquoted(name), _tidied(cells, name)
    filled = cells.filled
    items = cells._replace(values=["", *(f"{name}={value}" for value in cells.values[1:])])
    return Cells(rows[filled], items.at(filled))


def _tidied(cells: Texts, name: str) -> Texts:
    """Weka quotes names with ', and writes an item's absence as ?."""
    cells = cells.renamed(unquoted)
    cells = cells if is_version(name) else respelled(cells)
    is_flag = len(cells.values) <= 3 and set(cells.values) <= {"", "?", "t", "1"}
    return cells.renamed(lambda text: text.strip("?")) if is_flag else cells


def _with_time(table: Table, options: Settings) -> Settings:
    """A column of dates is the time under any name, since as items they would be useless."""
    if options.get("time_column") is None and not time_columns(table, options):
        head = table.head(100)
        for column in named_columns(table, options):
            values = head.texts(column).values[1:]
            is_unix = table.names[column] in ("ts", "epoch") and all(map(_UNIX_TIME.match, values))
            if values and (is_unix or all(map(is_full_date, values))):
                return options | {"time_column": headers.spelled(table.names, column)}
    return options


def _is_varied(distinct: int, filled: int) -> bool:
    return distinct >= MOST_CATEGORIES or distinct == filled >= FEWEST_TO_JUDGE


def _is_attribute(numbers: NDArray[np.float64], are_events: bool) -> bool:
    """Many numbers, or any of events, but not those that count the rows."""
    if len(numbers) >= FEWEST_TO_JUDGE and (np.diff(numbers) == 1).all():
        return False
    return are_events or _is_varied(len(np.unique(numbers)), len(numbers))


def _are_all_but_unique(table: Table, column: int) -> bool:
    if len(distinct_cells(table.columns[column])[0]) < FEWEST_TO_JUDGE:
        return False
    cells = table.texts(column)
    distinct, filled = len(cells.values) - 1, int(cells.filled.sum())
    return _is_varied(distinct, filled) and distinct * 3 > filled * 2
