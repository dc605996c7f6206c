"""Reads transactions from files and tables. A table library is imported only once it is needed."""

from os import PathLike

from cotally.reading.baskets import Baskets, ReadReport
from cotally.reading.options import DateOrder, Layout, ReadOptions

__all__ = [
    "Baskets",
    "DateOrder",
    "Layout",
    "ReadKeywords",
    "ReadOptions",
    "ReadReport",
    "read",
    "read_itemsets",
    "read_thresholds",
]


ReadKeywords = ReadOptions


def read(source: object, options: ReadOptions | None = None) -> Baskets:
    """Reads a path, "-" for stdin, a binary file, a table or a SciPy sparse matrix.

    A table is from pandas, Polars or Arrow. Raises ReadError if the source is broken or ambiguous.
    """
    from cotally.reading.sources import read_source

    return read_source(source, options or ReadOptions())


def read_itemsets(path: str | PathLike[str]) -> list[list[str]]:
    """Reads an itemset a line: names with separators, or integers with spaces."""
    from cotally.reading import parameters

    return parameters.read_itemsets(path)


def read_thresholds(path: str | PathLike[str]) -> tuple[dict[str, float], dict[str, int]]:
    """Reads an item and its threshold a line, as `item_min_support` and `item_min_count`."""
    from cotally.reading import parameters

    return parameters.read_thresholds(path)
