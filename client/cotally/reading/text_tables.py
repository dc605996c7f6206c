"""Reads delimited text: finds where the data starts, and takes away what only frames it."""

from dataclasses import replace

import numpy as np

from cotally._text.phrases import counted, shown
from cotally.errors import ReadError
from cotally.reading import headers
from cotally.reading.baskets import Baskets
from cotally.reading.delimited import Delimited
from cotally.reading.layouts import read_table
from cotally.reading.options import ReadOptions
from cotally.reading.outline import outline
from cotally.reading.patterns import FEWEST_TO_JUDGE
from cotally.reading.table import Mask, Table, as_texts
from cotally.reading.wide import read_basket_rows

_TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt"}


def read_delimited(source: Delimited, options: ReadOptions, notes: list[str]) -> Baskets:
    head = source.head()
    if not head:
        raise ReadError("The file is empty.")
    start, has_header, is_baskets = outline(head, options)
    if start:
        notes.append(
            f"Skipped {counted(start, 'line')} at the top, from {shown(_first(head[0].cells))}."
        )
    if source.separator != ",":
        notes.append(f"Split the lines at {source.separator!r}.")
    first = head[start].cells
    names = first if has_header else [str(at + 1) for at in range(len(first))]
    body = head[start + has_header :]
    if not body:
        raise ReadError(f"There are no rows below the header on line {head[start].line}.")
    source = source.from_line(body[0].line)
    if is_baskets:
        baskets = read_basket_rows(_baskets(source, names, has_header, options), options)
        if options.header is None and not has_header and _starts_with_strangers(baskets):
            notes.append(
                f"Read line {body[0].line} as a basket, though nothing on it comes again. "
                "If it is a header, give --header."
            )
        return baskets
    return read_table(_without_framing(source.table(names), notes), options, notes)


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _starts_with_strangers(baskets: Baskets) -> bool:
    first, rest = np.split(baskets.items, baskets.ends[:1])
    return len(baskets.ends) >= FEWEST_TO_JUDGE and not np.isin(rest, first).any()


def _baskets(source: Delimited, names: list[str], has_header: bool, options: ReadOptions) -> Table:
    """Rows of any length, with columns of their own for the cells that come before the items."""
    keys = headers.skipped(names, options)
    keys += headers.columns_for(names, "order", options)
    keys += headers.columns_for(names, "time", options)
    if options.item_column or options.item_separator:
        keys += headers.columns_for(names, "item", options)
    if has_header and (places := headers.numbered(names)):
        keys += [at for at, name in enumerate(names) if name and at not in places] + places[:2]
    table = source.rows(names[: max(keys, default=-1) + 1])
    if len(table.names) == 1:
        return replace(table, names=["items"])
    return table


def _without_framing(table: Table, notes: list[str]) -> Table:
    """Without empty rows, the headers of joined files, and a last row of totals."""
    table = table.filter(~_rows_equal_to(table, [""] * len(table.names)))
    repeated = _rows_equal_to(table, table.names) & (not table.names[0].isdecimal())
    if repeats := int(np.count_nonzero(repeated)):
        notes.append(f"Dropped {counted(repeats, 'repeat')} of the header.")
        table = table.filter(~repeated)
    labels = table.texts(0)
    is_total = labels.each(lambda text: headers.plain(text) in _TOTALS)
    if np.count_nonzero(is_total) == 1 and is_total[-1]:
        notes.append("Dropped the last row, which holds totals.")
        table = table.filter(~is_total)
    return table


def _rows_equal_to(table: Table, cells: list[str]) -> Mask:
    """Each column is looked at only in the rows that matched so far, which are usually none."""
    equal = np.ones(len(table), np.bool_)
    for column, cell in zip(table.columns, cells, strict=True):
        if equal.any():
            equal[equal] = as_texts(column.filter(equal)).each(cell.__eq__)
    return equal
