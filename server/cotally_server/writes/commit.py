"""Writes to one dataset that share a commit: stored in order, committed, and then applied."""

import contextlib
import json
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.state import Dataset, state_of
from cotally_server.dataset.values import State
from cotally_server.dataset.version import Version
from cotally_server.errors import not_found, request_id_reused
from cotally_server.store.contents import reply_to
from cotally_server.store.ledger import Head, Reply
from cotally_server.store.session import Session, Transaction
from cotally_server.writes.edit import Edit
from cotally_server.writes.kinds import Drop, Tally, Write

# A window reads past what it has expired until that is purged. More is for the housekeeper.
_REMOVALS_TO_PURGE_FIRST = range(256, 2**15)


class Receipt(NamedTuple):
    state: State
    tally: Tally


class _Stored(NamedTuple):
    """A write that is made if its transaction is committed."""

    receipt: Receipt
    edit: Edit | None
    transaction: Transaction | None


def now() -> int:
    """In microseconds since 1970."""
    return time.time_ns() // 1000


class Commit:
    def __init__(self, catalog: Catalog, name: str, session: Session) -> None:
        self._catalog, self._resources, self._name = catalog, catalog.resources, name
        self._session = session
        self._now = now()
        self._cleanup = ExitStack()
        self._touched: set[Dataset] = set()
        dataset = catalog.by_name.get(name)
        self._latest = (dataset, dataset.version) if dataset else None

    def run(self, writes: Sequence[Write]) -> list[Receipt | Exception]:
        """The outcomes of the first of them, and of all unless the store fails.

        Raises only if the store has writes that the memory lacks, which is fatal.
        """
        with self._cleanup:
            attempts = []
            for write in writes:
                attempts.append(self._attempt(write))
                if self._session.error:
                    break
            with contextlib.suppress(Exception):  # each write's transaction tells what became of it
                self._session.commit()
            outcomes = list(map(self._conclude, attempts))
            # Only now: a later write of the commit may use a name that an earlier one emptied.
            for dataset in self._touched:
                if self._catalog.by_name.get(self._name) is not dataset:
                    dataset.drop()
                else:
                    # A write that was undone may have saved some of the pages.
                    is_saved = not any(isinstance(each, Exception) for each in outcomes)
                    dataset.version.vocabularies.finish_saving(is_saved)
                    dataset.free_unused_names()
                    dataset.hold_memory()
                self._catalog.untidy.add(dataset)
            self._catalog.being_made.discard(self._name)
        return outcomes

    def _attempt(self, write: Write) -> _Stored | Exception:
        try:
            # A write that fails gives back its room in the budget at once, for those behind it.
            with ExitStack() as cleanup, self._session.attempt():
                receipt, edit = self._store(write, cleanup)
                self._cleanup.push(cleanup.pop_all())
        except Exception as error:
            return error
        if edit:
            self._latest = None if edit.is_drop else (edit.dataset, edit.version)
        return _Stored(receipt, edit, self._session.transaction)

    def _store(self, write: Write, cleanup: ExitStack) -> tuple[Receipt, Edit | None]:
        write.cancel.check()
        store, request_id = self._resources.store, write.request_id
        if request_id and (earlier := reply_to(self._session.query, request_id)):
            if earlier.digest != write.digest:
                raise request_id_reused(request_id)
            state, tally = json.loads(earlier.text)
            return Receipt(State(*state), tally), None

        if write.needs_room:
            store.require_room()
        dataset, version = self._open(write)
        edit = Edit(dataset, version, self._now, self._resources, cleanup)
        if (tally := write.is_void(edit)) is not None:
            return Receipt(state_of(version.head), tally), None
        tally = write.resolve(edit)
        receipt = Receipt(state_of(edit.head), tally)
        reply = (
            Reply(request_id, write.digest, json.dumps(receipt), self._now) if request_id else None
        )
        if not edit.is_drop:
            edit.version.vocabularies.save(dataset.ledger)
            dataset.expect(edit.version.completed(edit.head))
        dataset.ledger.save_head(None if edit.is_drop else edit.head, reply)
        return receipt, edit

    def _open(self, write: Write) -> tuple[Dataset, Version]:
        if not self._latest:
            return self._create(write)
        dataset, version = self._latest
        is_first, ledger = dataset not in self._touched, dataset.ledger
        self._touched.add(dataset)
        if isinstance(write, Drop):
            ledger.join(self._session, None)
            return self._latest
        dataset.check_intact()
        if write.needs_room or write.asks_shards:
            dataset.check_held()
        ledger.join(self._session, version.head)
        has_window = version.head.max_transactions or version.head.max_age
        if is_first and has_window and ledger.removed in _REMOVALS_TO_PURGE_FIRST:
            ledger.purge()
        return self._latest

    def _create(self, write: Write) -> tuple[Dataset, Version]:
        if not write.creates:
            raise not_found(self._name)
        catalog, (store, _, limits, _) = self._catalog, self._resources
        store.require_room()
        catalog.being_made.add(self._name)
        limits.check("max_datasets", len(catalog.being_made.union(catalog.by_name)))
        head = Head(self._name, uuid.uuid4().hex, write.folded)
        dataset = Dataset(store.new_ledger(self._session, self._name), head, self._resources)
        self._touched.add(dataset)
        dataset.ledger.create(head)
        return dataset, dataset.version

    def _conclude(self, attempt: _Stored | Exception) -> Receipt | Exception:
        if isinstance(attempt, Exception):
            return attempt
        receipt, edit, transaction = attempt
        if error := self._session.error_of(transaction):
            return error
        if edit and edit.is_drop:
            self._catalog.by_name.pop(self._name).drop()
        elif edit:
            edit.dataset.apply(edit.delta)
            self._catalog.by_name[self._name] = edit.dataset
        return receipt
