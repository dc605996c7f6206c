"""Searches each anchor's conditional database depth first, rarest item first, on bitmaps.

Closed and maximal itemsets need no store of earlier results. Each node carries its blockers: the
items that are frequent with it but that it may not add. A node that a blocker accompanies in every
transaction has no closed descendant, and a leaf that is frequent with one is not maximal.
"""

import numpy as np

from cotally_server.arrays.bitmaps import is_subset
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import high_half, inline, is_set, kernel, low_half, pair
from cotally_server.arrays.rows import sort
from cotally_server.arrays.types import BoolArray, Int32Array
from cotally_server.mining.growth.anchor import open_anchor
from cotally_server.mining.growth.conditional import tally_cover
from cotally_server.mining.growth.emit import (
    Output,
    emit,
    emit_extensions,
    is_full,
    set_item,
    start_extensions,
)
from cotally_server.mining.growth.work import (
    ALL,
    CLOSED,
    GENERATORS,
    MAXIMAL,
    Search,
    Work,
    are_partners,
    blocking_count,
    count_groups_if_wanted,
    count_in,
    cover_in,
    entry_of,
    flagged,
    floor_for,
    has_room,
    intersect_covers,
    intersect_groups,
    is_condensed,
    is_flagged,
    least_count,
)

DONE, PAUSED, CRAMPED = range(3)

_STEPS_IN_A_CALL = size_threshold(2**18, 16)
# Costs, in items read: the overheads of a row and of a cover, and how many words match one item.
_ITEMS_FOR_A_ROW, _ITEMS_FOR_A_COVER, _WORDS_FOR_AN_ITEM = 8, 4, 4
_FEW_CANDIDATES = size_threshold(16, 1)
_FEW_TO_RECOUNT_BLOCKERS_FOR = 3


@inline
def _is_absorbed(work: Work, frame: np.void, cover: int, count: int) -> bool:
    """Whether some blocker is in every transaction of a cover."""
    words = work.state[0]["words"]
    for entry in work.entries[frame["first"] : frame["at"] - 1]:
        blocker = cover_in(entry) * words
        if count_in(entry) >= count and is_subset(work.covers, cover * words, blocker, words):
            return True
    return False


@inline
def _is_blocked(work: Work, frame: np.void, cover: int, least: int) -> bool:
    """Whether a cover is frequent with some blocker. The latest are the likeliest."""
    for at in range(frame["at"] - 2, frame["first"] - 1, -1):
        blocker = cover_in(work.entries[at])
        if intersect_covers(work, 0, cover, blocker) >= blocking_count(
            work, work.item[blocker], least
        ):
            return True
    return False


@inline
def _add_candidates(work: Work, frame: np.void, child: np.void, cover: int, out: Output) -> None:
    """Finds which of the frame's later candidates are frequent, or perfect, with the child."""
    state, kind, tally = work.state[0], work.search.kind, work.by_rank
    later, count, words = work.entries[frame["at"] : frame["end"]], child["count"], state["words"]
    least = least_count(work, child["size"] + 1, child["lowest"])
    if kind == CLOSED:
        least = min(least, count)

    # In sparse data, one reading of the cover's rows rules out most candidates at once.
    tally_cost = count * (state["row_size"] + _ITEMS_FOR_A_ROW)
    cover_cost = words // _WORDS_FOR_AN_ITEM + _ITEMS_FOR_A_COVER
    has_many = len(later) > _FEW_CANDIDATES and not work.blocks.width
    tallied = has_many and tally_cost < len(later) * cover_cost
    if tallied:
        for entry in later:
            tally[max(work.item[cover_in(entry)], 0)] = 0
        own = work.covers[cover * words : (cover + 1) * words]
        tally_cover(work.conditional, state["anchor"], own, tally)

    end, covers, latest = child["end"], child["covers"], out.path[child["size"] - 1]
    is_last = child["size"] + 1 >= work.search.max_size and not is_condensed(work.search)
    for entry in later:
        other = np.uint64(cover_in(entry))
        item = work.item[other]
        if is_flagged(item) or (tallied and tally[np.uint32(item)] < least):
            continue
        if kind == GENERATORS and not are_partners(work.search, latest, item):
            continue
        if is_last and state["first_words"]:
            both = count_groups_if_wanted(work, cover, cover_in(entry))
        else:
            both = intersect_groups(work, 0 if is_last else covers, cover, cover_in(entry))
        shared = low_half(both)
        if kind == GENERATORS:
            alone = pair(work.versus[other], count_in(entry))
            if state["depth"] == 1:  # where an entry is counted with the anchor
                alone = -1 if work.ranking.has_groups else work.ranking.counts[item]
            is_redundant = work.search.has_every_row and both in (
                pair(child["versus"], count),
                alone,
            )
            item = flagged(item) if is_redundant else item
            work.versus[np.uint64(covers)] = high_half(both)
        elif shared == count:
            if kind == ALL:
                out.perfect[child["perfect"]] = item
                child["perfect"] += 1
            else:
                set_item(out, child["size"], item)
                child["size"] += 1
            continue
        work.entries[np.uint64(end)], work.item[np.uint64(covers)] = entry_of(shared, covers), item
        end, covers = end + (shared >= least), covers + (shared >= least)
    child["end"], child["covers"] = end, covers
    sort(work.entries, child["at"], end)


@inline
def _look_ahead(work: Work, child: np.void, least: int, out: Output) -> int:
    """If the child is frequent with all its candidates at once, only that set can be maximal.

    Makes the child that set and returns its cover, or returns 0.
    """
    candidates = work.entries[child["at"] : child["end"]]
    cover, count = cover_in(candidates[0]), count_in(candidates[0])
    for entry in candidates[1:]:
        cover, count = (
            child["covers"],
            intersect_covers(work, child["covers"], cover, cover_in(entry)),
        )
        if count < least:
            return 0
    for entry in candidates:
        set_item(out, child["size"], work.item[cover_in(entry)])
        child["size"] += 1
    child["count"], child["end"] = count, child["at"]
    return int(cover)


@inline
def _pass_on_blockers(work: Work, frame: np.void, child: np.void, cover: int) -> None:
    """Puts them before the child's candidates, recounted if the subtree may be large."""
    least = least_count(work, child["size"], child["lowest"])
    recount = child["end"] - child["at"] > _FEW_TO_RECOUNT_BLOCKERS_FOR
    first = child["at"]
    for at in range(frame["at"] - 2, frame["first"] - 1, -1):
        entry = work.entries[at]
        if recount:
            blocker = cover_in(entry)
            shared = intersect_covers(work, 0, cover, blocker)
            if shared < blocking_count(work, work.item[blocker], least):
                continue
            entry = entry_of(shared, blocker)
        first -= 1
        work.entries[first] = entry
    child["first"] = first


@inline
def _visit(work: Work, out: Output) -> None:
    """Extends the top frame's itemset by its next candidate."""
    state, search = work.state[0], work.search
    frame, child = work.frames[state["depth"] - 1], work.frames[state["depth"]]
    entry = work.entries[frame["at"]]
    frame["at"] += 1
    count, cover, size = count_in(entry), cover_in(entry), frame["size"] + 1
    redundant = is_flagged(work.item[cover])
    item = flagged(work.item[cover]) if redundant else work.item[cover]
    lowest, condensed = min(frame["lowest"], item), is_condensed(search)
    reach = size + frame["perfect"] + frame["end"] - frame["at"]
    if size > search.max_size or reach < search.min_size or count < floor_for(search, size, lowest):
        return
    if condensed and _is_absorbed(work, frame, cover, count):
        return

    set_item(out, size - 1, item)
    child["size"], child["count"], child["lowest"] = size, count, lowest
    child["perfect"], child["covers"] = frame["perfect"], frame["covers"]
    child["versus"] = work.versus[cover] if work.ranking.has_groups else 0
    # Nothing can add to conditions that only the first group meets.
    redundant |= work.ranking.has_groups and search.has_every_row and not child["versus"]
    blockers = frame["at"] - frame["first"] if condensed else 0
    child["first"] = child["at"] = child["end"] = frame["end"] + blockers
    if frame["at"] < frame["end"] and not redundant and (condensed or size < search.max_size):
        _add_candidates(work, frame, child, cover, out)

    wanted = True
    if search.kind == MAXIMAL:
        least = least_count(work, size, lowest)
        leaf = _look_ahead(work, child, least, out) if child["at"] < child["end"] else cover
        wanted = leaf != 0 and not _is_blocked(work, frame, leaf, least)
    size, count = child["size"], child["count"]
    if wanted and search.min_size <= size <= search.max_size:
        if work.ranking.has_groups:
            out.versus[out.state[0]["itemsets"]] = pair(frame["versus"], child["versus"])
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
        if pending["count"] < floor_for(search, size, 0):
            return size - 1
    above_all = pending["count"] >= search.floors[len(search.floors) - 1]
    return search.max_size if above_all else min(search.max_size, len(search.floors) - 1)


@kernel
def grow(work: Work, anchors: Int32Array, out: Output, cancelled: BoolArray) -> int:
    state, search = work.state[0], work.search
    for _ in range(_STEPS_IN_A_CALL):
        if is_set(cancelled):
            break
        if out.state[0]["perfect"]:
            emit_extensions(out, search.min_size, _largest_extension(search, out))
        if is_full(out):
            return PAUSED
        if state["depth"]:
            frame = work.frames[state["depth"] - 1]
            entries = frame["end"] + (frame["end"] - frame["first"]) + 2
            covers = frame["covers"] + (frame["end"] - frame["at"]) + 2  # a blocker needs none
            if frame["at"] == frame["stop"]:
                state["depth"] -= 1
            elif has_room(work, entries, covers):
                _visit(work, out)
            else:
                return CRAMPED
        elif state["anchors_opened"] == len(anchors):
            return DONE
        elif open_anchor(work, anchors[state["anchors_opened"]]):
            state["anchors_opened"] += 1
        else:
            return CRAMPED
    return PAUSED
