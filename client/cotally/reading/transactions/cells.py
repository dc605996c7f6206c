"""Items as the rows they occur in, and how those are gathered into transactions."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cotally._text.phrases import shown
from cotally.errors import ReadError
from cotally.reading.baskets import Indexes
from cotally.reading.options import separator_character
from cotally.reading.tables.table import Table, Texts, as_texts, is_list, merge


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
    # A list may be printed as Python, JSON or arules print one: ['a', 'b'] or {a,b}.
    bare = pc.replace_substring_regex(pa.array(cells.values), r"^[\[{](.*)[\]}]$", r"\1")
    lists = pc.split_pattern(bare, separator).take(cells.codes)
    parts = as_texts(pa.chunked_array([lists.flatten()]))
    names = [unquoted(value) for value in parts.values]
    return Cells(rows[lists.value_parent_indices().to_numpy()], merge(names, parts.codes))


def unquoted(text: str) -> str:
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] in "'\"" else text
