"""Advice that works: options are tried on the start of a file before a message offers them."""

import shlex
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from cotally._columns.packed import NO_TIME
from cotally._text.phrases import listed
from cotally.errors import ReadError
from cotally.reading.baskets import Baskets
from cotally.reading.options import Settings, UnclearError

_MOST_TRIES = 60
_MOST_WAYS = 3


def ways_out(
    doubt: UnclearError, given: Settings, read: Callable[[Settings], Baskets]
) -> list[str]:
    """The fewest options that give each plausible reading, with its first transaction.

    `read` raises an UnclearError for as long as it needs more, so a way names all at once.
    """
    queue = deque(given | offer for offer in doubt.offers if _fits(offer, given))
    tried, ways = [given], dict[str, str]()
    while queue and len(tried) <= _MOST_TRIES and len(ways) < _MOST_WAYS:
        if (options := queue.popleft()) in tried:
            continue
        tried.append(options)
        try:
            baskets = read(options | {"is_offer": True})
        except UnclearError as error:
            queue.extend(options | offer for offer in error.offers if _fits(offer, options))
        except ReadError:
            continue
        else:
            added = (_spelled(name, value) for name, value in options.items() if name not in given)
            ways.setdefault(_start(baskets), " ".join(added))
    return [f"  {options}\n    {start}" for start, options in ways.items()]


def _fits(offer: Settings, options: Settings) -> bool:
    """An offer adds to what is settled, and never overrules it."""
    if options.get("layout") not in (None, "order-lines") and "item_column" in offer:
        return False
    return all(options.get(name, value) == value for name, value in offer.items())


def _spelled(name: str, value: object) -> str:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    values = list(map(str, value if isinstance(value, list) else [value]))
    if name == "skip_columns":
        values = [",".join(values)]
    return " ".join(f"--{flag} {shlex.quote(each)}" for each in values)


def _start(baskets: Baskets) -> str:
    (items,), time = baskets.rows(1), ""
    if baskets.times is not None and baskets.times[0] != NO_TIME:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=int(baskets.times[0]))
        time = f", on {moment:%Y-%m-%d}"
    return f"starts with {listed(items) or 'no item'}{time} (layout {baskets.report.layout})"
