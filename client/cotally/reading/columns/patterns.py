"""Signs in a sample of rows by which layouts are told apart."""

import re
from collections.abc import Sequence
from itertools import groupby

FEWEST_TO_JUDGE = 10  # rows, from which a pattern is taken to be no accident


def are_order_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells are codes that each fill one run of rows, as those of orders do."""
    runs = [cell for cell, _ in groupby(cells)]
    return 1 < len(runs) == len(set(runs)) < len(cells) and all(map(has_digit, runs))


def are_row_numbers(cells: Sequence[str]) -> bool:
    """Whether the cells count up from 0 or 1."""
    return any(all(cell == str(at) for at, cell in enumerate(cells, first)) for first in (0, 1))


def is_dated(text: str) -> bool:
    return bool(re.match(r"\d{1,4}[-/.]\w{1,3}[-/.]\d", text))


def is_timestamp(text: str) -> bool:
    return bool(re.match(r"\d{4}-\d\d-\d\d[ T]\d\d:", text))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))
