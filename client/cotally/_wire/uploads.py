"""An insert of any size as one write: a large one is staged in parts, then committed."""

import hashlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import ItemLists
from cotally._columns.packed import pack_texts
from cotally._columns.pieces import pieces
from cotally._columns.texts import TextColumn
from cotally._wire.attributes import AttributeColumn
from cotally._wire.transport import Limits, Transport
from cotally._wire.values import FlatRows, require_one_each
from cotally.errors import LoadIncompleteError
from cotally.reading import Baskets
from cotally.v1 import service_pb2 as pb
from cotally.v1.columns_pb2 import PackedTransactions

Progress = Callable[[int, int], object]

PART_BYTES = 8 * 2**20
_STAGINGS = 3


def compact_if_large(rows: FlatRows, ids: list[str] | None = None) -> FlatRows | ItemLists:
    """To spell each name once takes Python longer than to send them all, if they fit one part."""
    names = rows.packed_names
    if names and len(names) + 12 * len(rows.sizes) + sum(map(len, ids or ())) <= PART_BYTES // 2:
        return rows
    return ItemLists.from_names(rows.names, rows.sizes)


@dataclass(frozen=True)
class Upload:
    rows: FlatRows | ItemLists  # flat ones fit one part
    ids: list[str] | None
    times: NDArray[np.int64] | None
    customers: ItemLists | None = None
    attributes: Mapping[str, AttributeColumn] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("ids", "times", "customers"):
            if (column := getattr(self, name)) is not None:
                require_one_each(len(self.rows.sizes), len(column), name)

    @classmethod
    def of(cls, baskets: Baskets) -> Self:
        sizes = np.diff(baskets.ends, prepend=0)
        return cls(
            ItemLists(np.array(baskets.names, object), baskets.items, sizes),
            baskets.ids,
            baskets.times,
            None if baskets.customers is None else _as_rows(baskets.customers),
            {
                name: _as_rows(column) if isinstance(column, TextColumn) else column
                for name, column in baskets.attributes.items()
            },
        )

    def _columns(self) -> list[AttributeColumn]:
        assert isinstance(self.rows, ItemLists)
        customers = [] if self.customers is None else [self.customers]
        return [self.rows, *customers, *self.attributes.values()]

    def compacted(self) -> "Upload":
        if isinstance(rows := self.rows, FlatRows):
            return replace(self, rows=ItemLists.from_names(rows.names, rows.sizes))
        return self

    def parts(self, part_bytes: int, most_rows: int = 2**62) -> list[slice]:
        """Cuts the rows into parts, by a generous guess at their size on the wire."""
        columns = self._columns()
        costs = np.full(len(self.rows.sizes), 4 + 8 * len(columns))
        for column in columns:
            if isinstance(column, ItemLists):
                costs += _text_costs(column, part_bytes // 2 // len(columns))
        if self.ids is not None:
            costs += np.fromiter(map(len, self.ids), np.int64, len(self.ids))
        return pieces(np.append(0, costs.cumsum()), part_bytes, most_rows)

    def pack(self, part: slice) -> PackedTransactions:
        packed = PackedTransactions(
            rows=(self.rows if isinstance(self.rows, FlatRows) else self.rows[part]).pack(),
            ids=b"" if self.ids is None else pack_texts(self.ids[part]),
            times=b"" if self.times is None else self.times[part].astype("<i8").tobytes(),
        )
        if self.customers is not None:
            packed.customers.CopyFrom(self.customers[part].pack())
        for name, column in self.attributes.items():
            if isinstance(column, ItemLists):
                packed.attributes.columns[name].rows.CopyFrom(column[part].pack())
            else:
                packed.attributes.columns[name].doubles = column[part].astype("<f8").tobytes()
        return packed

    def digest(self, salt: str) -> str:
        hashed = hashlib.sha256(pack_texts([salt, *self.attributes, "", *(self.ids or ())]))
        arrays: list[NDArray[Any] | None] = [self.times]
        for column in self._columns():
            if isinstance(column, ItemLists):
                hashed.update(pack_texts([*column.names, ""]))
                arrays += [column.items, column.sizes]
            else:
                arrays.append(column)
        for array in arrays:
            hashed.update(b"" if array is None else np.ascontiguousarray(array).data)
        return hashed.hexdigest()


def _as_rows(column: TextColumn) -> ItemLists:
    present = column.codes >= 0
    return ItemLists(np.array(column.texts, object), column.codes[present], present.astype(int))


def _text_costs(rows: ItemLists, spare_bytes: int) -> NDArray[np.int64]:
    """A part spells a name once. So a long name is charged in full to each occurrence, in case it
    is rare, unless all the names together are small enough to go with every part.
    """
    name_bytes = np.fromiter(map(len, map(str.encode, rows.names)), np.int64, len(rows.names))
    costs = 4 * rows.sizes
    if name_bytes.sum() > spare_bytes:
        spelled = np.append(0, (name_bytes + 1)[rows.items].cumsum())
        costs += spelled[rows.ends] - spelled[rows.starts]
    return costs


async def send(
    transport: Transport, request: pb.InsertRequest, upload: Upload, progress: Progress | None
) -> pb.InsertResponse:
    total, report = len(upload.rows.sizes), progress or (lambda sent, total: None)
    is_large = isinstance(upload.rows, ItemLists) and len(upload.parts(PART_BYTES)) > 1

    async def attempt(limits: Limits) -> pb.InsertResponse:
        if not is_large and total <= limits.max_request_rows:
            request.packed.CopyFrom(upload.pack(slice(None)))
            if request.ByteSize() <= limits.max_request_bytes:
                reply = await transport.call(transport.stub.Insert, request)
                report(total, total)
                return reply
        request.ClearField("packed")
        return await _send_in_parts(transport, request, upload.compacted(), limits, report)

    return await transport.within_limits(attempt, is_large=is_large)


async def _send_in_parts(
    transport: Transport,
    request: pb.InsertRequest,
    upload: Upload,
    limits: Limits,
    progress: Progress,
) -> pb.InsertResponse:
    # The names that go with every part may take half as much again.
    part_bytes = min(PART_BYTES, limits.max_request_bytes * 5 // 8)
    parts, total = upload.parts(part_bytes, limits.max_request_rows), len(upload.rows.sizes)
    # The server knows a repeated write by its request, which holds the load's id and not its rows.
    # So the same request_id and rows must give the same id, and other rows another.
    request.load_id, request.parts = upload.digest(request.request_id), len(parts)

    async def stage_and_commit() -> pb.InsertResponse:
        for number, part in enumerate(parts):
            packed = upload.pack(part)
            staged = pb.StagePartRequest(load_id=request.load_id, part=number, packed=packed)
            await transport.call(transport.stub.StagePart, staged)
            progress(part.stop, total)
        return await transport.call(transport.stub.Insert, request)

    for _ in range(_STAGINGS - 1):
        with suppress(LoadIncompleteError):  # a restart forgets the parts
            return await stage_and_commit()
    return await stage_and_commit()
