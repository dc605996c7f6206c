"""Watch: a result, and then what each revision changes in it.

A watcher works only when its reader is ready for more. Meanwhile its feed gathers the writes, so a
slow reader gets one update for many.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.dataset import Dataset
from cotally_server.dataset.feed import Changes, Feed
from cotally_server.dataset.mine import Mine, Mining, every_result, find_itemsets
from cotally_server.dataset.queries import Asked, Query
from cotally_server.dataset.search import OpenSearch
from cotally_server.dataset.values import Answer, Names, State
from cotally_server.dataset.view import not_found
from cotally_server.errors import LimitExceededError, UnavailableError
from cotally_server.mining.database import Kind
from cotally_server.mining.frequent import FindItemsets
from cotally_server.mining.live import LiveItemsets, Standing, with_margin
from cotally_server.mining.task import TooManyResultsError
from cotally_server.mining.verdicts import Evidence
from cotally_server.mining.work import Search
from cotally_server.trees.query_tree import EVERY_SUBSET, Batch
from cotally_server.trees.shard import Scope


class Change(Enum):
    ENTERED = auto()
    LEFT = auto()
    CHANGED = auto()


class Update(NamedTuple):
    state: State
    parts: dict[Change, Answer]
    unknown: Names
    truncated: bool = False


def watch(catalog: Catalog, name: str, result: Mining | Query, cancel: Cancel) -> Iterator[Update]:
    dataset = catalog.get(name)
    with dataset.followed() as feed, cancel.calling(feed.news.set), ExitStack() as cleanup:
        source, key, revision = (
            _Source(catalog, dataset, feed, cancel),
            catalog.pool.new_key(),
            None,
        )
        watched = (
            _Itemsets(source, result) if isinstance(result, Mining) else _Verdicts(source, result)
        )
        cleanup.callback(catalog.budget.hold, key, 0)
        while True:
            latest = watched.update()
            catalog.budget.hold(key, watched.nbytes)
            if latest.state.revision != revision:
                yield latest
            revision = latest.state.revision
            if not (cancel or dataset.is_dropped or catalog.is_stopping):
                feed.news.wait()
            cancel.check()
            if dataset.is_dropped:
                raise not_found(name)
            if catalog.is_stopping:
                raise UnavailableError("The server is stopping.")


class _Source(NamedTuple):
    catalog: Catalog
    dataset: Dataset
    feed: Feed
    cancel: Cancel


def _within(changes: Changes, scope: Scope) -> Changes:
    return Changes(*(rows.take(scope.admits(rows)) for rows in changes)) if any(scope) else changes


class _Verdicts:
    def __init__(self, source: _Source, query: Query) -> None:
        self._source, self._query = source, query
        self._basis: tuple[bytes, Scope] | None = None  # the ids that the standing batch stands on
        self._reported: Table | None = None

    @property
    def nbytes(self) -> int:
        return self._standing.nbytes

    def update(self) -> Update:
        (catalog, dataset, feed, cancel), query = self._source, self._query
        with catalog.view(dataset, query.scope, cancel) as view:
            asked, changes = Asked.of(query, view, catalog), feed.drain()
            basis = asked.listed.items.tobytes(), view.scope
            if changes and basis == self._basis:
                asked = asked._replace(itemsets=self._standing.batch.itemsets)
            else:
                batch = Batch.of(asked.itemsets, 0 if query.counts_only else EVERY_SUBSET)
                with catalog.budget.reserve(asked.bytes_to_count):
                    self._standing: Standing = Standing(batch, view.count(batch))
                self._basis, changes = basis, None
            standard = None if query.counts_only else asked.standard(query, view)
        if changes:
            self._standing.update(*_within(changes, view.scope), cancel)
        evidence = Evidence.of(self._standing.batch, self._standing.vector)
        table = (
            asked.verdicts(evidence, standard, catalog, cancel)
            if standard
            else Table(count=evidence.counts)
        )
        table["index"] = np.arange(table.n)

        before, self._reported = self._reported, table
        if before is not None:
            differs = [~np.isclose(table[key], before[key], 0, 0, equal_nan=True) for key in table]
            table = table.take(np.any(differs, axis=0))
        answer = Answer(view.state, table, np.zeros(0, object))
        change = Change.ENTERED if before is None else Change.CHANGED
        return Update(view.state, {change: answer}, view.unknown)


class _Result(NamedTuple):
    """The frequent itemsets at one revision."""

    itemsets: RowBag  # sorted ids. It may hold others too, and gain more later.
    counts: Int32Array  # 0 for those others
    mine: Mine
    truncated: bool = False


class _Itemsets:
    def __init__(self, source: _Source, mining: Mining) -> None:
        self._source, self._mining = source, mining
        self._live: LiveItemsets | None = None
        self._reported: _Result | None = None

    @property
    def nbytes(self) -> int:
        held = self._live or (self._reported and self._reported.itemsets)
        return held.nbytes if held else 0

    def update(self) -> Update:
        most = self._source.catalog.limits.max_results
        try:
            if self._mining.kind is Kind.ALL and self._mining.limit is None:
                result = self._follow() or self._start_with_margin()
            else:
                result = self._mine_again()
            if np.count_nonzero(result.counts) > most:
                raise TooManyResultsError
        except TooManyResultsError:
            raise LimitExceededError(
                f"The watched result has grown past {most:,} itemsets (max_results), as a fraction "
                "of a nearly empty dataset can. Add a min_count floor, or set max_size."
            ) from None
        parts = _difference(self._reported, result)
        self._reported = result
        return Update(result.mine.state, parts, result.mine.unknown, result.truncated)

    def _follow(self) -> _Result | None:
        """From the rows written since the last update, if they are enough."""
        (catalog, dataset, feed, cancel), live = self._source, self._live
        if not live or not self._reported:
            return None
        with catalog.view(dataset, self._mining.scope, cancel) as view:
            mine, changes = Mine(view, self._mining), feed.drain()
        if not changes or mine.basis != self._reported.mine.basis:
            return None
        scope = mine.searched_scope
        if not live.update(*_within(changes, scope), len(mine.mis), cancel):
            return None
        newcomers = live.newcomers(mine.census, mine.mis, mine.constraints, cancel)
        if newcomers is None:
            return None
        if newcomers.n:
            batch = Batch.of(newcomers.ordered_by(mine.census.counts))
            with catalog.view(dataset, self._mining.scope, cancel) as later:
                standing, since = Standing(batch, later.count(batch)), feed.peek()
            if not since or later.scope != view.scope:
                return None
            since = _within(since, scope)
            standing.update(since.removed, since.added, cancel)  # back to the revision in hand
            live.track(standing)
        return _frequent(live, mine)

    def _start_with_margin(self) -> _Result:
        try:
            return self._start(with_margin)
        except TooManyResultsError:
            return self._start(lambda mis: mis)

    def _start(self, lowered: Callable[[Int32Array], Int32Array]) -> _Result:
        catalog, dataset, feed, cancel = self._source
        most, self._live = catalog.limits.max_results, None
        with ExitStack() as cleanup:
            with catalog.view(dataset, self._mining.scope, cancel) as view:
                mine = Mine(view, self._mining)
                feed.drain()
                floors = lowered(mine.mis)
                search = mine.open(catalog, cleanup, floors)
            task = FindItemsets(Search.of(Kind.ALL, mine.constraints), most)
            tracked, counts = _gather(search, list(every_result(search, task, most)))
        standing = Standing(Batch.of(tracked.rows.ordered_by(mine.census.counts)), counts)
        ceilings = np.minimum(floors - 1, mine.census.counts)
        self._live = LiveItemsets(tracked, standing, ceilings, mine.state.transactions)
        return _frequent(self._live, mine)

    def _mine_again(self) -> _Result:
        catalog, dataset, feed, cancel = self._source
        with catalog.view(dataset, self._mining.scope, cancel):
            feed.drain()
        found = list(find_itemsets(catalog, dataset, self._mining, cancel))
        mine, search, _, truncated = found[0]
        return _Result(*_gather(search, [table for _, _, table, _ in found]), mine, truncated)


def _gather(search: OpenSearch, tables: list[Table]) -> tuple[RowBag, Int32Array]:
    table, bag = Table.concatenate(tables), RowBag()
    if not table.n:
        return bag, np.zeros(0, np.int32)
    bag.add(table["items"].take(slice(None)).relabel(search.ranking.items))
    return bag, table["count"].astype(np.int32)


def _frequent(live: LiveItemsets, mine: Mine) -> _Result:
    counts = live.counts
    counts *= counts >= live.tracked.rows.least(mine.mis)
    return _Result(live.tracked, counts, mine)


def _difference(old: _Result | None, new: _Result) -> dict[Change, Answer]:
    def answer(result: _Result, chosen: AnyArray) -> Answer:
        table = Table(items=result.itemsets.rows.take(chosen), count=result.counts[chosen])
        return Answer(new.mine.state, table, result.mine.census.names)

    if old is None:
        return {Change.ENTERED: answer(new, new.counts > 0)}
    was = np.flatnonzero(old.counts)
    now = was if new.itemsets is old.itemsets else new.itemsets.find(old.itemsets.rows.take(was))
    if old.mine.census.names is not new.mine.census.names:  # an id may have gone to another name
        rows: Rows = old.itemsets.rows.take(was)
        renamed = old.mine.census.names[rows.items] != new.mine.census.names[rows.items]
        now = np.where(rows.sum(renamed) > 0, -1, now)
    stays = np.append(new.counts, 0)[now] > 0
    before = np.zeros_like(new.counts)
    before[now[stays]] = old.counts[was[stays]]
    return {
        Change.LEFT: answer(old, was[~stays]),
        Change.ENTERED: answer(new, (new.counts > 0) & (before == 0)),
        Change.CHANGED: answer(new, (before > 0) & (before != new.counts)),
    }
