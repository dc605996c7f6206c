"""The datasets of a store that other servers write to as well.

A read first asks the store for the dataset's revision, and a write first takes the store's lock on
its name. Either then applies what it has missed, from the log or else from the dataset itself.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.delta import Delta
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset, Resources
from cotally_server.errors import (
    DamagedError,
    ServiceError,
    StartError,
    UnavailableError,
    not_found,
)
from cotally_server.store.ledger import Ledger
from cotally_server.store.log import Latest, Log
from cotally_server.store.session import Session

_SECONDS_BETWEEN_FULL_LOOKS = (
    1  # only those find drops. It is well within what the log calls recent.
)


class Replica(Catalog):
    def __init__(self, resources: Resources, log: Log) -> None:
        self._store, self._log = resources.store, log
        self._next_full_look = 0.0
        super().__init__(resources)

    def get(self, name: str, allow_stale: bool = False) -> Dataset:
        if not (allow_stale and name in self.by_name):
            self._reach(name, self._log.latest(name))
        return super().get(name)

    def all(self, allow_stale: bool = False) -> list[Dataset]:
        if not allow_stale:
            latest = self._log.all_latest()
            for name in {*latest, *self.by_name.copy()}:
                self._reach(name, latest.get(name))
        return super().all()

    @contextmanager
    def writing(self, name: str, check: Callable[[], object]) -> Iterator[Session]:
        # The lock comes first, so that reads can catch up while another server has it.
        with self._store.session(name) as session:
            latest = self._log.lock(session, name, check)
            with self.turns.of(name):
                self._catch_up(name, latest, session)
                yield session

    @contextmanager
    def stored(self, name: str, cancel: Cancel) -> Iterator[tuple[Snapshot, Ledger]]:
        with ExitStack() as reading:
            with self.turns.of(name):  # so that the dataset can't get past the store's snapshot
                self._catch_up(name, self._log.latest(name), self._store.session(name))
                dataset = super().get(name)
                ledger, head = reading.enter_context(self._store.snapshot(dataset.ledger))
                if not head:
                    raise not_found(name)
                if not self._replay(dataset, head.revision, self._store.session(name)):
                    dataset.load(ledger, head)
                self.untidy.add(dataset)
                version = dataset.pin_stored(head.revision)
                snapshot = reading.enter_context(Snapshot(dataset, cancel, version))
            yield snapshot, ledger

    def behind(self) -> list[str]:
        """The names that `follow` has work for. To be called many times a second."""
        is_full = time.monotonic() > self._next_full_look
        try:
            latest = self._log.all_latest(recent_only=not is_full)
        except UnavailableError:
            self._store.is_in_touch = False
            for dataset in self.all(allow_stale=True):
                dataset.wake_followers()
            return []
        self._store.is_in_touch = True
        if is_full:
            self._next_full_look = time.monotonic() + _SECONDS_BETWEEN_FULL_LOOKS
        names = {*latest, *self.by_name.copy()} if is_full else latest
        return [name for name in names if self._held(name, latest.get(name)) != latest.get(name)]

    def follow(self, name: str) -> None:
        with self.turns.of(name):
            self._catch_up(name, self._log.latest(name), self._store.session(name))

    def _load_all(self) -> None:
        try:
            for ledger in self._store.ledgers():  # which a server dropped, and has yet to sweep
                self.untidy.add(dataset := Dataset.unknown(ledger, self.resources))
                dataset.drop()
            self.all()
        except ServiceError as error:
            raise StartError(f"The store can't be read. {error}") from None

    def _held(self, name: str, latest: Latest | None) -> Latest | None:
        """How far this server has got. There is nothing to follow in a damaged dataset."""
        if not (dataset := self.by_name.get(name)):
            return None
        revision = latest.revision if latest and dataset.damage else dataset.head.revision
        return Latest(dataset.ledger.key, revision)

    def _has(self, name: str, latest: Latest | None) -> bool:
        held = self._held(name, latest)
        if held and latest:
            return held.key == latest.key and held.revision >= latest.revision
        return held == latest

    def _reach(self, name: str, latest: Latest | None) -> None:
        if not self._has(name, latest):
            with self.turns.of(name):
                if not self._has(name, latest):
                    self._catch_up(name, self._log.latest(name), self._store.session(name))

    def _catch_up(self, name: str, latest: Latest | None, session: Session) -> None:
        """In the name's turn, during which `latest` was read or was locked."""
        if self._held(name, latest) == latest:
            return
        dataset = self.by_name.get(name)
        if dataset and latest and dataset.ledger.key == latest.key:
            try:
                if not self._replay(dataset, latest.revision, session):
                    self._reload(dataset)
            except DamagedError as error:
                dataset.mark_damaged(error)
            finally:
                self.untidy.add(dataset)
            return
        if dataset:
            self.by_name.pop(name).drop()
            self.untidy.add(dataset)
        if latest:
            ledger = self._store.ledger(latest.key, name)
            with self._store.reading(name) as reader:
                if (source := Ledger(reader, latest.key, name)).is_swept:
                    raise _changed_meanwhile()
                dataset = self._load(ledger, source)
            if dataset.is_dropped:
                raise _changed_meanwhile()
            self.by_name[name] = dataset

    def _reload(self, dataset: Dataset) -> None:
        with self._store.snapshot(dataset.ledger) as (ledger, head):
            if not head:
                raise _changed_meanwhile()
            dataset.load(ledger, head)

    def _replay(self, dataset: Dataset, revision: int, session: Session) -> bool:
        """Applies the log's writes up to a revision, and says whether it had them all."""
        if dataset.head.revision >= revision:
            return dataset.head.revision == revision  # else the store was put back to an older one
        delta, number = Delta(dataset.version, self._store.folder), 0
        for piece in self._log.pieces_after(session, dataset.ledger.key, dataset.head.revision):
            if (piece.revision, piece.number) != (dataset.head.revision + 1, number):
                break
            for sign, records, names in piece.changes:
                version = delta.version
                version.vocabularies = version.vocabularies.adopting(names, dataset.readable())
                delta.take_in(records, sign)
            number += 1
            if piece.head:
                delta.version.completed(piece.head)
                dataset.apply(delta)
                dataset.free_unused_names()
                if piece.revision == revision:
                    break
                delta, number = Delta(dataset.version, self._store.folder), 0
        dataset.hold_memory()
        return dataset.head.revision == revision


def _changed_meanwhile() -> UnavailableError:
    return UnavailableError("The dataset was dropped while this server was reading it. Try again.")
