"""Lists of itemsets or baskets of any length, asked in as many calls as the limits need."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import ItemLists
from cotally._columns.packed import pack_texts
from cotally._columns.pieces import pieces
from cotally._wire import replies
from cotally._wire.transport import Limits, Transport
from cotally._wire.values import FlatRows, naming_the_row
from cotally.records import Itemset, Suggestion, Verdict
from cotally.results import Result
from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2

REPLY_ROWS = 20_000  # verdicts or suggestions that surely fit one reply
_FEW_ROWS = 1000  # sent without asking for the server's limits first
_SUBSETS_FOR_EVIDENCE = 64  # what the server charges for a part of a basket with several items


async def query(transport: Transport, request: pb.QueryBatchRequest, rows: FlatRows) -> Result[Any]:
    return await transport.within_limits(
        lambda limits: _query(transport, request, rows, limits),
        is_large=len(rows.sizes) > _FEW_ROWS,
    )


async def _query(
    transport: Transport, request: pb.QueryBatchRequest, rows: FlatRows, limits: Limits
) -> Result[Any]:
    largest = 0 if request.counts_only else max(rows.sizes, default=0)
    most_rows = min(REPLY_ROWS, limits.max_batch_itemsets)
    is_light = len(rows.sizes) << largest <= limits.max_batch_subsets
    if len(rows.sizes) <= most_rows and is_light and _fits(rows, limits):
        return await _query_part(transport, request, rows)

    if request.test.correction == types_pb2.CORRECTION_BONFERRONI and not request.test.family_size:
        request.test.family_size = _family_size(rows, request.subsets)
    subsets = 2.0 ** np.minimum(rows.sizes, min(largest, 32))
    parts = [
        await _query_part(transport, request, part, first)
        for first, part in _parts(rows, subsets, most_rows, limits)
    ]
    whole = Result.concatenate(parts)
    if request.subsets:
        found = Result.concatenate([part.subsets for part in parts if part.subsets is not None])
        firsts = np.unique(found.column("items"), return_index=True)[1]
        whole = replace(whole, subsets=found.take(np.sort(firsts)))
    return whole


async def _query_part(
    transport: Transport, request: pb.QueryBatchRequest, rows: FlatRows, first: int = 0
) -> Result[Any]:
    asked = rows.pack()
    request.packed.CopyFrom(asked)
    with naming_the_row(rows, "itemsets", first):
        reply = await transport.call(transport.stub.QueryBatch, request)
    result = replies.result(
        Itemset if request.counts_only else Verdict, reply, request, asked=asked
    )
    if request.subsets:
        result.subsets = replies.result(Verdict, reply, request, table=reply.packed_subsets)
    return result


def _family_size(rows: FlatRows, with_subsets: bool) -> int:
    """A subset that several itemsets share counts for each, which errs on the safe side."""
    itemsets = set(map(frozenset, ItemLists.from_names(rows.names, rows.sizes).tolist()))
    if not with_subsets:
        return len(itemsets)
    return min(sum(2**size - size - 1 for size in map(len, itemsets)), 2**63)


async def suggest(
    transport: Transport, request: pb.SuggestRequest, baskets: FlatRows
) -> Result[Suggestion]:
    async def ask(first: int, part: FlatRows) -> Result[Suggestion]:
        own = pb.SuggestRequest(packed=part.pack())
        own.MergeFrom(request)
        with naming_the_row(part, "baskets", first):
            reply = await transport.call(transport.stub.Suggest, own)
        return replies.result(Suggestion, reply, request, first_basket=first)

    async def attempt(limits: Limits) -> Result[Suggestion]:
        if len(baskets.sizes) > 1:
            most_rows = min(max(REPLY_ROWS // max(request.k, 1), 1), limits.max_batch_itemsets)
            parts = _parts(baskets, _evidence(request, baskets), most_rows, limits)
            if len(calls := [partial(ask, *part) for part in parts]) > 1:
                return Result.concatenate(await transport.two_at_a_time(calls))
        return await ask(0, baskets)

    return await transport.within_limits(attempt, is_large=len(baskets.sizes) > _FEW_ROWS)


def _evidence(request: pb.SuggestRequest, baskets: FlatRows) -> NDArray[np.float64]:
    """What each basket costs, in subsets."""
    most = min(request.max_because or (2 if request.real_only else 1), 16)
    sizes, places = np.unique(baskets.sizes, return_inverse=True)
    parts = [sum(math.comb(size, n) for n in range(2, most + 1)) for size in sizes.tolist()]
    return np.array(parts, np.float64)[places] * _SUBSETS_FOR_EVIDENCE


def _row_bytes(limits: Limits) -> int:
    """The rest of a request is for its options."""
    return limits.max_request_bytes * 7 // 8


def _fits(rows: FlatRows, limits: Limits) -> bool:
    names = rows.packed_names or pack_texts(rows.names)
    return len(names) + 4 * len(rows.sizes) <= _row_bytes(limits)


def _parts(
    rows: FlatRows, subsets: NDArray[np.float64], most_rows: int, limits: Limits
) -> Iterator[tuple[int, FlatRows]]:
    """Each part with the position of its first row."""
    starts = np.append(0, np.cumsum(rows.sizes))
    costs = subsets.clip(max=2**32).astype(np.int64)
    cuts = pieces(np.append(0, costs.cumsum()), limits.max_batch_subsets, most_rows)
    if not _fits(rows, limits):
        lengths = np.fromiter(map(len, map(str.encode, rows.names)), np.int64, len(rows.names))
        spent = np.append(0, (lengths + 1).cumsum())[starts] + 4 * np.arange(len(starts))
        cuts = [
            slice(cut.start + piece.start, cut.start + piece.stop)
            for cut in cuts
            for piece in pieces(spent[cut.start : cut.stop + 1], _row_bytes(limits))
        ]
    for cut in cuts:
        names = rows.names[starts[cut.start] : starts[cut.stop]]
        yield cut.start, rows if len(cuts) == 1 else FlatRows(names, rows.sizes[cut])
