"""One check of any reading: signs that its items are not items."""

from collections import Counter
from itertools import chain

import numpy as np

from cotally._text.phrases import shown
from cotally.reading.baskets import Baskets
from cotally.reading.columns.patterns import (
    FEWEST_TO_JUDGE,
    PRINTED_LIST,
    are_order_numbers,
    are_row_numbers,
    has_digit,
    is_dated,
    list_mark,
)
from cotally.reading.options import Settings, UnclearError

Rows = list[list[str]]


class RareItemsError(UnclearError):
    """A long tail may explain it, so it stops a reading only if there is a better one."""


def find_doubt(baskets: Baskets, options: Settings) -> UnclearError | None:
    layout, is_offer = baskets.report.layout, bool(options.get("is_offer"))
    rows = list(filter(None, baskets.rows(1000)))
    if not rows or (layout == "fimi" and len(rows) < FEWEST_TO_JUDGE):
        return None
    may_be_lists = layout != "one-hot" and (layout != "categorical" or is_offer)
    if may_be_lists and (doubt := _unsplit(baskets, rows, options)):
        return doubt
    if layout in ("baskets", "fimi") and (doubt := _not_baskets(baskets, rows, options)):
        return doubt
    return UnclearError(problem) if is_offer and (problem := _misfit(baskets, rows)) else None


def _not_baskets(baskets: Baskets, rows: Rows, options: Settings) -> UnclearError | None:
    single = {baskets.names[at] for at in np.flatnonzero(np.bincount(baskets.items) == 1).tolist()}
    is_odd = single.issuperset(rows[0]) and len(single) * 2 < len(rows)
    if is_odd and options.get("is_offer") and "header" not in options:
        return UnclearError("The first line may be a header.", {"header": True}, {"header": False})
    keys = len(baskets.report.columns)
    place = str(keys + 1)
    offers: list[Settings] = [
        {"time_column": place} if is_dated(rows[0][0]) else {"order_column": place},
        {"header": False, "layout": "order-lines"},
        {"header": False, "layout": "one-hot"},
    ]
    if baskets.report.layout == "fimi":
        offers = [{"separator": mark, **offer} for offer in offers for mark in ("space", "tab")]
    if problem := _keys(rows, single) or (None if keys else _table(rows)):
        return UnclearError(problem, *offers)
    if len(rows) >= FEWEST_TO_JUDGE and len(single) * 2 > len(baskets.items):
        return RareItemsError(f"Most items occur only once, such as {shown(min(single))}.", *offers)
    return None


def _misfit(baskets: Baskets, rows: Rows) -> str | None:
    """What a file may well be like, but what speaks against advising a layout for it."""
    layout = baskets.report.layout
    if layout == "one-hot" and len(baskets.items) > 0.9 * len(baskets.names) * len(baskets.ends):
        return "Nearly every transaction holds every item."
    if layout == "categorical" and len(baskets.names) * 4 > len(rows) >= FEWEST_TO_JUDGE:
        values = ([item.partition("=")[2] for item in row] for row in rows)
        if any(map(are_order_numbers, zip(*values, strict=False))):
            return "A column numbers orders."
    if layout == "baskets" and sum(len(set(row)) < len(row) for row in rows) * 2 > len(rows):
        return "Most transactions repeat an item."
    if layout == "baskets" and len(rows) > 3:
        counts = Counter(chain.from_iterable(rows))
        places = Counter(item for _, item in set(chain.from_iterable(map(enumerate, rows))))
        repeated = sum(count for count in counts.values() if count > 1)
        if sum(counts[item] for item in places if places[item] > 1) * 2 < repeated:
            return "Items keep to their columns."
    return None


def _unsplit(baskets: Baskets, rows: Rows, options: Settings) -> UnclearError | None:
    """Transactions of one item each may be lists whose items are told apart in another way."""
    enough = any if options.get("is_offer") else all
    if enough(PRINTED_LIST.fullmatch(",".join(row)) for row in rows):
        text = "".join(map(",".join, rows))
        within: Settings = {"item_separator": next((m for m in ",;|" if m in text), "space")}
        whole = [within | {"separator": "tab"}] * (not baskets.report.columns)
        return UnclearError("Each line is a list in brackets.", within, *whole)
    if options.get("item_separator") or sum(len(row) > 1 for row in rows) * 10 > len(rows):
        return None
    cells, column = [row[0] for row in rows], baskets.report.columns.get("item", "s")
    by_spaces = column.lower().endswith("s") and (
        options.get("is_offer") or not options.get("separator")
    )
    mark = list_mark(cells, "\t;,| " if by_spaces else "\t;,|")
    if not mark:
        return None
    is_line = baskets.report.layout == "baskets" and not baskets.report.columns
    offers: list[Settings] = [{"separator": mark}] if is_line else []
    example = max(cells[:10], key=len)
    problem = f"Each transaction is one item, such as {shown(example)}."
    return UnclearError(problem, *offers, {"item_separator": mark})


def _keys(rows: Rows, single: set[str]) -> str | None:
    """A place in the row whose values never come again, or count the rows, holds keys."""
    firsts, lasts = [row[0] for row in rows], [row[-1] for row in rows]
    if all(map(is_dated, firsts)):
        return f"Each transaction starts with a date, such as {shown(firsts[0])}."
    if single.issuperset(chain.from_iterable(rows)) or max(map(len, rows)) == 1:
        return None
    is_coded = all(has_digit(first) and not first.isdecimal() for first in firsts)
    are_many, counting = len(rows) >= FEWEST_TO_JUDGE, are_row_numbers(firsts)
    if (counting and are_many) or (
        single.issuperset(firsts) and (is_coded or counting or are_many)
    ):
        return f"The first item of each transaction, such as {shown(firsts[-1])}, may be an id."
    if are_many and single.issuperset(lasts):
        return f"The last item of each transaction, such as {shown(lasts[0])}, never comes again."
    return None


def _table(rows: Rows) -> str | None:
    """Order lines, ratings and one-hot tables can be all numbers too, but seldom rising."""
    if len(rows) < FEWEST_TO_JUDGE or len(set(map(len, rows))) > 1 or len(rows[0]) == 1:
        return None
    if not all(item.isdecimal() for row in rows for item in row):
        return None
    width, variety = len(rows[0]), [len(set(column)) for column in zip(*rows, strict=True)]
    are_rising = all(row == sorted(row, key=lambda item: (len(item), item)) for row in rows)
    are_lines = width == 2 or (width <= 4 and are_order_numbers([row[0] for row in rows]))
    are_flags = len(set(chain.from_iterable(rows))) < width
    if are_lines or are_flags or (not are_rising and max(variety) >= 2 * min(variety)):
        return f"Every line has {width} numbers, so this may be a table."
    return None
