"""Tables with a row for each item of each order, in any order of rows."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa

from cotally._columns.packed import NO_TIME
from cotally._text.formulas import unguarded
from cotally._text.phrases import counted, listed, shown
from cotally.reading.baskets import PLACEHOLDERS, Baskets, Details, Indexes, assemble, compact
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_bought, is_number
from cotally.reading.columns.keys import customer_columns, is_code
from cotally.reading.columns.layouts import SAMPLE_ROWS, unclear
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE, has_digit
from cotally.reading.columns.times import Times, read_times, time_columns
from cotally.reading.options import Settings, UnclearError
from cotally.reading.tables.table import Mask, Table, Texts
from cotally.reading.transactions.cells import Cells, cells_of, gather
from cotally.reading.transactions.details import (
    Orders,
    add_descriptions,
    describe,
    grouping_columns,
    order_ids,
)
from cotally.reading.transactions.reused_ids import check_reuse

_ROUNDED = "a long code that a spreadsheet has rounded. Export the file again, with codes as text."


def read_order_lines(table: Table, options: Settings) -> Baskets:
    orders, items = _required(table, "order", options), _required(table, "item", options)
    quantities = headers.columns_for(table.names, "quantity", options)
    times = [] if options.get("ignore_times") else time_columns(table, options)
    named = [at for at in orders if table.names[at]]
    details = Details(
        columns=describe(table, order=named, item=items, quantity=quantities, time=times)
    )
    details.notes += _unused_columns(table.head(SAMPLE_ROWS), orders, items[0], options)
    if options.get("fill_down"):
        table = _filled_down(table, orders)

    # Our own export numbers its transactions apart from their ids, and has empty ones.
    exported = bool(options.get("is_export")) and not options.get("order_column")
    cells = cells_of(table, items[0], options.get("item_separator"))
    lines, kept = table, np.ones(len(table), np.bool_)
    all_ids = order_ids([table.texts(column) for column in orders])
    if not exported:
        kept = _purchases(table, cells, quantities, details.notes)
        kept &= ~_cancelled(table, all_ids, options, details.notes)
        table, wanted = table.filter(kept, [*orders, *items, *times]), kept[cells.rows]
        rows = (np.cumsum(kept, dtype=np.int32) - 1)[cells.rows[wanted]]
        cells = Cells(rows, cells.items.at(wanted))

    ids = _ids(table, orders)
    rounded = np.zeros(len(table), np.bool_)
    rounded[cells.rows[cells.items.each(_is_rounded)]] = True
    table.reject(items[0], rounded, _ROUNDED)
    first_lines = np.unique(ids.codes, return_index=True)[1]
    order_of = compact(ids.codes, len(ids.values))[1]
    are_single = len(first_lines) == len(table) >= FEWEST_TO_JUDGE and not exported
    if are_single and not any(map(options.get, ["layout", "order_column", "item_separator"])):
        _check_lists(lines, cells, orders, options)
    if exported:
        own = table.texts(headers.find(table.names, "id", "An export's"))
        details.ids = list(map(unguarded, own.at(first_lines).tolist()))
    elif named:
        details.ids = ids.at(first_lines).tolist()
    if times:
        details.times = _earliest(read_times(table, times, options), order_of, len(first_lines))
    if named and not exported:
        details.notes += check_reuse(lines, kept, orders, order_of, options)

    # A line that was dropped may be the only one of its order that names the customer.
    places = np.full(len(all_ids.values), -1, np.int32)
    places[all_ids.codes[kept]] = order_of
    every = Orders(places[all_ids.codes], len(first_lines))
    customers = [
        at
        for at in customer_columns(lines, options)
        if [at] != orders or options.get("customer_column")
    ]
    if options.get("browsing") and options.get("attribute_columns") is None:
        used = [*orders, *items, *quantities, *time_columns(lines, options), *customers]
        used += headers.skipped(lines.names, options)
        options = options | {"attribute_columns": grouping_columns(lines, used, every)}
    add_descriptions(details, lines, customers, every, options)

    pa.default_memory_pool().release_unused()  # which NumPy could not use otherwise
    cells = _without_repeats(Cells(order_of[cells.rows], cells.items), details.notes)
    names, listed_items, ends = gather([cells], len(first_lines))
    names = list(map(unguarded, names)) if exported else names
    return assemble("order-lines", names, listed_items, ends, details)


def _required(table: Table, role: headers.Role, options: Settings) -> list[int]:
    if columns := headers.columns_for(table.names, role, options):
        return columns
    if role == "order" and table.index:
        return table.index
    problem = f"None of the columns {listed(table.names)} is plainly the {role}."
    raise unclear(table, options, problem)


def _ids(table: Table, orders: list[int]) -> Texts:
    parts = [table.texts(column) for column in orders]
    for column, part in zip(orders, parts, strict=True):
        problem = "so its item belongs to no order. Remove such lines, or give them their ids."
        has_id = _has_id(part, orders)
        # Where an id is written on each line of its order, a gap doesn't stand for the one above.
        is_repeated = len(orders) == 1 and (has_id[1:] & (np.diff(part.codes) == 0)).any()
        offers: list[Settings] = [] if is_repeated else [{"fill_down": True}]
        table.reject(column, ~has_id, problem, *offers)
        table.reject(column, part.each(_is_rounded), _ROUNDED)
    return order_ids(parts)


def _has_id(cells: Texts, orders: list[int]) -> Mask:
    """NULL and the like are no ids, but NA may be a region that is part of one."""
    missing = PLACEHOLDERS - {"na"} if len(orders) > 1 else PLACEHOLDERS
    return cells.each(lambda text: bool(text) and text.lower() not in missing)


def _filled_down(table: Table, orders: list[int]) -> Table:
    columns = table.columns.copy()
    for column in orders:
        above = np.maximum.accumulate(np.arange(len(table)) * _has_id(table.texts(column), orders))
        columns[column] = columns[column].take(above)
    return replace(table, columns=columns)


def _is_rounded(code: str) -> bool:
    return "E+" in code and bool(re.fullmatch(r"\d([.,]\d{1,5})?E\+[1-9]\d", code))


def _unused_columns(table: Table, orders: list[int], item: int, options: Settings) -> list[str]:
    """Notes on the columns that may name the items better, or hold their quantities."""
    named = {at for group in headers.candidates(table.names, "item") for at in group}
    codes, keys = table.texts(item), table.texts(orders[0]).codes
    are_codes = all(map(has_digit, codes.values[1:]))
    names, amounts = [], []
    for at in sorted(set(range(len(table.names))) - {item, *orders}):
        name, cells = table.names[at], table.texts(at)
        pairs = len(set(zip(codes.codes, cells.codes, strict=True)))
        are_words = not any(map(is_number, cells.values)) and len(cells.values) > 2
        if at in named or (are_codes and are_words and pairs * 0.9 <= len(cells.values) - 1):
            names.append(name)
        counts = [int(text) for text in cells.tolist() if re.fullmatch(r"-?\d{1,9}", text)]
        varies = len(set(zip(keys, cells.codes, strict=True))) > len(set(keys))
        are_small = len(counts) * 2 > len(table) and 1 <= np.median(counts) <= 12 and varies
        if re.search("quantit|qty", headers.plain(name)) or (
            are_small and max(counts) > 1 and not is_code(name)
        ):
            amounts.append(name)
    notes = []
    if names and not options.get("item_column"):
        notes.append(f"To take the items from {listed(names)} instead, give --item-column.")
    if (
        amounts
        and options.get("quantity_column") is None
        and not headers.candidates(table.names, "quantity")
    ):
        notes.append(
            f"If {listed(amounts)} holds quantities, --quantity-column drops lines of 0 or less."
        )
    return notes


def _cancelled(table: Table, ids: Texts, options: Settings, notes: list[str]) -> Mask:
    """The lines of the orders that have a time of cancellation, as Shopify's do."""
    cancelled = np.zeros(len(ids.values), np.bool_)
    for at, name in enumerate(table.names):
        if re.fullmatch("cancell?edat", headers.plain(name)) and at not in headers.skipped(
            table.names, options
        ):
            cancelled[ids.codes[table.texts(at).each(has_digit)]] = True
            if count := int(cancelled.sum()):
                notes.append(f"Dropped {counted(count, 'order')} with a time in {shown(name)}.")
    return cancelled[ids.codes]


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


def _check_lists(table: Table, cells: Cells, orders: list[int], options: Settings) -> None:
    """Where every order is one line, the ids may be those of lines, unless the cells are lists."""
    if cells.items.each(lambda text: bool(re.search("[,;|]", text))).mean() <= 0.25:
        name = headers.spelled(table.names, orders[0])
        problem = f"No two lines have the same {shown(name)}, so it may not number the orders."
        hidden = ["" if at in orders else other for at, other in enumerate(table.names)]
        offers = unclear(replace(table, names=hidden), options, problem).offers
        raise UnclearError(problem, *offers, {"order_column": name})


def _earliest(times: Times, order_of: Indexes, order_count: int) -> Times:
    latest = np.iinfo(np.int64).max
    earliest = np.full(order_count, latest)
    np.minimum.at(earliest, order_of, np.where(times == NO_TIME, latest, times))
    return np.where(earliest == latest, NO_TIME, earliest)


def _without_repeats(cells: Cells, notes: list[str]) -> Cells:
    pairs = cells.rows.astype(np.int64) * len(cells.items.values) + cells.items.codes
    order = np.argsort(pairs, kind="stable")
    pairs.sort()
    is_first = np.ones(len(pairs), np.bool_)
    is_first[order[1:][pairs[1:] == pairs[:-1]]] = False
    if repeats := int(np.count_nonzero(~is_first)):
        notes.append(f"Merged {counted(repeats, 'repeat')} of an item within an order.")
    return Cells(cells.rows[is_first], cells.items.at(is_first))
