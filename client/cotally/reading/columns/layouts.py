"""Finds which layout a table with named columns has."""

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError
from cotally.reading.columns import headers
from cotally.reading.columns.amounts import is_flag, is_number, is_present
from cotally.reading.columns.keys import item_columns
from cotally.reading.columns.patterns import FEWEST_TO_JUDGE, are_order_numbers
from cotally.reading.options import Layout, ReadOptions
from cotally.reading.tables.table import Table, Texts, is_list

_SAMPLE_ROWS = 2000
_MOST_CATEGORIES = 32


def layout_of(table: Table, options: ReadOptions, notes: list[str]) -> Layout:
    sample = table.head(_SAMPLE_ROWS)
    return options.get("layout") or _by_names(sample, options) or _by_values(sample, options, notes)


def _by_names(table: Table, options: ReadOptions) -> Layout | None:
    if headers.exported(table.names):
        return "order-lines"
    items = headers.columns_for(table.names, "item", options)
    has_order = bool(options.get("order_column") or headers.candidates(table.names, "order"))
    if any(is_list(table.columns[at]) for at in items):
        return "baskets"
    if any(map(is_list, table.columns)) and not (items and has_order):
        return "baskets"
    if not items or (not options.get("item_column") and _are_flags(table.texts(items[0]))):
        return None
    if headers.numbered(table.names) and not options.get("item_column"):
        return None
    return "baskets" if options.get("item_separator") and not has_order else "order-lines"


def _by_values(table: Table, options: ReadOptions, notes: list[str]) -> Layout:
    texts = {at: table.texts(at) for at in item_columns(table, options)}
    columns = {at: cells for at, cells in texts.items() if cells.filled.any()}
    if all(map(_are_flags, columns.values())):
        return "one-hot"
    if headers.numbered(table.names) or len(table.names) == 1:
        _check_baskets(table, list(columns.values()), options)
        return "baskets"
    amounts = {at: cells for at, cells in columns.items() if _are_amounts(cells)}
    has_absences = not all(cells.each(is_present).all() for cells in amounts.values())
    if has_absences and len(amounts) * 3 >= len(columns) * 2:
        _check_no_measures(table, amounts)
        return "one-hot"
    if len(amounts) == len(columns) or not all(map(_are_categories, columns.values())):
        raise _unclear(table)
    if all(is_present(value) is not None for cells in columns.values() for value in cells.values):
        notes.append("To count only a yes as an item, give --layout one-hot.")
    elif len(columns) <= 2 or (len(columns) == 3 and headers.candidates(table.names, "order")):
        raise _unclear(table)  # These may as well be an order and an item.
    return "categorical"


def _unclear(table: Table) -> ReadError:
    return ReadError(
        f"The columns {listed(table.names)} don't show the layout. For order lines, give "
        "--order-column and --item-column. Otherwise give --layout categorical, one-hot or baskets."
    )


def _are_flags(cells: Texts) -> bool:
    return len(cells.values) > 1 and all(map(is_flag, cells.values[1:]))


def _are_amounts(cells: Texts) -> bool:
    """Ticks, or mostly flags and numbers. The reader names the line of a cell that is neither."""
    fitting = cells.each(lambda text: is_flag(text) or is_number(text))[cells.filled]
    return bool(fitting.mean() >= 0.75) or (
        set(cells.values) <= {"", "x", "X", "✓"} and not cells.filled.all()
    )


def _are_categories(cells: Texts) -> bool:
    return len(cells.values) <= _MOST_CATEGORIES and not are_order_numbers(cells.tolist())


def _check_no_measures(table: Table, amounts: dict[int, Texts]) -> None:
    """A number that is seldom 0 is more likely an id, an age or a score than a quantity."""
    for column, cells in amounts.items():
        varied = len(cells.values) > 3 and len(table) >= FEWEST_TO_JUDGE
        in_runs = column == 0 and not _are_flags(cells) and are_order_numbers(cells.tolist())
        if in_runs or (varied and cells.each(is_present).astype(bool).mean() > 0.7):
            raise ReadError(
                f"The table seems to be one-hot, but {shown(table.names[column])} may be no item. "
                "Give --order-column or --skip-columns for it, or else --layout one-hot or "
                "categorical. For order lines, give --order-column and --item-column."
            )


def _check_baskets(table: Table, columns: list[Texts], options: ReadOptions) -> None:
    """Numbered columns are places in a basket, unless rows often have one value in two of them."""
    rows = [list(filter(None, row)) for row in zip(*map(Texts.tolist, columns), strict=True)]
    if sum(len(set(row)) < len(row) for row in rows) * 4 > len(rows):
        raise _unclear(table)
    if (
        len(columns) == 1
        and not options.get("item_separator")
        and "," in "".join(columns[0].values)
    ):
        raise ReadError(
            "The only column may hold lists. Give --item-separator ',', or else --layout baskets."
        )
