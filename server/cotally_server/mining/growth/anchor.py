"""Opens an anchor: builds the covers that it needs, and makes the first frame of its search."""

from cotally_server.arrays import bitmaps
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import high_half, inline
from cotally_server.arrays.rows import sort
from cotally_server.mining.growth.blocks import gather_covers, list_members
from cotally_server.mining.growth.conditional import (
    build_every_cover,
    build_marked_covers,
    give_bits,
    mark_for,
    tally_ranks,
)
from cotally_server.mining.growth.work import (
    MAXIMAL,
    Work,
    are_partners,
    blocking_count,
    count_in,
    cover_in,
    entry_of,
    floor_for,
    has_room,
    intersect_covers,
    intersect_groups,
    is_condensed,
    least_count,
)

# Costs, in words of a bitmap: a cover's overhead, and the tally of an item, which is relatively
# dearer while the covers fit in the processor's cache.
_WORDS_FOR_A_COVER, _WORDS_FOR_A_TALLY, _WORDS_FOR_A_TALLY_IN_CACHE = 32, 2, 8
_WORDS_IN_A_CACHE = 2**17
_COMMON_IN_BLOCKS = size_threshold(4, 2)  # in at least one in so many of the first group


@inline
def _is_needed(work: Work, item: int, count: int) -> bool:
    """Whether an item with this count in the anchor's rows is a candidate or a blocker."""
    anchor, required = work.state[0]["anchor"], work.ranking.required
    size = required + 1 + (item != anchor and not is_condensed(work.search))
    least = least_count(work, size, min(item, anchor))
    is_frequent = item >= required and count >= blocking_count(work, item, least)
    return is_frequent and (item == anchor or are_partners(work.search, anchor, item))


@inline
def _build_needed_covers(work: Work, least: int) -> int:
    """Tallies the anchor's rows, to build only the needed covers. Returns as `_list_entries`."""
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
        work.entries[at], tally[item] = entry_of(tally[item], at + 1), mark_for(at + 1)
    bitmaps.clear(work.covers, 0, (end + 1) * state["words"])
    build_marked_covers(work.conditional, work.covers, state["words"])
    for item in reached[:end]:
        tally[item] = 0
    state["item_covers"] = end
    return end


@inline
def _gather_covers(work: Work, anchor: int) -> bool:
    """Common anchors share covers of all the transactions. False is for want of room."""
    state, counts, conditional = work.state[0], work.ranking.counts, work.conditional
    is_common = counts[anchor] * _COMMON_IN_BLOCKS >= counts[-1] or work.search.max_size <= 2
    if is_common and state["is_whole"] and state["item_covers"] > anchor:
        return True
    owner, in_first = (work.blocks.ranks, counts[-1]) if is_common else (anchor, counts[anchor])
    members, state["item_covers"], state["is_whole"] = conditional.span_of_bit, 0, is_common
    in_first = min(in_first, counts[-1])  # a count may be too high
    split, words = list_members(work.blocks, owner, in_first, members, conditional.shifts)
    state["first_words"], state["words"] = split, words
    if not has_room(work, anchor + 1, anchor + 2):
        return False
    gather_covers(work.blocks, anchor + 1, members, work.covers, words, conditional.gathered)
    state["item_covers"] = anchor + 1
    return True


@inline
def _list_entries(work: Work, anchor: int) -> int:
    """Builds the covers that an anchor needs, and lists them as entries, by falling rank.

    Returns how many they are, or -1 for want of room.
    """
    state, (starts, stops, spans) = work.state[0], work.spans
    ranks = len(work.ranking.items) if is_condensed(work.search) else anchor + 1
    least = least_count(work, work.ranking.required + 1, anchor)
    least = work.least_threshold if work.search.kind == MAXIMAL else least
    if work.blocks.width:
        if not _gather_covers(work, anchor):
            return -1
    elif not (work.is_shared and state["item_covers"]):
        own = spans if work.is_shared else spans[starts[anchor] : stops[anchor]]
        state["words"], items = give_bits(own, work.conditional)
        state["row_size"] = items // max(len(own), 1)
        is_whole = work.is_shared or is_condensed(work.search)
        built = len(work.conditional.tally) if is_whole else ranks
        # Clearing and counting a cover for every rank may cost less than finding which are needed.
        words = built * (state["words"] + _WORDS_FOR_A_COVER)
        tally = _WORDS_FOR_A_TALLY_IN_CACHE if words < _WORDS_IN_A_CACHE else _WORDS_FOR_A_TALLY
        if not work.is_shared and words > items * tally:
            return _build_needed_covers(work, least)
        if not has_room(work, built, built + 1):
            return -1
        bitmaps.clear(work.covers, 0, (built + 1) * state["words"])
        build_every_cover(work.conditional, work.covers, state["words"])
        state["item_covers"] = built
    end = 0
    for item in range(ranks - 1, -1, -1):
        count = intersect_covers(work, 0, anchor + 1, item + 1)
        if count >= least and _is_needed(work, item, count):
            work.entries[end], work.item[item + 1] = entry_of(count, item + 1), item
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
    frame["first"], frame["end"], frame["covers"] = 0, end, state["item_covers"] + 1
    frame["size"] = ranking.required
    frame["lowest"] = anchor
    frame["perfect"] = 0
    frame["versus"] = 0
    for at, entry in enumerate(work.entries[:end]):
        cover = cover_in(entry)
        if work.item[cover] == anchor:
            work.versus[cover] = high_half(intersect_groups(work, 0, cover, cover))
            frame["at"] = at
            frame["stop"] = at + 1
            frame["count"] = count_in(entry)
            state["depth"] = 1
    return True
