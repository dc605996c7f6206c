"""A dataset as the front process holds it: names, counts and revisions, but no transactions."""

import logging
import threading
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.budget import Budget
from cotally_server.dataset.feed import ChangeLog, Changes
from cotally_server.dataset.shards import Apply, Position, shard_of
from cotally_server.dataset.values import State
from cotally_server.dataset.version import Version
from cotally_server.dataset.vocabulary import ATTRIBUTES, ITEMS, Vocabulary
from cotally_server.errors import UnavailableError, not_found
from cotally_server.limits import Limits
from cotally_server.pool.pool import Pool
from cotally_server.store.ledger import Head, Ledger
from cotally_server.store.records import NO_RECORDS, Records
from cotally_server.store.store import Store
from cotally_server.trees.shard import Entries

log = logging.getLogger(__name__)


class Step(NamedTuple):
    """A write, or a bounded part of one. It may remove what it adds."""

    added: Records
    removed: Records
    more: bool = False


def state_of(head: Head) -> State:
    return State(head.uid, head.revision, head.transactions)


class Resources(NamedTuple):
    store: Store
    pool: Pool
    limits: Limits
    budget: Budget


class Dataset:
    """Readers pin its versions, from any thread. All else is for the one whose turn it is."""

    def __init__(self, ledger: Ledger, head: Head, resources: Resources) -> None:
        self.resources, pool = resources, resources.pool
        self.ledger = ledger
        self.version = Version(head)  # the latest that every shard has
        self.vocabularies = {each: Vocabulary(head.folded, each) for each in (ITEMS, ATTRIBUTES)}
        self.vocabulary = self.vocabularies[ITEMS]
        self.change_log = ChangeLog(head.revision)
        self.shard_bytes = [0] * pool.size
        self.is_dropped = False
        self._pool = pool
        self._lock = threading.Lock()
        self._pins: dict[Version, int] = {}
        self._expected: dict[int, Version] = {}  # by revision
        self._maybe_unused: dict[int, list[Int32Array]] = {}  # by vocabulary

    @property
    def head(self) -> Head:
        return self.version.head

    @property
    def nbytes(self) -> int:
        return sum(self.shard_bytes) + sum(each.nbytes for each in self.vocabularies.values())

    def pin(self) -> Version:
        """The latest version. Its shards and names are kept until `unpin`."""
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

    def apply(self, version: Version, steps: Iterable[Step]) -> None:
        """Moves to the revision that was just committed. Readers see all of it or none."""
        revision, changes, is_split = version.head.revision, None, False
        positions: list[Position | None] = [(each, 0) for each in self.version.shard_revisions]
        positions = positions or [None] * self._pool.size
        for number, step in enumerate(steps, 1):
            self._send(step, positions, range(self._pool.size), (revision, number * step.more))
            is_split |= step.more
            changes = None if is_split else Changes(step.added, step.removed)
        version.shard_revisions = tuple(position[0] for position in positions if position)
        self.change_log.append(changes)
        with self._lock:
            self.version = version
            self._expected.pop(revision, None)
        self.change_log.trim(min(each.head.revision for each in self._readable()))
        self.wake_followers()

    def load(self) -> None:
        """Reads the dataset from the store, at a start."""
        version, workers = self.version, range(self._pool.size)
        positions: list[Position | None] = [None] * len(workers)
        for number, step in enumerate(self._stored_steps(), 1):
            version.count(step.added, 1)
            self._send(step, positions, workers, (self.head.revision, number * step.more))
        version.shard_revisions = (self.head.revision,) * len(workers)
        names = self.ledger.names()
        for number in {*names, *version.counts}:
            stored = names.get(number, [])
            self.vocabulary_for(number).restore(
                stored, version.writable_counts(number, len(stored))
            )
        version.completed(self.head)

    def rebuild(self, workers: Collection[int]) -> None:
        """Gives new workers their shards from the store."""
        positions: list[Position | None] = [None] * self._pool.size
        for number, step in enumerate(self._stored_steps(), 1):
            for worker in workers:
                reaches = self.version.shard_revisions[worker], number * step.more
                self._send(step, positions, [worker], reaches)

    def vocabulary_for(self, number: int) -> Vocabulary:
        if number not in self.vocabularies:
            self.vocabularies[number] = Vocabulary(self.head.folded, number)
        return self.vocabularies[number]

    def may_be_unused(self, vocabulary: int, ids: Int32Array) -> None:
        self._maybe_unused.setdefault(vocabulary, []).append(ids)

    def free_unused_names(self) -> None:
        """Those that an old snapshot can still see are left for another time."""
        doubtful, self._maybe_unused = self._maybe_unused, {}
        for number, parts in doubtful.items():
            ids: AnyArray = np.concatenate(parts)
            if len(ids := ids[self.version.counts_of(number, ids) == 0]):
                ids = np.unique(ids)
                is_seen = np.any([each.counts_of(number, ids) for each in self._readable()], axis=0)
                if is_seen.any():
                    self.may_be_unused(number, ids[is_seen])
                if not is_seen.all():
                    self.vocabularies[number].release(ids[~is_seen])

    def save_names(self) -> None:
        for number, vocabulary in self.vocabularies.items():
            if vocabulary.unsaved:
                self.ledger.save_names(number, vocabulary.pages(vocabulary.unsaved))

    def mark_names_saved(self) -> None:
        for vocabulary in self.vocabularies.values():
            vocabulary.unsaved.clear()

    def drop(self) -> None:
        self.is_dropped = True
        self.wake_followers()
        self._pool.forget(self.head.uid)

    def wake_followers(self) -> None:
        self.change_log.wake_followers()

    def _readable(self) -> list[Version]:
        with self._lock:
            return [self.version, *self._pins]

    def _stored_steps(self) -> Iterator[Step]:
        previous = None
        for records in self.ledger.scan():
            if previous is not None:
                yield Step(previous, NO_RECORDS, more=True)
            previous = records
        yield Step(previous or NO_RECORDS, NO_RECORDS)

    def _send(
        self,
        step: Step,
        positions: list[Position | None],
        workers: Iterable[int],
        reaches: Position,
    ) -> None:
        """A worker that a write has reached must get its last step."""
        pool, requests = self._pool, {}
        adding, removing = (
            shard_of(part.rows, part.details.customers, pool.size) for part in step[:2]
        )
        readable = [each.shard_revisions for each in self._readable() if each.shard_revisions]
        for worker in workers:
            added = step.added.take(adding == worker)
            removed, follows = step.removed.serials[removing == worker], positions[worker]
            if added.n or len(removed) or not follows or (follows[1] and not step.more):
                pinned = {revisions[worker] for revisions in readable}
                requests[worker] = Apply(
                    self.head.uid, worker, follows, reaches, Entries(*added[:5]), removed, pinned
                )
                positions[worker] = reaches
        try:
            for worker, nbytes in zip(requests, pool.ask(requests), strict=True):
                self.shard_bytes[worker] = nbytes
        except UnavailableError:
            pass  # the write is in the store, and the lost worker's successor will read it there
        except Exception:
            log.exception("a worker could not apply a write")
            pool.give_up_on(list(requests))
