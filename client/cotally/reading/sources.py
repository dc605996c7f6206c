"""Hands a source to its reader, by its content and never by its name.

Readers are imported where they are used, so that a FIMI file needs no table library.
"""

import os
import re
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, cast, get_args

from cotally.errors import ReadError
from cotally.reading.baskets import Baskets
from cotally.reading.options import DateOrder, Layout, ReadOptions
from cotally.reading.tables.content import blank_lines, decode, read_bytes
from cotally.reading.transactions import fimi

if TYPE_CHECKING:
    from cotally.reading.tables.table import Table

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*["\[{\]]|\[[-\d].*\]\s*(\n|$))')


def read_source(source: object, options: ReadOptions) -> Baskets:
    _check(options)
    notes: list[str] = []
    if isinstance(source, str | os.PathLike) or hasattr(type(source), "read"):
        baskets = _read_file(read_bytes(cast(BinaryIO, source)), options, notes)
    else:
        baskets = _read_object(source, options, notes)
    ids, prefix = baskets.ids, options.get("id_prefix")
    if prefix and ids:
        ids = [name and prefix + name for name in ids]
    report = replace(baskets.report, notes=notes + baskets.report.notes)
    return replace(baskets, ids=ids, report=report)


def _check(options: ReadOptions) -> None:
    if unknown := sorted(options.keys() - ReadOptions.__annotations__.keys()):
        raise TypeError(f"{unknown[0]!r} is not an option of reading.")
    for option, value, choices in [
        ("--layout", options.get("layout"), get_args(Layout)),
        ("--date-order", options.get("date_order"), get_args(DateOrder)),
    ]:
        if value not in (None, *choices):
            raise ReadError(f"{option} is one of {', '.join(choices)}, not {value!r}.")
    if (options.get("skip_lines") or 0) < 0:
        raise ReadError(f"--skip-lines is 0 or more, not {options['skip_lines']}.")


def _read_object(source: object, options: ReadOptions, notes: list[str]) -> Baskets:
    if hasattr(type(source), "tocsr"):
        from cotally.reading.transactions.sparse import read_sparse

        return read_sparse(source, options)

    from cotally.reading.tables import frames

    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.Series):
        source = source.to_frame()
    if pandas and isinstance(source, pandas.DataFrame):
        return _read_table(frames.from_pandas(source), options, notes)
    if hasattr(source, "__arrow_c_stream__"):
        return _read_table(frames.from_arrow(source), options, notes)
    raise ReadError(
        f"Can't read a {type(source).__name__}. Give a path, a binary file, a pandas, Polars or "
        "Arrow table, or a SciPy sparse matrix. Rows of items go to insert()."
    )


def _read_file(data: bytes, options: ReadOptions, notes: list[str]) -> Baskets:
    if data.startswith((b"PAR1\x15", b"ARROW1\0")):
        from cotally.reading.tables import frames

        table = frames.from_parquet(data) if data.startswith(b"P") else frames.from_feather(data)
        return _read_table(table, options, notes)
    if data.startswith(_WORKBOOKS):
        from cotally.reading.tables.workbook import sheet_as_csv

        text = decode(sheet_as_csv(data, options.get("sheet")).encode(), "utf-8", notes)
        return _read_text(text, options | {"separator": ","}, notes)
    if _may_be_fimi(options) and not options.get("skip_lines") and fimi.is_fimi(data):
        return _checked(fimi.read_fimi(data), options)
    return _read_text(decode(data, options.get("encoding"), notes), options, notes)


def _read_text(text: str, options: ReadOptions, notes: list[str]) -> Baskets:
    text = blank_lines(text, options.get("skip_lines") or 0)
    if re.search(r"(?im)^@relation\s", text[:10_000]):
        raise ReadError("This is an ARFF file, which can't be read. Save it as CSV.")
    if (told := options.get("layout")) == "fimi" or told == "spmf":
        return fimi.read_spmf(text, told)
    if _may_be_fimi(options) and (layout := fimi.layout_of(text)):
        baskets = fimi.read_spmf(text, layout)
        return baskets if fimi.is_declared(text) else _checked(baskets, options)
    if not options.get("separator") and not options.get("item_separator") and _JSON.match(text):
        from cotally.reading.tables import frames

        return _read_table(frames.from_json(text), options, notes)

    from cotally.reading.columns.framing import from_text

    table, layout = from_text(text, options, notes)
    return _read_table(table, options | {"layout": layout} if layout else options, notes)


def _read_table(table: "Table", options: ReadOptions, notes: list[str]) -> Baskets:
    from cotally.reading.columns.layouts import layout_of
    from cotally.reading.transactions import order_lines, wide

    if not len(table):
        raise ReadError("The table has no rows.")
    readers = {
        "order-lines": order_lines.read_order_lines,
        "baskets": wide.read_basket_rows,
        "one-hot": wide.read_one_hot,
        "categorical": wide.read_categorical,
    }
    if (layout := layout_of(table, options, notes)) not in readers:
        raise ReadError(f"--layout {layout} is for text files, and this is a table.")
    return readers[layout](table, options)


def _may_be_fimi(options: ReadOptions) -> bool:
    columns = (
        options.get("order_column") or options.get("item_column") or options.get("skip_columns")
    )
    return options.get("layout") == "fimi" or not (
        options.get("layout") or options.get("separator") or options.get("header") or columns
    )


def _checked(baskets: Baskets, options: ReadOptions) -> Baskets:
    if not options.get("layout"):
        fimi.check_not_table(baskets)
    return baskets
