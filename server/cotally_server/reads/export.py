"""Export. It reads only a snapshot of the store, so a slow reader holds up nothing."""

from collections.abc import Iterator

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.table import Table
from cotally_server.arrays.texts import Texts
from cotally_server.dataset.state import Resources, state_of
from cotally_server.dataset.values import Answer, NamedScope, Names
from cotally_server.dataset.vocabulary import Vocabulary
from cotally_server.errors import not_found
from cotally_server.limits import UNKNOWN_NAMES_TO_REPORT
from cotally_server.trees.shard import Scope


def export(
    resources: Resources, name: str, containing: Names, scope: NamedScope, cancel: Cancel
) -> Iterator[Answer]:
    with resources.store.snapshot(name) as ledger:
        if not ledger:
            raise not_found(name)
        head = ledger.head()
        vocabulary, state = Vocabulary(head.folded, ledger.names()), state_of(head)
        asked = list(dict.fromkeys((*containing, *scope.within, *scope.without)))
        ids = dict(
            zip(asked, vocabulary.find(Texts.of(asked), resources.limits).tolist(), strict=True)
        )
        unknown = tuple(name for name in asked if ids[name] < 0)[:UNKNOWN_NAMES_TO_REPORT]
        required, within, without = (
            tuple({ids[name] for name in names}) for names in (containing, *scope)
        )

        if any(scope):
            n = 0
            for records in ledger.scan():
                cancel.check()
                n += int(Scope(within, without).admits(records.rows).sum())
            state = state._replace(transactions=n)
        wanted, is_empty = Scope(tuple({*within, *required}), without), True
        for records in ledger.scan():
            cancel.check()
            records = records.take(wanted.admits(records.rows))
            if records.n:
                ids_column = np.array(ledger.ids_of(records), object)
                table = Table(items=records.rows, id=ids_column, time=records.times.view("M8[us]"))
                yield Answer(state, table, vocabulary.names, unknown)
                is_empty = False
        if is_empty:
            yield Answer(state, Table(), vocabulary.names, unknown)
