"""Opens an anchor: draws the items that it needs, and makes the first frame of its search."""

from cotally_server.arrays import bitmaps
from cotally_server.arrays.jit import inline
from cotally_server.arrays.rows import sort
from cotally_server.mining.conditional import (
    draw_every_rank,
    draw_marked_ranks,
    give_bits,
    tally_ranks,
)
from cotally_server.mining.work import (
    LOW_HALF,
    MAXIMAL,
    Work,
    blocking_count,
    floor_for,
    has_room,
    intersect_covers,
    is_condensed,
    least_count,
)

_WORDS_IN_A_CACHE = 2**17


@inline
def _is_needed(work: Work, item: int, count: int) -> bool:
    """Whether an item with this count in the anchor's rows is a candidate or a blocker."""
    anchor, required = work.state[0]["anchor"], work.ranking.required
    size = required + 1 + (item != anchor and not is_condensed(work.search))
    least = least_count(work, size, min(item, anchor))
    return item >= required and count >= blocking_count(work, item, least)


@inline
def _draw_needed(work: Work, least: int) -> int:
    """Tallies the anchor's rows, to draw only what it needs. Returns as `_list_entries`."""
    state, tally = work.state[0], work.conditional.tally
    reached, end = work.by_rank, 0
    for item in reached[: tally_ranks(work.conditional, state["words"], least, reached)]:
        reached[end] = item
        end += _is_needed(work, item, tally[item])
    if not has_room(work, end, end + 1):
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
def _list_entries(work: Work, anchor: int) -> int:
    """Draws the items that an anchor needs, and lists them as entries, by falling rank.

    Returns how many they are, or -1 for want of room.
    """
    state, (starts, spans) = work.state[0], work.spans
    ranks = len(work.ranking.items) if is_condensed(work.search) else anchor + 1
    least = least_count(work, work.ranking.required + 1, anchor)
    least = work.least_threshold if work.search.kind == MAXIMAL else least
    if not (work.is_shared and state["drawn"]):
        own = spans if work.is_shared else spans[starts[anchor] : starts[anchor + 1]]
        state["words"], items = give_bits(own, work.conditional)
        state["row_size"] = items // max(len(own), 1)
        drawn = len(work.ranking.items) if work.is_shared else ranks
        # Clearing and counting a cover for every rank may cost less than finding which are needed.
        words = drawn * (state["words"] + 32)
        if not work.is_shared and words > items * (8 if words < _WORDS_IN_A_CACHE else 2):
            return _draw_needed(work, least)
        if not has_room(work, drawn, drawn + 1):
            return -1
        bitmaps.clear(work.covers, 0, (drawn + 1) * state["words"])
        draw_every_rank(work.conditional, work.covers, state["words"])
        state["drawn"] = drawn
    end = 0
    for item in range(ranks - 1, -1, -1):
        count = intersect_covers(work, 0, anchor + 1, item + 1)
        if count >= least and _is_needed(work, item, count):
            work.entries[end], work.item[item + 1] = count << 32 | (item + 1), item
            end += 1
    return end


@inline
def open_anchor(work: Work, anchor: int) -> bool:
    """Makes the first frame: later items as blockers, the anchor to visit, and earlier items."""
    state, ranking = work.state[0], work.ranking
    state["anchor"] = anchor
    if ranking.counts[anchor] < floor_for(work.search, ranking.required + 1, anchor):
        return True
    end = _list_entries(work, anchor)
    if end < 0:
        return False
    frame = work.frames[0]
    frame["first"], frame["end"], frame["covers"] = 0, end, state["drawn"] + 1
    frame["size"], frame["lowest"], frame["perfect"] = ranking.required, anchor, 0
    for at, entry in enumerate(work.entries[:end]):
        if work.item[entry & LOW_HALF] == anchor:
            frame["at"], frame["stop"], frame["count"], state["depth"] = at, at + 1, entry >> 32, 1
    return True
