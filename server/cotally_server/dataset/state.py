"""A dataset as the front process holds it: names, counts and revisions, but no transactions."""

import logging
import threading
from collections.abc import Iterable, Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.budget import Budget
from cotally_server.dataset.feed import ChangeLog, Changes
from cotally_server.dataset.partitions import Partitions, Step
from cotally_server.dataset.values import State
from cotally_server.dataset.version import Version
from cotally_server.dataset.vocabulary import ATTRIBUTES, ITEMS, Vocabulary, distinct
from cotally_server.errors import DamagedError, ServiceError, damaged, not_found
from cotally_server.limits import Limits
from cotally_server.pool.pool import Pool
from cotally_server.store.ledger import Head
from cotally_server.store.records import Records
from cotally_server.store.store import Store
from cotally_server.store.writable_ledger import WritableLedger

log = logging.getLogger(__name__)


_Ids = dict[int, list[Int32Array]]  # by vocabulary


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
        self.version = Version(head, resources.pool.size)  # the latest that the shards were sent
        self.vocabularies = {each: Vocabulary(head.folded, each) for each in (ITEMS, ATTRIBUTES)}
        self.vocabulary = self.vocabularies[ITEMS]
        self.partitions = Partitions(resources.pool, head)
        self.change_log = ChangeLog(head.revision)
        self.is_dropped = self._is_swept = self._is_forgotten = False
        self.damage: DamagedError | None = None
        self.overdue: ServiceError | None = None  # while its window can't expire
        self._lock = threading.Lock()
        self._pins: dict[Version, int] = {}
        self._expected: dict[int, Version] = {}  # by revision
        self._maybe_unused: _Ids = {}
        self._still_seen: _Ids = {}  # by a snapshot, when the oldest was at `_seen_at`
        self._seen_at = head.revision

    @property
    def head(self) -> Head:
        return self.version.head

    @property
    def shard_bytes(self) -> list[int]:
        return self.partitions.nbytes

    @property
    def is_tidy(self) -> bool:
        if self.is_dropped:
            return self._is_swept and self._is_forgotten
        partitions, ledger = self.partitions, self.ledger
        is_unbuilt = partitions.missing and not partitions.refusal
        is_unfinished = ledger.removed or ledger.is_in_doubt or self._still_seen
        return bool(self.damage) or not (is_unbuilt or partitions.has_old_versions or is_unfinished)

    def check_intact(self) -> None:
        if self.damage:
            raise copy(self.damage)

    def check_held(self) -> None:
        """That the workers hold it, or soon will."""
        if self.partitions.refusal:
            raise copy(self.partitions.refusal)

    def hold_memory(self) -> None:
        names = sum(each.nbytes for each in self.vocabularies.values())
        nbytes = sum(self.shard_bytes) + self.partitions.old_bytes + names
        self.resources.budget.hold(self.head.uid, nbytes)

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

    def expect(self, version: Version) -> None:
        """To be called before its write is committed."""
        self._expected[version.head.revision] = version

    def apply(self, version: Version, steps: Iterable[Step], changes: Changes | None) -> None:
        """Moves to the revision that was just committed. Readers see all of it or none."""
        revision, readable = version.head.revision, self._readable()
        shard_revisions = [each.shard_revisions for each in readable]
        version.shard_revisions = self.partitions.apply(steps, revision, shard_revisions)
        if version.head.transactions < self.head.transactions:
            self.partitions.try_again()
        self.change_log.append(changes)
        with self._lock:
            self.version = version
            self._expected.pop(revision, None)
        self.change_log.trim(self._oldest_revision())
        self.wake_followers()

    def load(self) -> None:
        """Reads the dataset from the store and checks it, at a start."""
        version, ledger, workers = self.version, self.ledger, self.resources.pool.size

        def counted() -> Iterator[Records]:
            for records in ledger.checked_scan(version.head):
                version.count(records, 1)
                yield records

        ledger.view_at(version.head)
        version.shard_revisions = (version.head.revision,) * workers
        self.partitions.missing = set(range(workers))
        version.shard_occurrences = self.partitions.build(counted(), version.shard_revisions)
        for number in {*ledger.vocabularies(), *version.counts}:
            names = ledger.names(number)
            counts = version.writable_counts(number, len(names))
            if not self.vocabulary_for(number).restore(names, counts):
                raise damaged(ledger.name, "some of its names are missing")
        version.completed(version.head)

    def tidy_workers(self) -> None:
        """Builds the shards that are missing, and frees the versions that no snapshot has."""
        partitions, (store, pool, _, _) = self.partitions, self.resources
        if partitions.missing and not (partitions.refusal or self.damage or pool.lost):
            try:
                with store.snapshot(self.ledger) as (ledger, _):
                    partitions.build(ledger.checked_scan(self.head), self.version.shard_revisions)
            except DamagedError as error:
                self.mark_damaged(error)
        if partitions.has_old_versions:
            partitions.retain([each.shard_revisions for each in self._readable()])
        self.change_log.trim(self._oldest_revision())
        self.hold_memory()

    def tidy_store(self) -> None:
        """Erases the names that are free, and some of the transactions that are removed."""
        session, is_saved = self.resources.store.session(self.head.name), False
        self.free_unused_names()
        self.hold_memory()
        try:
            self.ledger.join(session, self.head)
            self.save_names()
            self.ledger.purge()
            session.commit()
            is_saved = True
        finally:
            self.names_were_saved(is_saved)

    def sweep(self) -> bool:
        """Frees some of what a dropped dataset holds, and says whether it can go on at once."""
        self._forget_unless_read()
        if not self._is_swept:
            try:
                self._is_swept = not self.ledger.sweep(self.resources.store.session())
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

    def vocabulary_for(self, number: int) -> Vocabulary:
        if number not in self.vocabularies:
            self.vocabularies[number] = Vocabulary(self.head.folded, number)
        return self.vocabularies[number]

    def may_be_unused(self, vocabulary: int, ids: Int32Array) -> None:
        self._maybe_unused.setdefault(vocabulary, []).append(ids)

    def free_unused_names(self) -> None:
        """Those that an old snapshot can still see are left until the oldest one has ended."""
        doubtful, self._maybe_unused = self._maybe_unused, {}
        oldest = self._oldest_revision() if doubtful or self._still_seen else self._seen_at
        if oldest != self._seen_at:
            for number, parts in self._still_seen.items():
                doubtful.setdefault(number, []).extend(parts)
            self._still_seen, self._seen_at = {}, oldest
        for number, parts in doubtful.items():
            ids: AnyArray = np.concatenate(parts)
            if len(ids := ids[self.version.counts_of(number, ids) == 0]):
                ids = distinct(ids)
                is_seen = np.any([each.counts_of(number, ids) for each in self._readable()], axis=0)
                if is_seen.any():
                    self._still_seen.setdefault(number, []).append(ids[is_seen])
                if not is_seen.all():
                    self.vocabularies[number].release(ids[~is_seen])

    def save_names(self) -> None:
        for number, vocabulary in self.vocabularies.items():
            if vocabulary.has_unsaved_pages:
                self.ledger.save_names(number, vocabulary.take_unsaved_pages())

    def names_were_saved(self, is_committed: bool) -> None:
        for vocabulary in self.vocabularies.values():
            vocabulary.finish_saving(is_committed)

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
            self.resources.pool.forget(self.head.uid)
            self.resources.budget.hold(self.head.uid, 0)
            self._is_forgotten = True

    def _readable(self) -> list[Version]:
        """The latest version, and then the pinned ones."""
        with self._lock:
            return [self.version, *self._pins]

    def _oldest_revision(self) -> int:
        return min(each.head.revision for each in self._readable())
