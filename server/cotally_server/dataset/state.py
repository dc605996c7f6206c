"""A dataset as the front process holds it: names, counts and revisions, but no transactions."""

import logging
import threading
import uuid
from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from cotally_server.dataset.budget import Budget
from cotally_server.dataset.delta import Delta
from cotally_server.dataset.feed import ChangeLog
from cotally_server.dataset.partitions import Partitions
from cotally_server.dataset.values import State
from cotally_server.dataset.version import Version
from cotally_server.errors import DamagedError, ServiceError, damaged, not_found
from cotally_server.limits import Limits
from cotally_server.pool.pool import Pool
from cotally_server.store.ledger import Head, Ledger
from cotally_server.store.records import Records
from cotally_server.store.session import Session
from cotally_server.store.store import Store
from cotally_server.store.writable_ledger import WritableLedger

log = logging.getLogger(__name__)

_STEPS_IN_A_SWEEP = 4


def state_of(head: Head) -> State:
    return State(head.uid, head.revision, head.transactions)


class Resources(NamedTuple):
    store: Store
    pool: Pool
    limits: Limits
    budget: Budget


class Dataset:
    """Readers pin its versions, from any thread. All else is for the one whose turn it is."""

    def __init__(self, ledger: WritableLedger, head: Head, resources: Resources) -> None:
        self.resources, self.ledger = resources, ledger
        self._key = resources.pool.new_key()  # in the workers and in the budget
        self.version = Version(head, self._key, resources.pool.size)  # the latest to be applied
        self.partitions = Partitions(resources.pool, head.name, self._key)
        self.change_log = ChangeLog(head.revision)
        self.is_dropped = self._is_swept = self._is_forgotten = False
        self.damage: DamagedError | None = None
        self.overdue: ServiceError | None = None  # while its window can't expire
        self._lock = threading.Lock()
        self._pins: dict[Version, int] = {}
        self._expected: dict[int, Version] = {}  # by revision

    @staticmethod
    def unknown(ledger: WritableLedger, resources: Resources) -> "Dataset":
        """One whose head is yet to be loaded, or can't be."""
        return Dataset(ledger, Head(ledger.name, uuid.uuid4().hex, False), resources)

    @property
    def head(self) -> Head:
        return self.version.head

    @property
    def shard_bytes(self) -> list[int]:
        return self.partitions.nbytes

    @property
    def has_untidy_store(self) -> bool:
        ledger, vocabularies = self.ledger, self.version.vocabularies
        return bool(ledger.removed) or ledger.is_in_doubt or vocabularies.has_unsaved_pages

    @property
    def is_tidy(self) -> bool:
        if self.is_dropped:
            return self._is_swept and self._is_forgotten
        partitions = self.partitions
        has_untidy_workers = partitions.has_old_versions or (
            partitions.missing and not partitions.refusal
        )
        has_work = (
            has_untidy_workers or self.has_untidy_store or self.version.vocabularies.has_doubts
        )
        return bool(self.damage) or not has_work

    def check_intact(self) -> None:
        if self.damage:
            raise copy(self.damage)

    def check_held(self) -> None:
        """That the workers hold it, or soon will."""
        if self.partitions.refusal:
            raise copy(self.partitions.refusal)

    def hold_memory(self) -> None:
        names = self.version.vocabularies.nbytes
        nbytes = sum(self.shard_bytes) + self.partitions.old_bytes + names
        self.resources.budget.hold(self._key, nbytes)

    def pin(self) -> Version:
        """The latest version. Its shards and names are kept until `unpin`."""
        if refusal := self.damage or self.partitions.refusal or self.overdue:
            raise copy(refusal)
        with self._lock:
            if self.is_dropped:
                raise not_found(self.head.name)
            version = self.version
            self._pins[version] = self._pins.get(version, 0) + 1
        return version

    def pin_stored(self, revision: int) -> Version | None:
        """The version that the store is at, which the shards may not be yet. None if it is past."""
        with self._lock:
            version = (
                self.version if revision == self.head.revision else self._expected.get(revision)
            )
            if version:
                self._pins[version] = self._pins.get(version, 0) + 1
        return version

    def unpin(self, version: Version) -> None:
        with self._lock:
            if pins := self._pins.pop(version) - 1:
                self._pins[version] = pins

    def readable(self) -> list[Version]:
        """The latest version, and then the pinned ones."""
        with self._lock:
            return [self.version, *self._pins]

    def expect(self, version: Version) -> None:
        """To be called before its write is committed."""
        self._expected[version.head.revision] = version

    def apply(self, delta: Delta) -> None:
        """Moves to the revision that was just committed. Readers see all of it or none."""
        version = delta.version
        version.shard_revisions = self.partitions.apply(
            delta.steps(), version.head.revision, self._shard_revisions()
        )
        if version.head.transactions < self.head.transactions:
            self.partitions.try_again()
        self.change_log.append(delta.changes())
        self._publish(version)

    def load(self, ledger: Ledger, head: Head) -> None:
        """Reads the dataset from the store and checks it. Reads of older versions go on."""
        partitions, workers = self.partitions, self.resources.pool.size
        version = Version(head, self._key, workers)

        def counted() -> Iterator[Records]:
            for records in ledger.checked_scan(head):
                version.count(records, 1)
                yield records

        version.shard_revisions = (head.revision,) * workers
        partitions.try_again()
        partitions.missing = set(range(workers))
        partitions.has_old_versions = bool(self.version.shard_revisions)
        version.shard_occurrences = partitions.build(
            counted(), version.shard_revisions, self._shard_revisions()
        )
        try:
            for number in {*ledger.vocabularies(), *version.counts}:
                names = ledger.names(number)
                counts = version.counts.get(number, np.zeros(0, np.int32))
                if not version.vocabularies[number].restore(names, counts):
                    raise damaged(ledger.name, "some of its names are missing")
        except BaseException:
            partitions.missing = set(range(workers))  # since they are past its latest version
            raise
        self.change_log.restart(head.revision)
        self._publish(version.completed(head))
        self.hold_memory()

    def tidy_memory(self) -> None:
        """Builds the shards that are missing, and frees what no snapshot can see."""
        partitions, (store, pool, _, _) = self.partitions, self.resources
        if partitions.missing and not (partitions.refusal or self.damage or pool.lost):
            try:
                with store.snapshot(self.ledger) as (ledger, head):
                    if head == self.head:
                        partitions.build(ledger.checked_scan(head), self.version.shard_revisions)
                    elif head:  # which another server has moved
                        self.load(ledger, head)
            except DamagedError as error:
                self.mark_damaged(error)
        if partitions.has_old_versions:
            partitions.retain(self._shard_revisions())
        self.change_log.trim(self._oldest_revision())
        self.free_unused_names()
        self.hold_memory()

    def tidy_store(self, session: Session) -> None:
        """Erases the names that are free, and some of the transactions that are removed."""
        vocabularies, is_saved = self.version.vocabularies, False
        try:
            self.ledger.join(session, self.head)
            vocabularies.save(self.ledger)
            self.ledger.purge()
            session.commit()
            is_saved = True
        finally:
            vocabularies.finish_saving(is_saved)

    def sweep(self) -> bool:
        """Frees some of what a dropped dataset holds, and says whether it can go on at once."""
        self._forget_unless_read()
        if not self._is_swept:
            try:
                with self.resources.store.session() as session:
                    is_swept = not all(self.ledger.sweep(session) for _ in range(_STEPS_IN_A_SWEEP))
                    session.commit()
                self._is_swept = is_swept
            except DamagedError:
                log.error("a dropped dataset's pages are too damaged to be freed")
                self._is_swept = True
        return not self._is_swept

    def mark_damaged(self, error: DamagedError) -> None:
        log.error("a dataset is damaged", extra={"cause": str(error)})
        self.damage = copy(error)
        self.partitions.free()
        self.hold_memory()
        self.wake_followers()

    def free_unused_names(self) -> None:
        if self.version.vocabularies.has_doubts:
            self.version.vocabularies.free_unused(self.readable())

    def drop(self) -> None:
        """Reads that have begun can finish."""
        with self._lock:
            self.is_dropped = True
        self._forget_unless_read()
        self.wake_followers()

    def wake_followers(self) -> None:
        self.change_log.wake_followers()

    def _forget_unless_read(self) -> None:
        if not (self._is_forgotten or self._pins):
            self.resources.pool.forget(self._key)
            self.resources.budget.hold(self._key, 0)
            self._is_forgotten = True

    def _publish(self, version: Version) -> None:
        with self._lock:
            self.version = version
            self._expected.pop(version.head.revision, None)
        self.change_log.trim(self._oldest_revision())
        self.wake_followers()

    def _shard_revisions(self) -> list[tuple[int, ...]]:
        return [each.shard_revisions for each in self.readable()]

    def _oldest_revision(self) -> int:
        return min(each.head.revision for each in self.readable())
