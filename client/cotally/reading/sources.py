"""Takes a source through the three steps, by its content and never by its name.

Readers are imported where they are used, so that a FIMI file needs no table library.
"""

import os
import re
import sys
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, TypeAlias, cast, get_args

from cotally.errors import ReadError
from cotally.reading.advice import ways_out
from cotally.reading.baskets import Baskets
from cotally.reading.columns.headers import describes
from cotally.reading.options import DateOrder, Layout, Settings, UnclearError
from cotally.reading.tables.content import File, Text, files_of, text_of
from cotally.reading.transactions import fimi
from cotally.reading.transactions.doubts import RareItemsError, find_doubt

if TYPE_CHECKING:
    from cotally.reading.tables.table import Table

Opened: TypeAlias = "Table | list[Text]"

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(r'\s*(\{\s*"[^"\n]*"\s*:|\[\s*["\[{\]]|\[[-\d].*\]\s*(\n|$))')
_MARKUP = re.compile(r"(?is)\s*<(!doctype|\?xml|html|[a-z][\w:]*[\s>].*</[a-z])")
_SAMPLE_ROWS = 5000


def read_source(source: object, options: Settings) -> Baskets:
    _check(options)
    notes: list[str] = []
    if hasattr(type(source), "tocsr"):
        from cotally.reading.transactions.sparse import read_sparse

        baskets = read_sparse(source, options)
    else:
        baskets = _read_or_ask(*_open(source, options, notes), notes)
    if baskets.report.layout in ("fimi", "spmf") and describes(options | {"asked": ()}):
        raise ReadError("The file has no columns to take customers or attributes from.")
    if names := options.get("names"):
        from cotally.reading.transactions.names import with_names

        table = _names_table(names, options)
        baskets = with_names(baskets, table, options.get("names_column"))
    if (prefix := options.get("id_prefix")) and baskets.ids:
        baskets = replace(baskets, ids=[name and prefix + name for name in baskets.ids])
    return replace(baskets, report=replace(baskets.report, notes=notes + baskets.report.notes))


def _check(options: Settings) -> None:
    for option, value, choices in [
        ("--layout", options.get("layout"), get_args(Layout)),
        ("--date-order", options.get("date_order"), get_args(DateOrder)),
    ]:
        if value not in (None, *choices):
            raise ReadError(f"{option} is one of {', '.join(choices)}, not {value!r}.")
    if (options.get("skip_lines") or 0) < 0:
        raise ReadError(f"--skip-lines is 0 or more, not {options['skip_lines']}.")
    if options.get("names_column") and not options.get("names"):
        raise ReadError("--names-column is a column of the file that --names gives.")


def _open(source: object, options: Settings, notes: list[str]) -> tuple[Opened, Settings]:
    """A table or delimited text, and the options with those that its format settles."""
    if not isinstance(source, str | os.PathLike) and not hasattr(type(source), "read"):
        return _from_object(source), options
    files = files_of(cast(BinaryIO, source))
    start = files[0].read(8)
    if start.startswith((b"PAR1\x15", b"ARROW1\0")):
        from cotally.reading.tables import frames, table

        parts = [frames.from_file(file.read()) for file in files]
        return table.joined(parts, [file.name for file in files]), options
    if start.startswith(_WORKBOOKS):
        from cotally.reading.tables.workbook import sheet_as_csv

        files = [File(file.name, sheet_as_csv(file.read(), options.get("sheet"))) for file in files]
        options = options | {"separator": ",", "encoding": "utf-8"}
    texts = [text_of(file, options.get("encoding"), notes) for file in files]
    texts = [replace(text, skipped=options.get("skip_lines") or 0) for text in texts]
    if not texts[0].head:
        raise ReadError("The file is empty.")
    if _MARKUP.match(texts[0].head) and not options.get("layout"):
        raise ReadError("The file is HTML or XML. Save its table as CSV or as a workbook.")
    if re.search(r"(?im)^@relation\s", texts[0].head) and len(texts) == 1:
        from cotally.reading.tables.frames import from_arff

        arff, is_one_hot = from_arff(texts[0].whole())
        return arff, Settings(layout="one-hot" if is_one_hot else "categorical") | options
    if not options.get("separator") and _JSON.match(texts[0].head):
        from cotally.reading.tables.frames import from_json

        if not options.get("item_separator") or texts[0].head.lstrip()[0] == "{":
            from cotally.reading.columns.framing import arrays_as_csv

            rows = from_json("\n".join(text.whole() for text in texts))
            if not (lines := arrays_as_csv(rows, options)):
                return rows, options
            return [Text(File(files[0].name, lines), "utf-8")], options
    return texts, options


def _from_object(source: object) -> "Table":
    from cotally.reading.tables import frames

    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.Series):
        source = source.to_frame()
    if pandas and isinstance(source, pandas.DataFrame):
        return frames.from_pandas(source)
    if hasattr(source, "__arrow_c_stream__"):
        return frames.from_arrow(source)
    raise ReadError(
        f"Can't read a {type(source).__name__}. Give a path, a binary file, a pandas, Polars or "
        "Arrow table, or a SciPy sparse matrix. Rows of items go to insert()."
    )


def _names_table(source: object, options: Settings) -> "Table":
    from cotally.reading.columns.framing import split

    opened, told = _open(
        source, {"separator": "::"} if options.get("separator") == "::" else {}, []
    )
    if not isinstance(opened, list):
        return opened
    lines = split(opened[0], told)
    return lines.table([str(at) for at, _ in enumerate(max(lines.head())[1], 1)])


def _read_or_ask(opened: Opened, options: Settings, notes: list[str]) -> Baskets:
    try:
        baskets, doubt = _read(opened, options, notes)
    except UnclearError as error:
        raise ReadError(_advised(error, opened, options) or _unadvised(error)) from None
    if doubt and not options.get("layout"):
        message = _advised(doubt, opened, options)
        if message or not isinstance(doubt, RareItemsError):
            as_it_is = f"If it is right as it is, give --layout {baskets.report.layout}."
            raise ReadError(f"{message or _unadvised(doubt)}\n{as_it_is}")
    notes += [f"{doubt} Check that this is what the file means."] if doubt else []
    return baskets


def _advised(doubt: UnclearError, opened: Opened, options: Settings) -> str | None:
    sample: Opened
    if isinstance(opened, list):
        sample = [replace(opened[0], is_sample=True)]
        is_whole = opened[0].head == next(opened[0].pieces())
    else:
        sample, is_whole = opened.head(_SAMPLE_ROWS), len(opened) <= _SAMPLE_ROWS
    if not is_whole and not any({"date_order", "time_column"} & set(each) for each in doubt.offers):
        options = options | {"ignore_times": True}  # The order of day and month may show later.
    ways = ways_out(doubt, options, partial(_read_plausibly, sample))
    return "\n".join([f"{doubt} Give{' one of' * (len(ways) > 1)}:", *ways]) if ways else None


def _unadvised(error: UnclearError) -> str:
    if not any("layout" in offer for offer in error.offers[1:]):
        return str(error)
    return f"{error} Give --layout, and for order lines --order-column and --item-column."


def _read_plausibly(sample: Opened, options: Settings) -> Baskets:
    baskets, doubt = _read(sample, options, [])
    if doubt:
        raise doubt
    return baskets


def _read(
    opened: Opened, options: Settings, notes: list[str]
) -> tuple[Baskets, UnclearError | None]:
    """The transactions, and any reason to doubt them."""
    if isinstance(opened, list) and (layout := fimi.layout_of(opened[0].head, options)):
        baskets = fimi.read_fimi(opened, layout)
        is_certain = fimi.is_declared(opened[0].head) or options.get("layout")
        return baskets, None if is_certain else find_doubt(baskets, options)

    from cotally.reading.transactions.readers import read_opened

    return read_opened(opened, options, notes)
