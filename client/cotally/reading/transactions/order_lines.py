"""Tables with a row for each item of each order, in any order of rows."""

import re
from operator import methodcaller

import numpy as np

from cotally._columns.packed import NO_TIME
from cotally._text.formulas import unguarded
from cotally._text.phrases import counted, listed, shown
from cotally.errors import ReadError
from cotally.reading.baskets import Baskets, Details, Indexes, assemble
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_bought
from cotally.reading.columns.keys import describe, order_ids
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE
from cotally.reading.columns.times import Times, read_times, time_columns
from cotally.reading.options import ReadOptions
from cotally.reading.tables.table import Mask, Table
from cotally.reading.transactions.cells import Cells, cells_of, gather

_ROUNDED = "a long code that a spreadsheet has rounded. Export the file again, with codes as text."


def read_order_lines(table: Table, options: ReadOptions) -> Baskets:
    orders, items = _required(table, "order", options), _required(table, "item", options)
    quantities = headers.columns_for(table.names, "quantity", options)
    times = time_columns(table, options)
    details = Details(
        columns=describe(table, order=orders, item=items, quantity=quantities, time=times)
    )
    if not options.get("item_column"):
        details.notes += _other_item_columns(table, items[0])

    # Our own export numbers its transactions apart from their ids, and has empty ones.
    own = headers.exported(table.names)
    exported = orders == [own.get("transaction")]
    cells = cells_of(table, items[0], options.get("item_separator"))
    if not exported:
        kept = _purchases(table, cells, quantities, details.notes)
        table, wanted = table.filter(kept), kept[cells.rows]
        cells = Cells((np.cumsum(kept) - 1)[cells.rows[wanted]], cells.items.at(wanted))

    parts = [table.texts(column) for column in orders]
    for column, part in zip(orders, parts, strict=True):
        table.reject(column, ~part.filled, "so its item belongs to no order.")
        table.reject(column, part.each(_is_rounded), _ROUNDED)
    rounded = np.bincount(cells.rows[cells.items.each(_is_rounded)], minlength=len(table))
    table.reject(items[0], rounded > 0, _ROUNDED)
    ids = order_ids(parts)
    _, first_lines, order_of = np.unique(ids.codes, return_index=True, return_inverse=True)
    if len(first_lines) == len(cells.rows) and not exported:
        _check_single_lines(table, cells, details, options)
    if exported:
        details.ids = list(map(unguarded, table.texts(own["id"]).at(first_lines).tolist()))
    else:
        details.ids = ids.at(first_lines).tolist()
    if times:
        details.times = _earliest(read_times(table, times, options), order_of, len(first_lines))

    cells = _without_repeats(Cells(order_of[cells.rows], cells.items), details.notes)
    names, listed_items, ends = gather([cells], len(first_lines))
    names = list(map(unguarded, names)) if exported else names
    return assemble("order-lines", names, listed_items, ends, details)


def _required(table: Table, role: headers.Role, options: ReadOptions) -> list[int]:
    if columns := headers.columns_for(table.names, role, options):
        return columns
    several = ", once for each column if it takes several, such as a customer and a date"
    raise ReadError(
        f"None of the columns {listed(table.names)} is plainly the {role}. "
        f"Give --{role}-column{several if role == 'order' else ''}."
    )


def _is_rounded(code: str) -> bool:
    return "E+" in code and bool(re.fullmatch(r"\d([.,]\d{1,5})?E\+[1-9]\d", code))


def _other_item_columns(table: Table, chosen: int) -> list[str]:
    groups = headers.candidates(table.names, "item")
    others = [table.names[at] for group in groups for at in group if at != chosen]
    return [f"To take the items from {listed(others)} instead, give --item-column."] * bool(others)


def _purchases(table: Table, cells: Cells, quantities: list[int], notes: list[str]) -> Mask:
    """The lines that have an item, in a quantity above 0."""
    kept = np.zeros(len(table), np.bool_)
    kept[cells.rows] = True
    if nameless := np.count_nonzero(~kept):
        notes.append(f"Dropped {counted(int(nameless), 'line')} without an item.")
    for column in quantities:
        amounts = table.texts(column)
        table.reject(
            column,
            kept & amounts.filled & amounts.each(lambda text: is_bought(text) is None),
            "which is not a quantity. Correct it, or give --quantity-column '' to keep every line.",
        )
        if unknown := np.count_nonzero(kept & ~amounts.filled):
            notes.append(f"Kept {counted(int(unknown), 'line')} without a quantity.")
        returned = kept & amounts.each(lambda text: is_bought(text) is False)
        if count := np.count_nonzero(returned):
            notes.append(f"Dropped {counted(int(count), 'line')} with a quantity of 0 or less.")
        kept &= ~returned
    return kept


def _check_single_lines(table: Table, cells: Cells, details: Details, options: ReadOptions) -> None:
    """Where every order is one line, its cell may be a list, or the ids may be those of lines."""
    if options.get("layout") or options.get("item_separator"):
        return
    name = details.columns["item"]
    for separator in ",;| " if name.lower().endswith("s") else ",;|":
        lists = cells.items.each(methodcaller("count", separator))
        if np.count_nonzero(lists) * 4 > len(lists):
            raise ReadError(
                f"Every order is one line, and {shown(name)} seems to hold lists. "
                f"Give --item-separator {separator!r}, or else --layout order-lines."
            )
    if not options.get("order_column") and len(table) >= FEWEST_TO_JUDGE:
        raise ReadError(
            f"No two lines have the same {shown(details.columns['order'])}, so it may number the "
            "lines and not the orders. Give --order-column."
        )


def _earliest(times: Times, order_of: Indexes, order_count: int) -> Times:
    latest = np.iinfo(np.int64).max
    earliest = np.full(order_count, latest)
    np.minimum.at(earliest, order_of, np.where(times == NO_TIME, latest, times))
    return np.where(earliest == latest, NO_TIME, earliest)


def _without_repeats(cells: Cells, notes: list[str]) -> Cells:
    pairs = cells.rows.astype(np.int64) * len(cells.items.values) + cells.items.codes
    _, firsts = np.unique(pairs, return_index=True)
    if repeats := len(pairs) - len(firsts):
        notes.append(f"Merged {counted(repeats, 'repeat')} of an item within an order.")
    firsts.sort()
    return Cells(cells.rows[firsts], cells.items.at(firsts))
