"""Frequent itemsets that a watch keeps live."""

from contextlib import ExitStack, closing, suppress
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import FrontCoded, Table
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.budget import Reservation
from cotally_server.dataset.feed import Changes
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import Answer
from cotally_server.dataset.view import View
from cotally_server.errors import LimitExceededError, NoSpaceError
from cotally_server.mining.frequent import FindItemsets
from cotally_server.mining.growth.work import Search
from cotally_server.mining.live import LiveItemsets, Standing, with_margin
from cotally_server.mining.ranking import Kind
from cotally_server.mining.task import TooManyResultsError
from cotally_server.reads.mine_itemsets import Mining, MiningPlan, every_result, find_itemsets
from cotally_server.reads.watch import Change, Update
from cotally_server.search.dynamic_mis import LiveCopies
from cotally_server.search.scheduler import Scheduler
from cotally_server.trees.query_tree import Batch

# At the height of a start: the rows in several orders, their Query-Tree, and the first update.
_BYTES_FOR_AN_OCCURRENCE, _BYTES_FOR_AN_ITEMSET = 20, 130
_BYTES_TO_UPDATE_AN_ITEMSET = 48


class _Result(NamedTuple):
    """The frequent itemsets at one revision."""

    itemsets: RowBag  # sorted ids. It may hold others too, and gain more later.
    counts: Int32Array  # 0 for those others
    plan: MiningPlan
    truncated: bool = False


class WatchedItemsets:
    def __init__(self, mining: Mining, copies: LiveCopies) -> None:
        self._mining, self._copies = mining, copies
        self._live: LiveItemsets | None = None
        self._reported: _Result | None = None
        self._update_bytes = 0

    @property
    def nbytes(self) -> int:
        held = self._live or (self._reported and self._reported.itemsets)
        return self._update_bytes + (held.nbytes if held else 0)

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        tracked = len(self._reported.counts) if self._reported else 0
        with Reservation(snapshot.budget, _BYTES_TO_UPDATE_AN_ITEMSET * tracked) as room:
            result = self._result(snapshot, changes, room)
            parts = _difference(self._reported, result)
        self._reported = result
        self._update_bytes = result.counts.nbytes + sum(p.table.nbytes for p in parts.values())
        return Update(result.plan.state, parts, result.plan.unknown, result.truncated)

    def _result(self, snapshot: Snapshot, changes: Changes | None, room: Reservation) -> _Result:
        mining, most = self._mining, snapshot.limits.max_results
        try:
            if mining.kind is Kind.ALL and mining.limit is None:
                view = View(snapshot, mining.scope)
                plan = MiningPlan.of(view, mining)
                result = (changes and self._follow(view, plan, changes)) or self._start(
                    view, plan, room
                )
            else:
                found = []
                for each in find_itemsets(snapshot, mining, self._copies):
                    room.resize(room.nbytes + _bytes_to_keep(each[2]))
                    found.append(each)
                plan, search, _, truncated = found[0]
                result = _Result(*_gather(search, [each[2] for each in found]), plan, truncated)
            if np.count_nonzero(result.counts) > most:
                raise TooManyResultsError
        except TooManyResultsError:
            raise LimitExceededError(
                f"The watched result has grown past {most:,} itemsets (max_results), as a fraction "
                "of a nearly empty dataset can. Add a min_count floor, or set max_size."
            ) from None
        return result

    def _follow(self, view: View, plan: MiningPlan, changes: Changes) -> _Result | None:
        """From the rows written since the last update, if they are enough."""
        live = self._live
        cancel = view.snapshot.cancel
        last = self._reported and self._reported.plan
        if not (live and last and (plan.constraints, plan.scope) == (last.constraints, last.scope)):
            return None
        # Only transactions with the required items can add to the count of a result.
        written = view.rows_written(changes, plan.constraints.required)
        if not written or not live.update(*written, len(plan.mis), cancel):
            return None
        newcomers = live.newcomers(plan.item_counts, plan.mis, plan.constraints, cancel)
        if newcomers is None:
            return None
        if newcomers.n:
            batch = Batch.of(newcomers.ordered_by(view.counts))
            live.track(Standing(batch, view.count(batch)))
        return _frequent(live, plan)

    def _start(self, view: View, plan: MiningPlan, room: Reservation) -> _Result:
        """Without a margin if need be, and then each write has it mine again."""
        before = room.nbytes
        with suppress(TooManyResultsError, NoSpaceError):
            return self._start_at(with_margin(plan.mis), view, plan, room)
        room.resize(before)
        return self._start_at(plan.mis, view, plan, room)

    def _start_at(
        self, floors: Int32Array, view: View, plan: MiningPlan, room: Reservation
    ) -> _Result:
        most, counts, self._live = view.snapshot.limits.max_results, plan.item_counts.counts, None
        with ExitStack() as cleanup:
            search = plan.schedule(view, self._copies, cleanup, floors)
            task = FindItemsets(Search.of(Kind.ALL, plan.constraints), most)
            tables = []
            for table in cleanup.enter_context(closing(every_result(search, task, most))):
                room.resize(room.nbytes + _bytes_to_keep(table))
                tables.append(table)
        tracked, vector = _gather(search, tables)
        standing = Standing(Batch.of(tracked.rows.ordered_by(counts)), vector)
        ceilings = np.minimum(floors - 1, counts)
        self._live = LiveItemsets(tracked, standing, ceilings, plan.state.transactions)
        return _frequent(self._live, plan)


def _bytes_to_keep(table: Table) -> int:
    if not table.n:
        return 0
    itemsets: Rows | FrontCoded = table["items"]
    occurrences = int(itemsets.sizes.sum(dtype=np.int64))
    return _BYTES_FOR_AN_OCCURRENCE * occurrences + _BYTES_FOR_AN_ITEMSET * table.n


def _gather(search: Scheduler, tables: list[Table]) -> tuple[RowBag, Int32Array]:
    table, bag = Table.concatenate(tables), RowBag()
    if not table.n:
        return bag, np.zeros(0, np.int32)
    bag.add(table["items"].take(slice(None)).relabel(search.ranking.items))
    return bag, table["count"].astype(np.int32)


def _frequent(live: LiveItemsets, plan: MiningPlan) -> _Result:
    counts = live.counts
    counts *= counts >= live.tracked.rows.least(plan.mis)
    return _Result(live.tracked, counts, plan)


def _difference(old: _Result | None, new: _Result) -> dict[Change, Answer]:
    def answer(result: _Result, chosen: AnyArray) -> Answer:
        table = Table(items=result.itemsets.rows.take(chosen), count=result.counts[chosen])
        return Answer(new.plan.state, table, result.plan.item_counts.names)

    if old is None:
        return {Change.ENTERED: answer(new, new.counts > 0)}
    was = np.flatnonzero(old.counts)
    now = was if new.itemsets is old.itemsets else new.itemsets.find(old.itemsets.rows.take(was))
    if (
        old.plan.item_counts.names is not new.plan.item_counts.names
    ):  # an id may have gone to another name
        rows: Rows = old.itemsets.rows.take(was)
        renamed = old.plan.item_counts.names[rows.items] != new.plan.item_counts.names[rows.items]
        now = np.where(rows.sum(renamed) > 0, -1, now)
    stays = np.append(new.counts, 0)[now] > 0
    before = np.zeros_like(new.counts)
    before[now[stays]] = old.counts[was[stays]]
    return {
        Change.LEFT: answer(old, was[~stays]),
        Change.ENTERED: answer(new, (new.counts > 0) & (before == 0)),
        Change.CHANGED: answer(new, (before > 0) & (before != new.counts)),
    }
