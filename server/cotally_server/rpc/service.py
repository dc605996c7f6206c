"""The handlers. Each translates, calls one thing, and translates back."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from typing import Any, TypeVar

from cotally import __version__
from cotally.v1 import service_pb2 as pb
from cotally.v1 import types_pb2 as types
from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset, state_of
from cotally_server.dataset.values import Answer
from cotally_server.dataset.view import View
from cotally_server.engine import Engine
from cotally_server.errors import InvalidArgumentError, LimitExceededError
from cotally_server.limits import MIB
from cotally_server.reads.compare import TwoGroups, compare
from cotally_server.reads.discover import discover
from cotally_server.reads.export import export
from cotally_server.reads.list_attributes import list_attributes
from cotally_server.reads.list_items import list_items
from cotally_server.reads.mine_itemsets import mine_itemsets
from cotally_server.reads.mine_rules import mine_rules
from cotally_server.reads.suggest import suggest
from cotally_server.reads.timeline import timeline
from cotally_server.reads.watch import watch
from cotally_server.rpc import decode, encode
from cotally_server.rpc.decode_rows import decode_rows, decode_transactions
from cotally_server.rpc.decode_suggest import decode_suggest
from cotally_server.rpc.decode_watch import decode_watch
from cotally_server.writes import kinds as writes

_Reply = TypeVar("_Reply", bound=Any)

_LISTED_ITEMS, _LISTED_VALUES, _PERIODS = 20, 10, 40
_MOST_LISTED, _MOST_SERIES = 1000, 100


class Service:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._limits = engine, engine.limits

    def Insert(self, request: pb.InsertRequest, cancel: Cancel) -> pb.InsertResponse:
        staging, own = self._engine.staging, decode_transactions(request, self._limits)
        load_id = decode.key(request.load_id, "load_id")
        if bool(load_id) != bool(request.parts):
            raise InvalidArgumentError("`load_id` and `parts` go together.")
        insert = writes.Insert(
            parts=partial(staging.parts, load_id, request.parts, staging.digested(own)),
            folded=decode.is_folded(request.matching),
            keep_known_ids=request.keep_known_ids,
            fingerprint=decode.key(request.fingerprint, "fingerprint"),
            **decode.write_fields(request, cancel),
        )
        with staging.committing(load_id):
            return pb.InsertResponse(**self._write(insert))

    def StagePart(self, request: pb.StagePartRequest, cancel: Cancel) -> pb.StagePartResponse:
        load_id = decode.key(request.load_id, "load_id", required=True)
        self._engine.staging.stage(
            load_id, request.part, decode_transactions(request, self._limits)
        )
        return pb.StagePartResponse()

    def Delete(self, request: pb.DeleteRequest, cancel: Cancel) -> pb.DeleteResponse:
        return pb.DeleteResponse(**self._write(decode.delete(request, self._limits, cancel)))

    def SetWindow(self, request: pb.SetWindowRequest, cancel: Cancel) -> pb.SetWindowResponse:
        return pb.SetWindowResponse(**self._write(decode.set_window(request, cancel)))

    def DropDataset(self, request: pb.DropDatasetRequest, cancel: Cancel) -> pb.DropDatasetResponse:
        return pb.DropDatasetResponse(
            **self._write(writes.Drop(**decode.write_fields(request, cancel)))
        )

    def QueryBatch(self, request: pb.QueryBatchRequest, cancel: Cancel) -> pb.QueryBatchResponse:
        name, query = decode.dataset_name(request.dataset), decode.query(request, self._limits)
        answer, subsets = self._engine.queries.answer(name, request.allow_stale, query, cancel)
        reply = _unary(answer, pb.QueryBatchResponse(), "verdicts", request.HasField("packed"))
        if subsets is not None:
            _check_rows(subsets.n)
            if request.HasField("packed"):
                encode.packed(subsets, answer.names, reply.packed_subsets)
            else:
                encode.plain(answer._replace(table=subsets), reply.subsets)
        return _checked(reply)

    def Suggest(self, request: pb.SuggestRequest, cancel: Cancel) -> pb.SuggestResponse:
        asked = decode_suggest(request, self._limits)
        index = self._engine.cooccurrences.of(self._dataset(request))
        answer = suggest(index, asked, self._engine.threads, cancel)
        return _checked(
            _unary(answer, pb.SuggestResponse(), "suggestions", request.HasField("packed"))
        )

    def MineMIS(self, request: pb.MineMISRequest, cancel: Cancel) -> Iterator[pb.MineMISResponse]:
        mining = decode.mining(request)
        with Snapshot(self._dataset(request), cancel) as snapshot:
            answers = mine_itemsets(snapshot, mining, self._engine.live_copies)
            yield from _stream(answers, pb.MineMISResponse, "itemsets", request.packed)

    def MineRules(
        self, request: pb.MineRulesRequest, cancel: Cancel
    ) -> Iterator[pb.MineRulesResponse]:
        mining, choice = decode.rules(request)
        with Snapshot(self._dataset(request), cancel) as snapshot:
            answers = mine_rules(snapshot, mining, choice, self._engine.live_copies)
            yield from _stream(answers, pb.MineRulesResponse, "rules", request.packed)

    def Discover(
        self, request: pb.DiscoverRequest, cancel: Cancel
    ) -> Iterator[pb.DiscoverResponse]:
        discovery = decode.discovery(request)
        with Snapshot(self._dataset(request), cancel) as snapshot, ExitStack() as cleanup:
            answer = discover(snapshot, discovery, cleanup)
            yield from _stream([answer], pb.DiscoverResponse, "verdicts", request.packed)

    def Compare(self, request: pb.CompareRequest, cancel: Cancel) -> Iterator[pb.CompareResponse]:
        comparison = decode.comparison(request)
        with Snapshot(self._dataset(request), cancel) as snapshot, ExitStack() as cleanup:
            answer = compare(TwoGroups(snapshot, comparison), cleanup)
            yield from _stream([answer], pb.CompareResponse, "differences", request.packed)

    def Export(self, request: pb.ExportRequest, cancel: Cancel) -> Iterator[pb.ExportResponse]:
        containing, scope = decode.names(request.containing), decode.scope(request.scope)
        limit = decode.positive(request, "limit")
        answers = export(
            self._engine.catalog,
            decode.dataset_name(request.dataset),
            containing,
            scope,
            limit,
            cancel,
        )
        return _stream(answers, pb.ExportResponse, "transactions", request.packed)

    def Watch(self, request: pb.WatchRequest, cancel: Cancel) -> Iterator[pb.WatchResponse]:
        asked = decode_watch(request, self._engine)
        dataset = self._engine.catalog.get(decode.dataset_name(asked.dataset))
        stopping = self._engine.stopping
        for update in watch(dataset, asked.watched, asked.pace, stopping, cancel):
            yield from encode.watch_messages(update, asked.field, asked.is_packed)

    def ListItems(self, request: pb.ListItemsRequest, cancel: Cancel) -> pb.ListItemsResponse:
        limit = _at_most(request.limit, _MOST_LISTED, "items") or _LISTED_ITEMS
        self._limits.check("max_name_bytes", len(request.similar_to.encode()))
        with Snapshot(self._dataset(request), cancel) as snapshot:
            answer = list_items(
                View(snapshot, decode.scope(request.scope)), request.similar_to, limit
            )
        return _checked(_unary(answer, pb.ListItemsResponse(), "items", is_packed=False))

    def DescribeDataset(
        self, request: pb.DescribeDatasetRequest, cancel: Cancel
    ) -> pb.DescribeDatasetResponse:
        dataset = self._dataset(request)
        return pb.DescribeDatasetResponse(dataset=_summary(dataset))

    def ListDatasets(
        self, request: pb.ListDatasetsRequest, cancel: Cancel
    ) -> pb.ListDatasetsResponse:
        return pb.ListDatasetsResponse(datasets=map(_summary, self._engine.catalog.all()))

    def DescribeServer(
        self, request: pb.DescribeServerRequest, cancel: Cancel
    ) -> pb.DescribeServerResponse:
        return pb.DescribeServerResponse(version=__version__, limits=asdict(self._limits))

    def ListAttributes(
        self, request: pb.ListAttributesRequest, cancel: Cancel
    ) -> pb.ListAttributesResponse:
        limit = _at_most(request.limit, _MOST_LISTED, "values of an attribute") or _LISTED_VALUES
        with Snapshot(self._dataset(request), cancel) as snapshot:
            view = View(snapshot, decode.scope(request.scope))
            summaries = list_attributes(view, limit)
        attributes = (encode.attribute(each, view.state) for each in summaries)
        return _checked(
            pb.ListAttributesResponse(state=encode.state(view.state), attributes=attributes)
        )

    def Timeline(self, request: pb.TimelineRequest, cancel: Cancel) -> pb.TimelineResponse:
        _at_most(len(request.itemsets), _MOST_SERIES, "itemsets")
        periods = _at_most(request.buckets, _MOST_LISTED, "buckets") or _PERIODS
        itemsets = decode.non_empty(decode_rows(request.itemsets, None, self._limits))
        with Snapshot(self._dataset(request), cancel) as snapshot:
            view = View(snapshot, decode.scope(request.scope))
            edges, transactions, counts = timeline(view, itemsets, periods)
        return pb.TimelineResponse(
            state=encode.state(view.state),
            edges=map(encode.timestamp, edges),
            transactions=transactions.tolist(),
            itemsets=(pb.Series(counts=each) for each in counts.tolist()),
            unknown_items=encode.unknown(snapshot.unknown),
        )

    def _dataset(self, request: Any) -> Dataset:
        return self._engine.catalog.get(decode.dataset_name(request.dataset), request.allow_stale)

    def _write(self, write: writes.Write) -> dict[str, Any]:
        state, tally = self._engine.writer.write(write)
        return {"state": encode.state(state), **tally}


def _summary(dataset: Dataset) -> types.Dataset:
    version = dataset.version
    head, items, occurrences = version.head, version.distinct_items, version.occurrences
    summary = types.Dataset(
        name=head.name,
        state=encode.state(state_of(head)),
        distinct_items=items,
        occurrences=occurrences,
        matching=types.MATCHING_FOLDED if head.folded else types.MATCHING_EXACT,
        memory_bytes=sum(dataset.shard_bytes),
    )
    if head.max_transactions:
        summary.window.max_transactions = head.max_transactions
    if head.max_age:
        summary.window.max_age.FromMicroseconds(head.max_age)
    return summary


def _unary(answer: Answer, reply: _Reply, field: str, is_packed: bool) -> _Reply:
    reply.state.uid, reply.state.revision, reply.state.transactions = answer.state
    if is_packed:
        encode.packed(answer.table, answer.names, reply.packed)
    else:
        encode.plain(answer, getattr(reply, field))
    if answer.unknown:
        reply.unknown_items.extend(encode.unknown(answer.unknown))
    return reply


def _stream(
    answers: Iterable[Answer], kind: type[Any], field: str, is_packed: bool
) -> Iterator[Any]:
    is_first = True
    for answer in answers:
        for message in encode.messages(answer, kind, field, is_packed):
            if answer.truncated:
                message.truncated = True
            if answer.live_copy and kind is pb.MineMISResponse:
                message.live_copy = True
            if is_first:
                message.unknown_items.extend(encode.unknown(answer.unknown))
            is_first = False
            yield message


def _at_most(asked: int, most: int, what: str) -> int:
    if asked > most:
        raise LimitExceededError(f"This call gives at most {most:,} {what}.")
    return asked


def _check_rows(rows: int) -> None:
    """Spares building a reply that can't fit, since no row takes under 24 bytes."""
    if rows * 24 > 4 * MIB:
        raise _too_large()


def _checked(reply: _Reply) -> _Reply:
    if reply.ByteSize() > 4 * MIB:
        raise _too_large()
    return reply


def _too_large() -> LimitExceededError:
    return LimitExceededError("The reply would be over 4 MiB. Ask about less in each call.")
