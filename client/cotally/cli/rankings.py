"""What "most interesting first" means for each kind of result."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import ItemLists
from cotally.results import Result


class Ranking(NamedTuple):
    order: str
    keys: Callable[[Result[Any]], Sequence[NDArray[Any]]]  # lowest first, by the first key first

    def best(self, rows: Result[Any], size: int) -> Result[Any]:
        return rows.take(np.lexsort(self.keys(rows)[::-1])[:size])


def as_given(order: str) -> Ranking:
    return Ranking(order, lambda rows: [np.arange(len(rows))])


def _shown(rows: Result[Any], measure: str) -> NDArray[Any]:
    """Adjusted, where a row has that."""
    if f"adjusted_{measure}" not in rows.fields:
        return rows.column(measure)
    adjusted = rows.column(f"adjusted_{measure}")
    return np.where(np.isnan(adjusted), rows.column(measure), adjusted)


def by_measure(measure: str) -> Ranking:
    order, sign = (
        ("lowest p first", 1) if measure == "log10_p" else (f"highest {measure} first", -1)
    )
    return Ranking(order, lambda rows: [sign * _shown(rows, measure), -rows.column("count")])


# Single items are the most frequent of all, and would crowd out every combination.
BY_COUNT = Ranking(
    "most frequent first and single items last",
    lambda rows: [cast(ItemLists, rows.columns["items"]).sizes == 1, -rows.column("count")],
)


def of_query(request: Mapping[str, Any]) -> Ranking:
    if request.get("counts_only"):
        return BY_COUNT
    sign = 1 if request.get("negative") else -1
    return Ranking(
        "real ones first, then by leverage",
        lambda rows: [~rows.column("real"), sign * _shown(rows, "leverage")],
    )


def of_compare(request: Mapping[str, Any]) -> Ranking:
    return as_given(f"highest {request.get('by', 'leverage')} first")


def of_discover(request: Mapping[str, Any]) -> Ranking:
    end = "lowest" if request.get("negative") else "highest"
    return as_given(f"{end} {request.get('by', 'leverage')} first")
