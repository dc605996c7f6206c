"""One write to one dataset, as it is resolved into rows and put in the store."""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, FloatArray, Int32Array, Int64Array
from cotally_server.dataset.delta import Delta
from cotally_server.dataset.row_errors import naming_the_row
from cotally_server.dataset.state import Dataset, Resources
from cotally_server.dataset.values import NO_TIME, NamedRows, TextColumn
from cotally_server.dataset.version import Version
from cotally_server.errors import InvalidArgumentError, LimitExceededError, quoted
from cotally_server.limits import DATASET_ATTRIBUTES, DATASET_TRANSACTIONS, SHARD_OCCURRENCES
from cotally_server.store.log import Change
from cotally_server.store.name_ids import ATTRIBUTES, FIRST_TEXTS, ITEMS, ids_in
from cotally_server.store.records import NO_IDS, Records, serials_for
from cotally_server.trees.details import Details, attribute_id, is_present
from cotally_server.writes.part import Ids

# What a shard takes at most, with the room that it keeps for growth.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_A_ROW, _BYTES_FOR_A_DETAIL = 12, 96, 10


class Edit:
    def __init__(
        self, dataset: Dataset, before: Version, now: int, resources: Resources, cleanup: ExitStack
    ) -> None:
        self.dataset, self.ledger, self.resources = dataset, dataset.ledger, resources
        self.delta = Delta(before, resources.store.folder)
        self.version = self.delta.version
        self.head = before.head._replace(revision=before.head.revision + 1)
        self.now = now
        self.first_serial = before.head.next_serial
        self.is_drop = False
        self._cleanup = cleanup
        self._rows_given = 0
        self._spellings: dict[int, bytes] = {}  # of the attributes that it gives

    def rows_of(self, named: NamedRows) -> Rows:
        """Sorted sets of ids. New names get new ids."""
        check = partial(self.version.vocabularies[ITEMS].find, limits=self.resources.limits)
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
        serials = serials_for(rows, head.next_serial)
        times = (
            np.where(times == NO_TIME, self.now, times) if len(times) else np.full(rows.n, self.now)
        )
        records = Records(rows, serials[:-1], times, ids.are_given, details)
        self.head = head._replace(
            transactions=head.transactions + rows.n, next_serial=int(serials[-1])
        )
        self._take_in(records, 1)
        if (
            self.head.transactions > DATASET_TRANSACTIONS
            or self.version.shard_occurrences.max() > SHARD_OCCURRENCES
        ):
            raise LimitExceededError(
                f"A dataset may hold {DATASET_TRANSACTIONS:,} transactions, and "
                f"{SHARD_OCCURRENCES:,} item occurrences a worker. Set a window, or add workers."
            )
        self.ledger.append(records._replace(ids=ids.texts))

    def remove(self, serials: Int64Array) -> int:
        """Removes the transactions with these distinct serials, and returns how many they are."""
        if len(serials):
            for records in self.ledger.remove(serials, self.head.revision):
                self._take_in(records._replace(ids=NO_IDS), -1)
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

    def _ids_of(self, number: int, named: NamedRows) -> Int32Array:
        vocabulary = self.version.vocabularies[number]
        before = vocabulary.nbytes
        ids, new = vocabulary.add(named, self.resources.limits)
        if len(new):
            self.version.vocabularies.doubt(number, new)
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

    def _take_in(self, records: Records, sign: int) -> None:
        if entry := self.ledger.entry:
            entry.add(Change(sign, records, self._names_brought_by(records) if sign > 0 else {}))
        self.delta.take_in(records, sign)

    def _names_brought_by(self, added: Records) -> dict[int, tuple[Int32Array, Texts]]:
        """Those that had no use. Another server may have freed them, here and in the store."""
        names = {}
        for number, ids in ids_in(added).items():
            if len(ids := ids[self.version.counts_of(number, ids) == 0]):
                vocabulary = self.version.vocabularies[number]
                vocabulary.mark_unsaved(ids)
                names[number] = ids, Texts.of(vocabulary.names[ids].tolist())
        return names

    def _reserve(self, nbytes: int) -> None:
        self._cleanup.enter_context(self.resources.budget.reserve(nbytes, to_keep=True))
