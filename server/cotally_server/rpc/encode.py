"""Tables as replies, in either form, and in messages that any client accepts."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from cotally._columns.packed import TERMINATOR, pack_integers, pack_texts
from cotally._columns.pieces import pieces
from cotally.v1 import columns_pb2, types_pb2
from cotally.v1.service_pb2 import WatchResponse
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import (
    AttributeColumns,
    FrontCoded,
    Positions,
    RowLists,
    SingleItems,
    Table,
)
from cotally_server.arrays.types import AnyArray, offsets
from cotally_server.dataset.values import Answer, Groups, State
from cotally_server.limits import BYTES_AROUND_A_NAME, REPLY_BYTES
from cotally_server.reads.list_attributes import Summary
from cotally_server.reads.watch import Update
from cotally_server.rpc import spelling

_BYTES_FOR_A_PLAIN_FIELD = 12
# A plain message is slow to build, and a cancelled call is noticed between messages.
_PLAIN_BYTES = 2**20
_ROWS_TO_SIZE_AT_ONCE = 2**16  # since sizing takes several times a table's memory


def state(value: State) -> types_pb2.State:
    return types_pb2.State(uid=value.uid, revision=value.revision, transactions=value.transactions)


def timestamp(microseconds: int) -> Timestamp:
    return Timestamp(seconds=microseconds // 10**6, nanos=microseconds % 10**6 * 1000)


def attribute(summary: Summary, at: State) -> types_pb2.Attribute:
    message = types_pb2.Attribute(
        name=summary.name.decode(),
        kind=types_pb2.AttributeKind.Value(f"ATTRIBUTE_KIND_{summary.kind.name}"),
        count=summary.transactions,
        distinct_values=summary.distinct_values,
    )
    for text, count in summary.commonest:
        message.values.add(items=[text.decode()], count=count, support=count / at.transactions)
    if summary.extremes:
        message.least, message.greatest = summary.extremes
    return message


def groups(value: Groups, texts: Iterable[bytes], out: types_pb2.Groups) -> None:
    out.transactions, out.versus_transactions = value.transactions, value.versus_transactions
    out.SetInParent()
    for text in set(texts):
        parts, condition = value.conditions[text], out.conditions[text.decode()]
        condition.item, condition.attribute = parts.item.decode(), parts.attribute.decode()
        condition.values.extend(map(bytes.decode, parts.values))
        for field in ("at_least", "below"):
            if math.isfinite(bound := getattr(parts, field)):
                setattr(condition, field, bound)


def unknown(answer_names: tuple[bytes, ...]) -> list[str]:
    """Shortened, so that they fit beside the largest batch."""
    return [name[:1024].decode(errors="ignore") for name in answer_names]


def packed(table: Table, names: AnyArray, out: columns_pb2.Table) -> None:
    out.SetInParent()
    if not table.n:
        return
    for field, values in table.items():
        column = out.columns[field]
        if isinstance(values, Rows | FrontCoded):
            _pack_rows(values, names, column.rows)
        elif isinstance(values, RowLists):
            _pack_rows(values.itemsets.take(values.indexes.items), names, column.row_lists.itemsets)
            pack_integers(values.indexes.sizes, column.row_lists.sizes)
        elif isinstance(values, AttributeColumns):
            packed(values, names, column.attributes)
        elif isinstance(values, SingleItems):
            column.texts = _terminated(names[values])
        elif values.dtype.kind == "O":
            column.texts = pack_texts(values.tolist())
        elif values.dtype.kind == "M":
            column.times = values.astype("<M8[us]", copy=False).tobytes()
        elif values.dtype.kind == "b":
            column.flags = values.tobytes()
        elif values.dtype.kind == "f":
            column.doubles = values.astype("<f8", copy=False).tobytes()
        else:
            pack_integers(values, column.integers)


def plain(answer: Answer, out: Any) -> None:
    """Adds the rows to a repeated field."""
    table = answer.table
    if not table.n:
        return
    columns = {
        field: _plain_values(values, answer.names)
        for field, values in table.items()
        if not isinstance(values, AttributeColumns) or values
    }
    fields = out.add().DESCRIPTOR.fields_by_name
    del out[-1]
    if "support" in fields and "support" not in table:
        columns["support"] = (table["count"] / max(answer.state.transactions, 1)).tolist()
    for values in zip(*columns.values(), strict=True):
        out.add(**dict(zip(columns, values, strict=True)))


def messages(answer: Answer, kind: type[Any], field: str, is_packed: bool) -> Iterator[Any]:
    """One or more messages of this kind, with the rows under `field` or `packed`."""
    is_compact = is_packed and not answer.groups  # whose conditions are spelled several times
    if is_compact and answer.table.n and isinstance(answer.table.get("items"), FrontCoded):
        answer = _by_name(answer)
    if is_compact and answer.table.nbytes < 4 * REPLY_BYTES:
        message = kind(state=state(answer.state))
        packed(answer.table, answer.names, message.packed)
        if _is_surely_small(answer) or message.ByteSize() <= REPLY_BYTES:
            yield message
            return
    for table in _fitting(answer, REPLY_BYTES if is_compact else _PLAIN_BYTES):
        message = kind(state=state(answer.state))
        if is_packed:
            packed(table, answer.names, message.packed)
        else:
            plain(answer._replace(table=table), getattr(message, field))
        if answer.groups:
            used = answer.names[table["conditions"].items] if table.n else ()
            groups(answer.groups, used, message.groups)
        yield message


def watch_messages(update: Update, field: str, is_packed: bool) -> Iterator[WatchResponse]:
    last = None
    for change, answer in update.parts.items():
        for message in messages(answer, WatchResponse, field, is_packed) if answer.table.n else ():
            if last:
                yield last
            last = message
            last.change, last.truncated = f"CHANGE_{change.name}", update.truncated
    last = last or WatchResponse(state=state(update.state))
    last.complete, last.truncated = True, update.truncated
    last.unknown_items.extend(unknown(update.unknown))
    if update.groups:
        groups(update.groups, (), last.groups)
    yield last


def _by_name(answer: Answer) -> Answer:
    """A search's itemsets and counts, as a client can hand them to Arrow with the least work."""
    rows: FrontCoded = answer.table["items"]
    used = answer.by_name
    assert used is not None
    if len(used) * 64 >= len(rows.items):  # or the unused aren't worth finding
        is_used = np.zeros(len(used), np.bool_)
        is_used[rows.items] = True
        used = used[is_used[used]]
    places = np.empty(len(answer.names), np.int32)
    places[used] = np.arange(len(used))
    rows = spelling.in_order(rows, places, len(used), REPLY_BYTES * 3 // 4)
    return answer._replace(table=Table(answer.table, items=rows), names=answer.names[used])


def _fitting(answer: Answer, nbytes: int) -> Iterator[Table]:
    """At least one part of its table."""
    whole = answer.table.take(slice(None))
    for start in range(0, max(whole.n, 1), _ROWS_TO_SIZE_AT_ONCE):
        table = whole.take(slice(start, start + _ROWS_TO_SIZE_AT_ONCE))
        yield from map(
            table.take, pieces(offsets(_row_bytes(table, answer.names)), nbytes) or [slice(0)]
        )


def _is_surely_small(answer: Answer) -> bool:
    """Asking a message for its size costs as much as sending it."""
    table, names = answer.table, answer.names
    has_texts = any(getattr(column, "dtype", None) == np.object_ for column in table.values())
    if has_texts or len(names) * 16 > table.n:
        return False
    return bool(table.nbytes + 2 * (sum(map(len, names)) + len(names)) <= REPLY_BYTES)


def _row_bytes(table: Table, names: AnyArray) -> AnyArray:
    """No less than each row takes in either form."""
    total = np.full(table.n, _BYTES_FOR_A_PLAIN_FIELD * (len(table) + 4))
    for values in table.values():
        if isinstance(values, Rows):
            used, items = _renumber(values.items)
            lengths = np.fromiter(map(len, names[used]), np.int64, len(used))
            total += values.sum(lengths[items]) + BYTES_AROUND_A_NAME * values.sizes
        elif isinstance(values, RowLists):
            each = _row_bytes(Table(items=values.itemsets), names)
            total += values.indexes.sum(each[values.indexes.items])
        elif isinstance(values, AttributeColumns):
            total += _row_bytes(values, names) + 4 * sum(map(len, values)) if values else 0
        elif values.dtype.kind == "O":
            total += 4 * np.fromiter(map(len, values), np.int64, len(values))
    return total


def _renumber(items: AnyArray) -> tuple[AnyArray, AnyArray]:
    """The distinct items, and the index of each item among them."""
    span = int(items.max(initial=0)) + 1
    if span > 32 * len(items) + 4096:
        return np.unique(items, return_inverse=True)
    is_used = np.zeros(span, np.bool_)
    is_used[items] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1).take(items)


def _terminated(names: AnyArray) -> bytes:
    return TERMINATOR.join([*names.tolist(), b""])


def _pack_rows(rows: Rows | FrontCoded, names: AnyArray, out: columns_pb2.PackedRows) -> None:
    if isinstance(rows, FrontCoded):  # `_by_name` has chosen the names
        used, items = np.arange(len(names)), rows.items
    else:
        used, items = _renumber(rows.items)
    out.names = _terminated(names[used])
    pack_integers(items, out.items)
    pack_integers(rows.sizes, out.sizes)
    if isinstance(rows, spelling.SortedRows):
        out.is_sorted = True
    elif isinstance(rows, FrontCoded) and rows.shared.any():
        pack_integers(rows.shared, out.shared)


def _plain_values(values: Any, names: AnyArray) -> list[Any]:
    if isinstance(values, Rows):
        spelled = names[values.items].tolist()  # protobuf takes UTF-8 bytes for a string
        return [spelled[start:stop] for start, stop in pairwise(values.starts.tolist())]
    if isinstance(values, RowLists):
        itemsets = _plain_values(values.itemsets.take(values.indexes.items), names)
        bounds = pairwise(values.indexes.starts.tolist())
        return [[{"items": items} for items in itemsets[start:stop]] for start, stop in bounds]
    if isinstance(values, AttributeColumns):
        rows = zip(*(_plain_values(column, names) for column in values.values()), strict=True)
        pairs = (zip(values, row, strict=True) for row in rows)
        return [{name: value for name, value in row if value not in (None, "")} for row in pairs]
    if isinstance(values, SingleItems):
        return list(names[values])
    if isinstance(values, Positions):
        return [
            [bit for bit in range(mask.bit_length()) if mask >> bit & 1] for mask in values.tolist()
        ]
    if values.dtype.kind == "M":
        return list(map(timestamp, values.view(np.int64).tolist()))
    if values.dtype.kind == "f":
        values = np.where(np.isnan(values), np.array(None), values)
    return list(values.tolist())
