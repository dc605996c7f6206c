"""Small queries that a client's threads or tasks make at the same time, sent as one request.

A query that finds none of its kind on the way goes at once, so nothing waits for company. Those
that come meanwhile go together next. A request leaves after all its queries began, and so reflects
every write that any of them must.
"""

import threading
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from cotally._columns.blocks import SlicedBlock
from cotally._wire import batches
from cotally._wire.transport import Transport
from cotally._wire.values import FlatRows
from cotally.errors import CotallyError, DeadlineExceededError, UnavailableError
from cotally.results import Result
from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2

_ITEMS_IN_A_SMALL_QUERY, _SIZE_IN_A_SMALL_QUERY = 64, 8
_QUERIES_IN_A_REQUEST = 256
_SECONDS_TO_WAIT = 0.02  # for the request before, which may be stuck


@dataclass
class _Group:
    members: list[FlatRows]
    done: Any = None  # an event, once somebody waits
    is_open: bool = True
    rows: int = 0
    whole: Result[Any] | None = None
    failure: CotallyError | None = None


class Merger:
    def __init__(self, transport: Transport) -> None:
        self._transport, self._ask = transport, partial(batches.query, transport)
        self._lock = threading.Lock()
        self._latest: dict[bytes, _Group] = {}  # by dataset and options

    async def query(self, request: pb.QueryBatchRequest, rows: FlatRows) -> Result[Any]:
        """`request` holds the dataset and the options."""
        if not _may_merge(request, rows):
            return await self._ask(request, rows)
        kind = request.SerializeToString()
        with self._lock:
            last = self._latest.get(kind)
            if last:
                last.done = last.done or self._transport.event()
            if last and last.is_open and len(last.members) < _QUERIES_IN_A_REQUEST:
                group = last
            else:
                group = self._latest[kind] = _Group([])
            group.members.append(rows)
            own = slice(group.rows, group.rows + len(rows.sizes))
            group.rows = own.stop
        if group is last:
            await self._transport.wait(group.done)
        elif (alone := await self._lead(kind, group, last, request)) is not None:
            return alone
        share = _share(group, own, request, rows)
        return await self._ask(request, rows) if share is None else share

    async def _lead(
        self, kind: bytes, group: _Group, before: _Group | None, request: pb.QueryBatchRequest
    ) -> Result[Any] | None:
        """Returns the result if nobody joined."""
        try:
            if before:
                await self._transport.wait(before.done, _SECONDS_TO_WAIT)
            with self._lock:
                group.is_open = False
            if len(group.members) == 1:
                return await self._ask(request, group.members[0])
            try:
                joint = pb.QueryBatchRequest.FromString(kind)
                group.whole = await self._ask(joint, _joined(group.members))
            except CotallyError as error:
                group.failure = error
            return None
        finally:
            with self._lock:
                if self._latest.get(kind) is group:
                    del self._latest[kind]
            if group.done:
                group.done.set()


def _may_merge(request: pb.QueryBatchRequest, rows: FlatRows) -> bool:
    """A verdict must not depend on what else is asked."""
    test = request.test
    counts_its_family = test.correction == types_pb2.CORRECTION_BONFERRONI and not test.family_size
    return (
        0 < len(rows.names) <= _ITEMS_IN_A_SMALL_QUERY
        and max(rows.sizes) <= _SIZE_IN_A_SMALL_QUERY
        and not (request.subsets or counts_its_family)
    )


def _joined(members: list[FlatRows]) -> FlatRows:
    names, sizes, packed = zip(*members, strict=True)
    return FlatRows([*chain(*names)], [*chain(*sizes)], b"".join(packed) if all(packed) else None)


def _share(
    group: _Group, own: slice, request: pb.QueryBatchRequest, rows: FlatRows
) -> Result[Any] | None:
    """None if it must ask alone, so that an error or an unknown name reaches only its cause."""
    if isinstance(failure := group.failure, UnavailableError | DeadlineExceededError):
        raise type(failure)(*failure.args)
    if (whole := group.whole) is None or whole.revision is None:
        return None
    block = SlicedBlock(lambda: whole.columns, own)
    if whole.unknown_items and (request.HasField("scope") or not whole.column("count")[own].all()):
        return None
    request.packed.CopyFrom(rows.pack())
    return Result(
        whole.row_type, [block], whole.uid, whole.revision, whole.transactions, _request=request
    )
