"""Writes run on their callers' threads. Those that wait for one dataset share a commit."""

import logging
import os
import threading
from collections.abc import Callable
from dataclasses import dataclass

from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.turns import Turns
from cotally_server.errors import DiskFullError, UnavailableError
from cotally_server.writes.commit import Commit, Receipt
from cotally_server.writes.housekeeper import Housekeeper
from cotally_server.writes.kinds import Write

log = logging.getLogger(__name__)


@dataclass
class _Job:
    write: Write
    outcome: Receipt | Exception | None = None


class Writer:
    def __init__(self, catalog: Catalog, on_rebuild: Callable[[], None]) -> None:
        self._catalog, self._resources = catalog, catalog.resources
        self._turns = Turns()  # to take the writes that wait, and ask the catalog for its turn
        self._lock = threading.Lock()
        self._waiting: dict[str, list[_Job]] = {}
        self._is_closed = False
        self._housekeeper = Housekeeper(catalog, self._write, on_rebuild)

    @property
    def commits(self) -> int:
        return self._resources.store.commits

    @property
    def rebuilds(self) -> int:
        return self._housekeeper.rebuilds

    def write(self, write: Write) -> Receipt:
        try:
            return self._write(write)
        except DiskFullError:
            self._housekeeper.make_room()  # what earlier writes deleted may not be freed yet
        return self._attempt(write)

    def close(self) -> None:
        """Finishes the writes that have begun."""
        self._is_closed = True
        for name in self._turns.busy():
            with self._turns.of(name):
                pass
        self._housekeeper.close()

    def _write(self, write: Write) -> Receipt:
        try:
            return self._attempt(write)
        except DiskFullError:
            if write.needs_room:
                raise
        self._resources.store.regain_room()  # in the room that the failure has released
        return self._attempt(write)

    def _attempt(self, write: Write) -> Receipt:
        self._resources.pool.wait_until_whole(write.cancel)
        job, name = _Job(write), write.dataset
        with self._lock:
            self._waiting.setdefault(name, []).append(job)
        with self._turns.of(name):
            if job.outcome is None:
                with self._lock:
                    jobs = self._waiting.pop(name)
                self._commit(jobs)
        assert job.outcome is not None
        if isinstance(job.outcome, Exception):
            raise job.outcome
        return job.outcome

    def _commit(self, jobs: list[_Job]) -> None:
        name = jobs[0].write.dataset

        def check() -> None:
            if self._is_closed:
                raise UnavailableError("The server is stopping.")
            if all(job.write.cancel for job in jobs):
                jobs[0].write.cancel.check()

        try:
            while jobs:
                check()
                size = next(
                    (n for n in range(1, len(jobs)) if jobs[n].write.asks_shards), len(jobs)
                )
                with self._catalog.writing(name, check) as session:
                    outcomes = _run_or_exit(Commit(self._catalog, name, session), jobs[:size])
                    for job, outcome in zip(jobs, outcomes, strict=False):
                        job.outcome = outcome
                    del jobs[: len(outcomes)]
        except Exception as error:
            for job in jobs:
                job.outcome = error


def _run_or_exit(commit: Commit, jobs: list[_Job]) -> list[Receipt | Exception]:
    try:
        return commit.run([job.write for job in jobs])
    except BaseException:
        # The store is right and the memory may not be, so only a restart is safe.
        log.critical("a write could not be applied", exc_info=True)
        os._exit(70)
