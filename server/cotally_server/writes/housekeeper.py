"""The work that no caller waits for: expiry, purging, replacing workers, following other servers.

A round looks only at the datasets that were written to or are due, so idle ones cost nothing.
"""

import contextlib
import heapq
import logging
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.replica import Replica
from cotally_server.dataset.state import Dataset
from cotally_server.errors import (
    DamagedError,
    DatasetNotFoundError,
    DiskFullError,
    NoSpaceError,
    OverloadedError,
    ServiceError,
    UnavailableError,
    quoted,
)
from cotally_server.pool.requests import Ping
from cotally_server.writes.commit import now
from cotally_server.writes.kinds import Expire, Write

log = logging.getLogger(__name__)

REQUEST_ID_SECONDS = 3600

_SECONDS_BETWEEN_ROUNDS = 0.2
_SECONDS_BETWEEN_LOOKS = 0.05  # at what other servers have written
_SECONDS_BETWEEN_SWEEPS_OF_LOADS, _SECONDS_FOR_AN_IDLE_LOAD = 5, 600
_SECONDS_AFTER_A_FAULT = 5
_SECONDS_TO_FINISH = 5
_THREADS = 16  # most of which wait for a turn, if they are needed at all
_REMOVALS_FOR_NEXT_ROUND = 2**12


class Housekeeper:
    def __init__(
        self,
        catalog: Catalog,
        write: Callable[[Write], object],
        on_rebuild: Callable[[], None],
    ) -> None:
        self.rebuilds = 0
        self._catalog, self._turns = catalog, catalog.turns
        self._write, self._on_rebuild = write, on_rebuild
        self._store, self._pool, _, _ = catalog.resources
        self._lock = threading.Lock()
        self._running: dict[Hashable, threading.Event] = {}  # each is set when its job ends
        self._due: dict[str, int] = {}  # by name: no later than its next expiry
        self._calendar: list[tuple[int, str]] = []  # a heap of the same, and of outdated entries
        self._next_sweep_of_loads = 0.0
        self._stopping, self._deadline = threading.Event(), float("inf")
        self._threads = ThreadPoolExecutor(_THREADS, "housekeeper")
        self._loops = [threading.Thread(target=self._run, name="housekeeper", daemon=True)]
        if isinstance(catalog, Replica):
            self._loops.append(threading.Thread(target=self._follow, args=[catalog], daemon=True))
        for loop in self._loops:
            loop.start()

    def make_room(self) -> None:
        """Tidies now, and gives the disk back what that frees."""
        for _ in range(2):  # a job that had begun may have missed the latest write
            for done in self._start_tidying():
                done.wait()
        with contextlib.suppress(ServiceError):
            self._store.regain_room()

    def close(self) -> None:
        """Spends a few more seconds on erasing what was deleted. The next start does the rest."""
        self._deadline = time.monotonic() + _SECONDS_TO_FINISH
        self._stopping.set()
        for loop in self._loops:
            loop.join()
        self._start_tidying()
        self._threads.shutdown()

    def _run(self) -> None:
        while not self._stopping.wait(_SECONDS_BETWEEN_ROUNDS):
            if not self._pool.whole.is_set():
                self._start("workers", self._rebuild_workers)
            for name in self._take_due():
                self._threads.submit(self._guarded, partial(self._expire, name))
            self._start_tidying()
            self._start("store", self._tidy_store)

    def _follow(self, replica: Replica) -> None:
        """Reads catch up by themselves. This is for watches, and so that reads seldom need to."""

        def look() -> None:
            for name in replica.behind():
                self._start(("follow", name), partial(replica.follow, name))

        while not self._stopping.wait(_SECONDS_BETWEEN_LOOKS):
            self._guarded(look)

    def _check_time(self) -> None:
        if self._stopping.is_set():
            raise UnavailableError("The server is stopping.")

    def _start_tidying(self) -> list[threading.Event]:
        for dataset in list(self._catalog.untidy):
            self._start(dataset, partial(self._tidy, dataset))
        with self._lock:
            return [done for key, done in self._running.items() if isinstance(key, Dataset)]

    def _start(self, key: Hashable, job: Callable[[], None]) -> None:
        """Unless it is running."""

        def run() -> None:
            self._guarded(job)
            with self._lock:
                self._running.pop(key).set()

        with self._lock:
            if key not in self._running:
                self._threads.submit(run)
                self._running[key] = threading.Event()

    def _guarded(self, job: Callable[[], None]) -> None:
        try:
            job()
        except (DiskFullError, OverloadedError, UnavailableError):
            pass  # the next round will do
        except Exception:
            log.exception("housekeeping failed")
            self._stopping.wait(_SECONDS_AFTER_A_FAULT)

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _tidy(self, dataset: Dataset) -> None:
        is_tidy = False
        self._catalog.untidy.discard(dataset)
        try:
            while self._has_time() and self._tidy_some(dataset):
                pass
            is_tidy = dataset.is_tidy
        finally:
            if not is_tidy:
                self._catalog.untidy.add(dataset)

    def _tidy_some(self, dataset: Dataset) -> bool:
        """In one short turn. Says whether much is left."""
        if dataset.is_dropped:
            return dataset.sweep()
        name = dataset.head.name
        with self._turns.of(name):
            if not (dataset.is_dropped or dataset.damage or self._stopping.is_set()):
                dataset.tidy_memory()
                self._schedule(dataset)
            if dataset.damage or not dataset.has_untidy_store:
                return False
        with self._catalog.writing(name, self._check_time) as session:
            if dataset.is_dropped or dataset.damage:
                return dataset.is_dropped
            try:
                dataset.tidy_store(session)
            except DamagedError as error:
                dataset.mark_damaged(error)
                return False
            return dataset.ledger.removed > _REMOVALS_FOR_NEXT_ROUND

    def _schedule(self, dataset: Dataset) -> None:
        name, age = dataset.head.name, dataset.head.max_age
        dataset.ledger.join(self._store.session(name), None)
        if not age or (earliest := dataset.ledger.earliest_time()) is None:
            dataset.overdue = None
            return
        with self._lock:
            if name not in self._due or earliest + age < self._due[name]:
                self._due[name] = earliest + age
                heapq.heappush(self._calendar, (earliest + age, name))

    def _take_due(self) -> list[str]:
        names, moment = [], now()
        with self._lock:
            while self._calendar and self._calendar[0][0] < moment:
                due, name = heapq.heappop(self._calendar)
                if self._due.get(name) == due:
                    del self._due[name]
                    names.append(name)
        return names

    def _expire(self, name: str) -> None:
        if not (dataset := self._catalog.by_name.get(name)):
            return
        try:
            self._write(Expire(dataset=name))
            dataset.overdue = None
        except DatasetNotFoundError:
            pass
        except DamagedError as error:
            with self._turns.of(name):
                dataset.mark_damaged(error)
        except DiskFullError:
            if not dataset.overdue:
                log.error("a window can't expire, since the disk is full")
            dataset.overdue = NoSpaceError(
                f"The server's disk is so full that {quoted(name)} can't expire what is past its "
                "window, so its answers would be wrong. Free some room on that disk."
            )
        finally:
            self._catalog.untidy.add(dataset)  # which puts it in the calendar again

    def _is_purging(self) -> bool:
        """Then shrinking the store waits, or a small write would queue behind the steps of both."""
        with self._lock:
            datasets = [key for key in self._running if isinstance(key, Dataset)]
        return any(each.ledger.removed > _REMOVALS_FOR_NEXT_ROUND for each in datasets)

    def _tidy_store(self) -> None:
        self._store.tidy(lambda: not (self._stopping.is_set() or self._is_purging()))
        self._store.forget_replies(now() - REQUEST_ID_SECONDS * 10**6)
        if time.monotonic() > self._next_sweep_of_loads:
            self._next_sweep_of_loads = time.monotonic() + _SECONDS_BETWEEN_SWEEPS_OF_LOADS
            self._store.staged.forget_idle(_SECONDS_FOR_AN_IDLE_LOAD)

    def _rebuild_workers(self) -> None:
        pool = self._pool
        workers = pool.replace_lost()
        log.warning("rebuilding lost workers from the store", extra={"workers": workers})
        self.rebuilds += len(workers)
        self._on_rebuild()
        # One that is lost again is due another round. The rest still need their shards in this one.
        with contextlib.suppress(ServiceError):
            pool.ask((worker, Ping()) for worker in workers)
        # A dataset that is being made has a turn before it is in the catalog.
        for name in dict.fromkeys([*self._turns.busy(), *self._catalog.by_name.copy()][::-1]):
            with self._turns.of(name):
                if dataset := self._catalog.by_name.get(name):
                    dataset.partitions.missing.update(workers)
                    self._catalog.untidy.add(dataset)
                    if not self._stopping.is_set():
                        self._guarded(dataset.tidy_memory)
        pool.mark_rebuilt()
