"""Calls the workers, and keeps track of which are lost."""

import contextlib
import itertools
import logging
import select
import threading
import time
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Generic, TypeVar

from cotally_server.arrays.cancel import Cancel
from cotally_server.errors import OverloadedError, UnavailableError, is_out_of_files
from cotally_server.pool.lanes import Frames, Lane, Lanes, decode, encode
from cotally_server.pool.requests import After, Forget, Ping, Request, worker_lost
from cotally_server.pool.runner import Process, Runner

log = logging.getLogger(__name__)

_Reply = TypeVar("_Reply")

_SECONDS_TO_WAIT_FOR_A_REBUILD = 10
_SECONDS_BETWEEN_CHECKS = 0.1


class Call(Generic[_Reply]):
    """A request that one worker has been sent. It must be finished, whatever else fails."""

    def __init__(self, pool: "Pool", worker: Lanes, request: Frames, background: bool) -> None:
        self._pool, self._worker, self._background = pool, worker, background
        self._number = next(pool.numbers)
        self.lane: Lane | None = None  # None if it can't be answered
        self._refusal: Exception | None = None
        if worker not in pool.lost:
            try:
                self.lane = worker.take(background)
                self.lane.send(self._number, request)
            except OverloadedError as error:
                self._refusal = error
            except OSError:
                self._give_up()

    def cancel(self) -> None:
        self._worker.process.cancel(self._number)

    def finish(self) -> _Reply | Exception:
        if self.lane:
            try:
                _, frames = self.lane.receive()
            except OSError:
                self._give_up()
            else:
                self._worker.give_back(self.lane, self._background)
                reply: _Reply | Exception = decode(frames)
                return reply
        return self._refusal or worker_lost()

    def _give_up(self) -> None:
        if self.lane:
            self.lane.close()
        self.lane = None
        self._pool.mark_lost(self._worker)


def answered(calls: Collection[Call[_Reply]]) -> list[Call[_Reply]]:
    """Waits until some can be finished, and returns those."""
    if lost := [call for call in calls if not call.lane]:
        return lost
    by_file, poll = {call.lane.fileno(): call for call in calls if call.lane}, select.poll()
    for file in by_file:
        poll.register(file, select.POLLIN)
    return [by_file[file] for file, _ in poll.poll()]


def cancel_all(calls: Iterable[Call[_Reply]]) -> None:
    for call in list(calls):
        call.cancel()


class Pool:
    def __init__(self, runner: Runner, processes: Sequence[Process]) -> None:
        self.size = len(processes)
        self.numbers = itertools.count()  # for calls, and for what the workers and the budget hold
        self.lost: set[Lanes] = set()
        self.whole = threading.Event()  # every worker is alive and holds its shards
        self._runner = runner
        self._workers = list(map(Lanes, processes))
        self._lock = threading.Lock()
        self._unwanted: list[str] = []
        self._closed = threading.Event()
        # Any other thread may be waiting for the very worker that has stopped.
        threading.Thread(target=self._watch_over, name="pulses", daemon=True).start()

    def new_key(self) -> str:
        return str(next(self.numbers))

    def first_on_each_machine(self) -> list[int]:
        """By worker, the first of those on its machine."""
        machines = [worker.process.machine for worker in self._workers]
        return list(map(machines.index, machines))

    def start(self, worker: int, request: Request[_Reply]) -> Call[_Reply]:
        return Call(self, self._workers[worker], encode(request), request.background)

    def ask_all(self, request: Request[_Reply], cancel: Cancel | None = None) -> list[_Reply]:
        frames = encode(request)
        return _finish_all(
            [Call(self, w, frames, request.background) for w in self._workers], cancel
        )

    def ask(
        self, requests: Iterable[tuple[int, Request[_Reply]]], cancel: Cancel | None = None
    ) -> list[_Reply]:
        """Runs a request on each of some workers at once. If any fails, none of it is returned."""
        return _finish_all([self.start(*each) for each in requests], cancel)

    def forget(self, key: str) -> None:
        """The workers hear of it at the next `tidy`, so that no reply waits for that."""
        with self._lock:
            self._unwanted.append(key)

    def tidying(self) -> Forget:
        """For the caller to send to every worker."""
        with self._lock:
            keys, self._unwanted = self._unwanted, []
        return Forget(keys)

    def tidy(self) -> None:
        if (request := self.tidying()).keys:
            with contextlib.suppress(UnavailableError):  # a lost worker has forgotten already
                self.ask_all(request)

    def wait_until_whole(self, cancel: Cancel) -> None:
        for _ in range(_SECONDS_TO_WAIT_FOR_A_REBUILD * 10):
            if self.whole.is_set() or self.whole.wait(0.1):
                return
            cancel.check()
        raise UnavailableError("The workers are still being rebuilt from the store. Try again.")

    def check_pulses(self) -> None:
        for worker in self._workers:
            if worker not in self.lost and not worker.process.is_alive():
                self.mark_lost(worker)

    def mark_lost(self, worker: Lanes) -> None:
        """It is killed at once, so that no call waits for it or hears from it."""
        with self._lock:
            if worker in self._workers:
                self.lost.add(worker)
                self.whole.clear()
        worker.process.kill()

    def replace_lost(self) -> list[int]:
        """Returns the workers that now need their shards built."""
        with self._lock:
            lost = [index for index, worker in enumerate(self._workers) if worker in self.lost]
        for index in lost:
            old = self._workers[index]
            old.stop()
            new = Lanes(self._spawn())
            with self._lock:  # until now it stays marked, since it may be alive with a wrong shard
                self._workers[index] = new
                self.lost.remove(old)
        return lost

    def mark_rebuilt(self) -> None:
        with self._lock:
            if not self.lost:
                self.whole.set()

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers:
            worker.stop()

    def _watch_over(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_CHECKS):
            self.check_pulses()
            for index, worker in enumerate(self._workers):
                if worker in self.lost:
                    continue
                if worker.silence.is_too_long(worker.process.signs_of_life()):
                    log.warning("a worker shows no sign of life", extra={"worker": index})
                    self.mark_lost(worker)

    def _spawn(self) -> Process:
        """With no file to spare, it frees what it can and waits."""
        while True:
            try:
                return self._runner.spawn()
            except OSError as error:
                if not is_out_of_files(error):
                    raise
            for worker in self._workers:
                worker.close_spare_lanes()
            time.sleep(_SECONDS_BETWEEN_CHECKS)


class Pipeline:
    """One job's calls. A deferred request goes with the worker's next, which saves a round trip."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._deferred: dict[int, list[Request[object]]] = {}

    def defer(self, worker: int, request: Request[object]) -> None:
        self._deferred.setdefault(worker, []).append(request)

    def flush(self, cancel: Cancel) -> None:
        deferred, self._deferred = self._deferred, {}
        requests = ((worker, After(each, Ping(), True)) for worker, each in deferred.items())
        self._pool.ask(requests, cancel)

    def start(self, worker: int, request: Request[_Reply]) -> Call[_Reply]:
        earlier = self._deferred.pop(worker, ())
        return self._pool.start(worker, After(earlier, request, request.background))


def _finish_all(calls: list[Call[_Reply]], cancel: Cancel | None) -> list[_Reply]:
    if cancel is None:
        outcomes = [call.finish() for call in calls]
    else:
        with cancel.calling(partial(cancel_all, calls)):
            outcomes = [call.finish() for call in calls]
        cancel.check()
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    return outcomes  # type: ignore[return-value]
