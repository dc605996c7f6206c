"""What "most interesting first" means for each kind of result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import ItemLists
from cotally.report.findings import ASSOCIATIONS, AVOIDANCES, COUNTS, Findings, View
from cotally.results import Result


class Ranking(NamedTuple):
    order: str
    keys: Callable[[Result[Any]], Sequence[NDArray[Any]]]  # lowest first, by the first key first

    def best(self, rows: Result[Any], size: int) -> Result[Any]:
        return rows.take(np.lexsort(self.keys(rows)[::-1])[:size])

    def findings(self, view: View, rows: Result[Any], size: int, total: int) -> Findings:
        best = list(map(asdict, self.best(rows, size)))
        return Findings(view, best, self.order, total, rows.transactions)


def as_given(order: str) -> Ranking:
    return Ranking(order, lambda rows: [np.arange(len(rows))])


def by_measure(measure: str) -> Ranking:
    order, sign = (
        ("lowest p first", 1) if measure == "log10_p" else (f"highest {measure} first", -1)
    )
    return Ranking(order, lambda rows: [sign * rows.column(measure), -rows.column("count")])


# Single items are the most frequent of all, and would crowd out every combination.
BY_COUNT = Ranking(
    "most frequent first and single items last",
    lambda rows: [cast(ItemLists, rows.columns["items"]).sizes == 1, -rows.column("count")],
)


def of_query(request: Mapping[str, Any]) -> tuple[View, Ranking]:
    if request.get("counts_only"):
        return COUNTS, BY_COUNT
    view, sign = (AVOIDANCES, 1) if request.get("negative") else (ASSOCIATIONS, -1)
    return view, Ranking(
        "real ones first, then by leverage",
        lambda rows: [~rows.column("productive"), sign * rows.column("leverage")],
    )
