"""Items as the rows they occur in, and how those are gathered into transactions."""

import re
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cotally._text.phrases import shown
from cotally.errors import ReadError
from cotally.reading.baskets import Indexes
from cotally.reading.columns.amounts import is_number
from cotally.reading.columns.patterns import PRINTED_LIST, is_iso_date
from cotally.reading.options import separator_character
from cotally.reading.tables.table import Table, Texts, as_texts, is_list, merge

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_BETWEEN_QUOTED = re.compile(r"(?:[\w.]*+\(|[][{})\s,;|]|dtype=\w*)*+")


class Cells(NamedTuple):
    rows: Indexes
    items: Texts  # one for each of `rows`, and none is missing


def cells_of(table: Table, column: int, item_separator: str | None = None) -> Cells:
    """The items in a column, which may hold lists."""
    lists = table.columns[column]
    if is_list(lists):
        rows = np.asarray(pc.list_parent_indices(lists))
        flat = Table([table.names[column]], [pc.list_flatten(lists)])
        if pa.types.is_nested(flat.columns[0].type):
            raise ReadError(f"The lists in {shown(table.names[column])} must hold plain names.")
        items = flat.texts(0)
    else:
        rows, items = np.arange(len(table), dtype=np.int32), table.texts(column)
    if item_separator:
        rows, items = _split(rows, items, separator_character(item_separator))
    filled = items.filled
    return Cells(rows, items) if filled.all() else Cells(rows[filled], items.at(filled))


def gather(parts: Sequence[Cells], row_count: int) -> tuple[list[str], Indexes, Indexes]:
    """The names, the items row after row, and the ends of the rows."""
    if not parts:
        return [], np.empty(0, np.int32), np.zeros(row_count, np.int64)
    firsts = accumulate((len(part.items.values) for part in parts), initial=0)
    names, items = merge(
        list(chain.from_iterable(part.items.values for part in parts)),
        np.concatenate([part.items.codes + at for part, at in zip(parts, firsts, strict=False)]),
    )
    # pandas writes 41 as 41.0 in a column that has a gap.
    if all(name.removesuffix(".0").isdecimal() for name in names[1:]):
        codes = merge([name.removesuffix(".0") for name in names], np.arange(len(names)))
        if len(codes.values) < len(names):
            names, items = codes.at(items)
    rows = np.concatenate([part.rows for part in parts])
    ends = np.cumsum(np.bincount(rows, minlength=row_count))
    return names, items[np.argsort(rows, kind="stable")], ends


def _split(rows: Indexes, cells: Texts, separator: str) -> Cells:
    split = [_listed(cell, separator) for cell in cells.values]
    lists = pa.array(split, pa.large_list(pa.large_string())).take(cells.codes)
    parts = as_texts(pa.chunked_array([lists.flatten()]))
    names = [unquoted(value) for value in parts.values]
    return Cells(rows[lists.value_parent_indices().to_numpy()], merge(names, parts.codes))


def _listed(cell: str, separator: str) -> list[str]:
    """A list may be printed as a program prints one: ['a' 'b'], frozenset({1, 2}) or {a,b}."""
    if not (printed := PRINTED_LIST.fullmatch(cell)):
        return cell.split(separator)
    if _BETWEEN_QUOTED.fullmatch(_QUOTED.sub("", cell)):
        return _QUOTED.findall(cell)
    return (printed["inside"] or cell).split(separator)


def respelled(cells: Texts) -> Texts:
    """One spelling for the truth values, numbers and dates that each format writes in its way."""
    values = cells.values[1:]
    if all(value.lower() in ("true", "false") for value in values):
        return cells.renamed(str.lower)
    if all(map(is_iso_date, values)):
        zeros = re.compile(r"( 00:00:00)?(\.0+)?(Z|\+00:?00)?$")
        return cells.renamed(lambda text: zeros.sub("", text.replace("T", " ")))
    if all(map(is_number, values)):  # pandas writes 2 as 2.0 in a column that has a gap.
        return cells.renamed(lambda text: re.sub(r"^(-?\d+)\.0$", r"\1", text))
    return cells


def unquoted(text: str) -> str:
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "'\"" else text
