"""Watch: a result, and then what each revision changes in it.

A watcher works only when its reader is ready for more. Meanwhile its feed gathers the writes, so a
slow reader gets one update for many.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from enum import Enum, auto
from threading import Event
from typing import NamedTuple, Protocol

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import BoolArray
from cotally_server.dataset.feed import Changes, Feed
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset
from cotally_server.dataset.values import Answer, Groups, Names, State
from cotally_server.errors import UnavailableError, not_found

_RESTS_FOR_A_SEARCH = 4  # so that a watch that searches again keeps the workers mostly free
_SECONDS_BETWEEN_CHECKS = 0.1


class Change(Enum):
    ENTERED = auto()
    LEFT = auto()
    CHANGED = auto()


class Update(NamedTuple):
    state: State
    parts: dict[Change, Answer]
    unknown: Names
    truncated: bool = False
    groups: Groups | None = None


class Watched(Protocol):
    @property
    def nbytes(self) -> int: ...

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        """`changes` are the rows written since the last update, unless they were too many."""
        ...


def differing(table: Table, before: Table) -> BoolArray:
    """Which rows have another number or flag than they had."""
    numbers = (name for name, column in table.items() if isinstance(column, np.ndarray))
    same = [np.isclose(table[name], before[name], 0, 0, equal_nan=True) for name in numbers]
    differs: BoolArray = ~np.all(same, axis=0)
    return differs


class Pace(NamedTuple):
    """In seconds."""

    least_pause: float = 0  # between updates
    slide: float | None = None  # the longest pause, if a scope moves with the clock


def watch(
    dataset: Dataset, watched: Watched, pace: Pace, stopping: Event, cancel: Cancel
) -> Iterator[Update]:
    _, pool, _, budget = dataset.resources
    with (
        closing(Feed(dataset.change_log)) as feed,
        cancel.calling(feed.news.set),
        ExitStack() as cleanup,
    ):
        key, state = pool.new_key(), None
        cleanup.callback(budget.hold, key, 0)
        while True:
            with Snapshot(dataset, cancel) as snapshot:
                snapshot.is_later_look, start = state is not None, time.monotonic()
                latest = watched.update(snapshot, feed.drain(snapshot))
            budget.hold(key, watched.nbytes)
            seconds = time.monotonic() - start
            if latest.state != state or any(part.table.n for part in latest.parts.values()):
                yield latest
            state, rest = latest.state, _RESTS_FOR_A_SEARCH * seconds
            resume = start + max(pace.least_pause, rest) * bool(pace.least_pause)
            while not (cancel or dataset.is_dropped or stopping.is_set()):
                if (left := resume - time.monotonic()) <= 0:
                    feed.news.wait(
                        pace.slide and max(start + max(pace.slide, rest) - time.monotonic(), 0)
                    )
                    break
                time.sleep(min(left, _SECONDS_BETWEEN_CHECKS))
            cancel.check()
            if dataset.is_dropped:
                raise not_found(dataset.head.name)
            if stopping.is_set():
                raise UnavailableError("The server is stopping.")
            if not dataset.resources.store.is_in_touch:
                raise UnavailableError("The server can't reach its database.")
