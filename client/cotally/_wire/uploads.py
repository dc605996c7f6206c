"""An insert of any size as one write: a large one is staged in parts, then committed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cotally._columns.itemlists import ItemLists
from cotally._columns.packed import pack_texts
from cotally._columns.pieces import pieces
from cotally._wire.transport import Transport
from cotally._wire.values import FlatRows
from cotally.errors import InvalidArgumentError, LoadIncompleteError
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

    def __post_init__(self) -> None:
        for name, column in (("ids", self.ids), ("times", self.times)):
            if column is not None and len(column) != (n := len(self.rows.sizes)):
                raise InvalidArgumentError(
                    f"There are {n} rows but {len(column)} {name}. Give one for each row, with "
                    "None where a row has none."
                )

    def parts(self) -> list[slice]:
        """Cuts the rows into parts, by a generous guess at their size on the wire."""
        rows = self.rows
        if isinstance(rows, FlatRows):
            return [slice(len(rows.sizes))]
        name_bytes = np.fromiter(map(len, map(str.encode, rows.names)), np.int64, len(rows.names))
        # A part spells a name once. So a long name is charged in full to each occurrence, in case
        # it is rare, unless all the names together are small enough to go with every part.
        costs = 4 * rows.sizes + 12
        if name_bytes.sum() > PART_BYTES // 2:
            spelled = np.append(0, (name_bytes + 1)[rows.items].cumsum())
            costs += spelled[rows.ends] - spelled[rows.starts]
        if self.ids is not None:
            costs += np.fromiter(map(len, self.ids), np.int64, len(self.ids))
        return pieces(np.append(0, costs.cumsum()), PART_BYTES)

    def pack(self, part: slice) -> PackedTransactions:
        return PackedTransactions(
            rows=(self.rows if isinstance(self.rows, FlatRows) else self.rows[part]).pack(),
            ids=b"" if self.ids is None else pack_texts(self.ids[part]),
            times=b"" if self.times is None else self.times[part].astype("<i8").tobytes(),
        )

    def digest(self, salt: str) -> str:
        assert isinstance(self.rows, ItemLists)
        texts = pack_texts([salt, *self.rows.names, "", *(self.ids or ())])
        hashed = hashlib.sha256(texts)
        for array in (self.rows.items, self.rows.sizes, self.times):
            hashed.update(b"" if array is None else np.ascontiguousarray(array).data)
        return hashed.hexdigest()


async def send(
    transport: Transport, request: pb.InsertRequest, upload: Upload, progress: Progress | None
) -> pb.InsertResponse:
    total = len(upload.rows.sizes)
    progress = progress or (lambda sent, total: None)
    parts = upload.parts()
    if len(parts) <= 1:
        request.packed.CopyFrom(upload.pack(slice(None)))
        reply = await transport.call(transport.stub.Insert, request)
        progress(total, total)
        return reply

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
