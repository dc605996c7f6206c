"""What Discover or Compare finds, as alerts.

A finding near its level comes and goes from one search to the next, and so do its variants. So one
that has entered stays for as long as it passes at alpha itself, and a variant of it doesn't enter.
"""

import math
from contextlib import ExitStack

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, BoolArray
from cotally_server.dataset.feed import Changes
from cotally_server.dataset.snapshot import Snapshot
from cotally_server.dataset.values import Answer, Groups, NamedCondition, NamedRows, Names
from cotally_server.mining.differences import measures
from cotally_server.reads.compare import Comparison, TwoGroups, compare
from cotally_server.reads.discover import Discovery, discover
from cotally_server.reads.query_batch import Query, query_batch
from cotally_server.reads.watch import Change, Update, differing
from cotally_server.stats.adjusted import Splits, judge_splits, start_adjusted
from cotally_server.stats.corrections import Correction, Significance
from cotally_server.stats.fisher import log10_p_values
from cotally_server.trees.scope import EVERYTHING, Scope
from cotally_server.trees.tally import StratumCounts

_BYTES_FOR_A_FINDING = 1024


class _WatchedFindings:
    def __init__(self, k: int) -> None:
        self._k = k
        self._levels: dict[Names, float] = {}  # of the findings that stand, as they entered
        self._reported: Answer | None = None  # with a row for each of them

    @property
    def nbytes(self) -> int:
        return _BYTES_FOR_A_FINDING * len(self._levels)

    def _update(self, levels: dict[Names, float], now: Answer, stands: BoolArray) -> Update:
        """`now` has a row for each of `levels`: those that stood, and then some new ones."""
        before, stood = self._reported, len(self._levels)
        stands &= stands.cumsum() <= self._k
        now.table["log10_alpha"] = np.array(list(levels.values()), np.float64)
        entered = stands & (np.arange(len(stands)) >= stood)
        parts = {Change.ENTERED: now._replace(table=now.table.take(entered))}
        if before and stood:
            earlier, stays = now.table.take(slice(stood)), stands[:stood]
            changed = earlier.take(stays & differing(earlier, before.table))
            left = before._replace(state=now.state, table=before.table.take(~stays))
            parts = {Change.LEFT: left, **parts, Change.CHANGED: now._replace(table=changed)}
        self._levels = {key: levels[key] for key, kept in zip(levels, stands, strict=True) if kept}
        self._reported = now._replace(table=now.table.take(stands))
        return Update(now.state, parts, now.unknown, len(self._levels) == self._k, now.groups)


def _unowed(found: Answer, column: str) -> dict[Names, float]:
    table = found.table
    rows = np.flatnonzero(table["owed_to"].indexes.sizes == 0).tolist() if table.n else []
    names = (tuple(sorted(found.names[table[column].row(row)])) for row in rows)
    return {key: table["log10_alpha"][row] for key, row in zip(names, rows, strict=True)}


def _as_rows(findings: list[Names]) -> tuple[AnyArray, Rows]:
    names = [name for finding in findings for name in finding]
    starts = Rows.of([[0] * len(finding) for finding in findings]).starts
    return np.array(names, object), Rows(starts, np.arange(len(names), dtype=np.int32))


class WatchedDiscoveries(_WatchedFindings):
    """A variant is a subset or a superset."""

    def __init__(self, asked: Discovery) -> None:
        super().__init__(asked.k)
        self._asked = asked

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        asked = self._asked
        with ExitStack() as cleanup:
            found = discover(snapshot, asked, cleanup)
        levels = _unowed(found, "items")
        levels = self._levels | {key: levels[key] for key in levels if key not in self._levels}
        names, rows = _as_rows(list(levels))
        query = Query(
            NamedRows(Texts.of(names.tolist()), rows),
            Significance(asked.alpha, Correction.NONE),
            asked.negative,
            scope=asked.scope,
            adjustment=asked.adjustment,
        )
        table = Table(query_batch(snapshot, query, map)[0].table, items=rows)
        table["self_sufficient"], stands = np.ones(rows.n, np.bool_), table["real"].copy()
        sets, stood = list(map(set, levels)), len(self._levels)
        standing = [sets[row] for row in np.flatnonzero(stands[:stood])]
        for row in range(stood, len(sets)):
            stands[row] &= not any(sets[row] < each or sets[row] > each for each in standing)
        return self._update(levels, Answer(found.state, table, names, found.unknown), stands)


class WatchedDifferences(_WatchedFindings):
    """A variant fails outside the standing ones' transactions, and isn't twice as sure inside."""

    def __init__(self, asked: Comparison) -> None:
        super().__init__(asked.k)
        self._asked = asked
        self._parts: dict[bytes, NamedCondition] = {}

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        groups, stood = TwoGroups(snapshot, self._asked), len(self._levels)
        with ExitStack() as cleanup:
            found = compare(groups, cleanup)
        assert found.groups
        levels = _unowed(found, "conditions")
        levels = self._levels | {key: levels[key] for key in levels if key not in self._levels}
        known = self._parts | found.groups.conditions
        self._parts = {text: known[text] for key in levels for text in key}
        scopes = [
            Scope(where=tuple(groups.columns.condition(known[text], groups.zone) for text in key))
            for key in levels
        ]
        table = _measured(groups, scopes, math.log10(self._asked.alpha))
        stands = table["adjusted_log10_p"] <= math.log10(self._asked.alpha)
        standing = [scopes[row] for row in np.flatnonzero(stands[:stood])]
        if standing and scopes[stood:]:
            new_levels = np.array(list(levels.values())[stood:])
            outside = _log10_p(groups, scopes[stood:], Scope(outside=(*standing,)))
            inside = _log10_p(groups, scopes[stood:], EVERYTHING.and_any_of(*standing))
            stands[stood:] &= (outside <= new_levels) | (inside <= 2 * new_levels)
        names, table["conditions"] = _as_rows(list(levels))
        described = Groups(*groups.sizes, self._parts)
        return self._update(
            levels, found._replace(table=table, names=names, groups=described), stands
        )


def _tables(groups: TwoGroups, scopes: list[Scope], among: Scope = EVERYTHING) -> StratumCounts:
    """The counts of each scope, of each in the first group, of that group, and of everything."""
    first = groups.first.scope
    counted = [*scopes, *(scope.and_any_of(first) for scope in scopes), first, EVERYTHING]
    return groups.stratified.count_scopes([scope.and_any_of(among) for scope in counted])


def _log10_p(groups: TwoGroups, scopes: list[Scope], among: Scope) -> AnyArray:
    *sides, first, n = _tables(groups, scopes, among).totals
    met, both = np.reshape(sides, (2, -1))
    return log10_p_values(n, met, np.full(len(met), first), both)


def _measured(groups: TwoGroups, scopes: list[Scope], log10_alpha: float) -> Table:
    counts, k, strata = _tables(groups, scopes), len(scopes), groups.stratified.strata
    met, both, (first, n) = np.split(counts.totals, [k, 2 * k])
    table = measures(both, met - both, first, n)
    table["log10_p"] = log10_p_values(n, met, np.full(k, first), both)
    tests = Table(table, log10_alpha=np.full(k, log10_alpha))
    start_adjusted(tests, np.ones(k, np.bool_), strata)
    if k and strata and strata.divide_transactions:
        rows = np.arange(k, dtype=np.int32)
        splits = Splits(np.arange(k + 1), rows, np.full(k, 2 * k, np.int32), rows + k)
        judge_splits(tests, rows, splits, counts, strata, groups.both.snapshot.cancel)
    return Table(table, adjusted_log10_p=tests["adjusted_log10_p"])
