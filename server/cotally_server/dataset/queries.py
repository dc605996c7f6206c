"""The reads that are answered straight from the live shards: QueryBatch, Suggest and ListItems."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import AnyArray, Int32Array, offsets, pieces
from cotally_server.dataset.catalog import Catalog
from cotally_server.dataset.values import Answer, NamedRows, NamedScope
from cotally_server.dataset.view import View
from cotally_server.errors import ServiceError
from cotally_server.mining import suggest as suggesting
from cotally_server.mining.verdicts import (
    DistinctSubsets,
    Evidence,
    Standard,
    count_every_subset,
    count_needed_subsets,
    judge,
    positions_of,
    productive_subsets,
)
from cotally_server.stats.corrections import Significance
from cotally_server.trees.query_tree import Batch, subsets_of

_POSITIONS_IN_A_MASK = 63
_ITEMS_IN_A_SMALL_CALL, _SIZE_IN_A_SMALL_CALL = 128, 8
_BYTES_FOR_A_SUBSET = 24  # in each process: the tree, its counts and the vector
_BYTES_FOR_A_LISTED_ITEM = 48
_BYTES_FOR_A_CANDIDATE, _CANDIDATES_IN_A_PIECE = 128, 2**20
_SUBSETS_FOR_AN_EVIDENCE_SET = 64
_LEAST_SIMILARITY = 65


@dataclass(frozen=True)
class Query:
    itemsets: NamedRows
    significance: Significance = field(default_factory=Significance)
    negative: bool = False
    subsets: bool = False
    counts_only: bool = False
    scope: NamedScope = field(default_factory=NamedScope)


class Asked(NamedTuple):
    """A query's itemsets at one revision."""

    listed: Rows
    itemsets: Rows  # as sets, rarest item first
    bytes_to_count: int

    @staticmethod
    def of(query: Query, view: View, catalog: Catalog) -> "Asked":
        limits, listed = catalog.limits, view.rows_of(query.itemsets)
        itemsets = listed.ordered_by(view.counts)
        nbytes = _BYTES_FOR_A_LISTED_ITEM * len(itemsets.items)
        if not query.counts_only:
            if (longest := listed.longest) > limits.max_itemset_size:
                size = longest if longest > _POSITIONS_IN_A_MASK else itemsets.longest
                limits.check("max_itemset_size", size)
            limits.check("max_batch_subsets", subsets := subsets_of(itemsets))
            nbytes += _BYTES_FOR_A_SUBSET * subsets
        return Asked(listed, itemsets, nbytes * (catalog.pool.size + 1))

    def standard(self, query: Query, view: View, family: int = 0) -> Standard:
        if query.significance.needs_family and not family:
            bag = RowBag()
            bag.add(self.itemsets)
            family = bag.rows.n
        levels = query.significance.log10_levels(view.distinct_items, self.itemsets.longest, family)
        keys = view.name_keys(self.itemsets.items)
        return Standard(view.state.transactions, levels, keys, query.negative)

    def verdicts(
        self, evidence: Evidence, standard: Standard, catalog: Catalog, cancel: Cancel
    ) -> Table:
        table = judge(evidence, standard, cancel, catalog.threads.map)
        sides = table["weakest_split"]
        table["weakest_split"] = positions_of(
            self.itemsets, np.arange(len(sides)), sides, self.listed
        )
        return table


def query_batch(
    catalog: Catalog, name: str, query: Query, cancel: Cancel
) -> tuple[Answer, Table | None]:
    """The verdicts, and the productive subsets if they were asked for."""
    rows = query.itemsets.rows
    is_small = len(rows.items) <= _ITEMS_IN_A_SMALL_CALL and rows.longest <= _SIZE_IN_A_SMALL_CALL
    if is_small and not (query.subsets or query.significance.needs_family or any(query.scope)):
        kind = name, query.significance, query.negative, query.counts_only
        if answer := catalog.sharing.run(kind, query, partial(_together, catalog, name, cancel)):
            return answer, None
    return _alone(catalog, name, query, cancel)


def _together(
    catalog: Catalog, name: str, cancel: Cancel, queries: list[Query]
) -> list[Answer | None]:
    """Small queries with the same settings share one Query-Tree."""
    if len(queries) == 1:
        return [_alone(catalog, name, queries[0], cancel)[0]]
    joined = NamedRows.concatenate([query.itemsets for query in queries])
    try:
        whole, _ = _alone(catalog, name, replace(queries[0], itemsets=joined), cancel)
    except ServiceError:
        return [None] * len(queries)  # so that it reaches only the call that caused it
    cuts = accumulate((query.itemsets.rows.n for query in queries), initial=0)
    tables = (whole.table.take(slice(*cut)) for cut in pairwise(cuts))
    # A count of 0 may be owed to an unknown name, and each call must hear only of its own.
    return [
        None
        if whole.unknown and not table["count"].all()
        else Answer(whole.state, table, whole.names)
        for table in tables
    ]


def _alone(
    catalog: Catalog, name: str, query: Query, cancel: Cancel
) -> tuple[Answer, Table | None]:
    with catalog.view(catalog.get(name), query.scope, cancel) as view:
        asked = Asked.of(query, view, catalog)
        names = view.dataset.vocabulary.snapshot() if query.subsets else np.zeros(0, object)
        with catalog.budget.reserve(asked.bytes_to_count):
            if query.counts_only:
                table = Table(count=view.count(Batch.of(asked.itemsets)))
                return Answer(view.state, table, names, view.unknown), None
            count = count_every_subset if query.negative or query.subsets else count_needed_subsets
            evidence = count(asked.itemsets, view.count)
            distinct = DistinctSubsets.of(asked.itemsets, cancel) if query.subsets else None
        standard = asked.standard(query, view, len(distinct.mask) if distinct else 0)
    answer = Answer(
        view.state, asked.verdicts(evidence, standard, catalog, cancel), names, view.unknown
    )
    if not distinct:
        return answer, None
    return answer, productive_subsets(evidence, distinct, standard, cancel, catalog.threads.map)


def suggest(
    catalog: Catalog,
    name: str,
    baskets: NamedRows,
    wishes: suggesting.Wishes,
    scope: NamedScope,
    cancel: Cancel,
) -> Answer:
    with catalog.view(catalog.get(name), scope, cancel) as view:
        names, listed = view.dataset.vocabulary.snapshot(), view.rows_of(baskets)
        occurs = view.counts_of(listed.items) > 0
        labels = np.where(occurs, listed.items, -1).astype(np.int32)
        known = Rows(listed.starts, np.arange(len(labels), dtype=np.int32)).relabel(labels)
        sets = [min(wishes.evidence_sets(size), 2**40) for size in known.sizes.tolist()]
        catalog.limits.check("max_batch_subsets", sum(sets) * _SUBSETS_FOR_AN_EVIDENCE_SET)
        n, items, shards = view.state.transactions, view.distinct_items, catalog.pool.size
        order = partial(_name_order, names)
        shop = suggesting.Shop(n, items, view.counts, view.count, view.companions, shards, order)
        mean_size = view.dataset.occurrences / max(view.dataset.head.transactions, 1)
        candidates = offsets(sets) * int(
            min(items, mean_size / max(wishes.min_confidence, 1e-9)) + 1
        )
        known, tables = known.ordered_by(view.counts), []
        for piece in pieces(candidates, _CANDIDATES_IN_A_PIECE):
            nbytes = _BYTES_FOR_A_CANDIDATE * int(candidates[piece.stop] - candidates[piece.start])
            with catalog.budget.reserve(nbytes * (shards + 1)):
                tables.append(suggesting.suggest(known.take(piece), wishes, shop))
            tables[-1]["basket"] += piece.start
        table = Table.concatenate(tables)
    return Answer(view.state, table, names, view.unknown)


def _name_order(names: AnyArray, items: Int32Array) -> Int32Array:
    spelled = names[items].tolist()
    places = {name: place for place, name in enumerate(sorted(set(spelled)))}
    return np.fromiter(map(places.__getitem__, spelled), np.int32, len(spelled))


def list_items(catalog: Catalog, name: str, similar_to: str, limit: int, cancel: Cancel) -> Answer:
    with catalog.view(catalog.get(name), NamedScope(), cancel) as view:
        counts, _, names, _ = view.census()
    items = np.flatnonzero(counts).astype(np.int32)
    scores = counts[items]
    if similar_to:
        spellings = [name.decode().casefold() for name in names[items]]
        scores = process.cdist(
            [similar_to.casefold()], spellings, scorer=fuzz.WRatio, score_cutoff=_LEAST_SIMILARITY
        )[0]
    least = np.partition(scores, -limit)[-limit] if len(scores) > limit else 0
    items, scores = (column[(scores >= least) & (scores > 0)] for column in (items, scores))
    items = items[np.lexsort((_name_order(names, items), -counts[items], -scores))[:limit]]
    return Answer(
        view.state, Table(items=Rows.of_matrix(items[:, None]), count=counts[items]), names
    )
