"""Runs one search on all the workers, by handing out its anchors."""

import time
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.budget import Reservation
from cotally_server.dataset.view import View
from cotally_server.limits import MIB
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Ranking
from cotally_server.mining.task import Task
from cotally_server.pool.pool import Call, Pipeline, answered, cancel_all
from cotally_server.search.anchors import AnchorQueue, AnchorRange, InOrder
from cotally_server.search.dynamic_cfp_growth import pruned_copy
from cotally_server.search.dynamic_mis import LiveCopy
from cotally_server.search.runs import Open, Results, Resume, Run


class Copy(Protocol):
    """The front process's handle on what the workers search."""

    key: str
    items: Int32Array  # by the copy's label, the id
    ids: int  # how many exist
    holders: list[int]  # for each of the search's threads, the worker that runs it
    is_complete: bool  # each of those has the whole of it

    def complete(self, pipeline: Pipeline, cancel: Cancel) -> None: ...


CopyMaker = Callable[[View, Ranking, ExitStack], Copy]

# The most that results take in one process on their way, as they are made, sent and encoded.
_BYTES_IN_FLIGHT = 12 * MIB
_COPIES_IN_FLIGHT = 4
_SHARE_FOR_A_STREAM = 32  # it is ahead of its reader by at most one such part of the budget


@dataclass
class _Turn:
    """A thread's run of some ranges."""

    thread: int
    given: list[AnchorRange]
    finished: list[AnchorRange] = field(default_factory=list)
    start: float = field(default_factory=time.perf_counter)

    @property
    def position(self) -> int:
        """Where the range that it is searching starts."""
        return min(
            (anchor_range.start for anchor_range in self.given[len(self.finished) :]), default=0
        )


class Scheduler:
    """Once it is made, the snapshot may be released.

    `cleanup` frees what the workers hold, and the room in the budget that the results take.
    """

    def __init__(
        self, view: View, ranking: Ranking, cleanup: ExitStack, make_copy: CopyMaker = pruned_copy
    ) -> None:
        self.ranking = ranking
        self._pool, self._cancel = view.snapshot.pool, view.snapshot.cancel
        self._budget = view.snapshot.budget
        self._in_flight, self._for_board = (
            cleanup.enter_context(Reservation(self._budget)) for _ in range(2)
        )
        self._keys = [self._pool.new_key() for _ in range(self._pool.size)]  # by thread
        self._copy = None
        if len(ranking.anchors):
            self._copy = make_copy(view, ranking, cleanup)
            self._ranks = ranking.labels(self._copy.ids)[self._copy.items]
            for key in self._keys:
                cleanup.callback(self._pool.forget, key)

    @property
    def is_live(self) -> bool:
        """Whether it is Dynamic MIS, on a copy that an earlier search left."""
        return isinstance(self._copy, LiveCopy) and self._copy.is_reused

    def stream(self, task: Task) -> Generator[Table, None, None]:
        """The results, in an order that doesn't depend on which worker found what.

        The rarest anchors go first. They have the most items to combine with, so a result that is
        too large shows itself early, and the small ranges are left to even out the end.
        """
        ordered = InOrder(self._budget.limit // _SHARE_FOR_A_STREAM)
        most = ordered.most_bytes + _BYTES_IN_FLIGHT * (self._pool.size + 1)

        def put(anchor_range: AnchorRange, table: Table | None) -> None:
            if table is not None:
                self._count_in_flight(table, most)
            ordered.put(anchor_range, table)

        steps = self._steps(task, self.ranking.rarest_first, put, ordered.has_room_for)
        with closing(steps):
            for _ in steps:
                yield from ordered.pieces()
        yield from ordered.pieces(last=True)

    def best(self, task: Task, board: Leaderboard, anchors: Int32Array) -> Leaderboard:
        """Each range of anchors starts from the best of those before it."""
        most = (_BYTES_IN_FLIGHT + board.bytes_for_scores) * self._pool.size

        def add(anchor_range: AnchorRange, table: Table | None) -> None:
            nonlocal board
            if table is not None:
                self._count_in_flight(table, most)
                self._for_board.resize(max(board.bytes_to_add(table), self._for_board.nbytes))
                board = board.add(table)

        for _ in self._steps(task, anchors, add, board=lambda: board):
            pass
        return board.settled()

    def side_by_side(self, tasks: Sequence[Task]) -> list[Table]:
        """After a search, runs each on a thread of its own. Each yields one table."""
        assert self._copy
        no_anchors = [(AnchorRange(0, 0), self.ranking.anchors[:0])]
        runs = (
            (self._copy.holders[thread], Run(self._keys[thread], task, no_anchors, None))
            for thread, task in enumerate(tasks)
        )
        replies = self._pool.ask(runs, self._cancel)
        return [table for reply in replies for _, table in reply.tables if table is not None]

    def _count_in_flight(self, table: Table, most: int) -> None:
        """The room grows with the results, so that a small search takes little."""
        self._in_flight.resize(min(self._in_flight.nbytes + _COPIES_IN_FLIGHT * table.nbytes, most))

    def _open(self, copy: Copy, pipeline: Pipeline) -> None:
        copy.complete(pipeline, self._cancel)
        searches = defaultdict(list)
        for worker, key in zip(copy.holders, self._keys, strict=True):
            searches[worker].append(key)
        for worker, keys in searches.items():
            pipeline.defer(worker, Open(keys, copy.key, self._ranks, self.ranking))
        if len(searches) < self._pool.size:  # or a thread might start before it is open
            pipeline.flush(self._cancel)

    def _steps(
        self,
        task: Task,
        anchors: Int32Array,
        deliver: Callable[[AnchorRange, Table | None], None],
        has_room_for: Callable[[int], bool] = lambda _: True,
        board: Callable[[], Leaderboard | None] = lambda: None,
    ) -> Generator[None, None, None]:
        """Pauses each time that it has delivered some results, and set the workers going again."""
        pool, copy, cancel = self._pool, self._copy, self._cancel
        if not copy:
            return
        pipeline = Pipeline(pool)
        if not copy.is_complete:
            self._open(copy, pipeline)
        ranges = AnchorQueue(anchors, self.ranking.counts, pool.size)
        calls: dict[Call[Results], _Turn] = {}
        held: list[_Turn] = []  # with more results, for which there is no room yet
        idle: list[int] = []

        def begin(thread: int, given: list[AnchorRange], is_first: bool = False) -> None:
            listed, best = [(each, ranges.anchors_of(each)) for each in given], board()
            run = Run(
                self._keys[thread], task if is_first else None, listed, best and best.scores()
            )
            calls[pipeline.start(copy.holders[thread], run)] = _Turn(thread, given)

        def take_reply(call: Call[Results]) -> None:
            turn, results = calls.pop(call), call.finish()
            cancel.check()
            if isinstance(results, Exception):
                raise results
            for anchor_range, table in results.tables:
                deliver(anchor_range, table)
                turn.finished += [anchor_range] * (table is None)
            if results.more:
                held.append(turn)
            else:
                ranges.take_back(turn.given, turn.finished, time.perf_counter() - turn.start)
                idle.append(turn.thread)

        try:
            for thread, given in enumerate(ranges.deal(one_each=board() is not None)):
                begin(thread, given, is_first=True)
            while calls:
                with cancel.calling(partial(cancel_all, calls)):
                    for call in answered(calls):
                        take_reply(call)
                for turn in [turn for turn in held if has_room_for(turn.position)]:
                    held.remove(turn)
                    resume = Resume(self._keys[turn.thread])
                    calls[pool.start(copy.holders[turn.thread], resume)] = turn
                while idle and ranges.left and has_room_for(ranges.left[0].start):
                    begin(idle.pop(), ranges.take())
                with cancel.calling(partial(cancel_all, calls)):
                    yield
        finally:
            cancel_all(calls)
            for call in calls:
                call.finish()
        assert not [*held, *ranges.left]  # some worker always has the earliest range, or takes it
        copy.is_complete = True
