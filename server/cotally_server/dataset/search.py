"""Runs one search on all the workers, by handing out its anchors."""

import time
from collections.abc import Callable, Generator, Hashable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial

from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.shares import InOrder, Shares
from cotally_server.dataset.view import View
from cotally_server.mining.database import Ranking
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.task import Task
from cotally_server.pool.pool import Call, answered, cancel_all
from cotally_server.pool.protocol import After, Results, Resume, Run, Share


@dataclass
class _Turn:
    """A worker's run of some shares."""

    worker: int
    given: list[Share]
    finished: list[Share] = field(default_factory=list)
    start: float = field(default_factory=time.perf_counter)

    @property
    def position(self) -> int:
        """Where the share that it is searching starts."""
        return min((share.start for share in self.given[len(self.finished) :]), default=0)


class OpenSearch:
    """Made inside a view, and used after it. `cleanup` frees what the workers hold for it."""

    def __init__(
        self,
        catalog: Catalog,
        view: View,
        ranking: Ranking,
        cleanup: ExitStack,
        thresholds: Hashable | None = None,
    ) -> None:
        self.ranking = ranking
        self._pool, self._copies, self._cancel = catalog.pool, catalog.copies, view.cancel
        self._key, self._prepared = self._pool.new_key(), None
        if len(ranking.anchors):
            self._prepared = self._copies.prepare(view, ranking, thresholds, cleanup)
            cleanup.callback(self._pool.forget, self._key)

    def stream(self, task: Task) -> Generator[Table, None, None]:
        """The results, in an order that doesn't depend on which worker found what.

        The rarest anchors go first. They have the most items to combine with, so a result that is
        too large shows itself early, and the small shares are left to even out the end.
        """
        ordered = InOrder()
        steps = self._steps(task, self.ranking.rarest_first, ordered.put, ordered.has_room_for)
        with closing(steps):
            for _ in steps:
                yield from ordered.pieces()
        yield from ordered.pieces(last=True)

    def best(self, task: Task, board: Leaderboard, anchors: Int32Array) -> Leaderboard:
        """Each share of anchors starts from the best of those before it."""

        def add(share: Share, table: Table | None) -> None:
            nonlocal board
            if table is not None:
                board = board.add(table)

        for _ in self._steps(task, anchors, add, board=lambda: board):
            pass
        return board

    def once(self, task: Task, board: Leaderboard) -> Table:
        """On one worker, after a search."""
        request = Run(
            self._key, task, [(Share(0, 0), self.ranking.anchors)], (board.k, board.table)
        )
        ((_, table), *_), _ = self._pool.ask({0: request}, self._cancel)[0]
        assert table is not None
        return table

    def _steps(
        self,
        task: Task,
        anchors: Int32Array,
        deliver: Callable[[Share, Table | None], None],
        has_room_for: Callable[[int], bool] = lambda _: True,
        board: Callable[[], Leaderboard | None] = lambda: None,
    ) -> Generator[None, None, None]:
        """Pauses each time that it has delivered some results, and set the workers going again."""
        pool, prepared, cancel = self._pool, self._prepared, self._cancel
        if not prepared:
            return
        openings = {} if prepared.is_open else self._copies.opening(prepared, self._key, cancel)
        shares = Shares(anchors, self.ranking.counts, pool.size)
        calls: dict[Call[Results], _Turn] = {}
        held: list[_Turn] = []  # with more results, for which there is no room yet
        idle: list[int] = []

        def begin(worker: int, given: list[Share], is_first: bool = False) -> None:
            listed, best = [(each, shares.anchors_of(each)) for each in given], board()
            run = Run(
                self._key,
                task if is_first else None,
                listed,
                (best.k, best.table) if best else None,
            )
            opening = openings.pop(worker, ())
            calls[pool.start(worker, After(opening, run, background=True))] = _Turn(worker, given)

        def take_reply(call: Call[Results]) -> None:
            turn, results = calls.pop(call), call.finish()
            cancel.check()
            if isinstance(results, Exception):
                raise results
            for share, table in results.tables:
                deliver(share, table)
                turn.finished += [share] * (table is None)
            if results.more:
                held.append(turn)
            else:
                shares.take_back(turn.given, turn.finished, time.perf_counter() - turn.start)
                idle.append(turn.worker)

        try:
            for worker, given in enumerate(shares.deal(one_each=board() is not None)):
                begin(worker, given, is_first=True)
            while calls:
                with cancel.calling(partial(cancel_all, calls)):
                    for call in answered(calls):
                        take_reply(call)
                for turn in [turn for turn in held if has_room_for(turn.position)]:
                    held.remove(turn)
                    calls[pool.start(turn.worker, Resume(self._key))] = turn
                while idle and shares.left and has_room_for(shares.left[0].start):
                    begin(idle.pop(), shares.take())
                with cancel.calling(partial(cancel_all, calls)):
                    yield
        finally:
            cancel_all(calls)
            for call in calls:
                call.finish()
        assert not [*held, *shares.left]  # some worker always has the earliest share, or takes it
        prepared.is_open = True
