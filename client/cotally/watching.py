"""A result that stays live: its updates, the whole that they add up to, and reconnection."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from cotally._columns.blocks import Block, python_values
from cotally._columns.itemlists import ItemLists
from cotally._wire import replies
from cotally._wire.transport import Transport
from cotally.errors import CotallyError, UnavailableError
from cotally.records import Groups, State
from cotally.results import Result
from cotally.v1 import service_pb2 as pb
from cotally.v1.columns_pb2 import Table
from cotally.v1.types_pb2 import MEASURE_LIFT

Row = TypeVar("Row", covariant=True)
Ranks = Callable[[Result[Any]], NDArray[Any]]
"""A number for each row, by which the lowest comes first."""


@dataclass(frozen=True)
class Update(State, Generic[Row]):
    """What changed since the last update. In the first, the whole result has entered."""

    entered: Result[Row]
    left: Result[Row]
    """With the counts last reported."""
    changed: Result[Row]
    """With another count or verdict. A frequent itemset is not here just because N moved."""
    truncated: bool
    unknown_items: tuple[str, ...]
    groups: Groups | None = None
    """For a comparison, the sizes of its two groups."""


class Tally(Generic[Row]):
    """The sum of a stream's updates. They are added up only when it is read, or they pile up."""

    def __init__(self, first: Update[Row], ranks: Ranks) -> None:
        self.latest, self._ranks = first, ranks
        self._rows = first.entered
        self._keys: list[Any] | None = None
        self._pending: list[Update[Row]] = []
        self._backlog = 0

    def add(self, update: Update[Row]) -> None:
        self.latest = update
        self._pending.append(update)
        # An update costs about as much memory as a hundred rows, even with none.
        self._backlog += len(update.entered) + len(update.left) + len(update.changed) + 100
        if self._backlog > 4 * len(self._rows) + 100_000:
            self.total()

    def total(self) -> Result[Row]:
        if self._pending or self._keys is None:
            self._fold()
        return self._rows

    def _fold(self) -> None:
        parts, stays = [self._rows], [True]
        for update in self._pending:
            if update.groups:
                parts.append(_as_they_were(update.changed))
                stays.append(False)
            parts += [update.left, update.entered, update.changed]
            stays += [False, True, True]
        keys = _keys(self._rows) if self._keys is None else self._keys
        for part in filter(None, parts[1:]):
            keys += _keys(part)
        last_mentions = np.fromiter(dict(zip(keys, count())).values(), np.int64)
        kept = last_mentions[np.repeat(stays, list(map(len, parts)))[last_mentions]]

        rows = Result.concatenate([parts[0], *filter(None, parts[1:])])
        order: list[Any] = keys
        if "index" not in rows.fields:  # ties are broken as a search with a limit does
            ranks, counts = self._ranks(rows).tolist(), (-rows.column("count")).tolist()
            order = list(zip(ranks, counts, map(len, keys), keys, strict=True))
        positions = sorted(kept.tolist(), key=order.__getitem__)
        self._rows = _restated(rows.take(positions), self.latest)
        self._keys = list(map(keys.__getitem__, positions))
        self._pending, self._backlog = [], 0

    def difference(self, fresh: Update[Row]) -> Update[Row]:
        """Turns the first update of a new stream into the changes from what is held."""
        held, rows = self.total(), fresh.entered
        if fresh.uid != held.uid:
            return replace(fresh, left=held)
        before, after = _values(held), _values(rows)
        return replace(
            fresh,
            entered=rows.take([key not in before for key in after]),
            left=_restated(held.take([key not in after for key in before]), fresh),
            changed=rows.take([before.get(key, now) != now for key, now in after.items()]),
        )


def _as_they_were(changed: Result[Row]) -> Result[Row]:
    """The differences that took other conditions, under those that they had."""
    previous = cast(ItemLists, changed.columns["previous_conditions"])
    renamed = replace(changed, _blocks=[Block({**changed.columns, "conditions": previous})])
    return renamed.take(previous.sizes > 0)


def _ranks(request: pb.WatchRequest) -> Ranks:
    measure, sign = "count", -1
    if request.HasField("compare"):
        measure = "lift" if request.compare.by == MEASURE_LIFT else "leverage"
    elif request.HasField("discover"):
        measure = "adjusted_lift" if request.discover.by == MEASURE_LIFT else "adjusted_leverage"
        sign = 1 if request.discover.negative else -1
    return lambda rows: sign * rows.column(measure)


def _keys(rows: Result[Any]) -> list[Any]:
    """A listed itemset is known by its position, and a row that was found by what it names."""
    key = next(field for field in ("index", "items", "conditions") if field in rows.fields)
    return python_values(rows.columns[key])


def _values(rows: Result[Any]) -> dict[Any, object]:
    """What a row must differ in to have changed, by its key."""
    ignored = ("support", "previous_conditions")
    columns = (python_values(c) for name, c in rows.columns.items() if name not in ignored)
    return dict(zip(_keys(rows), zip(*columns, strict=True), strict=True))


def _restated(rows: Result[Row], update: Update[Row]) -> Result[Row]:
    """The same counts at the update's revision, where N may be another."""
    if rows.groups and (groups := update.entered.groups):
        named = {text: rows.groups.conditions[text] for text in chain.from_iterable(_keys(rows))}
        groups = replace(groups, conditions=named)
        return replace(update.entered, _blocks=[Block(rows.columns)], groups=groups)
    support = rows.column("count") / max(update.transactions, 1)
    return replace(update.entered, _blocks=[Block({**rows.columns, "support": support})])


class Watch(Generic[Row]):
    """Iterates over updates for ever, or until it is closed. It resumes after a reconnect."""

    def __init__(self, transport: Transport, request: pb.WatchRequest, row_type: type[Row]) -> None:
        self._transport, self._request, self._row_type = transport, request, row_type
        self._asked = ItemLists.unpack(request.query.packed) if request.HasField("query") else None
        self._call: Any = None
        self._tally: Tally[Row] | None = None
        self._unread: Update[Row] | None = None
        self._closed = False

    @property
    def current(self) -> Result[Row]:
        """The whole result at the latest update: in the order asked, or strongest first."""
        if self._tally is None:
            raise CotallyError("The watch has not begun. Read `current` inside its `with` block.")
        return self._tally.total()

    def close(self) -> None:
        """Ends the iteration, also from another task or thread."""
        self._closed = True
        self._hang_up()

    async def __aenter__(self) -> Self:
        """Waits for the first update, so that every later write is seen as a change."""
        self._unread = await anext(self, None)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Update[Row]:
        update, self._unread = self._unread, None
        try:
            while update is None and not self._closed:
                update = await self._transport.retrying(self._advance)
        except CotallyError:
            if not self._closed:
                raise
        if update is None or self._closed:
            raise StopAsyncIteration
        return update

    async def _advance(self) -> Update[Row] | None:
        """None if there is no news: the watch was closed, or resumed where it had stopped."""
        call, is_new = self._call, self._call is None
        if is_new:
            call = self._transport.start(self._transport.stub.Watch, self._request, endless=True)
            self._call = call
        if self._closed:
            self._hang_up()
            return None
        try:
            update = await self._receive(call)
        except BaseException:
            self._hang_up()  # a part of an update may be lost, so the next read starts afresh
            raise
        held = self._tally
        if held is not None and not is_new:
            held.add(update)
            return update
        self._tally = Tally(update, _ranks(self._request))
        if held is None:
            return update
        # A scope that slides with the clock can change the result at the same revision.
        changes = held.difference(update)
        moved = (update.uid, update.revision) != (held.latest.uid, held.latest.revision)
        return changes if moved or changes.entered or changes.left or changes.changed else None

    async def _receive(self, call: Any) -> Update[Row]:
        messages: list[pb.WatchResponse] = []
        while not (messages and messages[-1].complete):
            if (message := await self._transport.read(call)) is None:
                raise UnavailableError("The server ended the watch.")
            messages.append(message)
        last = messages[-1]
        question = getattr(self._request, str(self._request.WhichOneof("result")))
        decode = partial(replies.result, self._row_type, request=question, asked=self._asked)
        nothing = decode(last, table=Table())

        def rows(change: pb.Change.ValueType) -> Result[Row]:
            parts = [decode(message) for message in messages if message.change == change]
            return replace(Result.concatenate(parts or [nothing]), unknown_items=unknown)

        unknown = nothing.unknown_items
        return replies.receipt(
            Update,
            last,
            entered=rows(pb.CHANGE_ENTERED),
            left=rows(pb.CHANGE_LEFT),
            changed=rows(pb.CHANGE_CHANGED),
            unknown_items=unknown,
            groups=nothing.groups,
        )

    def _hang_up(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            call.cancel()
