"""What Discover or Compare finds, as alerts.

A finding near its level comes and goes from one search to the next, and so do its variants. So one
that has entered stays for as long as it passes at alpha itself, and a variant of it doesn't enter.
"""

import math
from contextlib import ExitStack
from itertools import compress

import numpy as np

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray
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

    def _candidates(self, fresh: dict[Names, float]) -> dict[Names, float]:
        """Those that stood, and then the new ones."""
        return self._levels | {key: fresh[key] for key in fresh if key not in self._levels}

    def _update(
        self, levels: dict[Names, float], now: Answer, standing: list[int | None]
    ) -> Update:
        """`now` has a row for each candidate.

        `standing` has the row that goes on for each finding that stood, or None, and then the rows
        that enter.
        """
        before, stood, keys = self._reported, len(self._levels), list(levels)
        now.table["log10_alpha"] = np.array(list(levels.values()), np.float64)
        stays = np.array([row is not None for row in standing[:stood]], np.bool_)
        rows = np.array([row for row in standing if row is not None][: self._k], np.int64)
        kept, entered = (now.table.take(part) for part in np.split(rows, [stays.sum()]))
        parts = {Change.ENTERED: now._replace(table=entered)}
        if before and stood:
            was = np.flatnonzero(stays)
            is_sharper = rows[: len(was)] != was
            if is_sharper.any():
                earlier = now.table["conditions"].take(was)
                masks = np.where(is_sharper, (1 << earlier.sizes) - 1, 0)
                kept["previous_conditions"] = earlier.parts(np.arange(len(was)), masks)
            changed = kept.take(is_sharper | differing(kept, before.table.take(was)))
            left = before._replace(state=now.state, table=before.table.take(~stays))
            parts = {Change.LEFT: left, **parts, Change.CHANGED: now._replace(table=changed)}
        self._levels = {keys[row]: levels[keys[row]] for row in rows.tolist()}
        self._reported = now._replace(table=now.table.take(rows))
        return Update(now.state, parts, now.unknown, len(rows) == self._k, now.groups)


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
        levels = self._candidates(_unowed(found, "items"))
        names, rows = _as_rows(list(levels))
        query = Query(
            NamedRows(Texts.of(names.tolist()), rows),
            Significance(asked.alpha, Correction.NONE),
            asked.negative,
            scope=asked.scope,
            adjustment=asked.adjustment,
        )
        table = Table(query_batch(snapshot, query, map)[0].table, items=rows)
        table["self_sufficient"] = np.ones(rows.n, np.bool_)
        sets, stood = list(map(set, levels)), len(self._levels)
        standing = [row if table["real"][row] else None for row in range(stood)]
        held = [sets[row] for row in standing if row is not None]
        for row in range(stood, len(sets)):
            if not any(sets[row] < each or sets[row] > each for each in held):
                standing.append(row)
        return self._update(levels, Answer(found.state, table, names, found.unknown), standing)


class WatchedDifferences(_WatchedFindings):
    """A variant holds most of a finding's excess. A surer one takes the finding's place."""

    def __init__(self, asked: Comparison) -> None:
        super().__init__(asked.k)
        self._asked = asked
        self._parts: dict[bytes, NamedCondition] = {}

    def update(self, snapshot: Snapshot, changes: Changes | None) -> Update:
        groups, lenient = TwoGroups(snapshot, self._asked), math.log10(self._asked.alpha)
        with ExitStack() as cleanup:
            found = compare(groups, cleanup)
        assert found.groups
        fresh, known = _unowed(found, "conditions"), self._parts | found.groups.conditions
        levels, stood = self._candidates(fresh), len(self._levels)
        self._parts = {text: known[text] for key in levels for text in key}
        scopes = [
            Scope(where=tuple(groups.columns.condition(known[text], groups.zone) for text in key))
            for key in levels
        ]
        table, keys = _measured(groups, scopes, lenient), list(levels)
        standing = [
            row if table["adjusted_log10_p"][row] <= lenient else None for row in range(stood)
        ]
        for row in range(stood, len(keys)):
            # Those that the search no longer gives, and that this one is surer than.
            weaker = [
                each
                for each in range(stood)
                if standing[each] == each and keys[each] not in fresh
                if table["log10_p"][row] < table["log10_p"][each]
            ]
            held = [scopes[each] for each in standing[:stood] if each is not None]
            if sharpened := _mostly_within(groups, scopes[row], weaker, scopes):
                for each in sharpened:
                    standing[each] = row if each == sharpened[0] else None
            elif not held or _is_another(groups, scopes[row], held, levels[keys[row]]):
                standing.append(row)
        names, table["conditions"] = _as_rows(keys)
        now = found._replace(table=table, names=names, groups=Groups(*groups.sizes, self._parts))
        return self._update(levels, now, standing)


def _mostly_within(
    groups: TwoGroups, scope: Scope, rows: list[int], scopes: list[Scope]
) -> list[int]:
    """Those of the rows that lose over half their excess once a scope is set aside."""

    def excess(among: Scope) -> AnyArray:
        met, both, (first, n) = _split(_counts(groups, [scopes[row] for row in rows], among))
        surplus: AnyArray = both - met * (first / max(n, 1))
        return surplus

    return (
        list(compress(rows, excess(Scope(outside=(scope,))) < excess(EVERYTHING) / 2))
        if rows
        else []
    )


def _is_another(groups: TwoGroups, scope: Scope, standing: list[Scope], level: float) -> bool:
    """Whether it passes outside the standing findings, or among them at its level squared."""

    def log10_p(among: Scope) -> float:
        met, both, (first, n) = _split(_counts(groups, [scope], among))
        return float(log10_p_values(n, met, np.full(1, first), both)[0])

    outside, inside = Scope(outside=(*standing,)), EVERYTHING.and_any_of(*standing)
    return log10_p(outside) <= level or log10_p(inside) <= 2 * level


def _counts(groups: TwoGroups, scopes: list[Scope], among: Scope = EVERYTHING) -> StratumCounts:
    """The counts of each scope, of each in the first group, of that group, and of everything."""
    first = groups.first.scope
    counted = [*scopes, *(scope.and_any_of(first) for scope in scopes), first, EVERYTHING]
    return groups.stratified.count_scopes([scope.and_any_of(among) for scope in counted])


def _split(counts: StratumCounts) -> list[AnyArray]:
    k = len(counts.repeats) // 2 - 1
    return np.split(counts.totals, [k, 2 * k])


def _measured(groups: TwoGroups, scopes: list[Scope], log10_alpha: float) -> Table:
    counts, k, strata = _counts(groups, scopes), len(scopes), groups.stratified.strata
    met, both, (first, n) = _split(counts)
    table = measures(both, met - both, first, n)
    table["log10_p"] = log10_p_values(n, met, np.full(k, first), both)
    tests = Table(table, log10_alpha=np.full(k, log10_alpha))
    start_adjusted(tests, np.ones(k, np.bool_), strata)
    if k and strata and strata.divide_transactions:
        rows = np.arange(k, dtype=np.int32)
        splits = Splits(np.arange(k + 1), rows, np.full(k, 2 * k, np.int32), rows + k)
        judge_splits(tests, rows, splits, counts, strata, groups.both.snapshot.cancel)
    return Table(table, adjusted_log10_p=tests["adjusted_log10_p"])
