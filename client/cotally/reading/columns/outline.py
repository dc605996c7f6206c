"""Where the data of a delimited file starts, and whether it is a table or a list of baskets.

It rests on one observation: an item comes again in other rows and at other places, a column's
value comes again only in its column, and a title or a column's name doesn't come again.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_present
from cotally.reading.columns.patterns import (
    FEWEST_TO_JUDGE,
    are_order_numbers,
    are_row_numbers,
    has_digit,
    is_dated,
)
from cotally.reading.options import ReadOptions
from cotally.reading.tables.delimited import Record

Rows = Sequence[list[str]]

SEPARATORS = "\t;,|"  # A tie goes to the first: commas are in more names than semicolons are.
MOST_TITLE_ROWS = 30
_NO_HEADER = (
    "The file seems to be a table without a header. For order lines, give --no-header with "
    "positions, such as --order-column 1 --item-column 2. Otherwise give --layout baskets, or "
    "--layout one-hot or categorical with --header or --no-header."
)


class Outline(NamedTuple):
    start: int  # the header's record, or else the first with data
    has_header: bool
    is_baskets: bool


def outline(head: list[Record], options: ReadOptions) -> Outline:
    """Raises an error that names the options to give, if the first records don't make it plain."""
    rows = [record.cells for record in head]
    told_table = options.get("layout") not in (None, "baskets") or bool(options.get("item_column"))
    if options.get("header") is False or options.get("layout") == "baskets":
        is_table = told_table and options.get("layout") != "baskets"
        return Outline(0, False, False) if is_table else _baskets(head, options)
    if options.get("header") is None and (options.get("item_column") or "").isdecimal():
        raise ReadError("With columns given by position, give --header or --no-header too.")

    tops = rows[: MOST_TITLE_ROWS if options.get("skip_lines") is None else 1]
    for start, row in enumerate(tops):
        below = rows[start + 1 :]
        numbered = bool(headers.numbered(row)) and not _filled(row)[-1].isdecimal()
        if (numbered or headers.names_order_lines(row, options)) and _is_header(row, below):
            # A basket may stop short of "Item 9", or run on past the header "id,items".
            ragged = sum(len(other) != len(row) for other in below)
            runs_on = len(row) == 2 and sum(len(other) > 2 for other in below) * 2 > len(below)
            return Outline(start, True, not told_table and (runs_on or (numbered and ragged > 0)))
    start = _first_full(tops, rows)
    first, *below = rows[start:]
    if told_table and not (
        options.get("header") or headers.numbered(first) or _is_header(first, below)
    ):
        raise ReadError(
            f"Line {head[start].line} may be a header or data. Give --header or --no-header."
        )
    if told_table or _is_table(first, below, options):
        return Outline(start, True, False)
    return _baskets(head, options)


def _filled(row: list[str]) -> list[str]:
    return [cell for cell in row if cell]


def _is_header(row: list[str], below: Rows) -> bool:
    """Whether most of its cells never come again, but for whole repeats of it in joined files."""
    later = set(chain.from_iterable(other for other in below if other != row))
    names = _filled(row)
    return sum(name in later for name in names) * 2 < len(names) and below.count(row) * 4 <= len(
        below
    )


def _first_full(tops: Rows, rows: Rows) -> int:
    """The first row with a cell for most columns in use. A title has fewer."""
    [(width, _)] = Counter(map(len, reversed(rows))).most_common(1)
    used = sum(map(any, zip(*(row for row in rows if len(row) == width), strict=True)))
    wide = [at for at, row in enumerate(tops) if (len(_filled(row)) + (not row[0])) * 3 > used * 2]
    return next(iter(wide), 0)


def _is_table(first: list[str], below: Rows, options: ReadOptions) -> bool:
    """Whether `first` names the columns of the rows below."""
    widths = Counter(map(len, below))
    if len(first) < 2 or not below or max(widths.values()) * 3 < len(below) * 2:
        return False
    if options.get("header") or _is_one_hot(first, below):
        return True
    lengths = {len(_filled(row)) for row in below}
    if len(first) <= 3 and len(lengths) == 1 and are_order_numbers([row[0] for row in below]):
        if not any(map(has_digit, first)):
            return True
        raise ReadError(_NO_HEADER)
    are_pairs = lengths == {2} and all(map(str.isdecimal, first)) and len(below) >= FEWEST_TO_JUDGE
    if are_pairs and not headers.numbered(first):
        raise ReadError(_NO_HEADER)
    is_header = _is_header(first, below) and not (first[0].isdecimal() or first[-1].isdecimal())
    if _are_baskets(below):
        if is_header and len(lengths) == 1 and len(below) >= FEWEST_TO_JUDGE:
            raise ReadError(
                f"{listed(first)} may be a header or a basket. Give --layout baskets with "
                "--header or --no-header, or --layout categorical."
            )
        return False
    if is_header and (_names_a_role(first, options) or _repeat_in_columns(below)):
        return True
    if len(lengths) > 2 or (len(below) < FEWEST_TO_JUDGE and not any(map(has_digit, first))):
        return False
    raise ReadError(_NO_HEADER)


def _is_one_hot(first: list[str], below: Rows) -> bool:
    """Whether these are names above flags or numbers, or else codes above flags."""
    cells = [cell for row in below for cell in row[1:] if cell]
    if not cells or all(map(is_flag, _filled(first[1:]))):
        return False
    if all(map(is_flag, cells)):
        return True
    amounts = sum(is_present(cell) is not None for cell in cells)
    return amounts * 10 >= len(cells) * 9 and is_present(_filled(first)[-1]) is None


def _are_baskets(rows: Rows) -> bool:
    """Whether the rows have few gaps or repeats, and their values turn up in any column."""
    baskets = list(map(_filled, rows))
    gaps = sum(row[: len(basket)] != basket for row, basket in zip(rows, baskets, strict=True))
    repeats = sum(len(set(basket)) < len(basket) for basket in baskets)
    places = Counter(cell for _, cell in set(chain.from_iterable(map(enumerate, rows))))
    wandering = [places[cell] > 1 for cell in chain.from_iterable(baskets)]
    return (gaps + repeats) * 4 <= len(rows) and sum(wandering) * 4 >= len(wandering)


def _repeat_in_columns(rows: Rows) -> bool:
    columns = (_filled(list(column)) for column in zip(*rows, strict=False))
    return any(len(set(column)) < len(column) for column in columns)


def _names_a_role(row: list[str], options: ReadOptions) -> bool:
    named = headers.names_role(row, "order", options) or headers.names_role(row, "item", options)
    # Bare numbers are the header that pandas writes only if they count from 0.
    return named or (bool(headers.numbered(row)) and "1" not in row[:1])


def _baskets(head: list[Record], options: ReadOptions) -> Outline:
    first, *below = rows = [record.cells for record in head]
    has_header = options.get("header")
    if has_header is None:
        padded = all(len(row) == len(first) for row in below) and headers.numbered(first)
        fits = padded or (_is_header(first, below) and not first[-1].isdecimal())
        has_header = bool(fits) and _names_a_role(first, options)
    if not has_header and options.get("skip_lines") is None:
        _check_no_title(head)
    if not options.get("layout"):
        if options.get("header") is None and not has_header:
            _check_no_short_rows(head)
        if not (
            options.get("order_column")
            or options.get("time_column")
            or options.get("skip_columns")
            or has_header
        ):
            _check_no_keys(rows)
        if not options.get("separator") and not options.get("item_separator"):
            _check_split(rows[has_header:])
    return Outline(0, has_header, True)


def _check_no_title(head: list[Record]) -> None:
    """A title is a comment or has an empty line below, and shares nothing with the baskets."""
    gaps = [
        at
        for at, (last, record) in enumerate(pairwise(head), 1)
        if record.line > last.line + 1 or last.cells[0][:1] == "#" != record.cells[0][:1]
    ]
    if not gaps or gaps[0] > MOST_TITLE_ROWS or len(gaps) * 2 > len(head):
        return
    above, below = head[: gaps[0]], head[gaps[0] :]
    later = Counter(cell for _, cells in below for cell in _filled(cells))
    if max(later.values()) > 1 and not any(cell in later for _, cells in above for cell in cells):
        raise ReadError(
            f"Line {above[0].line} may be a title or a basket: {listed(_filled(above[0].cells))}. "
            f"Give --skip-lines {below[0].line - 1} to leave out the top, or --skip-lines 0."
        )


def _check_no_short_rows(head: list[Record]) -> None:
    """A table whose rows leave out their last empty cells is as ragged as baskets are."""
    first, *below = [record.cells for record in head]
    if len(below) < FEWEST_TO_JUDGE or not len(first) >= max(map(len, below)) > 1:
        return
    if _is_header(first, below) and _repeat_in_columns(below) and not _are_baskets(below):
        raise ReadError(
            f"Line {head[0].line} seems to be a header, but the rows below differ in length. "
            "Give every row all its cells, or give --layout baskets."
        )


def _check_no_keys(rows: Rows) -> None:
    if all(is_dated(row[0]) for row in rows):
        raise ReadError(
            f"Each line starts with a date, such as {shown(rows[0][0])}. Give --time-column 1, "
            "and --order-column if a cell holds an id, or else --layout baskets."
        )
    counts = Counter(chain.from_iterable(map(_filled, rows)))
    firsts = [row[0] for row in rows]
    coded = all(has_digit(first) and not first.isdecimal() for first in firsts)
    unshared = all(counts[first] == 1 for first in firsts) and max(counts.values()) > 1
    counting = are_row_numbers(firsts)
    if (unshared and (coded or counting)) or (
        (unshared or counting) and len(rows) >= FEWEST_TO_JUDGE
    ):
        raise ReadError(
            f"The first cell of each line, such as {shown(firsts[-1])}, may be an id or an item. "
            "Give --order-column 1 if it is an id, or else --layout baskets."
        )


def _check_split(rows: Rows) -> None:
    """Lines of one cell each may be baskets whose items are told apart in another way."""
    if sum(len(_filled(row)) > 1 for row in rows) * 10 > len(rows):
        if all(row[0][:1] + _filled(row)[-1][-1] in ("[]", "{}") for row in rows):
            raise ReadError(
                "Each line is a list in brackets. Give --separator tab --item-separator ','."
            )
        return
    for mark in SEPARATORS + " ":
        if sum(mark in row[0] for row in rows) * 4 > len(rows):
            name = {" ": "space", "\t": "tab"}.get(mark, f"'{mark}'")
            option = "--separator" if mark == " " else "--item-separator"
            raise ReadError(
                f"Each line is one cell, and many hold {mark!r}. If that is between items, give "
                f"{option} {name}. If each line is one item, give --layout baskets."
            )
