"""A caller's customers and attributes, a row at a time, as the columns that the wire carries."""

import reprlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import Item, ItemLists
from cotally._wire import values
from cotally.errors import InvalidArgumentError

Attributes = Mapping[str, Any]
AttributeColumn = ItemLists | NDArray[np.float64]
"""At most one text a row, or a number with NaN for none."""

_MOST_NAMES = 1024  # more than a dataset holds, and few enough to refuse before each gets a column


def customers(listed: Iterable[Item | None]) -> ItemLists:
    texts = values.keys(listed, "customers")
    return _text_column(range(len(texts)), texts, len(texts))


def columns(attributes: Iterable[Attributes | None], rows: int) -> dict[str, AttributeColumn]:
    if isinstance(attributes, Mapping) or hasattr(attributes, "columns"):
        raise InvalidArgumentError(
            'attributes must be a list with a dict for each row, such as [{"country": "FR"}]. '
            "For a table, use load(table, attribute_columns=[...])."
        )
    listed = values.listing(attributes, "attributes", '[{"country": "FR"}]')
    values.require_one_each(rows, len(listed), "attributes")
    cells: dict[object, dict[int, object]] = defaultdict(dict)
    for row, each in enumerate(listed):
        if type(each) is dict or isinstance(each, Mapping):
            for name, value in each.items():
                cells[name][row] = value
        elif not values.is_missing(each):
            raise InvalidArgumentError(
                f'attributes[{row}] must be a dict, such as {{"country": "FR"}}, but got '
                f"{reprlib.repr(each)}."
            )
    if len(cells) > _MOST_NAMES:
        raise InvalidArgumentError(
            f"The attributes have {len(cells):,} different names, which no dataset can hold. Put "
            "what varies in their values, or among the items."
        )
    named = {values.text(name, "An attribute's name"): column for name, column in cells.items()}
    found = {name: _column(name, column, rows) for name, column in named.items()}
    return {name: column for name, column in found.items() if column is not None}


def _column(name: str, cells: Mapping[int, object], rows: int) -> AttributeColumn | None:
    texts: dict[int, str] = {}
    numbers: dict[int, float] = {}
    try:
        for row, value in cells.items():
            if isinstance(value, str):
                if value:
                    texts[row] = values.text(value)
            elif isinstance(value, bool | np.bool_):
                texts[row] = str(value).lower()
            elif not values.is_missing(value):
                numbers[row] = values.number(value, "An attribute that is not text")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"attributes[{row}][{name!r}]: {error}") from None
    if texts and numbers:
        raise InvalidArgumentError(
            f"The attribute {name!r} is a text in attributes[{min(texts)}] and a number in "
            f"attributes[{min(numbers)}]. Give it one kind throughout."
        )
    if numbers:
        column = np.full(rows, np.nan)
        column[list(numbers)] = list(numbers.values())
        return column
    return _text_column(texts, list(texts.values()), rows) if texts else None


def _text_column(places: Iterable[int], texts: list[str], rows: int) -> ItemLists:
    sizes = np.zeros(rows, np.int64)
    sizes[list(places)] = list(map(bool, texts))
    return ItemLists.from_names(list(filter(None, texts)), sizes)
