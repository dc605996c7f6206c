"""Suggest."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, wait
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, BoolArray, Int32Array
from cotally_server.dataset.cooccurrence_index import CooccurrenceIndex
from cotally_server.dataset.row_errors import naming_the_row
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.dataset.values import Adjustment, Answer, NamedRows, NamedScope, Names
from cotally_server.dataset.view import View
from cotally_server.dataset.vocabulary import name_order
from cotally_server.errors import LimitExceededError
from cotally_server.limits import REPLY_BYTES
from cotally_server.mining.suggest import lists
from cotally_server.mining.suggest.evidence import Counts, EvidenceOptions
from cotally_server.mining.suggest.rp3beta import Baskets, Catalog
from cotally_server.reads.cooccurrence import Cooccurrences
from cotally_server.reads.suggest_real import are_real

_SUBSETS_FOR_A_PART = 64  # that is counted with many items
_BYTES_FOR_A_PART = 128
_BASKETS_FOR_A_THREAD = size_threshold(500, 4)
_MOST_SUGGESTIONS = REPLY_BYTES // 24  # since none takes fewer bytes


class Suggesting(NamedTuple):
    baskets: NamedRows
    k: int
    evidence: EvidenceOptions
    excluding: Names
    among: Names | None
    scope: NamedScope
    adjustment: Adjustment


def suggest(
    index: CooccurrenceIndex, asked: Suggesting, threads: Executor, cancel: Cancel
) -> Answer:
    snapshot, position = index.snapshot(cancel)
    with snapshot:
        view, names = View(snapshot, asked.scope), snapshot.names()
        cooccurrences = Cooccurrences(view, index, position)
        with naming_the_row(asked.baskets, snapshot.ids_of):
            rows, items = _known(snapshot.rows_of(asked.baskets), view.counts, names)
        catalog = Catalog(view.counts, _barred(asked, view), partial(name_order, names))
        judge = partial(are_real, StratifiedView(view, asked.adjustment), cooccurrences)
        data = Counts(view.state.transactions, view.distinct_items, view.counts, view.count, judge)
        lengths: list[int] = []

        def listed(first: int, baskets: Baskets) -> list[Table]:
            tables = []
            for table in lists.suggest(baskets, asked.k, asked.evidence, catalog, data, cancel):
                table["basket"] += first
                tables.append(table)
                lengths.append(table.n)
                if sum(lengths) > _MOST_SUGGESTIONS:
                    raise LimitExceededError(
                        "The reply would be over 4 MiB. Lower k, or give fewer baskets."
                    )
            return tables

        tables = []
        with snapshot.budget.reserve(_BYTES_FOR_A_PART * _checked_parts(rows, asked, snapshot)):
            for first, baskets in _in_pieces(rows, items, cooccurrences):
                tables += _on_threads(listed, first, baskets, threads)
    table = Table.concatenate(tables)
    if len(tables) > 1 and table.n:
        table = table.take(np.argsort(table["basket"], kind="stable"))
    return Answer(view.state, table, names, snapshot.unknown)


def _known(baskets: Rows, counts: Int32Array, names: AnyArray) -> tuple[Rows, Int32Array]:
    """The baskets as sets of indexes into their items, which all occur and are in order of name."""
    occurs = baskets.items < len(counts)
    occurs[occurs] = counts[baskets.items[occurs]] > 0
    labels = np.full(len(occurs), -1, np.int32)
    labels[occurs] = places = name_order(names, listed := baskets.items[occurs])
    items = np.empty(places.max(initial=-1) + 1, np.int32)
    items[places] = listed
    return Rows(baskets.starts, np.arange(len(labels), dtype=np.int32)).relabel(labels), items


def _barred(asked: Suggesting, view: View) -> BoolArray:
    is_barred = np.full(len(view.counts), asked.among is not None)
    for names, value in ((asked.among, False), (asked.excluding, True)):
        if names:
            items = view.snapshot.ids_of(names)
            is_barred[items[items < len(is_barred)]] = value
    return is_barred


def _checked_parts(baskets: Rows, asked: Suggesting, snapshot: Snapshot) -> int:
    """How many parts of several items the baskets have. The shards must count those."""
    if asked.evidence.max_because == 1:
        return 0
    sizes, times = np.unique(baskets.sizes, return_counts=True)
    parts = sum(map(int.__mul__, map(asked.evidence.parts, sizes.tolist()), times.tolist()))
    parts -= len(baskets.items)
    try:
        snapshot.limits.check("max_batch_subsets", parts * _SUBSETS_FOR_A_PART)
    except LimitExceededError as error:
        raise LimitExceededError(
            f"{error} Basket {baskets.sizes.argmax()} has the most items, {baskets.longest:,}. "
            "With max_because=1, baskets of any size are answered."
        ) from None
    return parts


def _in_pieces(
    rows: Rows, items: Int32Array, cooccurrences: Cooccurrences, first: int = 0
) -> Iterator[tuple[int, Baskets]]:
    """Runs of baskets whose sums fit in memory together, or single ones, and where each starts."""
    group_count, groups = cooccurrences.in_groups(items)
    if group_count == 1 or rows.n == 1:
        if rows.n:
            yield first, Baskets(rows, items, groups, group_count)
        return
    for half in (slice(0, rows.n // 2), slice(rows.n // 2, rows.n)):
        starts, indexes = rows.take(half)
        used, renumbered = np.unique(indexes, return_inverse=True)
        piece = Rows(starts, renumbered.astype(np.int32))
        yield from _in_pieces(piece, items[used], cooccurrences, first + half.start)


def _on_threads(
    listed: Callable[[int, Baskets], list[Table]], first: int, baskets: Baskets, threads: Executor
) -> list[Table]:
    n = baskets.rows.n
    shares = -(-n // _BASKETS_FOR_A_THREAD)
    if shares == 1:
        return listed(first, baskets)
    next(baskets.groups())  # so that the threads find the sums fetched
    futures = [
        threads.submit(
            listed, first + start, baskets._replace(rows=baskets.rows.take(slice(start, stop)))
        )
        for start, stop in pairwise(n * share // shares for share in range(shares + 1))
    ]
    wait(futures)  # even if one fails, since they use the snapshot
    return [table for future in futures for table in future.result()]
