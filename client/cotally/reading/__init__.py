"""Reads transactions from files and tables. A table library is imported only once it is needed."""

from collections.abc import Sequence
from os import PathLike
from typing import cast

from cotally.reading.baskets import Baskets, ReadReport
from cotally.reading.options import DateOrder, Layout, ReadOptions, Settings

__all__ = [
    "Baskets",
    "DateOrder",
    "Layout",
    "ReadOptions",
    "ReadReport",
    "read",
    "read_itemsets",
    "read_thresholds",
]


def read(
    source: object,
    options: ReadOptions | None = None,
    *,
    asked: Sequence[str] = (),
    events: bool = False,
    ignore_times: bool = False,
    browsing: bool = False,
) -> Baskets:
    """Reads a path, a folder, a pattern, "-" for stdin, a binary file, a table or a sparse matrix.

    A table is from pandas, Polars or Arrow. Raises ReadError if the source is broken or ambiguous.

    The keywords say what the reading is for. `asked` has the names in a question's scope, whose
    columns become attributes. With `events` a row is an event and its columns are attributes,
    unless the table is plainly order lines, baskets or one-hot. With `ignore_times` no time is
    read, so none can be wrong. With `browsing` order lines keep the columns that sort orders into
    groups, unless `attribute_columns` is given, and the texts of events are items.
    """
    from cotally.reading.sources import read_source

    for name in (options or {}).keys() - ReadOptions.__optional_keys__:
        raise TypeError(f"{name!r} is not an option of reading.")
    given = {name: value for name, value in (options or {}).items() if value is not None}
    purpose = Settings(asked=asked, events=events, ignore_times=ignore_times, browsing=browsing)
    return read_source(source, purpose | cast(Settings, given))


def read_itemsets(path: str | PathLike[str]) -> list[list[str]]:
    """Reads an itemset a line: names with separators, or integers with spaces."""
    from cotally.reading import parameters

    return parameters.read_itemsets(path)


def read_thresholds(path: str | PathLike[str]) -> tuple[dict[str, float], dict[str, int]]:
    """Reads an item and its threshold a line, as `item_min_support` and `item_min_count`."""
    from cotally.reading import parameters

    return parameters.read_thresholds(path)
