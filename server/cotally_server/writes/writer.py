"""The one thread that writes to the store. The writes that wait for it share a commit."""

import contextlib
import logging
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from cotally_server.dataset.state import Dataset, Resources
from cotally_server.errors import NoSpaceError, UnavailableError
from cotally_server.pool.requests import Ping
from cotally_server.writes.commit import Commit, Receipt, now
from cotally_server.writes.kinds import Expire, Write

log = logging.getLogger(__name__)

REQUEST_ID_SECONDS = 3600

_SECONDS_BETWEEN_ROUNDS = 0.2

_Job = tuple[Write, Future[Receipt]]


class Writer:
    """Between commits it expires windows, tidies the store and rebuilds lost workers."""

    def __init__(
        self, datasets: dict[str, Dataset], resources: Resources, on_rebuild: Callable[[], None]
    ) -> None:
        self._datasets, self._resources, self._on_rebuild = datasets, resources, on_rebuild
        self._queue: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._is_closed = False
        self.commits = self.rebuilds = 0
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def write(self, write: Write) -> Receipt:
        self._resources.pool.wait_until_whole(write.cancel)
        future: Future[Receipt] = Future()
        with self._lock:
            if self._is_closed:
                raise UnavailableError("The server is stopping.")
            self._queue.put((write, future))
        return future.result()

    def close(self) -> None:
        """Finishes the writes that are waiting."""
        with self._lock:
            self._is_closed = True
            self._queue.put(None)
        self._thread.join()

    def _run(self) -> None:
        try:
            next_round = 0.0
            while True:
                jobs = self._waiting_jobs()
                if not self._resources.pool.whole.is_set():
                    self._rebuild()
                self._commit([job for job in jobs if job])
                if time.monotonic() > next_round or None in jobs:
                    self._keep_house()
                    next_round = time.monotonic() + _SECONDS_BETWEEN_ROUNDS
                if None in jobs:
                    return
        except BaseException:
            # The store is right and the memory may not be, so only a restart is safe.
            log.critical("the writer failed", exc_info=True)
            os._exit(70)

    def _waiting_jobs(self) -> list[_Job | None]:
        jobs = []
        with contextlib.suppress(queue.Empty):
            jobs.append(self._queue.get(timeout=_SECONDS_BETWEEN_ROUNDS))
            while not self._queue.empty():
                jobs.append(self._queue.get())
        return jobs

    def _commit(self, jobs: list[_Job]) -> None:
        while jobs:
            size, touched = 0, set()
            for write, _ in jobs:
                if write.asks_shards and write.dataset in touched:
                    break
                size += 1
                touched.add(write.dataset)
            group, jobs = jobs[:size], jobs[size:]
            outcomes = Commit(self._datasets, self._resources).run([write for write, _ in group])
            self.commits += 1
            for (_, future), outcome in zip(group, outcomes, strict=True):
                if isinstance(outcome, Exception):
                    future.set_exception(outcome)
                else:
                    future.set_result(outcome)

    def _rebuild(self) -> None:
        pool = self._resources.pool
        workers = pool.replace_lost()
        log.warning("rebuilding lost workers from the store", extra={"workers": workers})
        self.rebuilds += len(workers)
        self._on_rebuild()
        # One that is lost again is due another round. The rest still need their shards in this one.
        with contextlib.suppress(UnavailableError):
            pool.ask({worker: Ping() for worker in workers})
        for dataset in self._datasets.values():
            dataset.rebuild(workers)
        pool.mark_rebuilt()

    def _keep_house(self) -> None:
        store, datasets = self._resources.store, list(self._datasets.values())
        with contextlib.suppress(NoSpaceError, sqlite3.OperationalError):  # the next round will do
            store.purge()
        if aging := [dataset.head.name for dataset in datasets if dataset.head.max_age]:
            Commit(self._datasets, self._resources).run([Expire(dataset=name) for name in aging])
        for dataset in datasets:
            dataset.free_unused_names()
            self._resources.budget.hold(dataset.head.uid, dataset.nbytes)
        unsaved = datasets
        with contextlib.suppress(NoSpaceError, sqlite3.OperationalError):
            with store.transaction():
                store.forget_replies(now() - REQUEST_ID_SECONDS * 10**6)
                for dataset in unsaved:
                    dataset.save_names()
            for dataset in unsaved:
                dataset.mark_names_saved()
            store.shrink()
