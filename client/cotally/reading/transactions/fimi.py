"""FIMI files, a line of integers for each transaction, and SPMF's, which add comments and names."""

import re
from collections import Counter

import numpy as np

from cotally._text.phrases import shown
from cotally.errors import ReadError
from cotally.reading.baskets import Baskets, Details, Indexes, assemble, compact
from cotally.reading.options import Layout, Settings
from cotally.reading.tables.content import Text

COMMENT = re.compile(r"^[#%@].*", re.MULTILINE)
_ITEM_NAME = re.compile(r"^@ITEM=(\d+)=(.*)", re.MULTILINE)
_NUMBERS = re.compile(r"[-\d \t]+|[\d ]+:[\d.]+:[\d. ]+")  # sequences and utilities too
_STRAY = re.compile(r"[^0-9 \t\n]")
# Whole lines, and few enough that their arrays stay in the processor's cache.
_PIECE = re.compile(rb"(?s)(.{0,262144}[^\r\n]*)")
_FOR_TABLES = {"layout", "separator", "header", "order_column", "item_column", "skip_columns"}
_MOST_DIGITS = 18  # that surely fit an int64


def is_fimi(data: bytes) -> bool:
    return not data.translate(None, b"0123456789 \t\r\n")


def is_declared(text: str) -> bool:
    """Whether it says itself that it is SPMF's."""
    return text.startswith("@CONVERTED_FROM") or bool(_ITEM_NAME.search(text[: 1 << 16]))


def layout_of(head: str, options: Settings) -> Layout | None:
    """The layout, if the text starts as one of these files does, though a line may be broken."""
    if (told := options.get("layout")) in ("fimi", "spmf"):
        return told
    if any(value for name, value in options.items() if name in _FOR_TABLES):
        return None
    if is_fimi(head.encode()):
        return "fimi"
    if is_declared(head):
        return "spmf"
    lines = [line for line in COMMENT.sub("", head).split("\n") if line.strip()]
    numeric = list(filter(_NUMBERS.fullmatch, lines))
    if len(numeric) * 2 <= len(lines) or not any(" " in line.strip() for line in numeric):
        return None
    return "spmf" if COMMENT.search(head) else "fimi"


def read_fimi(parts: list[Text], layout: Layout) -> Baskets:
    data = b"\n".join(b"".join(map(str.encode, part.pieces())) for part in parts)
    if is_fimi(data):
        return assemble(layout, *_parse(data), Details())
    text = data.decode()
    rows = COMMENT.sub("", text)
    if stray := _STRAY.search(rows):
        number = rows.count("\n", 0, stray.start())
        line = rows.split("\n", number + 1)[number]
        raise ReadError(
            f"Line {number + 1} is not a list of whole numbers: {shown(line)}. Sequences and "
            "utilities can't be read. For a title, give --skip-lines. For a table, or names "
            "with spaces between them, give --separator space."
        )
    numbers, items, ends = _parse(rows.encode())
    given = {number: name.strip() for number, name in _ITEM_NAME.findall(text)}
    names = [given.get(number) or number for number in numbers]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ReadError(f"The @ITEM lines leave two items with the name {shown(repeated[0])}.")
    return assemble(layout, names, items, ends, Details())


def _parse(data: bytes) -> tuple[list[str], Indexes, Indexes]:
    """The names, the items and the ends of the rows."""
    values, sizes, padded = [np.empty(0, np.int64)], [], False
    for (piece,) in map(re.Match.groups, _PIECE.finditer(data)):
        codes = np.frombuffer(b"\n" + piece + b"\n", np.uint8)
        digit = codes >= ord("0")
        starts = np.flatnonzero(digit[1:] > digit[:-1]) + 1
        breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
        line_sizes = np.diff(np.searchsorted(starts, breaks))
        sizes.append(line_sizes[line_sizes > 0])
        padded |= bool((~digit[:-2] & (codes[1:-1] == ord("0")) & digit[2:]).any())
        if len(starts):
            values.append(np.fromstring(piece, np.int64, sep=" "))
    numbers, ends = np.concatenate(values), np.cumsum(np.concatenate(sizes))
    largest = int(numbers.max(initial=0))
    if padded or largest >= 10**_MOST_DIGITS:  # 007 is not 7, so these stay text
        words, items = np.unique(np.array(data.split()), return_inverse=True)
        return words.astype(str).tolist(), items, ends
    if largest > 4 * len(numbers):
        distinct, items = np.unique(numbers, return_inverse=True)
        return list(map(str, distinct.tolist())), items, ends
    used, ranks = compact(numbers, largest + 1)  # which spares the sort
    return list(map(str, np.flatnonzero(used).tolist())), ranks, ends
