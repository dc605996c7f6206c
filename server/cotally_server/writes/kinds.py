"""The kinds of write. Each resolves itself into an `Edit`, and returns the counts for its reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.dataset.customers import digest
from cotally_server.dataset.shards import Select, SelectCustomers, shard_of
from cotally_server.dataset.values import NamedRows
from cotally_server.errors import IdConflictError, InvalidArgumentError, quoted
from cotally_server.trees.details import Details
from cotally_server.trees.shard import Selection
from cotally_server.writes.edit import Edit
from cotally_server.writes.staging import Part

Tally = dict[str, int]


@dataclass(kw_only=True)
class Write:
    dataset: str
    request_id: str = ""
    digest: bytes = b""  # of the whole request
    cancel: Cancel = field(default_factory=Cancel)

    creates = False  # the dataset, if there is none
    folded = False  # if it does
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

    creates = True

    def is_void(self, edit: Edit) -> Tally | None:
        known = self.fingerprint and edit.ledger.has_load(self.fingerprint)
        return {"already_loaded": True} if known else None

    def resolve(self, edit: Edit) -> Tally:
        tally = {"inserted": 0, "replaced": 0, "skipped": 0}
        for get in self.parts():
            self.cancel.check()
            transactions, customers = get()
            ids, times, rows = (
                transactions.ids,
                transactions.times,
                edit.rows_of(transactions.items),
            )
            known, new = _known_ids(edit, ids), None
            if known and self.keep_known_ids:
                new = np.array([id_ not in known for id_ in ids])
                _check_unchanged(edit, known, list(compress(ids, ~new)), rows.take(~new))
                rows, ids = rows.take(new), list(compress(ids, new))
                times = times[new] if len(times) else times
                tally["skipped"] += len(known)
            elif known:
                tally["replaced"] += edit.remove(np.fromiter(known.values(), np.int64))
            details = Details(customers, edit.columns_of(transactions.attributes))
            edit.add(rows, times, ids, details if new is None else details.take(new))
            tally["inserted"] += rows.n
        if self.fingerprint and tally["inserted"]:
            edit.ledger.save_load(self.fingerprint, range(edit.first_serial, edit.head.next_serial))
        expired = edit.expire()
        too_old = int(np.count_nonzero(expired >= edit.first_serial))
        return {**tally, "too_old": too_old, "expired": len(expired) - too_old}


def _known_ids(edit: Edit, ids: Sequence[str]) -> dict[str, int]:
    given = list(filter(None, ids))
    known = edit.ledger.serials_of(given)
    if len(set(given)) < len(given) or max(known.values(), default=-1) >= edit.first_serial:
        seen = {id_ for id_, serial in known.items() if serial >= edit.first_serial}
        for id_ in given:
            if id_ in seen:
                raise InvalidArgumentError(
                    f"Two transactions of one insert have the id {quoted(id_)}."
                )
            seen.add(id_)
    return known


def _check_unchanged(edit: Edit, known: dict[str, int], ids: list[str], rows: Rows) -> None:
    serials = np.array([known[id_] for id_ in ids])
    stored, bag = edit.ledger.fetch(serials), RowBag()
    changed = bag.add(stored.rows)[np.searchsorted(stored.serials, serials)] != bag.find(rows)
    if changed.any():
        raise IdConflictError(
            f"The dataset has {changed.sum():,} of these ids with other items, such as "
            f"{quoted(ids[changed.argmax()])}. Nothing was written."
        )


@dataclass(kw_only=True)
class DeleteRows(Write):
    rows: NamedRows
    limit: int  # for each listing of a row

    asks_shards = True

    def resolve(self, edit: Edit) -> Tally:
        pool, limits = edit.resources.pool, edit.resources.limits
        ids = edit.dataset.vocabulary.find(self.rows.names, limits)
        rows = self.rows.rows
        bag = RowBag()
        bag.add(rows.take(rows.sum(ids[rows.items] < 0) == 0).relabel(ids))
        most, shards = bag.weights.astype(np.int64) * self.limit, edit.version.shard_key
        if edit.version.with_customer:  # then any shard may hold a row
            found = pool.ask_all(Select(shards, bag.rows, most))
            selections = [Selection(*map(np.concatenate, zip(*found, strict=True))).first(most)]
        else:
            homes = shard_of(bag.rows, None, pool.size)
            selections = pool.ask(
                {
                    worker: Select(shards, bag.rows.take(homes == worker), most[homes == worker])
                    for worker in np.unique(homes).tolist()
                }
            )
        serials = np.concatenate([np.empty(0, np.int64), *(each.serials for each in selections)])
        return {"deleted": edit.remove(serials)}


@dataclass(kw_only=True)
class DeleteCustomers(Write):
    customers: Sequence[bytes]

    asks_shards = True

    def resolve(self, edit: Edit) -> Tally:
        store, pool, _, _ = edit.resources
        digests = np.array([digest(each, store.customer_key) for each in self.customers], np.int64)
        serials = pool.ask_all(SelectCustomers(edit.version.shard_key, digests))
        return {"deleted": edit.remove(np.concatenate(serials))}


@dataclass(kw_only=True)
class DeleteIds(Write):
    ids: Sequence[str]

    def resolve(self, edit: Edit) -> Tally:
        serials = edit.ledger.serials_of(self.ids).values()
        return {"deleted": edit.remove(np.fromiter(serials, np.int64))}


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
        earliest, age = edit.ledger.earliest_time(), edit.head.max_age
        return None if age and earliest is not None and earliest < edit.now - age else {}

    def resolve(self, edit: Edit) -> Tally:
        return {"expired": len(edit.expire())}


@dataclass(kw_only=True)
class Drop(Write):
    def resolve(self, edit: Edit) -> Tally:
        edit.ledger.drop()
        edit.is_drop, edit.head = True, edit.head._replace(revision=edit.head.revision - 1)
        return {}
