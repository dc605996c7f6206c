"""One write to one dataset, as it is resolved into rows and put in the store's open transaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array, Int64Array
from cotally_server.dataset.state import Dataset, Resources, Step
from cotally_server.dataset.values import NO_TIME, NamedRows
from cotally_server.errors import LimitExceededError
from cotally_server.limits import DATASET_TRANSACTIONS, SHARD_OCCURRENCES
from cotally_server.store.ledger import Head
from cotally_server.store.records import Records, serials_for
from cotally_server.store.spool import Spool

_ITEMS_IN_A_STEP = 2**21
# What a shard takes at most, with the room that it keeps for growth.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_A_ROW = 12, 96


class Edit:
    def __init__(
        self, dataset: Dataset, head: Head, now: int, resources: Resources, cleanup: ExitStack
    ) -> None:
        self.dataset, self.ledger, self.resources = dataset, dataset.ledger, resources
        self.head = head._replace(revision=head.revision + 1)
        self.now = now
        self.first_serial = head.next_serial
        self.is_drop = False
        self.maybe_unused: list[Int32Array] = []  # ids to free afterwards, if they don't occur
        self._cleanup = cleanup
        self._occurrences = dataset.occurrences
        self._added: list[Records] = []
        self._removed: list[Records] = []
        self._spool: Spool[Step] = Spool(resources.store.folder)
        self._steps: list[Callable[[], Step]] = []

    def rows_of(self, named: NamedRows) -> Rows:
        """Sorted sets of ids. New names get new ids."""
        vocabulary = self.dataset.vocabulary
        before = vocabulary.nbytes
        ids, new = vocabulary.add(named, self.resources.limits)
        if len(new):
            self.maybe_unused.append(new)
            self._reserve(vocabulary.nbytes - before)
        return named.rows.relabel(ids)

    def add(self, rows: Rows, times: Int64Array, ids: Sequence[str]) -> None:
        head = self.head
        self._occurrences += len(rows.items)
        if (
            head.transactions + rows.n > DATASET_TRANSACTIONS
            or self._occurrences > SHARD_OCCURRENCES * self.resources.pool.size
        ):
            raise LimitExceededError(
                f"A dataset may hold {DATASET_TRANSACTIONS:,} transactions, and "
                f"{SHARD_OCCURRENCES:,} item occurrences a worker. Set a window, or add workers."
            )
        self._reserve(_BYTES_FOR_AN_OCCURRENCE * len(rows.items) + _BYTES_FOR_A_ROW * rows.n)
        serials = serials_for(rows, head.next_serial)
        times = (
            np.where(times == NO_TIME, self.now, times) if len(times) else np.full(rows.n, self.now)
        )
        has_id = (
            np.fromiter(map(bool, ids), np.bool_, rows.n) if ids else np.zeros(rows.n, np.bool_)
        )
        records = Records(rows, serials[:-1], times, has_id)
        self.ledger.append(records, ids)
        self.head = head._replace(
            transactions=head.transactions + rows.n, next_serial=int(serials[-1])
        )
        self._note(self._added, records)

    def remove(self, serials: Int64Array) -> int:
        """Removes the transactions with these distinct serials, and returns how many they are."""
        if len(serials):
            for records in self.ledger.remove(serials):
                self.maybe_unused.append(_distinct(records.rows.items))
                self._note(self._removed, records)
            self.head = self.head._replace(transactions=self.head.transactions - len(serials))
            self.ledger.forget_emptied_loads(int(serials.min()), int(serials.max()))
        return len(serials)

    def expire(self) -> Int64Array:
        """Removes what is outside the window, and returns its serials."""
        aged = surplus = np.empty(0, np.int64)
        if self.head.max_age:
            self.remove(aged := self.ledger.before(self.now - self.head.max_age))
        if 0 < self.head.max_transactions < self.head.transactions:
            surplus = self.ledger.oldest(self.head.transactions - self.head.max_transactions)
            self.remove(surplus)
        return np.append(aged, surplus)

    def steps(self) -> Iterator[Step]:
        for get in self._steps:
            yield get()
        yield Step(Records.concatenate(self._added), Records.concatenate(self._removed))

    def _note(self, pending: list[Records], records: Records) -> None:
        if (
            sum(len(each.rows.items) + each.n for each in self._added + self._removed)
            > _ITEMS_IN_A_STEP
        ):
            step = Step(Records.concatenate(self._added), Records.concatenate(self._removed), True)
            nbytes = step.added.rows.nbytes + step.removed.rows.nbytes
            self._steps.append(self._spool.put(step, 2 * nbytes))
            self._added.clear()
            self._removed.clear()
        pending.append(records)

    def _reserve(self, nbytes: int) -> None:
        self._cleanup.enter_context(self.resources.budget.reserve(nbytes, to_keep=True))


def _distinct(items: Int32Array) -> Int32Array:
    if len(items) < 4096:
        return items
    seen = np.zeros(items.max() + 1, np.bool_)
    seen[items] = True
    return np.flatnonzero(seen).astype(np.int32)
