"""The rows that hold each item, listed so that reading one takes a single fetch from memory.

A span is one integer: where a row starts among the items, how many of its items to read, and a
plane. A row has a span for each bit of its weight, which counts for 2 ** plane.

In a comparison, the second group's weights are shifted up by 32 planes. One weighted count is then
a `pair` of the two groups' counts.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bitmaps import lowest_bit, popcount
from cotally_server.arrays.jit import inline, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, Int64Array, offsets

PLANES, FIRST_VERSUS_PLANE = 64, 32
ROWS_AHEAD = 24  # to prefetch, since an item's rows are scattered

_PLANE_BITS, _SIZE_BITS = 6, 21  # a row must fit in a reply, which keeps it shorter than that
ONE_MORE_ITEM = 1 << _PLANE_BITS  # added to a span

_NO_LINKS = np.zeros(0, np.int32)


class Spans(NamedTuple):
    """List i is spans[starts[i] : stops[i]]."""

    starts: Int64Array
    stops: Int64Array
    spans: Int64Array

    @staticmethod
    def by_item(
        rows: Rows, weights: Int64Array, items: int, whole: bool, threads: int = 1
    ) -> "Spans":
        """For each item, its rows: whole, or else up to that item. Each thread lists some rows."""
        cuts = list(pairwise(rows.n * n // threads for n in range(threads + 1)))
        parts = [Rows(rows.starts[start : stop + 1], rows.items) for start, stop in cuts]
        own_weights = [weights[start:stop] for start, stop in cuts]
        counts = np.zeros((threads, items), np.int32)
        with ThreadPoolExecutor(threads) as pool:
            spread: Callable[..., Iterator[None]] = pool.map if threads > 1 else map
            list(spread(_count_spans, parts, own_weights, counts))
            starts = offsets(counts.T.reshape(-1))
            spans = np.empty(starts[-1], np.int64)
            outs = [Spans(starts, starts[n:-1:threads].copy(), spans) for n in range(threads)]
            list(spread(Spans.add, outs, parts, own_weights, repeat(whole)))
        return Spans(starts[:-1:threads].copy(), outs[-1].stops, spans)

    @staticmethod
    def of_all(rows: Rows, weights: Int64Array) -> "Spans":
        """One list, of whole rows."""
        spans = np.empty(np.bitwise_count(weights).sum(), np.int64)
        _list_all(rows, weights, spans)
        return Spans(np.array([0]), np.array([len(spans)]), spans)

    def add(
        self, rows: Rows, weights: Int64Array, whole: bool, links: Int32Array = _NO_LINKS
    ) -> None:
        """To lists that have room. `links` gets, by occurrence, where its last span is."""
        _list_by_item(rows, weights, whole, self, links)


@inline
def span_of(start: int, size: int, plane: int) -> int:
    return (start << _SIZE_BITS | size) << _PLANE_BITS | plane


@inline
def run_of(span: int) -> tuple[int, int]:
    """Its start and size."""
    return span >> _SIZE_BITS + _PLANE_BITS, span >> _PLANE_BITS & (1 << _SIZE_BITS) - 1


@inline
def plane_of(span: int) -> int:
    return span & PLANES - 1


@kernel
def _count_spans(rows: Rows, weights: Int64Array, counts: Int32Array) -> None:
    for at in range(rows.starts[0], rows.starts[-1]):  # in one loop, since most rows have one plane
        counts[np.uint32(rows.items[np.uint64(at)])] += 1
    for row, weight in enumerate(weights):
        others = popcount(weight) - 1
        if others:
            for item in rows.items[rows.starts[row] : rows.starts[row + 1]]:
                counts[np.uint32(item)] += others


@kernel
def _list_by_item(
    rows: Rows, weights: Int64Array, whole: bool, out: Spans, links: Int32Array
) -> None:
    step = 0 if whole else ONE_MORE_ITEM
    for row, weight in enumerate(weights):
        start, stop, planes = rows.starts[row], rows.starts[row + 1], weight
        while planes:
            span = span_of(start, stop - start if whole else 0, lowest_bit(planes))
            planes &= planes - 1
            for at in range(start, stop):
                item = np.uint32(rows.items[np.uint64(at)])
                span, place = span + step, out.stops[item]
                out.spans[np.uint64(place)], out.stops[item] = span, place + 1
                if len(links):
                    links[np.uint64(at)] = place


@kernel
def _list_all(rows: Rows, weights: Int64Array, spans: Int64Array) -> None:
    used = 0
    for row, weight in enumerate(weights):
        start, planes = rows.starts[row], weight
        while planes:
            spans[used] = span_of(start, rows.starts[row + 1] - start, lowest_bit(planes))
            planes &= planes - 1
            used += 1
