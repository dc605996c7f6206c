"""Hands a table to the reader of its layout."""

from collections.abc import Callable
from dataclasses import replace

from cotally.errors import ReadError
from cotally.reading.baskets import Baskets
from cotally.reading.columns import headers
from cotally.reading.columns.framing import from_text, without_margins
from cotally.reading.columns.layouts import layout_of
from cotally.reading.options import Layout, Settings, UnclearError
from cotally.reading.tables import nested
from cotally.reading.tables.content import Text
from cotally.reading.tables.table import Table, is_list
from cotally.reading.transactions.categorical import read_categorical
from cotally.reading.transactions.doubts import find_doubt
from cotally.reading.transactions.order_lines import read_order_lines
from cotally.reading.transactions.wide import read_basket_rows, read_one_hot

_READERS: dict[Layout, Callable[[Table, Settings], Baskets]] = {
    "order-lines": read_order_lines,
    "baskets": read_basket_rows,
    "one-hot": read_one_hot,
    "categorical": read_categorical,
}


def read_opened(
    source: Table | list[Text], options: Settings, notes: list[str]
) -> tuple[Baskets, UnclearError | None]:
    """The transactions, and any reason to doubt them."""
    layout = None
    if isinstance(source, list):
        table, layout = from_text(source, options, notes)
    else:
        table = without_margins(source, notes)
    if not len(table):
        raise ReadError("The table has no rows.")
    if own := headers.exported(table.names):
        table, options = _as_export(table, own, options)
        layout = "baskets" if "items" in own else "order-lines"
    else:
        table = nested.exploded(nested.flattened(table))
    if len(table.names) == 1:  # Its items may answer to a question, as smoker=yes does.
        options = options | {"asked": ()}
    layout = options.get("layout") or layout or layout_of(table, options, notes)
    if layout not in _READERS:
        raise ReadError(f"--layout {layout} is for text files, and this is a table.")
    told: Settings = {"layout": layout} if layout == "categorical" else {}
    baskets = _READERS[layout](table, options | told)
    baskets = replace(baskets, are_customers_found=not options.get("customer_column"))
    is_certain = own or _has_lists(source)
    return baskets, None if is_certain else find_doubt(baskets, options)


def _has_lists(source: Table | list[Text]) -> bool:
    return isinstance(source, Table) and any(map(is_list, source.columns))


def _as_export(table: Table, own: dict[str, int], options: Settings) -> tuple[Table, Settings]:
    """An export says what its customers and attributes are."""
    told: Settings = {}
    if "attributes" in own:
        table = nested.flattened(nested.parsed(table, own["attributes"]))
        fields = [name for name in table.names if name.lower().startswith("attributes.")]
        told = {"customer_column": "customer", "attribute_columns": fields}
        if wanted := options.get("attribute_columns"):
            wanted = [wanted] if isinstance(wanted, str) else wanted
            options = options | {"attribute_columns": [f"attributes.{name}" for name in wanted]}
    return table, told | options | {"is_export": True, "asked": ()}
