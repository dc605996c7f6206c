"""Order ids that start again in each shop or on each day, and so would merge orders."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cotally._columns.packed import NO_TIME
from cotally._text.phrases import listed
from cotally.errors import ReadError
from cotally.reading.baskets import Indexes
from cotally.reading.columns import headers
from cotally.reading.columns.times import read_times, time_columns
from cotally.reading.options import Settings, UnclearError
from cotally.reading.tables.table import Mask, Table

_DAY = 86_400_000_000
_PLACE = re.compile(r"(store|shop|branch|location|till|register|terminal)(id|no|number|name)?")


def check_reuse(
    lines: Table, kept: Mask, orders: list[int], order_of: Indexes, options: Settings
) -> list[str]:
    """Asks if many orders have lines days or shops apart. Given the id, it only notes that."""
    return _check_days(lines, kept, orders, order_of, options) or _check_shops(
        lines, kept, orders, order_of, options
    )


def _check_shops(
    lines: Table, kept: Mask, orders: list[int], order_of: Indexes, options: Settings
) -> list[str]:
    for at, name in enumerate(lines.names):
        # The lines of one order may well come from several locations in a warehouse.
        is_shop = _is_place(name) and not headers.plain(name).startswith("location")
        if at in orders or not is_shop or pa.types.is_nested(lines.columns[at].type):
            continue
        codes = _codes(lines, at, kept)
        if _are_spread(order_of[codes > 0], codes[codes > 0], 1):
            own = [headers.spelled(lines.names, each) for each in orders]
            offer: Settings = {"order_column": [headers.spelled(lines.names, at), *own]}
            return _doubt(own, f"differ in {listed([name])}", options, [offer])
    return []


def _is_place(name: str) -> bool:
    return bool(_PLACE.fullmatch(headers.plain(name)))


def _doubt(own: list[str], how: str, options: Settings, offers: Iterable[Settings]) -> list[str]:
    problem = f"Lines with the same {listed(own)} often {how}, so ids may be used again."
    if options.get("order_column"):
        return [f"{problem} If they are, repeat --order-column for what tells them apart."]
    as_it_is = f"If each is one order, name {listed(own)} with --order-column."
    raise UnclearError(f"{problem} {as_it_is}", *offers)


def _check_days(
    lines: Table, kept: Mask, orders: list[int], order_of: Indexes, options: Settings
) -> list[str]:
    try:
        dates = time_columns(lines, options)[:1]
        if not dates or not _are_spread(order_of, _codes(lines, dates[0], kept), 1):
            return []
        times = read_times(lines.filter(kept, dates), dates, options)
    except UnclearError:  # Either order of day and month shows whether two dates differ.
        told = options | {"date_order": "month-first"}
        return [] if "date_order" in options else _check_days(lines, kept, orders, order_of, told)
    except ReadError:  # The question may need no times.
        return []
    known = times != NO_TIME
    if not _are_spread(order_of[known], times[known], _DAY):
        return []
    own = [headers.spelled(lines.names, at) for at in orders]

    def offers() -> Iterator[Settings]:
        places = [at for at, name in enumerate(lines.names) if _is_place(name)]
        others = [
            at for at, cells in enumerate(lines.columns) if not pa.types.is_nested(cells.type)
        ]
        choices = [[at] for at in dict.fromkeys(places + others) if at not in dates + orders]
        for added in [*choices, places + dates]:
            parts = order_of[known].astype(np.int64)
            for at in added:
                pairs = parts * (len(lines) + 1) + _codes(lines, at, kept)[known]
                parts = np.unique(pairs, return_inverse=True)[1]
            if parts.max() + 1 < 0.8 * len(parts) and not _are_spread(parts, times[known], _DAY):
                yield {"order_column": [headers.spelled(lines.names, at) for at in added] + own}

    return _doubt(own, "lie days apart", options, offers())


def _codes(lines: Table, column: int, kept: Mask) -> Indexes:
    return lines.texts(column).codes[kept]


def _are_spread(order_of: Indexes, values: NDArray[Any], gap: int) -> bool:
    """Whether over a tenth of the orders of several lines have values this far apart."""
    sizes = np.bincount(order_of)
    some = np.zeros(len(sizes), values.dtype)
    some[order_of] = values
    spread = np.unique(order_of[abs(values - some[order_of]) >= gap])
    return bool(len(spread) * 10 > np.count_nonzero(sizes > 1))
