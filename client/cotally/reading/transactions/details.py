"""What a transaction has beside its items: its id, time, customer and attributes."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cotally._columns.texts import TextColumn
from cotally._text.phrases import counted, listed, shown
from cotally.errors import ReadError
from cotally.reading.baskets import PLACEHOLDERS, Details, Indexes, compact
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_number, numbers_in
from cotally.reading.columns.keys import are_positions, customer_columns, is_version, label_columns
from cotally.reading.columns.times import read_times, time_columns
from cotally.reading.options import Settings
from cotally.reading.tables.table import Table, Texts
from cotally.reading.transactions.cells import respelled

_MOST_GROUPS = 300


class Orders(NamedTuple):
    of_line: Indexes  # each line's transaction, or -1 if it has none
    total: int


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


def read_details(table: Table, used: list[int], options: Settings) -> Details:
    """Those of a table with a row for each transaction, whose `used` columns are seen to."""
    labels = label_columns(table, options)
    times = [] if options.get("ignore_times") else time_columns(table, options)
    if labels and not options.get("order_column") and headers.is_index(table.names[labels[0]]):
        # Row numbers start again in every file, so as ids they would only collide.
        labels = [] if are_positions(table, labels[0]) else labels
    details = Details(columns=describe(table, order=labels))
    if labels:
        ids = order_ids([table.texts(column) for column in labels])
        repeats = ids.filled
        repeats[np.unique(ids.codes, return_index=True)[1]] = False
        lines: Settings = {"layout": "order-lines"}
        table.reject(
            labels[0], repeats, "as an earlier row does, though each row is a transaction.", lines
        )
        details.ids = ids.tolist() if ids.filled.any() else None
    if times:
        details.columns |= describe(table, time=times)
        details.times = read_times(table, times, options)
    customers = [at for at in customer_columns(table, options) if at not in used]
    add_descriptions(details, table, customers, Orders(np.arange(len(table)), len(table)), options)
    taken = {*used, *labels, *times, *customers, *headers.attributes(table.names, options).values()}
    if unused := [name for at, name in enumerate(table.names) if name and at not in taken]:
        details.notes.append(f"Took no items from {listed(unused)}.")
    return details


def add_descriptions(
    details: Details, table: Table, customers: list[int], orders: Orders, options: Settings
) -> None:
    """Adds the customers, from their column if there is one, and the attributes."""
    for column in customers:
        is_found = not options.get("customer_column")
        details.customers = _customers(table, column, orders, is_found, details.notes)
        if details.customers is not None:
            details.columns |= describe(table, customer=[column])
    for name, column in headers.attributes(table.names, options).items():
        # An export knows which of its attributes are text, however they look.
        is_text = options.get("is_export") and table.columns[column].type in (
            "string",
            "large_string",
        )
        is_text = is_text or is_version(name)
        numbers = None if is_text else numbers_in(table.columns[column])
        if pa.types.is_nested(table.columns[column].type):
            raise ReadError(f"Column {shown(name)} holds lists, and an attribute has one value.")
        if numbers is not None:
            details.attributes[name] = _agreed(numbers, orders, table.names[column], details.notes)
        else:
            texts = table.texts(column) if is_text else respelled(table.texts(column))
            details.attributes[name] = as_text(texts, table.names[column], orders, details.notes)
    if details.attributes:
        details.notes.append(f"Kept as attributes: {listed(list(details.attributes))}.")


def grouping_columns(table: Table, used: list[int], orders: Orders) -> list[str]:
    """The other columns with one value in each order, and few in all, such as a country."""
    found = []
    for at, name in enumerate(table.names):
        if at in used or not name or pa.types.is_nested(table.columns[at].type):
            continue
        texts = table.texts(at)
        if 2 <= len(texts.values) - 1 <= min(_MOST_GROUPS, orders.total / 2):
            disagreements: list[str] = []
            with suppress(ReadError):
                _agreed(_codes(texts), orders, name, disagreements)
                found += [] if disagreements else [headers.spelled(table.names, at)]
    return found


def as_text(texts: Texts, name: str, orders: Orders, notes: list[str]) -> TextColumn:
    """A column as an attribute that is not numeric."""
    words = [text for text in texts.values[1:] if not is_number(text)]
    if 0 < len(words) * 5 < len(texts.values):
        notes.append(f"Kept {shown(name)} as text, since {shown(words[0])} is not a number.")
    return _text_column(texts.values, _agreed(_codes(texts), orders, name, notes))


def _customers(
    table: Table, column: int, orders: Orders, is_found: bool, notes: list[str]
) -> TextColumn | None:
    name = table.names[column]
    texts = table.texts(column).renamed(_customer)
    try:
        codes = _agreed(_codes(texts), orders, name, notes)
    except ReadError:
        if is_found:
            return None
        raise
    counts = np.bincount(np.nan_to_num(codes).astype(np.int64))
    crowds = [at for at in np.flatnonzero(counts > max(orders.total / 5, 1)).tolist() if at]
    if is_found and crowds:
        codes[np.isin(codes, crowds)] = np.nan
        notes.append(
            f"Took no customer from {listed([texts.values[at] for at in crowds])} in "
            f"{shown(name)}, with over a fifth of the transactions. "
            "If it is one, give --customer-column."
        )
    return None if np.isnan(codes).all() else _text_column(texts.values, codes)


def _customer(text: str) -> str:
    """pandas writes 17850 as 17850.0 once a customer is missing, and R writes a missing one NA."""
    return "" if text.lower() in PLACEHOLDERS else re.sub(r"^(\d+)[.,]0$", r"\1", text)


def _codes(texts: Texts) -> NDArray[np.float64]:
    return np.where(texts.filled, texts.codes, np.nan)


def _agreed(
    values: NDArray[np.float64], orders: Orders, name: str, notes: list[str]
) -> NDArray[np.float64]:
    """The value that an order's lines agree on, or NaN. A blank agrees with any."""
    known = ~np.isnan(values) & (orders.of_line >= 0)
    owners, values = orders.of_line[known], values[known]
    agreed = np.full(orders.total, np.nan)
    agreed[owners] = values
    torn = np.unique(owners[values != agreed[owners]])
    if len(torn) * 2 > max(int(np.count_nonzero(np.bincount(owners) > 1)), 2):
        raise ReadError(
            f"{shown(name)} differs between the lines of {counted(len(torn), 'order')}, so it "
            "describes a line and not a transaction. Choose another column, or give "
            "--layout categorical if each line is a transaction."
        )
    if len(torn):
        notes.append(
            f"Gave no {shown(name)} to {counted(len(torn), 'order')} whose lines disagree."
        )
    agreed[torn] = np.nan
    return agreed


def _text_column(values: list[str], codes: NDArray[np.float64]) -> TextColumn:
    used, ranks = compact(np.append(0, np.nan_to_num(codes)).astype(np.int32), len(values))
    return TextColumn(
        [values[at] for at in np.flatnonzero(used)[1:]], ranks[1:].astype(np.int32) - 1
    )
