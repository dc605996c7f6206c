"""Export. It reads the store and the names at one revision, and needs no worker."""

from collections.abc import Iterator

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.table import AttributeColumns, Table
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.columns import Columns
from cotally_server.dataset.customers import stand_ins
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import Answer, NamedScope, Names
from cotally_server.dataset.view import admitted
from cotally_server.store.records import Records
from cotally_server.trees.details import NO_CUSTOMER, empty_column
from cotally_server.trees.scope import EVERYTHING, Scope

_BYTES_IN_A_PIECE = 2**18


def export(
    catalog: Catalog,
    name: str,
    containing: Names,
    named: NamedScope,
    limit: int | None,
    cancel: Cancel,
) -> Iterator[Answer]:
    with catalog.stored(name, cancel) as (snapshot, ledger):
        required, scope = snapshot.id_set(containing), Columns(snapshot).scope(named)
        state, names, sent = snapshot.state, snapshot.names(), 0

        def scan(scope: Scope) -> Iterator[Records]:
            for records in ledger.scan(_BYTES_IN_A_PIECE):
                cancel.check()
                yield admitted(records, scope)

        if scope != EVERYTHING:
            state = state._replace(transactions=sum(records.n for records in scan(scope)))
        for records in scan(scope.holding(required)):
            records = records.take(slice(limit - sent)) if limit else records
            if records.n:
                table = _table(records, snapshot)
                yield Answer(state, table, names, snapshot.unknown)
            if (sent := sent + records.n) == limit:
                break
        if not sent:
            yield Answer(state, Table(), names, snapshot.unknown)


def _table(records: Records, snapshot: Snapshot) -> Table:
    """Every piece of an export has the same columns."""
    table = Table(items=records.rows, id=records.id_column(), time=records.times.view("M8[us]"))
    (customers, columns), attributes = records.details, snapshot.attributes
    if snapshot.has_customers:
        table["customer"] = stand_ins(
            np.full(records.n, NO_CUSTOMER) if customers is None else customers
        )
    for attribute in attributes.all():
        column = columns.get(attribute.id, empty_column(attribute.id, records.n))
        if not attribute.is_numeric:
            ids, column = column, np.full(records.n, "", object)
            column[ids >= 0] = list(map(bytes.decode, attributes.texts(attribute, ids[ids >= 0])))
        table.setdefault("attributes", AttributeColumns())[attribute.name.decode()] = column
    return table
