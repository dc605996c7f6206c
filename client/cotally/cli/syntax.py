"""How lists of items, conditions, times and ages are typed on a command line."""

import csv
import math
import re
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

import click

from cotally.scopes import Range

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def items(text: str) -> list[str]:
    """One line of CSV, as in the cells that `--format csv` writes."""
    try:
        names = next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error:
        names = []
    if not (names and all(names)):
        raise click.BadParameter(
            f"{text!r} is not a list of items, such as bread,butter. Put a name that holds a "
            "comma in double quotes: 'bread,\"salt, coarse\"'."
        )
    return names


ROWS: dict[str, Any] = {"type": items, "metavar": "ITEMS", "multiple": True}
ITEMS: dict[str, Any] = ROWS | {"then": lambda lists: list(chain.from_iterable(lists))}


class Condition(NamedTuple):
    attribute: str
    choices: list[str] | Range
    is_negated: bool = False


def condition(text: str) -> Condition:
    if not (parts := re.fullmatch(r"\s*(.+?)\s*(>=|<=|!=|==?|>|<)\s*(.+)", text, re.DOTALL)):
        raise click.BadParameter(
            f"{text!r} is not a condition, such as Country=France,Germany or 'total>=10'. Put "
            "one with < or > in quotes, or the shell takes it for a file."
        )
    attribute, sign, value = parts.groups()
    if sign in ("=", "==", "!="):
        return Condition(attribute, items(value), sign == "!=")
    try:
        bound = float(value)
    except ValueError:
        bound = math.nan
    if not math.isfinite(bound):
        raise click.BadParameter(
            f"{sign} needs a number, but got {value!r}. For a time, use --since or --until."
        )
    if sign in (">", "<="):
        bound = math.nextafter(bound, math.inf)
    return Condition(attribute, Range(bound, None) if ">" in sign else Range(None, bound))


def time_or_age(text: str) -> datetime | timedelta:
    for parse in (time, age):
        with suppress(click.BadParameter):
            return parse(text)
    raise click.BadParameter(
        f"{text!r} is neither an ISO 8601 time, such as 2024-03-01 or 2024-03-01T09:30+01:00, "
        "nor an age, such as 15m, 12h or 30d."
    )


def time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter(
            f"{text!r} is not an ISO 8601 time, such as 2024-03-01 or 2024-03-01T09:30+01:00."
        ) from None


def age(text: str) -> timedelta:
    # The unit is required: 30 meant as days but read as seconds would empty a dataset.
    if not (parts := re.fullmatch(r"(\d{1,8}(?:\.\d+)?)([smhdw])", text)):
        raise click.BadParameter(
            f"{text!r} is not a number with a unit, such as 90s, 15m, 12h, 30d or 2w."
        )
    return timedelta(**{_UNITS[parts[2]]: float(parts[1])})
