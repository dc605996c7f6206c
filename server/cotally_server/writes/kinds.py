"""The kinds of write. Each resolves itself into an `Edit`, and returns the counts for its reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import BoolArray, Int64Array
from cotally_server.dataset.customers import digest
from cotally_server.dataset.shards import Select, SelectCustomers, shard_by_content
from cotally_server.dataset.values import NamedRows
from cotally_server.errors import IdConflictError, InvalidArgumentError, quoted
from cotally_server.store.name_ids import ITEMS
from cotally_server.trees.details import Details
from cotally_server.trees.shard import Selection
from cotally_server.writes.edit import Edit
from cotally_server.writes.part import Ids, Part

Tally = dict[str, int]


@dataclass(kw_only=True)
class Write:
    dataset: str
    request_id: str = ""
    digest: bytes = b""  # of the whole request
    cancel: Cancel = field(default_factory=Cancel)

    creates = False  # the dataset, if there is none
    folded = False  # if it does
    needs_room = False  # on the disk, and so is refused when that is short
    asks_shards = False  # which must then have every earlier write

    def resolve(self, edit: Edit) -> Tally:
        raise NotImplementedError

    def is_void(self, edit: Edit) -> Tally | None:
        """The reply, if this turns out to be no write at all."""
        return None


@dataclass(kw_only=True)
class Insert(Write):
    parts: Callable[[], Sequence[Callable[[], Part]]]  # fetched late, as a retry needs none
    folded: bool = False
    keep_known_ids: bool = False
    fingerprint: str = ""

    creates = needs_room = True

    def is_void(self, edit: Edit) -> Tally | None:
        known = self.fingerprint and edit.ledger.has_load(self.fingerprint)
        return {"already_loaded": True} if known else None

    def resolve(self, edit: Edit) -> Tally:
        tally = {"inserted": 0, "replaced": 0, "skipped": 0}
        for get in self.parts():
            self.cancel.check()
            items, ids, times, customers, attributes = get()
            rows, details = edit.rows_of(items), Details(customers, edit.columns_of(attributes))
            serials = _serials_of(edit, ids)
            known = serials[serials >= 0]
            if len(known) and self.keep_known_ids:
                new = serials < 0
                _check_unchanged(edit, known, ids.take(~new).texts, rows.take(~new))
                rows, ids, details = rows.take(new), ids.take(new), details.take(new)
                times = times[new] if len(times) else times
                tally["skipped"] += len(known)
            else:
                tally["replaced"] += edit.remove(known)
            edit.add(rows, times, ids, details)
            tally["inserted"] += rows.n
        if self.fingerprint and tally["inserted"]:
            edit.ledger.save_load(self.fingerprint, range(edit.first_serial, edit.head.next_serial))
        expired = edit.expire()
        too_old = int(np.count_nonzero(expired >= edit.first_serial))
        return {**tally, "too_old": too_old, "expired": len(expired) - too_old}


def _serials_of(edit: Edit, ids: Ids) -> Int64Array:
    """For each row, the serial that its id has already, or -1."""
    serials, given = np.full(len(ids.are_given), -1), ids.texts
    if given.n:
        serials[ids.are_given] = known = edit.ledger.serials_of(given)
        repeated = known >= edit.first_serial
        if given.n > 1:
            repeated |= RowBag().add(given.words) != np.arange(given.n)
        if repeated.any():
            raise InvalidArgumentError(
                f"Two transactions of one insert have the id {_first(given, repeated)}."
            )
    return serials


def _check_unchanged(edit: Edit, serials: Int64Array, ids: Texts, rows: Rows) -> None:
    in_order, bag = np.sort(serials), RowBag()
    stored = np.concatenate([bag.add(records.rows) for records in edit.ledger.fetch(in_order)])
    changed = stored[in_order.searchsorted(serials)] != bag.find(rows)
    if changed.any():
        raise IdConflictError(
            f"The dataset has {changed.sum():,} of these ids with other items, such as "
            f"{_first(ids, changed)}. Nothing was written."
        )


def _first(ids: Texts, chosen: BoolArray) -> str:
    return quoted(ids.take(np.flatnonzero(chosen)[:1]).tolist()[0])


@dataclass(kw_only=True)
class DeleteRows(Write):
    rows: NamedRows
    limit: int  # for each listing of a row

    asks_shards = True

    def resolve(self, edit: Edit) -> Tally:
        pool, limits = edit.resources.pool, edit.resources.limits
        ids = edit.version.vocabularies[ITEMS].find(self.rows.names, limits)
        rows = self.rows.rows
        bag = RowBag()
        bag.add(rows.take(rows.sum(ids[rows.items] < 0) == 0).relabel(ids))
        most, shards = bag.weights.astype(np.int64) * self.limit, edit.version.shard_key
        if (
            edit.version.with_customer or edit.version.attribute_ids
        ):  # then any shard may hold a row
            found = pool.ask_all(Select(shards, bag.rows, most))
            selections = [Selection(*map(np.concatenate, zip(*found, strict=True))).first(most)]
        else:
            homes = shard_by_content(bag.rows, pool.size)
            selections = pool.ask(
                (worker, Select(shards, bag.rows.take(homes == worker), most[homes == worker]))
                for worker in np.unique(homes).tolist()
            )
        serials = np.concatenate([np.empty(0, np.int64), *(each.serials for each in selections)])
        return {"deleted": edit.remove(serials)}


@dataclass(kw_only=True)
class DeleteCustomers(Write):
    customers: Sequence[bytes]

    asks_shards = True

    def resolve(self, edit: Edit) -> Tally:
        store, pool, _, _ = edit.resources
        key = store.customer_key
        digests = np.array([digest(each, key) for each in self.customers], np.int64)
        serials = pool.ask_all(SelectCustomers(edit.version.shard_key, digests))
        return {"deleted": edit.remove(np.concatenate(serials))}


@dataclass(kw_only=True)
class DeleteIds(Write):
    ids: Sequence[str]

    def resolve(self, edit: Edit) -> Tally:
        serials = edit.ledger.serials_of(Ids.of(self.ids, len(self.ids)).texts)
        return {"deleted": edit.remove(np.unique(serials[serials >= 0]))}


@dataclass(kw_only=True)
class DeleteBefore(Write):
    time: int

    def resolve(self, edit: Edit) -> Tally:
        return {"deleted": edit.remove(edit.ledger.before(self.time))}


@dataclass(kw_only=True)
class SetWindow(Write):
    max_transactions: int
    max_age: int
    folded: bool = False

    creates = True

    def resolve(self, edit: Edit) -> Tally:
        edit.head = edit.head._replace(max_transactions=self.max_transactions, max_age=self.max_age)
        return {"expired": len(edit.expire())}


@dataclass(kw_only=True)
class Expire(Write):
    """Made by the server's clock."""

    def is_void(self, edit: Edit) -> Tally | None:
        age = edit.head.max_age
        return None if age and edit.ledger.has_any_before(edit.now - age) else {}

    def resolve(self, edit: Edit) -> Tally:
        return {"expired": len(edit.expire())}


@dataclass(kw_only=True)
class Drop(Write):
    def resolve(self, edit: Edit) -> Tally:
        edit.is_drop, edit.head = True, edit.head._replace(revision=edit.head.revision - 1)
        return {}
