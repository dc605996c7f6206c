"""One write to one dataset, as it is resolved into rows and put in the store."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np

from cotally._columns.packed import pack_texts
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import narrowed
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, BoolArray, FloatArray, Int32Array, Int64Array
from cotally_server.dataset.feed import BACKLOG_BYTES, Changes
from cotally_server.dataset.partitions import Step, placement
from cotally_server.dataset.row_errors import naming_the_row
from cotally_server.dataset.state import Dataset, Resources
from cotally_server.dataset.values import NO_TIME, NamedRows, TextColumn
from cotally_server.dataset.version import Version
from cotally_server.dataset.vocabulary import ATTRIBUTES, FIRST_TEXTS, ITEMS, distinct
from cotally_server.errors import InvalidArgumentError, LimitExceededError, quoted
from cotally_server.limits import DATASET_ATTRIBUTES, DATASET_TRANSACTIONS, SHARD_OCCURRENCES
from cotally_server.store.records import NO_IDS, Records, serials_for
from cotally_server.store.spool import Spool
from cotally_server.trees.details import Details, attribute_id, is_present

_BYTES_IN_A_STEP = size_threshold(2**23, 2**14)
_IDS_AT_A_TIME = 2**15
# What a shard takes at most, with the room that it keeps for growth.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_A_ROW, _BYTES_FOR_A_DETAIL = 12, 96, 10


class Ids(NamedTuple):
    """Those of some rows."""

    are_given: BoolArray
    texts: Texts  # of the rows that have one

    @staticmethod
    def of(ids: Sequence[str], rows: int) -> "Ids":
        """`ids` has one for each row, which may be empty, or none at all."""
        if not ids:
            return Ids(np.zeros(rows, np.bool_), NO_IDS)
        # In pieces, since each keeps the GIL.
        pieces = (ids[first : first + _IDS_AT_A_TIME] for first in range(0, rows, _IDS_AT_A_TIME))
        texts = Texts(b"".join(map(pack_texts, pieces)))
        are_given = texts.lengths > 0
        return Ids(are_given, texts if are_given.all() else texts.take(np.flatnonzero(are_given)))

    def take(self, chosen: BoolArray) -> "Ids":
        return Ids(self.are_given[chosen], self.texts.take(np.flatnonzero(chosen[self.are_given])))


class Edit:
    def __init__(
        self, dataset: Dataset, before: Version, now: int, resources: Resources, cleanup: ExitStack
    ) -> None:
        self.dataset, self.ledger, self.resources = dataset, dataset.ledger, resources
        self.version = before.successor()
        self.head = before.head._replace(revision=before.head.revision + 1)
        self.now = now
        self.first_serial = before.head.next_serial
        self.is_drop = False
        self._cleanup = cleanup
        self._rows_given = self._rows_added = 0
        self._spellings: dict[int, bytes] = {}  # of the attributes that it gives
        self._changes: tuple[list[Records], list[Records]] = [], []  # while they are few
        self._changed_bytes = 0
        # What no step has yet, each with its workers.
        self._added: list[tuple[Records, AnyArray]] = []
        self._removed: list[tuple[Int64Array, AnyArray]] = []
        self._spool: Spool[Step] = Spool(resources.store.folder)
        self._steps: list[Callable[[], Step]] = []

    def rows_of(self, named: NamedRows) -> Rows:
        """Sorted sets of ids. New names get new ids."""
        check = partial(self.dataset.vocabulary.find, limits=self.resources.limits)
        with naming_the_row(named, check, self._rows_given):
            ids = self._ids_of(ITEMS, named)
        self._rows_given += named.rows.n
        return named.rows.relabel(ids)

    def columns_of(
        self, attributes: Mapping[bytes, TextColumn | FloatArray]
    ) -> dict[int, AnyArray]:
        """As `Details` has them. New names and texts get new ids."""
        if not attributes:
            return {}
        listed = Rows.of([range(len(attributes))])
        names = self._ids_of(ATTRIBUTES, NamedRows(Texts.of(list(attributes)), listed)).tolist()
        columns = {}
        for name, (spelling, given) in zip(names, attributes.items(), strict=True):
            if (other := self._spellings.setdefault(name, spelling)) != spelling:
                raise InvalidArgumentError(
                    f"The attributes {quoted(other)} and {quoted(spelling)} are one name in this "
                    "dataset. Spell it one way."
                )
            column = self._text_ids(name, given) if isinstance(given, TextColumn) else given
            if is_present(column).any():
                columns[attribute_id(name, not isinstance(given, TextColumn))] = column
        return columns

    def add(self, rows: Rows, times: Int64Array, ids: Ids, details: Details) -> None:
        if not rows.n:
            return
        head = self.head
        self._reserve(
            _BYTES_FOR_AN_OCCURRENCE * len(rows.items)
            + _BYTES_FOR_A_ROW * rows.n
            + _BYTES_FOR_A_DETAIL * self._admit(details, rows.n)
        )
        self._reserve_for_a_rebuild(rows.n)
        serials = serials_for(rows, head.next_serial)
        times = (
            np.where(times == NO_TIME, self.now, times) if len(times) else np.full(rows.n, self.now)
        )
        records = Records(rows, serials[:-1], times, ids.are_given, details)
        self.head = head._replace(
            transactions=head.transactions + rows.n, next_serial=int(serials[-1])
        )
        homes = self._count(records, 1)
        if (
            self.head.transactions > DATASET_TRANSACTIONS
            or self.version.shard_occurrences.max() > SHARD_OCCURRENCES
        ):
            raise LimitExceededError(
                f"A dataset may hold {DATASET_TRANSACTIONS:,} transactions, and "
                f"{SHARD_OCCURRENCES:,} item occurrences a worker. Set a window, or add workers."
            )
        self.ledger.append(records._replace(ids=ids.texts))
        if sum(each.nbytes for each, _ in self._added) > _BYTES_IN_A_STEP:
            step = self._adding_step()._replace(more=True)
            self._steps.append(self._spool.put(step, step.added.nbytes))
            self._added.clear()
        self._added.append((records, homes))

    def remove(self, serials: Int64Array) -> int:
        """Removes the transactions with these distinct serials, and returns how many they are."""
        if len(serials):
            for records in self.ledger.remove(serials, self.head.revision):
                homes = self._count(records._replace(ids=NO_IDS), -1)
                self._removed.append((records.serials, narrowed(homes)))
                self._doubt_names(records)
            self.head = self.head._replace(transactions=self.head.transactions - len(serials))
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
        step = self._adding_step()
        if self._removed:
            serials, homes = map(np.concatenate, zip(*self._removed, strict=True))
            step = step._replace(removed=serials, removed_from=homes)
        yield step

    def changes(self) -> Changes | None:
        """Unless they are more than a feed keeps."""
        if self._changed_bytes > BACKLOG_BYTES:
            return None
        return Changes(*map(Records.concatenate, self._changes))

    def _adding_step(self) -> Step:
        if not self._added:
            return Step()
        records, homes = zip(*self._added, strict=True)
        return Step(Records.concatenate(records), np.concatenate(homes))

    def _ids_of(self, number: int, named: NamedRows) -> Int32Array:
        vocabulary = self.dataset.vocabulary_for(number)
        before = vocabulary.nbytes
        ids, new = vocabulary.add(named, self.resources.limits)
        if len(new):
            self.dataset.may_be_unused(number, new)
            self._reserve(vocabulary.nbytes - before)
        return ids

    def _text_ids(self, name: int, given: TextColumn) -> Int32Array:
        """An empty text is absent."""
        is_used = np.zeros(given.texts.n + 1, np.bool_)
        is_used[given.codes] = True
        used = np.flatnonzero(is_used[:-1] & (given.texts.lengths > 0))
        named = NamedRows(given.texts.take(used), Rows.of_matrix(np.arange(len(used))[None]))
        ids = np.full(len(is_used), -1, np.int32)
        ids[used] = self._ids_of(FIRST_TEXTS + name, named)
        return ids[given.codes]

    def _admit(self, details: Details, n: int) -> int:
        """Checks the attributes of n more rows. Returns how much the shards' columns will grow."""
        held, new = self.version.attribute_ids, 0
        for attribute, column in details.attributes.items():
            name, is_numeric = divmod(attribute, 2)
            if held.get(name) != attribute and is_present(column).any():
                if name in held:
                    has, given = ("texts", "numbers") if is_numeric else ("numbers", "texts")
                    raise InvalidArgumentError(
                        f"The attribute {quoted(self._spellings[name])} holds {has}, but this "
                        f"write gives it {given}. Give it {has}, or use another name."
                    )
                new += 1
        if len(held) + new > DATASET_ATTRIBUTES:
            raise LimitExceededError(
                f"A dataset may have {DATASET_ATTRIBUTES} attributes, but this write would give it "
                f"{len(held) + new:,}."
            )
        has_customers = details.customers is not None or self.version.with_customer > 0
        return (len(held) + new + 2 * has_customers) * n + new * self.head.transactions

    def _doubt_names(self, removed: Records) -> None:
        self.dataset.may_be_unused(ITEMS, distinct(removed.rows.items))
        for attribute, column in removed.details.attributes.items():
            name, is_numeric = divmod(attribute, 2)
            self.dataset.may_be_unused(ATTRIBUTES, np.array([name], np.int32))
            if not is_numeric:
                self.dataset.may_be_unused(FIRST_TEXTS + name, distinct(column[column >= 0]))

    def _count(self, records: Records, sign: int) -> AnyArray:
        """Takes in what is added (1) or removed (-1), and returns the worker of each."""
        version = self.version
        homes, occurrences = placement(records, self.resources.pool.size)
        version.count(records, sign)
        version.shard_occurrences = version.shard_occurrences + sign * occurrences
        self._changed_bytes += records.nbytes
        if self._changed_bytes <= BACKLOG_BYTES:
            self._changes[sign < 0].append(records)
        return homes

    def _reserve_for_a_rebuild(self, n: int) -> None:
        """A large write outgrows every shard at once, and readers keep the old ones meanwhile."""
        large, added = self.dataset.head.transactions // 16, self._rows_added
        self._rows_added += n
        if added <= large < added + n:
            self._reserve(sum(self.dataset.shard_bytes) // 2)

    def _reserve(self, nbytes: int) -> None:
        self._cleanup.enter_context(self.resources.budget.reserve(nbytes, to_keep=True))
