"""Delimited text as a table, without what only frames its data: titles, totals and the like."""

import re
from dataclasses import replace

import numpy as np

from cotally._text.phrases import counted, shown
from cotally.errors import ReadError
from cotally.reading.columns import headers
from cotally.reading.columns.outline import MOST_TITLE_ROWS, SEPARATORS, outline
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE
from cotally.reading.options import Layout, ReadOptions, separator_character
from cotally.reading.tables.delimited import Delimited
from cotally.reading.tables.table import Mask, Table, as_texts

_TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt"}


def split(text: str, options: ReadOptions) -> Delimited:
    """With the separator that is given, declared for Excel, or found in the most lines."""
    separator = separator_character(options.get("separator") or "")
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text, re.IGNORECASE):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    if separator and (len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise ReadError(f"--separator is one ASCII character, tab or space, not {separator!r}.")
    if separator:
        return Delimited(text, separator)
    scores = {mark: _score(Delimited(text, mark), options) for mark in SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return Delimited(text, best if any(scores[best]) else ",")


def _score(source: Delimited, options: ReadOptions) -> tuple[bool, int]:
    try:
        rows = [cells for _, cells in source.head() if len(cells) > 1]
    except ReadError:
        return False, 0
    return any(headers.names_order_lines(row, options) for row in rows[:MOST_TITLE_ROWS]), len(rows)


def from_text(text: str, options: ReadOptions, notes: list[str]) -> tuple[Table, Layout | None]:
    """The table, and its layout if the shape of the lines shows it."""
    source = split(text, options)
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
    if not is_baskets:
        return _without_framing(source.table(names), notes), None
    later = {cell for _, cells in body[1:] for cell in cells if cell}
    is_doubtful = options.get("header") is None and not has_header and len(body) >= FEWEST_TO_JUDGE
    if is_doubtful and later.isdisjoint(first):
        notes.append(
            f"Read line {body[0].line} as a basket, though nothing on it comes again. "
            "If it is a header, give --header."
        )
    return _baskets(source, names, has_header, options), "baskets"


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _baskets(source: Delimited, names: list[str], has_header: bool, options: ReadOptions) -> Table:
    """Rows of any length, with columns of their own for the cells that come before the items."""
    keys = headers.skipped(names, options)
    keys += headers.columns_for(names, "order", options)
    keys += headers.columns_for(names, "time", options)
    if options.get("item_column") or options.get("item_separator"):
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
