"""Lists of itemsets or baskets of any length, asked in as many calls as the limits need."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cotally._columns.itemlists import ItemLists
from cotally._columns.pieces import pieces
from cotally._wire import replies
from cotally._wire.transport import Transport
from cotally._wire.values import FlatRows
from cotally.records import Itemset, Suggestion, Verdict
from cotally.results import Result
from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2

MAX_ROWS = 20_000
MAX_SUBSETS = 2**25
MAX_EVIDENCE = 2**11  # the dataset's writes wait for a call, so each is kept short


async def query(transport: Transport, request: pb.QueryBatchRequest, rows: FlatRows) -> Result[Any]:
    largest = 0 if request.counts_only else max(rows.sizes, default=0)
    if len(rows.sizes) <= MAX_ROWS and len(rows.sizes) << largest <= MAX_SUBSETS:
        return await _query_part(transport, request, rows)

    if request.test.correction == types_pb2.CORRECTION_BONFERRONI and not request.test.family_size:
        request.test.family_size = _family_size(rows, request.subsets)
    subsets = 1 << np.minimum(rows.sizes, min(largest, MAX_SUBSETS.bit_length()))
    parts = [
        await _query_part(transport, request, part)
        for _, part in _parts(rows, pieces(np.append(0, subsets.cumsum()), MAX_SUBSETS, MAX_ROWS))
    ]
    whole = Result.concatenate(parts)
    if request.subsets:
        found = Result.concatenate([part.subsets for part in parts if part.subsets is not None])
        firsts = np.unique(found.column("items"), return_index=True)[1]
        whole = replace(whole, subsets=found.take(np.sort(firsts)))
    return whole


async def _query_part(
    transport: Transport, request: pb.QueryBatchRequest, rows: FlatRows
) -> Result[Any]:
    asked = rows.pack()
    request.packed.CopyFrom(asked)
    reply = await transport.call(transport.stub.QueryBatch, request)
    result = replies.result(Itemset if request.counts_only else Verdict, reply, asked=asked)
    if request.subsets:
        result.subsets = replies.result(Verdict, reply, table=reply.packed_subsets)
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
    cuts = [slice(0, 1)]
    if len(baskets.sizes) > 1:
        # The server's work is in the subsets that may be evidence, and a reply has room for about
        # as many suggestions as verdicts.
        sizes = np.array(baskets.sizes, np.float64)
        evidence = np.minimum(sizes ** min(request.max_because or 2, 16), 2 ** sizes.clip(max=16))
        most = max(MAX_ROWS // max(request.k, 1), 1)
        cuts = pieces(np.append(0, evidence.cumsum()), MAX_EVIDENCE, most)
    results = []
    for first, part in _parts(baskets, cuts):
        request.packed.CopyFrom(part.pack())
        reply = await transport.call(transport.stub.Suggest, request)
        results.append(replies.result(Suggestion, reply, first_basket=first))
    return Result.concatenate(results)


def _parts(rows: FlatRows, cuts: list[slice]) -> Iterator[tuple[int, FlatRows]]:
    end = 0
    for cut in cuts:
        sizes = rows.sizes[cut]
        start, end = end, end + sum(sizes)
        yield cut.start, FlatRows(rows.names[start:end], sizes)
