"""The columns that identify a transaction and date it, as opposed to those that hold its items."""

import numpy as np

from cotally._text.phrases import listed
from cotally.reading.baskets import Details
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_number
from cotally.reading.columns.times import read_times, time_columns
from cotally.reading.options import ReadOptions
from cotally.reading.tables.table import Table, Texts, is_list


def describe(table: Table, **roles: list[int]) -> dict[str, str]:
    """The names of the columns that have a role, for the report."""
    return {role: " + ".join(table.names[at] for at in ats) for role, ats in roles.items() if ats}


def order_ids(parts: list[Texts]) -> Texts:
    """Each row's id. That of several columns is their cells with | between them."""
    if len(parts) == 1:
        return parts[0]
    codes = np.zeros(len(parts[0].codes), np.int64)
    for part in parts:
        pairs = codes * len(part.values) + part.codes
        _, firsts, codes = np.unique(pairs, return_index=True, return_inverse=True)
    # Different orders must keep different ids.
    escapes = str.maketrans({"\\": "\\\\", "|": "\\|"})
    cells = [part.at(firsts).each(lambda text: text.translate(escapes)) for part in parts]
    return Texts(["", *map("|".join, zip(*cells, strict=True))], codes + 1)


def label_columns(table: Table, options: ReadOptions) -> list[int]:
    """The columns that name the rows of a table with a row for each transaction."""
    if not options.get("order_column") and table.index:
        return table.index
    named = headers.columns_for(table.names, "order", options)
    if headers.given("order", options) is not None:
        return named
    for column in named + [0] * headers.is_index(table.names[0]):
        if not is_list(table.columns[column]) and _are_labels(table.texts(column)):
            return [column]
    return []


def item_columns(table: Table, options: ReadOptions) -> list[int]:
    """The columns that are left for items, in a table with a row for each transaction."""
    others = {*label_columns(table, options), *time_columns(table, options)}
    others.update(headers.skipped(table.names, options))
    if headers.is_index(table.names[0]) and _are_positions(table, 0):
        others.add(0)
    return [column for column in range(len(table.names)) if column not in others]


def read_keys(table: Table, used: list[int], options: ReadOptions) -> Details:
    """The ids and times of a table with a row for each transaction and items in `used`."""
    labels, times = label_columns(table, options), time_columns(table, options)
    if labels and not options.get("order_column") and headers.is_index(table.names[labels[0]]):
        # Row numbers start again in every file, so as ids they would only collide.
        labels = [] if _are_positions(table, labels[0]) else labels
    details = Details(columns=describe(table, order=labels, time=times))
    if labels:
        ids = order_ids([table.texts(column) for column in labels])
        repeats = ids.filled
        repeats[np.unique(ids.codes, return_index=True)[1]] = False
        problem = "as an earlier row does. If an order has several rows, give --layout order-lines."
        table.reject(labels[0], repeats, problem)
        details.ids = ids.tolist() if ids.filled.any() else None
    if times:
        details.times = read_times(table, times, options)
    taken = {*used, *labels, *times}
    if unused := [name for at, name in enumerate(table.names) if name and at not in taken]:
        details.notes.append(f"Took no items from {listed(unused)}.")
    return details


def _are_labels(cells: Texts) -> bool:
    """Mostly distinct, unlike the flags of an item called Ticket or the values of a Session."""
    if all(map(is_flag, cells.values[1:])):
        return not cells.filled.any() or cells.tolist() == ["0", "1"]
    return (len(cells.values) - 1) * 2 > int(cells.filled.sum())


def _are_positions(table: Table, column: int) -> bool:
    if is_list(table.columns[column]):
        return False
    cells = table.texts(column)
    return len(cells.values) > len(table) and all(map(is_number, cells.values[1:]))
