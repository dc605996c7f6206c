"""Pattern growth under multiple minimum supports: the search under every kind of mining.

Each anchor is searched at its own threshold. The kernel stops whenever its buffer is full or it
lacks room, and this gives it more.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cotally_server.arrays import bitmaps
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.table import FrontCoded, Table
from cotally_server.arrays.types import Int32Array, with_room
from cotally_server.mining.growth.conditional import Conditional
from cotally_server.mining.growth.database import Database
from cotally_server.mining.growth.descent import CRAMPED, DONE, PAUSED, grow
from cotally_server.mining.growth.emit import Output
from cotally_server.mining.growth.work import CLOSED, FRAME, MAXIMAL, STATE, Search, Work
from cotally_server.mining.ranking import CONDENSED, Constraints, Kind, Ranking

LARGEST_BUFFER = size_threshold(2**17, 32)
_FIRST_ENTRIES, _FIRST_WORDS = size_threshold(2**12, 4), size_threshold(2**14, 8)


@dataclass
class TimeSlice:
    """Lets a slow search give back the anchors that it hasn't begun, for idle workers to take."""

    deadline: float  # by `time.perf_counter`
    unopened: int = 0  # anchors, at the end of those given

    @property
    def is_over(self) -> bool:
        return time.perf_counter() > self.deadline


class Growth:
    """Searches of one database, one at a time. They share their arrays and the covers in them."""

    def __init__(self, database: Database, ranking: Ranking) -> None:
        self.database, self.ranking = database, ranking
        self.search = Search.of(Kind.ALL, Constraints())  # may be replaced between tables
        self._out = Output.with_room(0, database.longest)
        self._work: Work | None = None

    def run(
        self,
        search: Search,
        anchors: Int32Array,
        cancel: Cancel,
        buffer: int = LARGEST_BUFFER,
        time_slice: TimeSlice | None = None,
    ) -> Iterator[Table]:
        """Yields tables of `items` (as ranks), `count` and `parent_count`, in a fixed order.

        The anchor that stands for the required items, if it is among these, comes first.
        """
        self.search, required = search, self.ranking.required
        if len(anchors) and anchors[0] < required:
            yield self._required_alone()
            anchors = anchors[1:]
        if not len(anchors):
            return
        work = self._work_for(anchors)
        self._out.path[:required] = np.arange(required)
        status = PAUSED
        while status != DONE:
            if status == PAUSED:
                self._out = Output.with_room(buffer, self.database.longest, self._out)
                buffer = min(2 * buffer, LARGEST_BUFFER)
            else:
                work = _with_more_room(work)
            status = grow(work._replace(search=self.search), anchors, self._out, cancel.flag)
            cancel.check()
            opened = int(work.state["anchors_opened"][0])
            if opened and time_slice and time_slice.is_over:
                time_slice.unopened += len(anchors) - opened
                anchors = anchors[:opened]
            if status != CRAMPED:
                yield self._out.table(self.ranking.has_groups)
        self._work = work

    def _work_for(self, anchors: Int32Array) -> Work:
        """What the last search left, if it ended and if it read the rows as this one will."""
        database, ranking, work, self._work = self.database, self.ranking, self._work, None
        rarest, blocks = int(ranking.counts[anchors].min()), database.blocks
        # A comparison counts so many sets under an anchor that its own bitmaps always pay.
        is_shared = not ranking.has_groups and database.is_shared_by(rarest)
        whole = self.search.kind in CONDENSED
        spans = database.all_spans if is_shared else database.spans_by_item(whole)
        if work and work.spans is spans:
            work.state["anchors_opened"] = 0
            return work
        self._out = Output.with_room(0, database.longest)
        ranks = database.items
        most = blocks.most_members if blocks.width else int((spans.stops - spans.starts).max())
        return Work(
            spans,
            blocks,
            is_shared,
            ranking,
            int(ranking.thresholds.min()),
            self.search,
            Conditional.with_room(database.rows.items, ranks, most, database.longest),
            np.empty(ranks + 1, np.int32),
            np.zeros(1, STATE),
            np.empty(database.longest + 2, FRAME),
            np.empty(_FIRST_ENTRIES, np.int64),
            np.empty(_FIRST_ENTRIES, np.int32),
            np.zeros(_FIRST_ENTRIES, np.int32),
            bitmaps.empty(_FIRST_WORDS),
        )

    def is_sure_to_pass(self, limit: int) -> bool:
        """Whether the perfect extensions being written are alone more than `limit` itemsets."""
        perfect, size = (int(self._out.state[name][0]) for name in ("perfect", "size"))
        fewest, most = self.search.min_size - size, self.search.max_size - size
        return math.comb(perfect, max(0, fewest, min(most, perfect // 2))) > limit

    def _required_alone(self) -> Table:
        database, ranking, search = self.database, self.ranking, self.search
        size = ranking.required
        weights = database.searched.repeat(database.rows.sizes)
        reach = np.bincount(database.rows.items, weights, len(ranking.items))
        count = reach[0]
        blocked = {
            CLOSED: (reach[size:] == count).any(),
            MAXIMAL: (reach[size:] >= ranking.thresholds[size:]).any(),
        }
        sizes = np.full(1, size, np.int32)
        table = Table(
            items=FrontCoded(sizes, sizes * 0, np.arange(size, dtype=np.int32)),
            count=np.full(1, count, np.int32),
            parent_count=np.full(1, count, np.int32),
        )
        if search.min_size <= size <= search.max_size and not blocked.get(search.kind):
            return table
        return Output.with_room(0, 0).table()


def _with_more_room(work: Work) -> Work:
    wanted, words = (int(work.state[name][0]) for name in ("wanted", "words"))
    covers = work.covers
    if wanted * words > len(covers):
        covers = bitmaps.empty(3 * wanted * words)  # a page costs nothing until it is written
        depth = work.state["depth"][0]
        used = work.frames["covers"][depth - 1] * words if depth else 0
        covers[:used] = work.covers[:used]
    work.conditional.tally.fill(0)
    entries, item = with_room(work.entries, 2 * wanted), with_room(work.item, 2 * wanted)
    return work._replace(
        entries=entries, item=item, versus=with_room(work.versus, 2 * wanted), covers=covers
    )
