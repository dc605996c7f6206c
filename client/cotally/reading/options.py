"""What a caller can say about a file, where the file doesn't say it."""

from collections.abc import Sequence
from os import PathLike
from typing import Annotated, Literal, NamedTuple, TypedDict, get_args

from cotally.errors import ReadError

Layout = Literal["order-lines", "baskets", "one-hot", "categorical", "fimi", "spmf"]
DateOrder = Literal["day-first", "month-first"]


class Help(NamedTuple):
    """What makes an option one of every command that reads a FILE."""

    text: str
    metavar: str = "COLUMN"


class ReadOptions(TypedDict, total=False):
    """How to read a source. What is left out is inferred, or asked for if that isn't safe.

    A column is given by its name, or by its position from 1.
    """

    layout: Annotated[Layout | None, Help(f"One of {', '.join(get_args(Layout))}.", "LAYOUT")]
    order_column: Annotated[
        str | Sequence[str] | None,
        Help("The order's id, by name or by position from 1. Repeat it for an id of several."),
    ]
    item_column: Annotated[str | None, Help("The item.")]
    time_column: Annotated[str | None, Help("The time, or '' for none.")]
    quantity_column: Annotated[str | None, Help("The quantity, or '' for none.")]
    customer_column: Annotated[str | None, Help("Who made the transaction, or '' for none.")]
    attribute_columns: Annotated[Sequence[str] | None, Help("Columns to keep as attributes.")]
    fill_down: Annotated[bool | None, Help("Whether a line without an order id has the one above.")]
    names: Annotated[str | PathLike[str] | None, Help("A table of items' codes and names.", "FILE")]
    names_column: Annotated[str | None, Help("Its column of names, or of categories.")]
    skip_columns: Annotated[Sequence[str] | None, Help("Columns that hold no items.")]
    separator: Annotated[str | None, Help("Between cells, such as ; or tab or space.", "CHAR")]
    item_separator: Annotated[str | None, Help("Between the items in one cell.", "CHAR")]
    encoding: Annotated[str | None, Help("Such as utf-8 or cp1252.", "NAME")]
    sheet: Annotated[str | None, Help("The sheet of a workbook.", "NAME")]
    header: Annotated[bool | None, Help("Whether a line names the columns.")]
    skip_lines: Annotated[int | None, Help("Lines above the header or the first basket.", "N")]
    date_order: Annotated[DateOrder | None, Help("What 01/02/2024 means.", "day-first|month-first")]
    date_format: Annotated[str | None, Help("In strptime's codes, such as %d.%m.%Y.", "FORMAT")]
    id_prefix: str | None
    item_names: Sequence[str] | None  # of a sparse matrix's columns


class Settings(ReadOptions, total=False):
    """The options, with what the reading is for. `read` explains the first four."""

    asked: Sequence[str]
    events: bool
    ignore_times: bool
    browsing: bool
    is_export: bool
    is_offer: bool  # tried before it is advised, so it gets no benefit of the doubt


class UnclearError(ReadError):
    """More options may settle it. Those of the offers that do are added to the message."""

    def __init__(self, problem: str, *offers: Settings) -> None:
        super().__init__(problem)
        self.offers = offers


def separator_character(option: str) -> str:
    """A separator, which may be spelled out since a shell makes some of them hard to type."""
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(option, option)
