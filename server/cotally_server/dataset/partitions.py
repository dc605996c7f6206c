"""A dataset's shards as the front process knows them: sending writes, and building them anew."""

import contextlib
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, Int64Array
from cotally_server.dataset.shards import Apply, Position, Retain, shard_of
from cotally_server.errors import (
    LimitExceededError,
    NoSpaceError,
    OverloadedError,
    ServiceError,
    UnavailableError,
    quoted,
)
from cotally_server.limits import SHARD_OCCURRENCES
from cotally_server.pool.pool import Pool
from cotally_server.pool.requests import Forget
from cotally_server.store.ledger import NO_SERIALS
from cotally_server.store.records import NO_IDS, NO_RECORDS, Records
from cotally_server.trees.shard import Entries

log = logging.getLogger(__name__)

_ATTEMPTS_TO_BUILD = 3


class Step(NamedTuple):
    """A write, or a bounded part of one. It may remove what it adds."""

    added: Records = NO_RECORDS
    added_to: AnyArray = NO_SERIALS  # the worker of each
    removed: Int64Array = NO_SERIALS
    removed_from: AnyArray = NO_SERIALS
    more: bool = False


def placement(records: Records, workers: int) -> tuple[AnyArray, Int64Array]:
    """The worker of each transaction, and the occurrences for each worker. An empty row is one."""
    homes = shard_of(records, workers)
    return homes, np.bincount(homes, np.maximum(records.rows.sizes, 1), workers).astype(np.int64)


class Partitions:
    """For the thread whose turn it is to write to the dataset."""

    def __init__(self, pool: Pool, name: str, key: str) -> None:
        self.nbytes = [0] * pool.size  # by worker
        self.old_bytes = 0  # what only the versions of old snapshots take
        self.missing: set[int] = set()  # the workers that may have missed a write
        self.refusal: ServiceError | None = None  # why their shards aren't being built
        self.has_old_versions = False
        self._pool, self._name, self._key = pool, name, key
        self._failures = 0

    def apply(
        self, steps: Iterable[Step], revision: int, readable: Sequence[tuple[int, ...]]
    ) -> tuple[int, ...]:
        """`readable` has the shards' revisions in the latest version, and then in the pinned ones.

        Returns those in the new version.
        """
        workers = range(self._pool.size)
        positions: list[Position | None] = [(each, 0) for each in readable[0]]
        positions = positions or [None] * len(workers)
        for number, step in enumerate(steps, 1):
            reaches = [(revision, number * step.more)] * len(workers)
            self.missing.update(
                self._send(step, workers, positions, reaches, readable, self.missing)
            )
        self.has_old_versions = True
        return tuple(position[0] for position in positions if position)

    def build(
        self,
        stored: Iterable[Records],
        revisions: Sequence[int],
        readable: Sequence[tuple[int, ...]] = (),
    ) -> Int64Array:
        """Gives the missing workers their shards. Returns the occurrences for each worker."""
        pool, errors, was_whole = self._pool, dict[int, Exception](), not self._pool.lost
        positions: list[Position | None] = [None] * pool.size
        total = np.zeros(pool.size, np.int64)
        for number, (records, more) in enumerate(_with_more(stored), 1):
            homes, occurrences = placement(records, pool.size)
            total += occurrences
            if total.max() <= SHARD_OCCURRENCES:
                step = Step(records._replace(ids=NO_IDS), homes, more=more)
                reaches = [(revision, number * more) for revision in revisions]
                errors |= self._send(step, self.missing, positions, reaches, readable, errors)
        if total.max() > SHARD_OCCURRENCES:
            self._give_up(
                LimitExceededError(
                    f"A worker may hold {SHARD_OCCURRENCES:,} item occurrences of a dataset, but "
                    f"one would have {total.max():,} of {quoted(self._name)}. Start the server "
                    "with more workers, or delete some of it by id, time or a window."
                )
            )
            return total
        self.missing = set(errors)
        if not errors:
            self._failures = 0
        elif was_whole and not any(isinstance(each, OverloadedError) for each in errors.values()):
            self._failures += 1
        if self._failures >= _ATTEMPTS_TO_BUILD:
            self._give_up(
                NoSpaceError(
                    f"The dataset {quoted(self._name)} doesn't fit in the workers' memory. Delete "
                    "some of it by id, time or a window, drop it, or restart with more memory."
                )
            )
        return total

    def try_again(self) -> None:
        """Once, now that the dataset is smaller."""
        if self.refusal:
            self.refusal, self._failures = None, _ATTEMPTS_TO_BUILD - 1

    def retain(self, readable: Sequence[tuple[int, ...]]) -> None:
        """Frees the versions that no snapshot has."""
        requests = {
            worker: Retain(self._key, {revisions[worker] for revisions in readable})
            for worker in range(self._pool.size)
            if worker not in self.missing
        }
        with contextlib.suppress(UnavailableError):  # a lost worker holds nothing
            self.old_bytes = sum(self._pool.ask(requests.items()))
        self.has_old_versions = len(set(readable)) > 1

    def _give_up(self, refusal: ServiceError) -> None:
        log.error("a dataset can't be served", extra={"cause": str(refusal)})
        self.refusal = refusal
        self.free()

    def free(self) -> None:
        self.missing = set(range(self._pool.size))
        self.nbytes, self.old_bytes = [0] * self._pool.size, 0
        with contextlib.suppress(ServiceError):
            self._pool.ask_all(Forget([self._key]))

    def _send(
        self,
        step: Step,
        workers: Iterable[int],
        positions: list[Position | None],
        reaches: Sequence[Position],
        readable: Sequence[tuple[int, ...]],
        failed: Collection[int],
    ) -> dict[int, Exception]:
        """Returns the new failures. A worker that a write has reached must get its last step."""
        calls, errors = {}, {}
        for worker in workers:
            added, follows = step.added.take(step.added_to == worker), positions[worker]
            removed = step.removed[step.removed_from == worker]
            if added.n or len(removed) or not follows or (follows[1] and not step.more):
                positions[worker] = reaches[worker]
                if worker not in failed:
                    pinned = {revisions[worker] for revisions in readable if revisions}
                    entries = Entries(*added[:5])
                    apply = Apply(
                        self._key, worker, follows, reaches[worker], entries, removed, pinned
                    )
                    calls[worker] = self._pool.start(worker, apply)
        for worker, call in calls.items():
            if isinstance(reply := call.finish(), Exception):
                errors[worker] = reply
                if not isinstance(reply, UnavailableError):
                    log.error("a worker could not apply a write", exc_info=reply)
            else:
                self.nbytes[worker] = reply
        return errors


def _with_more(pieces: Iterable[Records]) -> Iterator[tuple[Records, bool]]:
    """At least one piece, each with whether another follows."""
    previous = None
    for records in pieces:
        if previous is not None:
            yield previous, True
        previous = records
    yield previous or NO_RECORDS, False
