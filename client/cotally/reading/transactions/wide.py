"""Tables with a row for each transaction: one-hot, or a basket a row."""

from collections import Counter
from itertools import pairwise

import numpy as np

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError
from cotally.reading.baskets import Baskets, assemble
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import present
from cotally.reading.columns.framing import TOTALS
from cotally.reading.columns.keys import item_columns
from cotally.reading.columns.patterns import padding
from cotally.reading.options import Settings
from cotally.reading.tables.table import Table, Texts, is_list
from cotally.reading.transactions.cells import Cells, cells_of, gather
from cotally.reading.transactions.details import read_details


def read_one_hot(table: Table, options: Settings) -> Baskets:
    problem = (
        "which is neither a flag nor a quantity. If that column is no item, give --order-column "
        "or --skip-columns. If its values are items, give --layout categorical."
    )
    columns, parts = named_columns(table, options), []
    for column in columns:
        rows = np.flatnonzero(present(table, column, problem))
        parts.append(Cells(rows, Texts(["", table.names[column]], np.ones(len(rows), np.int32))))
    if len(columns) > 2 and headers.plain(table.names[columns[-1]]) in {"all", *TOTALS}:
        filled = np.unique(np.concatenate([part.rows for part in parts[:-1]]))
        if np.array_equal(filled, parts[-1].rows):  # a pivot table's total of each row
            del columns[-1], parts[-1]
    return assemble("one-hot", *gather(parts, len(table)), read_details(table, columns, options))


def read_basket_rows(table: Table, options: Settings) -> Baskets:
    columns = _basket_columns(table, options)
    parts = [cells_of(table, column, options.get("item_separator")) for column in columns]
    names, items, ends = gather(parts, len(table))
    details = read_details(table, columns, options)
    rows = pairwise([0, *ends[:1000].tolist()])
    if pad := padding([[names[item] for item in items[start:end]] for start, end in rows]):
        details.notes.append(f"Took {shown(pad)}, which fills up the rows, for no item.")
        pads = np.flatnonzero(items == names.index(pad))
        items, ends = np.delete(items, pads), ends - pads.searchsorted(ends)
    return assemble("baskets", names, items, ends, details)


def named_columns(table: Table, options: Settings) -> list[int]:
    """The columns for items, each of which needs a name of its own unless it is empty."""
    columns = item_columns(table, options)
    for column in columns:
        if not table.names[column]:
            without: Settings = {"skip_columns": [str(column + 1)]}
            table.reject(column, table.texts(column).filled, "which has no name.", without)
    columns = [column for column in columns if table.names[column]]
    for name, count in Counter(table.names[column] for column in columns).items():
        if count > 1:
            raise ReadError(f"{count} columns are called {shown(name)}. Give each its own name.")
    return columns


def _basket_columns(table: Table, options: Settings) -> list[int]:
    if (options.get("item_column") or options.get("item_separator")) and (
        named := headers.columns_for(table.names, "item", options)
    ):
        return named
    columns = item_columns(table, options)
    lists = [at for at in columns if is_list(table.columns[at]) and table.names[at]]
    if len(lists) > 1:
        names = [table.names[column] for column in lists]
        best = headers.columns_for(names, "item", options)
        if not best:
            raise ReadError(f"The columns {listed(names)} all hold lists. Give --item-column.")
        return [lists[best[0]]]
    places = set(headers.numbered(table.names))
    return lists or [at for at in columns if not places or at in places or not table.names[at]]
