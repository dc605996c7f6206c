"""Delimited text as a table, without what only frames its data: titles, totals and the like."""

import csv
import io
import re
from dataclasses import replace

import numpy as np

from cotally._text.phrases import counted, shown
from cotally.errors import ReadError
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_number
from cotally.reading.columns.outline import MOST_TITLE_ROWS, outline
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE, are_order_numbers, are_row_numbers
from cotally.reading.options import Layout, Settings, separator_character
from cotally.reading.tables.content import Text
from cotally.reading.tables.delimited import Delimited, Record
from cotally.reading.tables.table import Mask, Table, as_texts, is_list, joined

_SEPARATORS = "\t;,|"  # A tie goes to the first: commas are in more names than semicolons are.
_ORANGE = re.compile(r"[dcstmiw]|discrete|continuous|string|time|class|meta|ignore|weight")
TOTALS = {"total", "totals", "grandtotal", "sum", "summe", "gesamt"}


def split(text: Text, options: Settings) -> Delimited:
    """With the separator that is given, declared for Excel, or found in the most lines."""
    separator = separator_character(options.get("separator") or "")
    if declared := re.match(r'"?sep=(.)"?[,;\t]*\n', text.head, re.IGNORECASE):
        separator, text = separator or declared[1], replace(text, skipped=1)
    if set(separator) & set('"\r\n\0'):
        raise ReadError(f"--separator can't be {separator!r}.")
    if separator:
        return Delimited(text, separator)
    scores = {mark: _score(Delimited(text, mark), options) for mark in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    return Delimited(text, best if any(scores[best]) else ",")


def _score(source: Delimited, options: Settings) -> tuple[bool, int]:
    try:
        rows = [cells for _, cells in source.head() if len(cells) > 1]
    except ReadError:
        return False, 0
    return any(headers.names_order_lines(row, options) for row in rows[:MOST_TITLE_ROWS]), len(rows)


def arrays_as_csv(table: Table, options: Settings) -> bytes | None:
    """JSON arrays, if they are a table's rows: of one length, with a header or with orders' ids."""
    if table.names != ["items"] or not is_list(table.columns[0]) or len(table) < 3:
        return None
    head = [[str(cell) for cell in row or ()] for row in table.columns[0][:1000].to_pylist()]
    if len(set(map(len, head))) > 1 or len(head[0]) < 2 or options.get("layout") == "baskets":
        return None
    has_header = headers.names_role(head[0], "order", {}) or headers.names_columns(head[0], options)
    if not (has_header or are_order_numbers([row[0] for row in head[1:]])):
        return None
    csv.writer(text := io.StringIO()).writerows(row or () for row in table.columns[0].to_pylist())
    return text.getvalue().encode()


def from_text(
    texts: list[Text], options: Settings, notes: list[str]
) -> tuple[Table, Layout | None]:
    """The table, and its layout if the shape of the lines shows it."""
    source = split(replace(texts[0], skipped=options.get("skip_lines") or 0), options)
    if not (head := source.head()):
        raise ReadError("The file is empty.")
    is_split = options.get("item_separator") or any(len(cells) > 1 for _, cells in head)
    if options.get("is_offer") and options.get("separator") and not is_split:
        raise ReadError("The separator splits nothing.")
    start, has_header, is_baskets = outline(head, options)
    if start:
        notes.append(
            f"Skipped {counted(start, 'line')} at the top, from {shown(_first(head[0].cells))}."
        )
    if source.separator != ",":
        notes.append(f"Split the lines at {source.separator!r}.")
    first = head[start].cells
    names = first if has_header else [str(at + 1) for at in range(len(first))]
    top = start + has_header
    while has_header and not is_baskets and _describes_columns(head[top:]):
        notes.append(f"Skipped line {head[top].line}, which describes the columns.")
        top += 1
    if not (body := head[top:]):
        raise ReadError(f"There are no rows below the header on line {head[start].line}.")
    rows = [cells for _, cells in body]
    if {len(row) - 1 for row in rows} == {len(names)} and are_row_numbers([row[0] for row in rows]):
        names = names if is_baskets or not rows[0][-1] else ["", *names]  # as R writes a table
    parts = [source.from_line(body[0].line)]
    for text in texts[1:]:
        part = source._replace(text=text)
        records = part.head()
        if has_header and [cells for _, cells in records[start : start + 1]] != [first]:
            raise ReadError(f"{text.file.name} lacks the header of {texts[0].file.name}.")
        parts += [part.from_line(line) for line, _ in records[top : top + 1]]
    files = [part.text.file.name for part in parts]
    if not is_baskets:
        return _without_framing(joined([part.table(names) for part in parts], files), notes), None
    is_doubtful = options.get("header") is None and not has_header and len(body) >= FEWEST_TO_JUDGE
    if is_doubtful and {cell for row in rows[1:] for cell in row if cell}.isdisjoint(first):
        notes.append(
            f"Read line {body[0].line} as a basket, though nothing on it comes again. "
            "If it is a header, give --header."
        )
    return joined([_baskets(part, names, has_header, options) for part in parts], files), "baskets"


def _describes_columns(records: list[Record]) -> bool:
    """Whether the first holds Orange's types, or the units of columns that hold only numbers."""
    if len(records) < 3:
        return False
    columns = zip(*(cells for _, cells in records), strict=False)
    filled = [(word, set(below) - {""}) for word, *below in columns if word]
    if all(_ORANGE.fullmatch(word) for word, _ in filled):
        return sum(word in below for word, below in filled) * 2 < len(filled)
    return bool(filled) and all(
        not _is_amount(word) and below and all(map(_is_amount, below)) for word, below in filled
    )


def _is_amount(text: str) -> bool:
    return is_number(text) or is_flag(text)


def _first(cells: list[str]) -> str:
    return next(filter(None, cells))


def _baskets(source: Delimited, names: list[str], has_header: bool, options: Settings) -> Table:
    """Rows of any length, with columns of their own for the cells that come before the items."""
    keys = headers.skipped(names, options)
    keys += headers.columns_for(names, "order", options)
    keys += headers.columns_for(names, "time", options)
    keys += headers.columns_for(names, "customer", options, any_of=True)
    if has_header or options.get("attribute_columns"):
        keys += headers.attributes(names, options).values()
    keys += [0] * (has_header and not names[0])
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
    table = without_margins(table, notes)
    last = as_texts(table.columns[0][-1:]).values[-1]
    if headers.plain(last) in TOTALS and np.count_nonzero(table.texts(0).each(last.__eq__)) == 1:
        notes.append("Dropped the last row, which holds totals.")
        table = table.head(len(table) - 1)
    return table


def without_margins(table: Table, notes: list[str]) -> Table:
    """A pivot table's totals are in a last row and a last column with the same label."""
    if len(table.names) < 3 or headers.plain(name := table.names[-1]) not in {"all", *TOTALS}:
        return table
    if as_texts(table.columns[0][-1:]).values[-1] != name:
        return table
    notes.append(f"Dropped the row and the column {shown(name)}, which hold totals.")
    table = replace(table, names=table.names[:-1], columns=table.columns[:-1])
    return table.head(len(table) - 1)


def _rows_equal_to(table: Table, cells: list[str]) -> Mask:
    """Each column is looked at only in the rows that matched so far, which are usually none."""
    equal = np.ones(len(table), np.bool_)
    for column, cell in zip(table.columns, cells, strict=True):
        if equal.any():
            equal[equal] = as_texts(column.filter(equal)).each(cell.__eq__)
    return equal
