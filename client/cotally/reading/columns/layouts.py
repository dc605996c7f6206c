"""Finds which layout a table with named columns has, or which it may have."""

from cotally._text.phrases import listed
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_number, is_present
from cotally.reading.columns.keys import MOST_CATEGORIES, item_columns
from cotally.reading.columns.patterns import (
    FEWEST_TO_JUDGE,
    are_order_numbers,
    is_dated,
    list_mark,
    padding,
)
from cotally.reading.columns.times import is_clock
from cotally.reading.options import Layout, Settings, UnclearError
from cotally.reading.tables.table import Table, Texts, is_list

SAMPLE_ROWS = 2000


def layout_of(table: Table, options: Settings, notes: list[str]) -> Layout:
    sample = table.head(SAMPLE_ROWS)
    if layout := options.get("layout"):
        return layout
    if options.get("events") and not options.get("item_column"):
        return _of_events(sample, options)
    return _by_names(sample, options) or _by_values(sample, options, notes)


def unclear(table: Table, options: Settings, problem: str, *first: Settings) -> UnclearError:
    """With every reading that the values allow."""
    others: list[Settings] = [
        {"layout": "one-hot"},
        {"layout": "baskets"},
        {"layout": "categorical"},
    ]
    return UnclearError(
        problem, *first, *_as_order_lines(table.head(SAMPLE_ROWS), options), *others
    )


def _as_order_lines(table: Table, options: Settings) -> list[Settings]:
    """An order repeats, often in a run of lines, and an item seldom repeats within an order."""
    cells = {at: table.texts(at).tolist() for at in range(len(table.names))}
    distinct = {at: len(set(column)) for at, column in cells.items()}
    named = {role: headers.columns_for(table.names, role, options, True) for role in headers.ROLES}
    taken = named["time"] + named["quantity"] + named["item"]
    most = max(len(table) * 0.95, FEWEST_TO_JUDGE)
    free = [at for at in cells if at not in taken and 1 < distinct[at] < most]
    free = [
        at
        for at in free
        if not (is_dated(cells[at][0]) or is_clock(cells[at][0])) and not is_list(table.columns[at])
    ]
    in_runs = sorted(
        (at for at in free if are_order_numbers(cells[at])), key=lambda at: -distinct[at]
    )
    orders = [[at] for at in named["order"] or dict.fromkeys(in_runs[:1] + free[:1])]
    if named["customer"] and named["time"] and not named["order"]:
        orders.insert(0, named["customer"][:1] + named["time"][:1])
    # Names come before codes, and the more varied before the less.
    items = sorted(free, key=lambda at: 0 if is_number(cells[at][0]) else -distinct[at])
    offers: list[Settings] = []
    for order in orders:
        keys = list(zip(*(cells[at] for at in order), strict=True))
        for item in named["item"] or items:
            pairs = len(set(zip(keys, cells[item], strict=True)))
            if pairs > len(set(keys)) and pairs >= len(table) * 0.7:
                order_names = [headers.spelled(table.names, at) for at in order]
                item_name = headers.spelled(table.names, item)
                offers.append({"order_column": order_names, "item_column": item_name})
                break
    for at, column in cells.items():
        if at not in named["time"] and (mark := list_mark(column)):
            lists: Settings = {
                "item_column": headers.spelled(table.names, at),
                "item_separator": mark,
            }
            if at and distinct[0] == len(table):
                lists["order_column"] = headers.spelled(table.names, 0)
            offers.insert(0, lists)
    return offers


def _of_events(table: Table, options: Settings) -> Layout:
    """A row is an event, unless the table is plainly order lines or baskets."""
    items = headers.columns_for(table.names, "item", options, any_of=True)
    orders = headers.columns_for(table.names, "order", options, any_of=True) or table.index
    columns = item_columns(table, options)
    lists = [at for at in columns if is_list(table.columns[at])]
    if options.get("item_separator") or (lists and (lists == columns or set(lists) & set(items))):
        return _by_names(table, options) or "baskets"
    if items and orders and len(set(keys := table.texts(orders[0]).tolist())) < len(table):
        # The pages of a session are events if what is asked about changes from one to the next.
        asked = map(table.texts, headers.attributes(table.names, options).values())
        if not headers.is_event(table.names[items[0]]) or all(
            len(set(zip(keys, cells.tolist(), strict=True))) == len(set(keys)) for cells in asked
        ):
            return "order-lines"
    if all(_are_flags(table.texts(at)) for at in columns):
        return "one-hot" if columns else "categorical"
    places = [table.texts(at) for at in headers.numbered(table.names)]
    blanks = ("", padding(list(zip(*map(Texts.tolist, places), strict=True))))
    is_padded = (
        places and places[0].filled.all() and places[-1].each(blanks.__contains__).mean() > 0.25
    )
    return "baskets" if is_padded else "categorical"


def _by_names(table: Table, options: Settings) -> Layout | None:
    items = headers.columns_for(table.names, "item", options)
    has_order = bool(options.get("order_column") or headers.candidates(table.names, "order"))
    if any(is_list(table.columns[at]) for at in items):
        return "baskets"
    if any(map(is_list, table.columns)) and not (items and (has_order or table.index)):
        return "baskets"
    if not items or (not options.get("item_column") and _are_flags(table.texts(items[0]))):
        return None
    if headers.numbered(table.names) and not options.get("item_column"):
        return None
    return "baskets" if options.get("item_separator") and not has_order else "order-lines"


def _by_values(table: Table, options: Settings, notes: list[str]) -> Layout:
    texts = {at: table.texts(at) for at in item_columns(table, options)}
    columns = {at: cells for at, cells in texts.items() if cells.filled.any()}
    if all(map(_are_flags, columns.values())):
        return "one-hot"
    problem = f"The columns {listed(table.names)} don't show the layout."
    if headers.numbered(table.names) or len(table.names) == 1:
        # These are places in a basket, unless rows often have one value in two of them.
        rows = list(zip(*map(Texts.tolist, columns.values()), strict=True))
        blanks = ("", padding(rows))
        filled = ([cell for cell in row if cell not in blanks] for row in rows)
        if sum(len(set(row)) < len(row) for row in filled) * 4 > len(table):
            raise unclear(table, options, problem)
        return "baskets"
    amounts = {at: cells for at, cells in columns.items() if _are_amounts(cells)}
    strays = [at for at, cells in columns.items() if at not in amounts or _is_measure(cells, at)]
    names = [headers.spelled(table.names, at) for at in strays]
    without: list[Settings] = (
        [{"skip_columns": names}] if 0 < len(strays) < len(columns) - 1 else []
    )
    has_absences = not all(cells.each(is_present).all() for cells in amounts.values())
    is_mixed = len(amounts) < len(columns) < len(strays) * 2
    if has_absences and len(amounts) * 3 >= len(columns) * 2 and not is_mixed:
        if strays:
            offers: list[Settings] = [{"skip_columns": names}, {"layout": "categorical"}]
            raise UnclearError(
                f"The table seems to be one-hot, but {listed(names)} may not be items (if they "
                "are, --layout one-hot says so).",
                *(offers if len(strays) * 2 <= len(columns) else offers[::-1]),
                *_as_order_lines(table, options),
            )
        return "one-hot"
    others = [cells for cells in columns.values() if not _are_categories(cells)]
    are_events = len(columns) - len(others) >= 3 and all(map(_describes_rows, others))
    if len(amounts) == len(columns) or (others and not are_events):
        raise unclear(table, options, problem, *without)
    if all(is_present(value) is not None for cells in columns.values() for value in cells.values):
        notes.append("To count only a yes as an item, give --layout one-hot.")
    elif (width := len(table.names) if headers.describes(options) else len(columns)) <= 2 or (
        width == 3 and headers.candidates(table.names, "order")
    ):
        raise unclear(table, options, problem)  # These may as well be an order and an item.
    return "categorical"


def _are_flags(cells: Texts) -> bool:
    return len(cells.values) > 1 and all(map(is_flag, cells.values[1:]))


def _are_amounts(cells: Texts) -> bool:
    """Ticks, or mostly flags and numbers. The reader names the line of a cell that is neither."""
    fitting = cells.each(lambda text: is_flag(text) or is_number(text))[cells.filled]
    return bool(fitting.mean() >= 0.75) or (
        set(cells.values) <= {"", "x", "X", "✓"} and not cells.filled.all()
    )


def _are_categories(cells: Texts) -> bool:
    return len(cells.values) <= MOST_CATEGORIES and not are_order_numbers(cells.tolist())


def _describes_rows(cells: Texts) -> bool:
    """A name or a measure, unlike an order's id or an item, which come again and again."""
    if are_order_numbers(cells.tolist()):
        return False
    if len(cells.values) * 3 > cells.filled.sum() * 2:
        return True
    # Ids use most numbers of their range, and there are more of them than there are ages.
    whole = [int(text) for text in cells.values if text.isdecimal() and len(text) < 19]
    return _are_amounts(cells) and not (
        len(whole) > 120 and max(whole) - min(whole) < 2 * len(whole)
    )


def _is_measure(cells: Texts, column: int) -> bool:
    """A number that is seldom 0 is more likely an id, an age or a score than a quantity."""
    varied = len(cells.values) > 3 and len(cells.codes) >= FEWEST_TO_JUDGE
    in_runs = column == 0 and not _are_flags(cells) and are_order_numbers(cells.tolist())
    return in_runs or bool(varied and cells.each(is_present).astype(bool).mean() > 0.7)
