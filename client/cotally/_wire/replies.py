"""The server's replies as results and records."""

from collections.abc import Sequence
from datetime import UTC
from typing import Any, Protocol, TypeVar

import numpy as np

from cotally._columns.blocks import Block, PackedBlock, field_types
from cotally._columns.itemlists import ItemLists
from cotally._wire import conditions, values
from cotally.records import Attribute, Description, Difference, Groups, ItemCount, State, Timeline
from cotally.results import Result
from cotally.v1 import columns_pb2, service_pb2, types_pb2

Row = TypeVar("Row")
Receipt = TypeVar("Receipt", bound=State)


class Reply(Protocol):
    @property
    def state(self) -> types_pb2.State: ...
    @property
    def packed(self) -> columns_pb2.Table: ...
    @property
    def unknown_items(self) -> Sequence[str]: ...


def result(
    row_type: type[Row],
    reply: Reply,
    request: Any = None,
    *,
    table: columns_pb2.Table | None = None,
    asked: columns_pb2.PackedRows | ItemLists | None = None,
    first_basket: int = 0,
) -> Result[Row]:
    state = reply.state
    block = PackedBlock(row_type, table or reply.packed, state.transactions, asked, first_basket)
    return Result(
        row_type,
        [block],
        state.uid,
        state.revision,
        state.transactions,
        truncated=getattr(reply, "truncated", False),
        live_copy=getattr(reply, "live_copy", False),
        unknown_items=tuple(reply.unknown_items),
        groups=_groups(reply, request.scope.zone) if row_type is Difference else None,
        _request=request,
    )


def _groups(reply: Any, zone: str) -> Groups:
    """An hour of the day stands for the same transactions only in the comparison's zone."""
    groups: types_pb2.Groups = reply.groups
    scopes = {text: conditions.as_scope(parts) for text, parts in groups.conditions.items()}
    if zone:
        scopes = {text: scope | {"zone": zone} for text, scope in scopes.items()}
    return Groups(groups.transactions, groups.versus_transactions, scopes)


def attribute(message: types_pb2.Attribute) -> Attribute:
    kind: Any = types_pb2.AttributeKind.Name(message.kind).rpartition("_")[2].lower()
    return Attribute(
        message.name,
        kind,
        message.count,
        message.distinct_values,
        {value.items[0]: value.count for value in message.values},
        values.optional(message, "least"),
        values.optional(message, "greatest"),
    )


def item_counts(
    reply: service_pb2.ListItemsResponse, request: service_pb2.ListItemsRequest
) -> Result[ItemCount]:
    """ListItems has only the plain form."""
    columns = {
        "item": np.array([row.items[0] for row in reply.items], object),
        "count": np.array([row.count for row in reply.items], np.int64),
        "support": np.array([row.support for row in reply.items], np.float64),
    }
    state = reply.state
    return Result(
        ItemCount, [Block(columns)], state.uid, state.revision, state.transactions, _request=request
    )


def receipt(kind: type[Receipt], reply: Any, **others: Any) -> Receipt:
    """Takes each field of `kind` from the reply or its state, unless it is among `others`."""
    for name in kind.__dataclass_fields__.keys() - others.keys():
        others[name] = getattr(reply.state if name in field_types(State) else reply, name)
    return kind(**others)


def timeline(reply: service_pb2.TimelineResponse) -> Timeline:
    return receipt(
        Timeline,
        reply,
        edges=tuple(edge.ToDatetime(UTC) for edge in reply.edges),
        totals=tuple(reply.transactions),
        counts=tuple(tuple(series.counts) for series in reply.itemsets),
        unknown_items=tuple(reply.unknown_items),
    )


def description(dataset: types_pb2.Dataset) -> Description:
    window = dataset.window
    return receipt(
        Description,
        dataset,
        matching="folded" if dataset.matching == types_pb2.MATCHING_FOLDED else "exact",
        max_transactions=window.max_transactions or None,
        max_age=window.max_age.ToTimedelta() if window.HasField("max_age") else None,
    )
