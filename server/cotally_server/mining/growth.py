"""Pattern growth under multiple minimum supports: the search under every kind of mining.

Each anchor's conditional database is searched depth first at that anchor's own threshold, rarest
item first, on bitmaps. The search's whole state is in arrays, so it stops whenever its buffer is
full and goes on from there.

Closed and maximal itemsets need no store of earlier results. Each node carries its blockers: the
items that are frequent with it but that it may not add. A node that a blocker accompanies in every
transaction has no closed descendant, and a leaf that is frequent with one is not maximal.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import intersect_weighted, is_subset
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.jit import inline, is_set, kernel
from cotally_server.arrays.rows import sort
from cotally_server.arrays.table import FrontCoded, Table
from cotally_server.arrays.types import BoolArray, Int32Array, Int64Array, UInt64Array, with_room
from cotally_server.mining.conditional import (
    Conditional,
    draw_every_rank,
    draw_marked_ranks,
    give_bits,
    tally_cover,
    tally_ranks,
)
from cotally_server.mining.database import Constraints, Database, Kind, Ranking
from cotally_server.mining.emit import (
    Output,
    emit,
    emit_extensions,
    is_full,
    set_item,
    start_extensions,
)
from cotally_server.mining.spans import Spans

LARGEST_BUFFER = 2**17

_ALL, _CLOSED, _MAXIMAL, _GENERATORS = map(int, Kind)
_DONE, _PAUSED, _CRAMPED = range(3)
_STEPS_IN_A_CALL = 2**18
_LOW_HALF = 2**32 - 1
_WORDS_IN_A_CACHE = 2**17


class Search(NamedTuple):
    """GENERATORS leaves out only the descendants of redundant itemsets that are cheap to spot."""

    kind: int
    min_size: int
    max_size: int
    # A further least count, by [size, the column of the itemset's lowest rank], for top-k searches
    # to raise between buffers. It must hold for all supersets too. The last size and rank stand for
    # the rest.
    floors: Int32Array
    floor_columns: int
    floor_column: Int32Array  # by rank

    @staticmethod
    def of(kind: Kind, constraints: Constraints, floor: int = 1) -> "Search":
        return Search(
            int(kind), *constraints[:2], np.full(1, floor, np.int32), 1, np.zeros(1, np.int32)
        )


_FRAME = np.dtype(
    [
        # Its entries are entries[first:end]: blockers, then candidates. Those before `at` have been
        # visited, and so are blockers too. Visits end at `stop`.
        ("first", np.int64),
        ("at", np.int64),
        ("stop", np.int64),
        ("end", np.int64),
        ("covers", np.int64),  # how many covers are in use, with its own
        # Of the itemset that the candidates extend.
        ("size", np.int64),
        ("count", np.int64),
        ("lowest", np.int64),  # rank
        ("perfect", np.int64),
    ]
)
_STATE = np.dtype(
    [
        ("anchors_opened", np.int64),
        ("anchor", np.int64),
        ("drawn", np.int64),  # covers of single items
        ("words", np.int64),
        ("row_size", np.int64),
        ("depth", np.int64),
        ("wanted", np.int64),  # covers and entries, when it stops for want of room
    ]
)
FrameArray = Annotated[NDArray[np.void], _FRAME]
StateArray = Annotated[NDArray[np.void], _STATE]


class _Work(NamedTuple):
    spans: Spans  # by anchor, or else one list for them all
    is_shared: bool
    ranking: Ranking
    least_threshold: int
    search: Search
    conditional: Conditional
    by_rank: Int32Array  # for any step to use
    state: StateArray
    frames: FrameArray
    entries: Int64Array  # a count in the high half, so that they sort by it, and a cover's number
    item: Int32Array  # by cover: its item, complemented if adding it makes the itemset redundant
    covers: UInt64Array


@dataclass
class Stint:
    """Lets a slow search give back the anchors that it hasn't begun, for idle workers to take."""

    deadline: float  # by `time.perf_counter`
    unopened: int = 0  # anchors, at the end of those given

    @property
    def is_over(self) -> bool:
        return time.perf_counter() > self.deadline


class Growth:
    """Searches of one database, one at a time. They share their arrays and what is drawn there."""

    def __init__(self, database: Database, ranking: Ranking) -> None:
        self.database, self.ranking = database, ranking
        self.search = Search.of(Kind.ALL, Constraints())  # may be replaced between tables
        self._out = Output.with_room(0, database.longest)
        self._work: _Work | None = None

    def run(
        self,
        search: Search,
        anchors: Int32Array,
        cancel: Cancel,
        buffer: int = LARGEST_BUFFER,
        stint: Stint | None = None,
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
        status = _PAUSED
        while status != _DONE:
            if status == _PAUSED:
                self._out = Output.with_room(buffer, self.database.longest, self._out)
                buffer = min(2 * buffer, LARGEST_BUFFER)
            else:
                work = _with_more_room(work)
            status = _grow(work._replace(search=self.search), anchors, self._out, cancel.flag)
            cancel.check()
            if stint and stint.is_over and (opened := int(work.state["anchors_opened"][0])):
                anchors, stint.unopened = anchors[:opened], stint.unopened + len(anchors) - opened
            if status != _CRAMPED:
                yield self._out.table()
        self._work = work

    def _work_for(self, anchors: Int32Array) -> _Work:
        """What the last search left, if it ended and if it read the rows as this one will."""
        database, ranking, work, self._work = self.database, self.ranking, self._work, None
        is_shared = database.is_shared_by(int(ranking.counts[anchors].min()))
        whole = self.search.kind in (_CLOSED, _MAXIMAL)
        spans = database.all_spans if is_shared else database.spans_by_item(whole)
        if work and work.spans is spans:
            work.state["anchors_opened"] = 0
            return work
        self._out = Output.with_room(0, database.longest)
        ranks, most = len(ranking.items), int(np.diff(spans.starts).max())
        return _Work(
            spans,
            is_shared,
            ranking,
            int(ranking.thresholds.min()),
            self.search,
            Conditional.with_room(database.rows.items, ranks, most, database.longest),
            np.empty(ranks + 1, np.int32),
            np.zeros(1, _STATE),
            np.empty(database.longest + 2, _FRAME),
            np.empty(2**12, np.int64),
            np.empty(2**12, np.int32),
            bitmaps.empty(2**14),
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
            _CLOSED: (reach[size:] == count).any(),
            _MAXIMAL: (reach[size:] >= ranking.thresholds[size:]).any(),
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


def _with_more_room(work: _Work) -> _Work:
    wanted, words = (int(work.state[name][0]) for name in ("wanted", "words"))
    covers = work.covers
    if wanted * words > len(covers):
        covers = bitmaps.empty(wanted * words * 3 // 2)
        covers[: len(work.covers)] = work.covers
    work.conditional.tally.fill(0)
    entries, item = with_room(work.entries, 2 * wanted), with_room(work.item, 2 * wanted)
    return work._replace(entries=entries, item=item, covers=covers)


@inline
def _has_room(work: _Work, entries: int, covers: int) -> bool:
    state = work.state[0]
    state["wanted"] = max(entries, covers)
    return bool(state["wanted"] <= len(work.item) and covers * state["words"] <= len(work.covers))


@inline
def _floor(search: Search, size: int, lowest: int) -> int:
    row = min(size * search.floor_columns, len(search.floors) - search.floor_columns)
    column = search.floor_column[np.uint64(min(lowest, len(search.floor_column) - 1))]
    floor: int = search.floors[np.uint64(row + column)]
    return floor


@inline
def _is_condensed(search: Search) -> bool:
    return search.kind in (_CLOSED, _MAXIMAL)


@inline
def _least_count(work: _Work, size: int, lowest: int) -> int:
    """For an item to stay in the search. A floor can't drop one that rules out a maximal set."""
    threshold: int = work.ranking.thresholds[work.state[0]["anchor"]]
    if work.search.kind == _MAXIMAL:
        return threshold
    return max(threshold, _floor(work.search, size, lowest))


@inline
def _blocking_count(work: _Work, item: int, least: int) -> int:
    """For a blocker to matter. One with a lower MIS makes a superset frequent more easily."""
    return min(least, work.ranking.thresholds[item]) if work.search.kind == _MAXIMAL else least


@inline
def _intersect(work: _Work, into: int, a: int, b: int) -> int:
    """Cover 0 is spare, for an intersection that only has to be counted."""
    covers, words, shifts = work.covers, work.state[0]["words"], work.conditional.shifts
    return intersect_weighted(
        covers, into * words, covers, a * words, covers, b * words, shifts, words
    )


@inline
def _is_needed(work: _Work, item: int, count: int) -> bool:
    """Whether an item with this count in the anchor's rows is a candidate or a blocker."""
    anchor, required = work.state[0]["anchor"], work.ranking.required
    size = required + 1 + (item != anchor and not _is_condensed(work.search))
    least = _least_count(work, size, min(item, anchor))
    return item >= required and count >= _blocking_count(work, item, least)


@inline
def _draw_needed(work: _Work, least: int) -> int:
    """Tallies the anchor's rows, to draw only what it needs. Returns as `_list_entries`."""
    state, tally = work.state[0], work.conditional.tally
    reached, end = work.by_rank, 0
    for item in reached[: tally_ranks(work.conditional, state["words"], least, reached)]:
        reached[end] = item
        end += _is_needed(work, item, tally[item])
    if not _has_room(work, end, end + 1):
        return -1
    sort(reached, 0, end)
    for at in range(end):
        item = work.item[at + 1] = reached[end - 1 - at]
        work.entries[at], tally[item] = tally[item] << 32 | (at + 1), -(at + 1)
    bitmaps.clear(work.covers, 0, (end + 1) * state["words"])
    draw_marked_ranks(work.conditional, work.covers, state["words"])
    for item in reached[:end]:
        tally[item] = 0
    state["drawn"] = end
    return end


@inline
def _list_entries(work: _Work, anchor: int) -> int:
    """Draws the items that an anchor needs, and lists them as entries, by falling rank.

    Returns how many they are, or -1 for want of room.
    """
    state, (starts, spans) = work.state[0], work.spans
    ranks = len(work.ranking.items) if _is_condensed(work.search) else anchor + 1
    least = _least_count(work, work.ranking.required + 1, anchor)
    least = work.least_threshold if work.search.kind == _MAXIMAL else least
    if not (work.is_shared and state["drawn"]):
        own = spans if work.is_shared else spans[starts[anchor] : starts[anchor + 1]]
        state["words"], items = give_bits(own, work.conditional)
        state["row_size"] = items // max(len(own), 1)
        drawn = len(work.ranking.items) if work.is_shared else ranks
        # Clearing and counting a cover for every rank may cost less than finding which are needed.
        words = drawn * (state["words"] + 32)
        if not work.is_shared and words > items * (8 if words < _WORDS_IN_A_CACHE else 2):
            return _draw_needed(work, least)
        if not _has_room(work, drawn, drawn + 1):
            return -1
        bitmaps.clear(work.covers, 0, (drawn + 1) * state["words"])
        draw_every_rank(work.conditional, work.covers, state["words"])
        state["drawn"] = drawn
    end = 0
    for item in range(ranks - 1, -1, -1):
        count = _intersect(work, 0, anchor + 1, item + 1)
        if count >= least and _is_needed(work, item, count):
            work.entries[end], work.item[item + 1] = count << 32 | (item + 1), item
            end += 1
    return end


@inline
def _open_anchor(work: _Work, anchor: int) -> bool:
    """Makes the first frame: later items as blockers, the anchor to visit, and earlier items."""
    state, ranking = work.state[0], work.ranking
    state["anchor"] = anchor
    if ranking.counts[anchor] < _floor(work.search, ranking.required + 1, anchor):
        return True
    end = _list_entries(work, anchor)
    if end < 0:
        return False
    frame = work.frames[0]
    frame["first"], frame["end"], frame["covers"] = 0, end, state["drawn"] + 1
    frame["size"], frame["lowest"], frame["perfect"] = ranking.required, anchor, 0
    for at, entry in enumerate(work.entries[:end]):
        if work.item[entry & _LOW_HALF] == anchor:
            frame["at"], frame["stop"], frame["count"], state["depth"] = at, at + 1, entry >> 32, 1
    return True


@inline
def _is_absorbed(work: _Work, frame: np.void, cover: int, count: int) -> bool:
    """Whether some blocker is in every transaction of a cover."""
    words = work.state[0]["words"]
    for entry in work.entries[frame["first"] : frame["at"] - 1]:
        blocker = (entry & _LOW_HALF) * words
        if entry >> 32 >= count and is_subset(work.covers, cover * words, blocker, words):
            return True
    return False


@inline
def _is_blocked(work: _Work, frame: np.void, cover: int, least: int) -> bool:
    """Whether a cover is frequent with some blocker. The latest are the likeliest."""
    for at in range(frame["at"] - 2, frame["first"] - 1, -1):
        blocker = work.entries[at] & _LOW_HALF
        if _intersect(work, 0, cover, blocker) >= _blocking_count(work, work.item[blocker], least):
            return True
    return False


@inline
def _add_candidates(work: _Work, frame: np.void, child: np.void, cover: int, out: Output) -> None:
    """Finds which of the frame's later candidates are frequent, or perfect, with the child."""
    state, kind, tally = work.state[0], work.search.kind, work.by_rank
    later, count, words = work.entries[frame["at"] : frame["end"]], child["count"], state["words"]
    least = _least_count(work, child["size"] + 1, child["lowest"])
    if kind == _CLOSED:
        least = min(least, count)

    # In sparse data, one reading of the cover's rows rules out most candidates at once.
    tallied = count * (state["row_size"] + 8) < len(later) * (words // 4 + 4) and len(later) > 16
    if tallied:
        for entry in later:
            tally[max(work.item[entry & _LOW_HALF], 0)] = 0
        own = work.covers[cover * words : (cover + 1) * words]
        tally_cover(work.conditional, state["anchor"], own, tally)

    end, covers = child["end"], child["covers"]
    for entry in later:
        item = work.item[np.uint64(entry & _LOW_HALF)]
        if item < 0 or (tallied and tally[np.uint32(item)] < least):
            continue
        shared = _intersect(work, covers, cover, entry & _LOW_HALF)
        if kind == _GENERATORS:
            alone = work.ranking.counts[item] if state["depth"] == 1 else entry >> 32
            item = ~item if shared in (count, alone) else item
        elif shared == count:
            if kind == _ALL:
                out.perfect[child["perfect"]] = item
                child["perfect"] += 1
            else:
                set_item(out, child["size"], item)
                child["size"] += 1
            continue
        work.entries[np.uint64(end)], work.item[np.uint64(covers)] = shared << 32 | covers, item
        end, covers = end + (shared >= least), covers + (shared >= least)
    child["end"], child["covers"] = end, covers
    sort(work.entries, child["at"], end)


@inline
def _look_ahead(work: _Work, child: np.void, least: int, out: Output) -> int:
    """If the child is frequent with all its candidates at once, only that set can be maximal.

    Makes the child that set and returns its cover, or returns 0.
    """
    candidates = work.entries[child["at"] : child["end"]]
    cover, count = candidates[0] & _LOW_HALF, candidates[0] >> 32
    for entry in candidates[1:]:
        cover, count = child["covers"], _intersect(work, child["covers"], cover, entry & _LOW_HALF)
        if count < least:
            return 0
    for entry in candidates:
        set_item(out, child["size"], work.item[entry & _LOW_HALF])
        child["size"] += 1
    child["count"], child["end"] = count, child["at"]
    return int(cover)


@inline
def _pass_on_blockers(work: _Work, frame: np.void, child: np.void, cover: int) -> None:
    """Puts them before the child's candidates, recounted if the subtree may be large."""
    least = _least_count(work, child["size"], child["lowest"])
    recount = child["end"] - child["at"] > 3
    first = child["at"]
    for at in range(frame["at"] - 2, frame["first"] - 1, -1):
        entry = work.entries[at]
        if recount:
            blocker = entry & _LOW_HALF
            shared = _intersect(work, 0, cover, blocker)
            if shared < _blocking_count(work, work.item[blocker], least):
                continue
            entry = shared << 32 | blocker
        first -= 1
        work.entries[first] = entry
    child["first"] = first


@inline
def _visit(work: _Work, out: Output) -> None:
    """Extends the top frame's itemset by its next candidate."""
    state, search = work.state[0], work.search
    frame, child = work.frames[state["depth"] - 1], work.frames[state["depth"]]
    entry = work.entries[frame["at"]]
    frame["at"] += 1
    count, cover, size = entry >> 32, entry & _LOW_HALF, frame["size"] + 1
    redundant = work.item[cover] < 0
    item = ~work.item[cover] if redundant else work.item[cover]
    lowest, condensed = min(frame["lowest"], item), _is_condensed(search)
    reach = size + frame["perfect"] + frame["end"] - frame["at"]
    if size > search.max_size or reach < search.min_size or count < _floor(search, size, lowest):
        return
    if condensed and _is_absorbed(work, frame, cover, count):
        return

    set_item(out, size - 1, item)
    child["size"], child["count"], child["lowest"] = size, count, lowest
    child["perfect"], child["covers"] = frame["perfect"], frame["covers"]
    blockers = frame["at"] - frame["first"] if condensed else 0
    child["first"] = child["at"] = child["end"] = frame["end"] + blockers
    if frame["at"] < frame["end"] and not redundant and (condensed or size < search.max_size):
        _add_candidates(work, frame, child, cover, out)

    wanted = True
    if search.kind == _MAXIMAL:
        least = _least_count(work, size, lowest)
        leaf = _look_ahead(work, child, least, out) if child["at"] < child["end"] else cover
        wanted = leaf != 0 and not _is_blocked(work, frame, leaf, least)
    size, count = child["size"], child["count"]
    if wanted and search.min_size <= size <= search.max_size:
        emit(out, size, count, frame["count"])
    if child["perfect"]:
        start_extensions(out, size, count, child["perfect"])
    if child["at"] < child["end"]:
        if condensed:
            _pass_on_blockers(work, frame, child, cover)
        child["stop"] = child["end"]
        state["depth"] += 1


@inline
def _largest_extension(search: Search, out: Output) -> int:
    """The size at which the pending perfect extensions meet `max_size` or a floor."""
    pending = out.state[0]
    for size in range(pending["size"] + 1, min(len(search.floors), search.max_size + 1)):
        if pending["count"] < _floor(search, size, 0):
            return size - 1
    above_all = pending["count"] >= search.floors[len(search.floors) - 1]
    return search.max_size if above_all else min(search.max_size, len(search.floors) - 1)


@kernel
def _grow(work: _Work, anchors: Int32Array, out: Output, cancelled: BoolArray) -> int:
    state, search = work.state[0], work.search
    for _ in range(_STEPS_IN_A_CALL):
        if is_set(cancelled):
            break
        if out.state[0]["perfect"]:
            emit_extensions(out, search.min_size, _largest_extension(search, out))
        if is_full(out):
            return _PAUSED
        if state["depth"]:
            frame = work.frames[state["depth"] - 1]
            entries = frame["end"] - frame["first"] + 2
            if frame["at"] == frame["stop"]:
                state["depth"] -= 1
            elif _has_room(work, frame["end"] + entries, frame["covers"] + entries):
                _visit(work, out)
            else:
                return _CRAMPED
        elif state["anchors_opened"] == len(anchors):
            return _DONE
        elif _open_anchor(work, anchors[state["anchors_opened"]]):
            state["anchors_opened"] += 1
        else:
            return _CRAMPED
    return _PAUSED
