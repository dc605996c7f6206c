"""The columns that identify and describe a transaction, as opposed to those that hold its items."""

import re

from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_number
from cotally.reading.columns.times import time_columns
from cotally.reading.options import Settings
from cotally.reading.tables.table import Table, Texts, is_list

MOST_CATEGORIES = 32


def label_columns(table: Table, options: Settings) -> list[int]:
    """The columns that name the rows of a table with a row for each transaction."""
    if not options.get("order_column") and table.index:
        return table.index
    if headers.given("order", options) is not None:
        return headers.columns_for(table.names, "order", options)
    is_categorical = options.get("layout") == "categorical" or options.get("events")
    named = headers.columns_for(table.names, "order", options, any_of=bool(is_categorical))
    for column in named + [0] * headers.is_index(table.names[0]):
        if is_list(table.columns[column]) or not _are_labels(cells := table.texts(column)):
            continue
        # A ticket that two passengers share is one more thing that is known of them.
        if not is_categorical or len(cells.values) > cells.filled.sum():
            return [column]
    return []


def customer_columns(table: Table, options: Settings) -> list[int]:
    """The customer's column, if a row for each transaction has one that isn't an item's."""
    columns = headers.columns_for(table.names, "customer", options, any_of=True)
    if options.get("customer_column"):
        return columns
    return [at for at in columns if not _is_choice(table, at)][:1]


def item_columns(table: Table, options: Settings) -> list[int]:
    """The columns that are left for items, in a table with a row for each transaction."""
    others = {*label_columns(table, options), *time_columns(table, options)}
    others.update(headers.skipped(table.names, options), customer_columns(table, options))
    others.update(headers.attributes(table.names, options).values())
    if headers.is_index(table.names[0]) and are_positions(table, 0):
        others.add(0)
    return [column for column in range(len(table.names)) if column not in others]


def are_positions(table: Table, column: int) -> bool:
    if is_list(table.columns[column]):
        return False
    cells = table.texts(column)
    return len(cells.values) > len(table) and all(map(is_number, cells.values[1:]))


def is_code(name: str) -> bool:
    """Whether the column's name says that its numbers only tell things apart."""
    pattern = r"(?i:(^|[\W_])(id|code|zip|sku))$|[a-z](I[dD]|Code)$"
    return bool(re.search(pattern, name)) or is_version(name)


def is_version(name: str) -> bool:
    """Then 1.10 is not 1.1, and 2.0 is not spelled 2."""
    return bool(re.search(r"(?i:(^|[\W_])(version|release))$|[a-z]Version$", name))


def _are_labels(cells: Texts) -> bool:
    """Mostly distinct, unlike the flags of an item called Ticket or the values of a Session."""
    if all(map(is_flag, cells.values[1:])):
        return not cells.filled.any() or cells.tolist() == ["0", "1"]
    return (len(cells.values) - 1) * 2 > int(cells.filled.sum())


def _is_choice(table: Table, column: int) -> bool:
    """Such as a Member of yes and no, or a Customer of new and returning."""
    if is_list(table.columns[column]):
        return True
    cells = table.texts(column)
    is_few = len(cells.values) <= 5 and (len(cells.values) - 1) * 2 <= cells.filled.sum()
    return all(map(is_flag, cells.values[1:])) or (is_few and not is_code(table.names[column]))
