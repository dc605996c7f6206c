"""Watch: a result, and then what each revision changes in it.

A watcher works only when its reader is ready for more. Meanwhile its feed gathers the writes, so a
slow reader gets one update for many.
"""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from enum import Enum, auto
from threading import Event
from typing import NamedTuple, Protocol

from cotally_server.arrays.cancel import Cancel
from cotally_server.dataset.feed import Changes, Feed
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.state import Dataset
from cotally_server.dataset.values import Answer, Names, State
from cotally_server.errors import UnavailableError, not_found


class Change(Enum):
    ENTERED = auto()
    LEFT = auto()
    CHANGED = auto()


class Update(NamedTuple):
    state: State
    parts: dict[Change, Answer]
    unknown: Names
    truncated: bool = False


class Watched(Protocol):
    @property
    def nbytes(self) -> int: ...

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        """`changes` are the rows written since the last update, unless they were too many."""
        ...


def watch(dataset: Dataset, watched: Watched, stopping: Event, cancel: Cancel) -> Iterator[Update]:
    _, pool, _, budget = dataset.resources
    with (
        closing(Feed(dataset.change_log)) as feed,
        cancel.calling(feed.news.set),
        ExitStack() as cleanup,
    ):
        key, revision = pool.new_key(), None
        cleanup.callback(budget.hold, key, 0)
        while True:
            with Snapshot(dataset, cancel) as snapshot:
                latest = watched.update(snapshot, feed.drain(snapshot))
            budget.hold(key, watched.nbytes)
            if latest.state.revision != revision:
                yield latest
            revision = latest.state.revision
            if not (cancel or dataset.is_dropped or stopping.is_set()):
                feed.news.wait()
            cancel.check()
            if dataset.is_dropped:
                raise not_found(dataset.head.name)
            if stopping.is_set():
                raise UnavailableError("The server is stopping.")
