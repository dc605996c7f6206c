"""A dataset as the front process holds it: names, counts and a revision, but no transactions."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, with_room
from cotally_server.dataset.budget import Budget
from cotally_server.dataset.feed import Changes, Feed
from cotally_server.dataset.lock import ReadWriteLock
from cotally_server.dataset.shards import Apply, shard_of
from cotally_server.dataset.values import State
from cotally_server.dataset.vocabulary import Vocabulary
from cotally_server.errors import UnavailableError
from cotally_server.limits import Limits
from cotally_server.pool.pool import Pool
from cotally_server.store.ledger import Head, Ledger
from cotally_server.store.records import Records
from cotally_server.store.store import Store
from cotally_server.trees.shard import Entries

log = logging.getLogger(__name__)

_AFTER_EVERY_TIME = 2**61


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
    def __init__(self, ledger: Ledger, head: Head, resources: Resources) -> None:
        self.resources, pool = resources, resources.pool
        self.ledger = ledger  # for the writer alone
        self.head = head
        self.vocabulary = Vocabulary(head.folded, ledger.names())
        self.counts = np.zeros(len(self.vocabulary), np.int32)  # by id
        self.distinct_items = 0
        self.occurrences = 0
        self.shard_bytes = [0] * pool.size
        self.feeds: set[Feed] = set()
        self.lock = ReadWriteLock()
        self.is_dropped = False
        self._pool = pool

    @property
    def nbytes(self) -> int:
        return sum(self.shard_bytes) + self.vocabulary.nbytes

    @contextmanager
    def followed(self) -> Iterator[Feed]:
        feed = Feed()
        self.feeds.add(feed)
        try:
            yield feed
        finally:
            self.feeds.discard(feed)

    def apply(self, head: Head, steps: Iterable[Step], is_new: bool = False) -> None:
        """Moves to the revision that was just committed. Readers see all of it or none."""
        with self.lock.exclusive():
            changed: set[int] = set()
            for step in steps:
                self._count(step)
                for feed in list(self.feeds):
                    feed.push(Changes(step.added.rows, step.removed.rows))
                self._send(step, range(self._pool.size), is_new, changed)
            self.head = head
            self.distinct_items = int(np.count_nonzero(self.counts))

    def load(self) -> None:
        """Reads the dataset from the store, at a start."""
        self.apply(self.head, self._stored_steps(), is_new=True)
        self.free_unused(np.arange(len(self.vocabulary)))

    def rebuild(self, workers: Sequence[int]) -> None:
        """Gives new workers their shards from the store."""
        for step in self._stored_steps():
            self._send(step, workers, True, set())

    def free_unused(self, ids: AnyArray) -> None:
        """Frees those of these ids whose items don't occur."""
        known = ids < len(self.counts)
        unused = np.append(ids[~known], ids[known][self.counts[ids[known]] == 0])
        if len(unused):
            with self.lock.exclusive():
                self.vocabulary.release(np.unique(unused))

    def drop(self) -> None:
        with self.lock.exclusive():
            self.is_dropped = True
            self.wake_followers()
        self._pool.forget(self.head.uid)

    def wake_followers(self) -> None:
        for feed in list(self.feeds):
            feed.news.set()

    def _stored_steps(self) -> Iterator[Step]:
        nothing, previous = Records.empty(), None
        for records in self.ledger.scan():
            if previous is not None:
                yield Step(previous, nothing, more=True)
            previous = records
        yield Step(nothing if previous is None else previous, nothing)

    def _count(self, step: Step) -> None:
        added, removed = step.added.rows, step.removed.rows
        self.counts = with_room(self.counts, len(self.vocabulary))[: len(self.vocabulary.names)]
        if added.items.max(initial=-1) >= len(self.counts):
            raise ValueError("The store has a transaction with an item that has no name.")
        added.add_counts(self.counts)
        removed.add_counts(self.counts, -1)
        self.occurrences += len(added.items) - len(removed.items)

    def _send(self, step: Step, workers: Sequence[int], building: bool, changed: set[int]) -> None:
        """`changed` gathers the workers that a write has reached. Each must get its last step."""
        pool, requests = self._pool, {}
        adding, removing = (shard_of(part.rows, pool.size) for part in step[:2])
        for worker in workers:
            added, removed = (
                step.added.take(adding == worker),
                step.removed.serials[removing == worker],
            )
            if building or added.n or len(removed) or (worker in changed and not step.more):
                entries = Entries(
                    added.rows, added.serials, added.times + added.has_id * _AFTER_EVERY_TIME
                )
                requests[worker] = Apply(self.head.uid, entries, removed, step.more, building)
        changed.update(requests)
        try:
            for worker, nbytes in zip(requests, pool.ask(requests), strict=True):
                self.shard_bytes[worker] = nbytes
        except UnavailableError:
            pass  # the write is in the store, and the lost worker's successor will read it there
        except Exception:
            log.exception("a worker could not apply a write")
            pool.give_up_on(list(requests))
