"""Finds the rules that may be among the best k, by OPUS's branch and bound (Webb 2000).

For one consequent at a time, the antecedent grows depth first. Its transactions are hits, which
hold the consequent, and misses. Every measure rises with hits and falls with misses. So no longer
rule beats one that keeps all the hits, and only the misses that no further item would remove.

An item that removes no miss makes a rule redundant, and every longer one too. That keeps the search
to a few thousand antecedents in dense data that has millions of frequent itemsets.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays import bitmaps
from cotally_server.arrays.bitmaps import lowest_bit, overlap
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.jit import inline, is_set, kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import BoolArray, FloatArray, Int32Array, Int64Array, UInt64Array
from cotally_server.mining.growth.database import Database
from cotally_server.mining.leaderboard import Bar
from cotally_server.mining.ranking import Ranking
from cotally_server.stats.fisher import LN10, LOG_FACTORIALS, log_p
from cotally_server.trees.cover_index import Covers, copy_cover, count_in

MEASURES = "confidence", "lift", "leverage", "conviction", "count", "log10_p"
_CONFIDENCE, _LIFT, _LEVERAGE, _CONVICTION, _COUNT, _LOG10_P = range(len(MEASURES))

_NO_BAR = Bar(-np.inf, 0, 0)
_FOUND_AT_ONCE = size_threshold(128, 2), 2**14  # the least and the most
_SLACK = 1 - 1e-9
# Costs, in items read: the overhead of a row, and how many words of a bitmap match one item.
_ITEMS_FOR_A_ROW, _WORDS_FOR_AN_ITEM = 8, size_threshold(8, 1)

_ENTRY = np.dtype([("item", np.int32), ("hits", np.int32), ("misses", np.int32)])
_FRAME = np.dtype(
    [
        # Of a rule.
        ("size", np.int64),
        ("anchor", np.int64),  # its highest rank, which decides its threshold
        ("hits", np.int64),
        ("misses", np.int64),  # -1 while its antecedent is empty
        ("least_misses", np.int64),  # of any longer rule
        # The items that may be added to it are the entries up to `end`, by falling rank.
        ("at", np.int64),
        ("end", np.int64),
    ]
)
_STATE = np.dtype([(name, np.int64) for name in ("opened", "count", "depth", "found")])


class RuleGoal(NamedTuple):
    """Which rules are wanted. The search may give others too."""

    measure: int  # its place in MEASURES
    min_size: int
    max_size: int
    min_confidence: float
    min_lift: float
    keep_redundant: bool
    not_antecedent: BoolArray  # by rank


class _Data(NamedTuple):
    n: int
    covers: Covers
    everything: UInt64Array
    rows: Rows
    row_of_tid: Int32Array
    thresholds: Int32Array
    required: int
    log_factorials: FloatArray


class _Work(NamedTuple):
    state: Annotated[NDArray[np.void], _STATE]  # `count` is that of the last consequent opened
    frames: Annotated[NDArray[np.void], _FRAME]
    entries: Annotated[NDArray[np.void], _ENTRY]
    path: Int32Array  # the consequent, and then the antecedent
    bitmaps: UInt64Array  # a spare one, and then each frame's hits and misses
    tally: Int32Array  # by rank
    found: Rows  # paths
    found_for: Int32Array  # the consequent of each


class RuleSearch:
    """On one database. `bar` may be raised between the pieces of a result."""

    def __init__(self, database: Database, ranking: Ranking, goal: RuleGoal, k: int) -> None:
        self.bar: Bar | None = None
        index, ranks, longest = database.index, len(ranking.items), goal.max_size
        tids = np.arange(database.rows.n, dtype=np.int32).repeat(database.weights)
        self._goal, self._at_once = goal, int(np.clip(k // 4, *_FOUND_AT_ONCE))
        self._data = _Data(
            *(index.tids, index.covers, index.everything(), database.rows, tids),
            *(ranking.thresholds, ranking.required, LOG_FACTORIALS),
        )
        most = self._at_once + ranks + 1
        self._work = _Work(
            np.zeros(1, _STATE),
            np.empty(longest, _FRAME),
            np.empty(ranks * (longest + 1), _ENTRY),
            np.empty(longest + ranking.required + 1, np.int32),
            bitmaps.empty((2 * longest + 3) * len(self._data.everything)),
            np.zeros(database.items, np.int32),
            Rows(np.zeros(most + 1, np.int64), np.empty(most * longest, np.int32)),
            np.empty(most, np.int32),
        )

    def contenders(self, consequents: Rows, cancel: Cancel) -> Iterator[tuple[Rows, Int64Array]]:
        """Pieces of rules: each one's items, of which so many at the start are its consequent."""
        work, is_done = self._work, False
        work.state.fill(0)
        while not is_done:
            bar = self.bar or _NO_BAR
            is_done = _search(
                self._data, self._goal, bar, consequents, work, self._at_once, cancel.flag
            )
            cancel.check()
            if found := int(work.state["found"][0]):
                yield work.found.take(slice(found)), consequents.sizes[work.found_for[:found]]


@inline
def _wide(count: int) -> int:
    return int(np.int64(count))


@inline
def _score(data: _Data, measure: int, c: int, hits: int, misses: int) -> float:
    """In the same arithmetic as `measured_rules`, so that ties are ties."""
    n, a = data.n, hits + misses
    if measure == _CONFIDENCE:
        return hits / a
    if measure == _LIFT:
        return hits * n / (a * c)
    if measure == _LEVERAGE:
        return (hits * n - a * c) / (n * n)
    if measure == _CONVICTION:
        return (n - c) * a / (n * misses) if misses else np.inf
    if measure == _COUNT:
        return float(hits)
    return -log_p(data.log_factorials, n, a, c, hits) / LN10


@inline
def _reaches(
    data: _Data, goal: RuleGoal, bar: Bar, c: int, hits: int, misses: int, size: int
) -> bool:
    """Whether such a rule is wanted, or would tie with the bar but for names."""
    least = max(goal.min_confidence, goal.min_lift * c / data.n) * _SLACK
    if size > goal.max_size or not hits or hits < least * (hits + misses):
        return False
    score = _score(data, goal.measure, c, hits, misses)
    if score != bar.score:
        return score > bar.score
    return hits > bar.count_ or (hits == bar.count_ and size <= bar.size)


@inline
def _narrow(data: _Data, work: _Work, item: int, source: int, target: int) -> int:
    """Sets a bitmap to those of another's tids that hold an item, and returns how many they are."""
    words, every = len(data.everything), work.bitmaps
    if source == target:
        for word in range(words):
            every[np.uint64(word)] = every[np.uint64(source * words + word)]
        source = 0
    out = every[target * words : (target + 1) * words]
    copy_cover(data.covers, item, every[source * words : (source + 1) * words], out)
    return overlap(out, 0, out, 0, words)


@inline
def _emit(goal: RuleGoal, work: _Work, size: int) -> None:
    state, (starts, items) = work.state[0], work.found
    if size >= goal.min_size:
        row = state["found"]
        for at in range(size):
            items[starts[row] + at] = work.path[at]
        starts[row + 1], work.found_for[row] = starts[row] + size, state["opened"] - 1
        state["found"] += 1


@inline
def _open(data: _Data, goal: RuleGoal, bar: Bar, work: _Work, consequent: Int32Array) -> int:
    """Makes the first frame, with the required items. Returns how many entries it lists to try."""
    frame, words, every = work.frames[0], len(data.everything), work.bitmaps
    size, hits, misses, anchor = len(consequent), 0, -1, 0
    for word in range(words):
        every[np.uint64(words + word)] = data.everything[np.uint64(word)]
    for at, item in enumerate(consequent):
        work.path[at], anchor, hits = item, max(anchor, item), _narrow(data, work, item, 1, 1)
    c = work.state[0]["count"] = hits
    if not _reaches(data, goal, bar, c, hits, 0, size + 1):
        return 0
    for word in range(words):
        every[2 * words + word] = data.everything[word] & ~every[words + word]
    for item in range(data.required):
        if item not in consequent:
            if goal.not_antecedent[item]:
                return 0
            hits, misses = _narrow(data, work, item, 1, 1), _narrow(data, work, item, 2, 2)
            work.path[size], size = item, size + 1
    is_rule = misses >= 0 and hits >= data.thresholds[anchor]
    if is_rule and _reaches(data, goal, bar, c, hits, misses, size):
        _emit(goal, work, size)
    frame["size"], frame["anchor"], frame["hits"], frame["misses"] = size, anchor, hits, misses

    listed = 0
    for item in range(len(data.thresholds) - 1, data.required - 1, -1):
        work.entries[listed]["item"], work.entries[listed]["misses"] = item, -1
        listed += not (goal.not_antecedent[item] or item in consequent)
    return listed


@inline
def _tally_rows(data: _Data, cover: UInt64Array, tally: Int32Array) -> None:
    starts, items = data.rows
    for word in range(len(cover)):
        bits = int(np.int64(cover[word]))
        while bits:
            row, bits = data.row_of_tid[word * 64 + lowest_bit(bits)], bits & (bits - 1)
            for item in items[starts[row] : starts[row + 1]]:
                tally[np.uint32(item)] += 1


@inline
def _expand(data: _Data, goal: RuleGoal, bar: Bar, work: _Work, first: int, end: int) -> None:
    """Tries some entries with the rule in the next frame, which keeps those that may lead on."""
    state, words = work.state[0], len(data.everything)
    frame, c, own = work.frames[state["depth"]], state["count"], 2 * state["depth"] + 1
    of_hits = work.bitmaps[own * words : (own + 1) * words]
    of_misses = work.bitmaps[(own + 1) * words : (own + 2) * words]
    size, least, kept = frame["size"] + 1, data.thresholds[frame["anchor"]], end
    # In sparse data, one reading of the hits' rows counts all the entries at once.
    row_size = len(data.rows.items) // (len(data.rows.starts) - 1) + _ITEMS_FOR_A_ROW
    is_tallied = frame["hits"] * row_size * _WORDS_FOR_AN_ITEM < (end - first) * words
    if is_tallied:
        for entry in work.entries[first:end]:
            work.tally[entry["item"]] = 0
        _tally_rows(data, of_hits, work.tally)
    for entry in work.entries[first:end]:
        item, threshold = entry["item"], data.thresholds[entry["item"]]
        hits = work.tally[item] if is_tallied else count_in(data.covers, item, of_hits)
        # A rarer item, which came earlier, may lend the rule its lower threshold.
        if hits < min(least, threshold) or not _reaches(data, goal, bar, c, hits, 0, size):
            continue
        misses, improves = data.covers.size[item] - hits, True
        if frame["misses"] >= 0:
            misses = count_in(data.covers, item, of_misses)
        if not goal.keep_redundant:
            if misses in (frame["misses"], _wide(entry["misses"])):
                continue
            for shorter_hits, shorter_misses in (
                (frame["hits"], frame["misses"]),
                (_wide(entry["hits"]), _wide(entry["misses"])),
            ):
                improves &= shorter_misses < 0 or hits * shorter_misses > shorter_hits * misses
        if hits >= data.thresholds[max(frame["anchor"], item)]:
            least = min(least, threshold) if item > frame["anchor"] else least
            if improves and _reaches(data, goal, bar, c, hits, misses, size):
                work.path[size - 1] = item
                _emit(goal, work, size)
        added, kept = work.entries[kept], kept + 1
        added["item"], added["hits"], added["misses"] = item, hits, misses

    if kept - end > 1 and size < goal.max_size:
        source, frame["at"], frame["end"] = own + 1, end, kept
        for entry in work.entries[end:kept]:
            frame["least_misses"] = _narrow(data, work, entry["item"], source, own + 2)
            source = own + 2
            if not frame["least_misses"]:
                break
        state["depth"] += 1


@inline
def _descend(data: _Data, goal: RuleGoal, bar: Bar, work: _Work) -> bool:
    """Makes the next frame from the top one's next entry, if a longer rule may be wanted."""
    state = work.state[0]
    frame, own = work.frames[state["depth"] - 1], 2 * state["depth"] - 1
    item, hits = work.entries[frame["at"]]["item"], _wide(work.entries[frame["at"]]["hits"])
    anchor, size = max(frame["anchor"], item), frame["size"] + 1
    frame["at"] += 1
    if hits < data.thresholds[anchor] or not _reaches(
        data, goal, bar, state["count"], hits, frame["least_misses"], size + 1
    ):
        return False
    child, work.path[size - 1] = work.frames[state["depth"]], item
    child["size"], child["anchor"] = size, anchor
    child["misses"] = _narrow(data, work, item, own + 1, own + 3)
    child["hits"] = _narrow(data, work, item, own, own + 2)
    return bool(goal.keep_redundant or child["misses"])


@kernel
def _search(
    data: _Data,
    goal: RuleGoal,
    bar: Bar,
    consequents: Rows,
    work: _Work,
    at_once: int,
    cancelled: BoolArray,
) -> bool:
    """Goes on until it has found so many. Says whether it came to the end."""
    state, (starts, items) = work.state[0], consequents
    state["found"] = 0
    while state["found"] < at_once and not is_set(cancelled):
        first = end = 0
        if state["depth"]:
            frame = work.frames[state["depth"] - 1]
            if frame["at"] + 1 >= frame["end"]:
                state["depth"] -= 1
            elif _descend(data, goal, bar, work):
                first, end = frame["at"], frame["end"]
        elif state["opened"] < len(starts) - 1:
            row = state["opened"]
            state["opened"] = row + 1
            end = _open(data, goal, bar, work, items[starts[row] : starts[row + 1]])
        else:
            return True
        if first < end:
            _expand(data, goal, bar, work, first, end)
    return False
