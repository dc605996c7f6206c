"""Signs in a sample of rows by which layouts are told apart."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from cotally.reading.baskets import PLACEHOLDERS

FEWEST_TO_JUDGE = 10  # rows, from which a pattern is taken to be no accident
PRINTED_LIST = re.compile(r"""(?s)(\w*\()?[\[{](?P<inside>.*)[\]}]\)?|\w*\((\[?['"].*)?\)""")


def are_order_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells are codes that each fill one run of rows, as those of orders do."""
    runs = [cell for cell, _ in groupby(cells)]
    return 1 < len(runs) == len(set(runs)) < len(cells) and all(map(has_digit, runs))


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells count up from 0 or 1."""
    return any(all(cell == str(at) for at, cell in enumerate(cells, first)) for first in (0, 1))


def list_mark(cells: Sequence[str], usual: str = "") -> str | None:
    """What is between the items of these cells, if they are lists, as an option spells it.

    Many cells hold it, and it is a usual one or cuts them into fewer names than they are.
    """
    counts = Counter(mark for cell in cells for mark in set(re.findall(r"::|[^\w.'\"]", cell)))
    for mark in sorted(counts, key=lambda mark: (mark == " ", -counts[mark], mark)):
        names = {name.strip() for cell in cells for name in cell.split(mark)}
        sizes = {cell.count(mark) for cell in cells if cell}  # A date or a code has one.
        are_few = len(names) * 2 <= len(set(cells)) and len(sizes) > 1
        if counts[mark] * 4 > len(cells) and (mark in usual or mark == "::" or are_few):
            return {"\t": "tab", " ": "space"}.get(mark, mark)
    return None


def padding(rows: Sequence[Sequence[str]]) -> str | None:
    """The placeholder that fills rows up to one length, and never comes before an item."""
    if len(set(map(len, rows))) != 1 or len(rows[0]) < 2:
        return None
    for pad in sorted({row[-1] for row in rows}):
        is_mark = pad in ("-", "--", "–", "—", "?", ".")
        if is_mark or (pad.lower() in PLACEHOLDERS and any(row.count(pad) > 1 for row in rows)):
            tails = (row[row.index(pad) :] for row in rows if pad in row)
            if all(set(tail) == {pad} for tail in tails):
                return pad
    return None


def is_dated(text: str) -> bool:
    return bool(re.match(r"\d{1,4}[-/.]\w{1,3}[-/.]\d", text))


def is_full_date(text: str) -> bool:
    """Unlike a version or a code, which `is_dated` lets pass."""
    year, part = r"(19|20)\d\d", r"([0-3]?\d|[A-Za-z]{3})"
    date = rf"{year}/{part}/{part}|{part}[-/. ]{part}([-/. ]|, ){year}"
    return is_iso_date(text) or bool(re.match(rf"({date})($|,? \d\d?:)", text))


def is_iso_date(text: str) -> bool:
    """With or without a time of day."""
    return bool(re.match(r"\d{4}-[01]\d-[0-3]\d($|[ T]\d\d:)", text))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
