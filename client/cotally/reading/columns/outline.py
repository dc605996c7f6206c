"""Where the data of a delimited file starts, and whether it is a table or a list of baskets.

It rests on one observation: an item comes again in other rows and at other places, a column's
value comes again only in its column, and a title or a column's name doesn't come again.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from cotally._text.phrases import listed
from cotally.errors import ReadError
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_number, is_present
from cotally.reading.columns.patterns import (
    FEWEST_TO_JUDGE,
    are_order_numbers,
    are_row_numbers,
    has_digit,
)
from cotally.reading.options import Layout, Settings, UnclearError
from cotally.reading.tables.delimited import Record

Rows = Sequence[list[str]]

MOST_TITLE_ROWS = 30
_HEADER_OR_NOT: list[Settings] = [{"header": True}, {"header": False}]


class Outline(NamedTuple):
    start: int  # the header's record, or else the first with data
    has_header: bool
    is_baskets: bool


def outline(head: list[Record], options: Settings) -> Outline:
    """Raises an error that names the options to give, if the first records don't make it plain."""
    rows = [record.cells for record in head]
    told_table = options.get("layout") not in (None, "baskets") or bool(options.get("item_column"))
    if options.get("header") is False or options.get("layout") == "baskets":
        is_table = told_table and options.get("layout") != "baskets"
        return Outline(0, False, False) if is_table else _baskets(head, options)
    if options.get("header") is None and (options.get("item_column") or "").isdecimal():
        raise UnclearError("Columns by position don't say if there is a header.", *_HEADER_OR_NOT)

    tops = rows[: MOST_TITLE_ROWS if options.get("skip_lines") is None else 1]
    for start, row in enumerate(tops):
        below = rows[start + 1 :]
        numbered = bool(headers.numbered(row)) and not _filled(row)[-1].isdecimal()
        # R writes its numbers of rows before baskets, under an empty name.
        is_labelled = not row[0] and are_row_numbers([each[0] for each in below])
        is_labelled = (
            is_labelled and len(set(map(len, below))) > 1 and max(map(len, below)) > len(row)
        )
        is_named = numbered or is_labelled or headers.names_columns(row, options)
        if is_named and _is_header(row, below):
            # A basket may stop short of "Item 9", or run on past the header "id,items".
            ragged = sum(len(other) != len(row) for other in below)
            longer = sum(any(other[len(row) :]) for other in below) * 2 > len(below)
            is_list = len(row) == 2 or headers.plain(row[-1]) in ("items", "products")
            is_baskets = (
                (longer and is_list) or (is_labelled and len(row) == 2) or (numbered and ragged > 0)
            )
            return Outline(start, True, is_baskets and not told_table)
    start = _first_full(tops, rows)
    first, *below = rows[start:]
    if told_table and not (
        options.get("header") or headers.numbered(first) or _is_header(first, below)
    ):
        raise UnclearError(f"Line {head[start].line} may be a header or data.", *_HEADER_OR_NOT)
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


def _is_table(first: list[str], below: Rows, options: Settings) -> bool:
    """Whether `first` names the columns of the rows below."""
    widths = Counter(map(len, below))
    if len(first) < 2 or not below or max(widths.values()) * 3 < len(below) * 2:
        return False
    if options.get("header") or _is_one_hot(first, below):
        return True
    if options.get("events") and _is_header(first, below) and set(widths) == {len(first)}:
        return not any(map(is_number, first))
    lengths = {len(_filled(row)) for row in below}
    if len(first) <= 3 and len(lengths) == 1 and are_order_numbers([row[0] for row in below]):
        if not any(map(has_digit, first)):
            return True
        raise _headless([first, *below])
    are_pairs = lengths == {2} and all(map(str.isdecimal, first)) and len(below) >= FEWEST_TO_JUDGE
    if are_pairs and not headers.numbered(first):
        raise _headless([first, *below])
    is_header = _is_header(first, below) and not (first[0].isdecimal() or first[-1].isdecimal())
    if _are_baskets(below):
        if is_header and len(lengths) == 1 and len(below) >= FEWEST_TO_JUDGE:
            raise UnclearError(
                f"{listed(first)} may be a header or a basket.",
                *({"layout": "baskets"} | offer for offer in _HEADER_OR_NOT),
                {"layout": "categorical"},
            )
        return False
    if is_header and (_names_a_role(first, options) or _repeat_in_columns(below)):
        return True
    if len(lengths) > 2 or (len(below) < FEWEST_TO_JUDGE and not any(map(has_digit, first))):
        return False
    raise _headless([first, *below])


def _headless(rows: Rows) -> UnclearError:
    layouts: list[Layout] = ["order-lines", "one-hot", "baskets", "categorical"]
    if all(map(is_number, _filled(rows[0]))):
        layouts.pop()
    has_header = _is_header(rows[0], rows[1:]) and not any(map(is_number, rows[0]))
    offers = [
        Settings(header=header, layout=layout)
        for header in {has_header: 0, False: 0}
        for layout in layouts
    ]
    return UnclearError("The file seems to be a table, perhaps without a header.", *offers)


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


def _names_a_role(row: list[str], options: Settings) -> bool:
    named = (
        headers.names_columns(row, options)
        or headers.names_role(row, "order", options)
        or headers.names_role(row, "item", options)
    )
    # Bare numbers are the header that pandas writes only if they count from 0.
    return named or (bool(headers.numbered(row)) and "1" not in row[:1])


def _baskets(head: list[Record], options: Settings) -> Outline:
    first, *below = [record.cells for record in head]
    has_header = options.get("header")
    if has_header is None:
        padded = all(len(row) == len(first) for row in below) and headers.numbered(first)
        fits = padded or (_is_header(first, below) and not first[-1].isdecimal())
        has_header = bool(fits) and _names_a_role(first, options)
    if not has_header and options.get("skip_lines") is None:
        _check_no_title(head)
    if not options.get("layout") and options.get("header") is None and not has_header:
        _check_no_short_rows(head)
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
        raise UnclearError(
            f"Line {above[0].line} may be a title or a basket: {listed(_filled(above[0].cells))}.",
            {"skip_lines": below[0].line - 1},
            {"skip_lines": 0},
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
