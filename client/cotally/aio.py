"""The client for asyncio. The blocking client in `cotally` runs these same coroutines."""

import asyncio
import os
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from contextlib import aclosing, asynccontextmanager
from datetime import timedelta
from typing import Any, Literal, Self, TypeVar, Unpack, cast, overload

from cotally import reading
from cotally._columns.itemlists import Item, ItemLists, Time
from cotally._wire import attributes as attribute_columns
from cotally._wire import batches, replies, uploads, values
from cotally._wire.endpoint import connector, resolve
from cotally._wire.merging import Merger
from cotally._wire.server_process import ServerProcess
from cotally._wire.transport import AsyncioTransport, Transport
from cotally._wire.values import Row, Rows
from cotally.errors import IdConflictError, InvalidArgumentError, MissingPackageError
from cotally.options import (
    CompareOptions,
    DiscoverOptions,
    ExportOptions,
    MineOptions,
    QueryOptions,
    Request,
    RuleOptions,
    Scoped,
    SuggestOptions,
    TestOptions,
    checked,
    fill,
)
from cotally.records import (
    Attribute,
    Deleted,
    Description,
    Difference,
    Discovery,
    Expired,
    Inserted,
    ItemCount,
    Itemset,
    Loaded,
    Matching,
    Rule,
    State,
    Suggestion,
    Timeline,
    Transaction,
    Verdict,
    WatchedItemset,
    WatchedVerdict,
)
from cotally.results import Result
from cotally.v1 import service_pb2 as pb
from cotally.watching import Watch

__all__ = ["Client", "Dataset", "Watch", "connect", "local"]

T = TypeVar("T")
Interval = timedelta | float | None


class Dataset:
    """A named multiset of transactions. The first insert, load or window makes it.

    Every read takes the keywords of `Scope`, or one as `scope`, and then answers as if the
    dataset held only those transactions.
    """

    def __init__(self, transport: Transport, merger: Merger, name: str, allow_stale: bool) -> None:
        self.name = values.text(name, "A dataset's name")
        self._transport = transport
        self._stub, self._merger = transport.stub, merger
        self._allow_stale = allow_stale

    def __repr__(self) -> str:
        return f"<Dataset {self.name!r} at {self._transport.endpoint.address}>"

    async def insert(
        self,
        rows: Rows,
        ids: Iterable[Item | None] | None = None,
        times: Iterable[Time | None] | None = None,
        customers: Iterable[Item | None] | None = None,
        attributes: Iterable[Mapping[str, Any] | None] | None = None,
        *,
        request_id: str | None = None,
        matching: Matching | None = None,
    ) -> Inserted:
        """Adds the rows, all or none. A row with a known id replaces the one that has it.

        A row's customer is whoever made it, and its attributes are a dict of texts and numbers.
        For an hour, a repeat with the same `request_id` gets the first reply and writes nothing.
        `matching` counts only if this call makes the dataset, and is exact by default.
        """
        request = self._write(pb.InsertRequest, request_id, matching=matching)
        flat = values.transactions(rows)
        listed_ids = None if ids is None else values.keys(ids, "ids")
        upload = uploads.Upload(
            uploads.compact_if_large(flat, listed_ids),
            listed_ids,
            None if times is None else values.microseconds(times),
            None if customers is None else attribute_columns.customers(customers),
            {} if attributes is None else attribute_columns.columns(attributes, len(flat.sizes)),
        )
        with values.naming_the_row(flat, "rows"):
            reply = await uploads.send(self._transport, request, upload, None)
        return replies.receipt(Inserted, reply)

    async def load(
        self,
        source: object,
        *,
        events: bool = False,
        keep_case: bool = False,
        replace: bool = False,
        again: bool = False,
        progress: uploads.Progress | None = None,
        **options: Unpack[reading.ReadOptions],
    ) -> Loaded:
        """Adds the transactions of a file, a table, a sparse matrix or `Baskets`, all or none.

        With `events`, each row of a table is a transaction and its columns are attributes.
        A dataset that this makes matches names folded, unless `keep_case`. A known id with other
        items is an error, unless `replace`. Content that was loaded before is not loaded twice,
        unless `again`. `progress(sent, total)` hears how many transactions have been sent.
        """
        settings = cast(reading.ReadOptions, checked(options, reading.ReadOptions))
        baskets = await self._transport.offload(lambda: _baskets(source, settings, events))
        request = self._write(
            pb.InsertRequest,
            matching="exact" if keep_case else "folded",
            keep_known_ids=not replace,
            fingerprint=None if again else baskets.fingerprint,
        )
        upload = uploads.Upload.of(baskets)
        try:
            reply = await uploads.send(self._transport, request, upload, progress)
        except IdConflictError as error:
            raise IdConflictError(
                f"{error} If these correct the earlier transactions, use replace=True (--replace). "
                "If they are other ones, give an id_prefix (--id-prefix)."
            ) from None
        return replies.receipt(Loaded, reply, report=baskets.report)

    async def delete(
        self,
        rows: Rows | None = None,
        limit: int | None = 1,
        *,
        ids: Iterable[Item] | None = None,
        customers: Iterable[Item] | None = None,
        before: Time | None = None,
        request_id: str | None = None,
    ) -> Deleted:
        """Removes transactions by content, by id, by customer, or from before a time.

        Each listing of a row removes up to `limit` occurrences, and None removes them all.
        """
        if sum(selector is not None for selector in (rows, ids, customers, before)) != 1:
            raise InvalidArgumentError(
                "Say what to delete with exactly one of rows, ids, customers and before."
            )
        request = self._write(pb.DeleteRequest, request_id)
        if rows is not None:
            fill(request, limit=limit, all_occurrences=limit is None)
            request.packed.CopyFrom(uploads.compact_if_large(values.transactions(rows)).pack())
        elif limit not in (1, None):
            raise InvalidArgumentError("limit is for a delete by rows. Leave it out.")
        elif ids is not None:
            request.ids.extend(values.keys(ids, "ids"))
        elif customers is not None:
            request.customers.extend(values.keys(customers, "customers"))
        else:
            request.before.CopyFrom(values.timestamp(before))
        return replies.receipt(Deleted, await self._transport.call(self._stub.Delete, request))

    async def set_window(
        self,
        max_transactions: int | None = None,
        max_age: timedelta | float | None = None,
        *,
        matching: Matching | None = None,
        request_id: str | None = None,
    ) -> Expired:
        """Keeps only the latest transactions from now on. With no bound, keeps everything.

        `max_age` is a timedelta or a number of seconds, by the server's clock.
        """
        request = self._write(
            pb.SetWindowRequest, request_id, max_transactions=max_transactions, matching=matching
        )
        if max_age is not None:
            request.window.max_age.CopyFrom(values.duration(max_age, "max_age"))
        return replies.receipt(Expired, await self._transport.call(self._stub.SetWindow, request))

    async def drop(self, *, request_id: str | None = None) -> State:
        """Removes the dataset, and returns the state that it was in."""
        request = self._write(pb.DropDatasetRequest, request_id)
        return replies.receipt(State, await self._transport.call(self._stub.DropDataset, request))

    async def describe(self) -> Description:
        """Its size, revision and settings."""
        request = self._read(pb.DescribeDatasetRequest)
        reply = await self._transport.call(self._stub.DescribeDataset, request)
        return replies.description(reply.dataset)

    async def items(
        self, similar_to: Item | None = None, limit: int = 20, **scope: Unpack[Scoped]
    ) -> Result[ItemCount]:
        """The most common items, or those spelled most like `similar_to`."""
        like = None if similar_to is None else values.text(similar_to)
        request = self._read(pb.ListItemsRequest)
        fill(request, similar_to=like, limit=limit, **checked(scope, Scoped))
        return replies.item_counts(
            await self._transport.call(self._stub.ListItems, request), request
        )

    async def attributes(self, limit: int = 10, **scope: Unpack[Scoped]) -> list[Attribute]:
        """Each attribute, in order of name, with its `limit` commonest values or its range."""
        request = self._read(pb.ListAttributesRequest)
        fill(request, limit=limit, **checked(scope, Scoped))
        reply = await self._transport.call(self._stub.ListAttributes, request)
        return list(map(replies.attribute, reply.attributes))

    async def timeline(
        self, itemsets: Rows = (), buckets: int = 40, **scope: Unpack[Scoped]
    ) -> Timeline:
        """How many transactions, and how many with each itemset, each of some periods has."""
        request = fill(self._read(pb.TimelineRequest), buckets=buckets, **checked(scope, Scoped))
        asked = values.flatten(itemsets, "itemsets")
        for items in ItemLists.from_names(asked.names, asked.sizes).tolist():
            request.itemsets.add(items=items)
        return replies.timeline(await self._transport.call(self._stub.Timeline, request))

    async def did_you_mean(self, names: Iterable[Item], limit: int = 3) -> dict[str, list[str]]:
        """The items spelled most like each name, such as a result's `unknown_items`."""
        return {
            name: [row.item for row in await self.items(name, limit)]
            for name in values.flatten([values.listing(names, "names", '["bread"]')], "names").names
        }

    @overload
    async def query(
        self, itemsets: Rows, *, counts_only: Literal[False] = ..., **options: Unpack[QueryOptions]
    ) -> Result[Verdict]: ...
    @overload
    async def query(
        self, itemsets: Rows, *, counts_only: bool, **options: Unpack[QueryOptions]
    ) -> Result[Itemset]: ...
    async def query(
        self, itemsets: Rows, *, counts_only: bool = False, **options: Unpack[QueryOptions]
    ) -> Result[Itemset]:
        """Tests whether the items of each itemset occur together by more than chance.

        Rows are in the order asked. `negative` tests whether they avoid each other, `subsets`
        fills the result's `subsets`, and `counts_only` skips the test, for itemsets of any size.
        """
        request = self._read(pb.QueryBatchRequest)
        fill(request, counts_only=bool(counts_only), **checked(options, QueryOptions))
        return await self._merger.query(request, values.flatten(itemsets, "itemsets"))

    async def mine(self, **options: Unpack[MineOptions]) -> Result[Itemset]:
        """The frequent itemsets. With `limit`, the most frequent, and no threshold is needed."""
        request = self._search(pb.MineMISRequest, checked(options, MineOptions))
        return await self._whole(Itemset, self._stub.MineMIS, request)

    async def rules(self, **options: Unpack[RuleOptions]) -> Result[Rule]:
        """The association rules among frequent itemsets. With `limit`, the best by `by`."""
        request = self._search(pb.MineRulesRequest, checked(options, RuleOptions))
        return await self._whole(Rule, self._stub.MineRules, request)

    async def export(self, **options: Unpack[ExportOptions]) -> Result[Transaction]:
        """The transactions, in order of arrival."""
        request = self._search(pb.ExportRequest, checked(options, ExportOptions))
        return await self._whole(Transaction, self._stub.Export, request)

    def mine_in_parts(self, **options: Unpack[MineOptions]) -> AsyncGenerator[Result[Itemset]]:
        """As `mine`, in bounded memory. There is at least one part."""
        request = self._search(pb.MineMISRequest, checked(options, MineOptions))
        return self._parts(Itemset, self._stub.MineMIS, request)

    def rules_in_parts(self, **options: Unpack[RuleOptions]) -> AsyncGenerator[Result[Rule]]:
        """As `rules`, in bounded memory. There is at least one part."""
        request = self._search(pb.MineRulesRequest, checked(options, RuleOptions))
        return self._parts(Rule, self._stub.MineRules, request)

    def export_in_parts(
        self, **options: Unpack[ExportOptions]
    ) -> AsyncGenerator[Result[Transaction]]:
        """As `export`, in bounded memory. There is at least one part."""
        request = self._search(pb.ExportRequest, checked(options, ExportOptions))
        return self._parts(Transaction, self._stub.Export, request)

    async def discover(
        self,
        k: int = 100,
        by: Literal["leverage", "lift"] = "leverage",
        **options: Unpack[DiscoverOptions],
    ) -> Result[Discovery]:
        """The k strongest real itemsets, with no threshold to choose.

        `negative` finds the pairs that avoid each other most.
        """
        request = self._search(pb.DiscoverRequest, checked(options, DiscoverOptions))
        return await self._whole(Discovery, self._stub.Discover, fill(request, k=k, by=by))

    async def compare(
        self,
        k: int = 100,
        by: Literal["leverage", "lift"] = "leverage",
        **options: Unpack[CompareOptions],
    ) -> Result[Difference]:
        """The k strongest differences of the scope's transactions from those of `versus`.

        Without `versus`, they are compared with all the others. `negative` swaps the two groups.
        """
        request = self._search(pb.CompareRequest, checked(options, CompareOptions))
        fill(request, k=k, by=by)
        return await self._whole(Difference, self._stub.Compare, request)

    async def suggest(
        self, basket: Row, k: int = 10, **options: Unpack[SuggestOptions]
    ) -> Result[Suggestion]:
        """The k items most worth adding to the basket, best first.

        `excluding`, `among` and `real_only` choose among the items, and may leave fewer.
        """
        return await self.suggest_many([basket], k, **options)

    async def suggest_many(
        self, baskets: Rows, k: int = 10, **options: Unpack[SuggestOptions]
    ) -> Result[Suggestion]:
        """As `suggest`, for each basket. A row's `basket` is the position of the one it is for."""
        request = self._read(pb.SuggestRequest)
        fill(request, k=k, **checked(options, SuggestOptions))
        return await batches.suggest(self._transport, request, values.flatten(baskets, "baskets"))

    @overload
    def watch(
        self, *, interval: Interval = None, **options: Unpack[MineOptions]
    ) -> Watch[Itemset]: ...
    @overload
    def watch(
        self,
        itemsets: Rows,
        *,
        counts_only: Literal[False] = ...,
        interval: Interval = None,
        **options: Unpack[TestOptions],
    ) -> Watch[WatchedVerdict]: ...
    @overload
    def watch(
        self,
        itemsets: Rows,
        *,
        counts_only: bool,
        interval: Interval = None,
        **options: Unpack[TestOptions],
    ) -> Watch[WatchedItemset | WatchedVerdict]: ...
    def watch(
        self, itemsets: Rows | None = None, *, interval: Interval = None, **options: Any
    ) -> Watch[Itemset]:
        """Keeps the result of `mine`, or of `query` on `itemsets`, live as writes arrive.

        A scope that counts back from now slides every `interval`: one second by default.
        """
        if itemsets is None:
            mine = self._search(pb.MineMISRequest, checked(options, MineOptions))
            return self._watch(Itemset, interval, mine=mine)
        asked = values.flatten(itemsets, "itemsets").pack()
        query = pb.QueryBatchRequest(dataset=self.name, packed=asked)
        fill(query, counts_only=options.pop("counts_only", None), **checked(options, TestOptions))
        row_type = WatchedItemset if query.counts_only else WatchedVerdict
        return self._watch(row_type, interval, query=query)

    def watch_discover(
        self,
        k: int = 100,
        by: Literal["leverage", "lift"] = "leverage",
        *,
        interval: Interval = None,
        **options: Unpack[DiscoverOptions],
    ) -> Watch[Discovery]:
        """The self-sufficient rows of `discover` as alerts: each enters once, and stays while it
        holds. It searches at most once an `interval`: one second by default.
        """
        request = self._search(pb.DiscoverRequest, checked(options, DiscoverOptions))
        return self._watch(Discovery, interval, discover=fill(request, k=k, by=by))

    def watch_compare(
        self,
        k: int = 100,
        by: Literal["leverage", "lift"] = "leverage",
        *,
        interval: Interval = None,
        **options: Unpack[CompareOptions],
    ) -> Watch[Difference]:
        """As `watch_discover`, for the rows of `compare` that are not owed to others."""
        request = self._search(pb.CompareRequest, checked(options, CompareOptions))
        return self._watch(Difference, interval, compare=fill(request, k=k, by=by))

    def _watch(self, row_type: type[T], interval: Interval, **question: Any) -> Watch[T]:
        request = pb.WatchRequest(**question)
        if interval is not None:
            request.interval.CopyFrom(values.duration(interval, "interval"))
        return Watch(self._transport, request, row_type)

    def _write(self, kind: type[Request], request_id: str | None = None, **fields: Any) -> Request:
        request_id = request_id or secrets.token_hex(16)
        return fill(kind(), dataset=self.name, request_id=request_id, **fields)

    def _read(self, kind: type[Request]) -> Request:
        request: Any = kind()
        request.dataset = self.name
        if self._allow_stale and kind is not pb.ExportRequest:
            request.allow_stale = True
        return cast(Request, request)

    def _search(self, kind: type[Request], options: Mapping[str, Any]) -> Request:
        return fill(self._read(kind), packed=True, **options)

    async def _whole(self, row_type: type[T], method: Any, request: object) -> Result[T]:
        messages = await self._transport.collect(method, request)
        return Result.concatenate([replies.result(row_type, part, request) for part in messages])

    async def _parts(
        self, row_type: type[T], method: Any, request: object
    ) -> AsyncGenerator[Result[T]]:
        async with aclosing(self._transport.stream(method, request)) as messages:
            async for message in messages:
                yield replies.result(row_type, message, request)


def _baskets(source: object, options: reading.ReadOptions, events: bool) -> reading.Baskets:
    if isinstance(source, reading.Baskets):
        if events or any(value is not None for value in options.values()):
            raise InvalidArgumentError("Baskets are already read. Give the options to read().")
        return source
    try:
        return reading.read(source, options, events=events)
    except ModuleNotFoundError as error:
        raise MissingPackageError(
            f"Reading needs {error.name}. Install cotally-client with its `files` extra."
        ) from error


class Client:
    """A connection to one server, from `connect` or `local`. Tasks may share it."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._merger = Merger(transport)
        self.address = transport.endpoint.address
        self.token = transport.endpoint.token

    def __repr__(self) -> str:
        return f"<Client of {self.address}>"

    def dataset(self, name: str, *, allow_stale: bool = False) -> Dataset:
        """Names a dataset. It makes no call.

        With `allow_stale`, a replica may answer a read without the latest writes.
        """
        return Dataset(self._transport, self._merger, name, allow_stale)

    async def datasets(self) -> list[Description]:
        """Every dataset, in order of name."""
        request = pb.ListDatasetsRequest()
        reply = await self._transport.call(self._transport.stub.ListDatasets, request)
        return list(map(replies.description, reply.datasets))

    async def close(self) -> None:
        """Ends its calls, and stops its server if it has its own."""
        await self._transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()


connect = connector(lambda endpoint: Client(AsyncioTransport(endpoint, None)), resolve)


@asynccontextmanager
async def local(
    workers: int | None = None, data_dir: str | os.PathLike[str] | None = None
) -> AsyncIterator[Client]:
    """As `cotally.local`, for `async with`."""
    server = ServerProcess(workers, data_dir)
    try:
        endpoint = await asyncio.to_thread(server.wait)
        async with Client(AsyncioTransport(endpoint, server)) as client:
            yield client
    finally:
        await asyncio.to_thread(server.close)
