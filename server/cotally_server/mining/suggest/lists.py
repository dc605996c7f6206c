"""Each basket's list: the best items that the options allow, and popular ones to fill it."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from cotally._columns.pieces import pieces
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import SingleItems, Table
from cotally_server.arrays.types import Int32Array, offsets
from cotally_server.mining.suggest.evidence import Counts, Evidence, EvidenceOptions
from cotally_server.mining.suggest.rp3beta import Baskets, Catalog, Ranked, rank

CANDIDATES_AT_ONCE = size_threshold(2**15, 2**6)  # pairs of an item and a part of its basket
_CANDIDATES_WORTH_A_ROUND = size_threshold(2**12, 1)
_NO_LEAST = np.zeros(0, np.int64)


def suggest(
    baskets: Baskets,
    k: int,
    options: EvidenceOptions,
    catalog: Catalog,
    data: Counts,
    cancel: Cancel,
) -> Iterator[Table]:
    """The suggestions in pieces. Each basket's come best first, but baskets may be interleaved."""
    evidence = Evidence(baskets, options, data)
    if options.leaves_items_out:
        least = evidence.least_by_entry()
        for ranked in rank(baskets, catalog, len(catalog.counts), least, cancel):
            yield from _first_with_evidence(ranked, evidence, k, cancel)
        return
    listed = []
    for ranked in rank(baskets, catalog, k, _NO_LEAST, cancel):
        yield from _explained(ranked, evidence, cancel)
        listed.append(ranked)
    yield from _fillers(baskets, listed, k, catalog, data.n)


def _explained(ranked: Ranked, evidence: Evidence, cancel: Cancel) -> Iterator[Table]:
    for piece in pieces(offsets(evidence.parts[ranked.basket]), CANDIDATES_AT_ONCE):
        cancel.check()
        yield evidence.explain(ranked.take(piece))


def _first_with_evidence(
    ranked: Ranked, evidence: Evidence, k: int, cancel: Cancel
) -> Iterator[Table]:
    """Goes down the lists in ever longer steps, since a large basket finds its k at the top."""
    wanted = np.full(len(evidence.parts), k)
    depth = max(k, _CANDIDATES_WORTH_A_ROUND // max(int(evidence.parts.sum()), 1))
    while len(ranked.item):
        for table in _explained(ranked.take(ranked.place < depth), evidence, cancel):
            basket = table["basket"]
            yield table.take(np.arange(table.n) - basket.searchsorted(basket) < wanted[basket])
            np.subtract.at(wanted, basket, 1)
        ranked = ranked.take((ranked.place >= depth) & (wanted[ranked.basket] > 0))
        depth *= 4


def _fillers(
    baskets: Baskets, listed: list[Ranked], k: int, catalog: Catalog, n: int
) -> Iterator[Table]:
    """The most popular items, for the lists that are short. Their evidence is the empty set."""
    basket_of, items, _ = map(np.concatenate, zip(*listed, strict=True))
    found = Rows(basket_of.searchsorted(np.arange(baskets.rows.n + 1)), items)
    (short,) = (found.sizes < k).nonzero()
    if not len(short):
        return
    popular = _most_popular(catalog, k + baskets.rows.longest).tolist()
    for piece in pieces(np.arange(len(short) + 1) * k, CANDIDATES_AT_ONCE):
        fillers = []
        for basket in short[piece].tolist():
            own = found.row(basket).tolist()
            taken = {*own, *baskets.items[baskets.rows.row(basket)].tolist()}
            fillers.append(list(islice((x for x in popular if x not in taken), k - len(own))))
        rows = Rows.of(fillers)
        counts = catalog.counts[rows.items].astype(np.int64)
        yield Table(
            basket=short[piece].repeat(rows.sizes),
            item=rows.items.view(SingleItems),
            because=Rows(np.zeros(len(counts) + 1, np.int64), rows.items[:0]),
            count=counts,
            confidence=counts / max(n, 1),
            lift=np.ones(len(counts)),
            log10_p=np.zeros(len(counts)),
            real=np.zeros(len(counts), np.bool_),
        )


def _most_popular(catalog: Catalog, most: int) -> Int32Array:
    counts = np.where(catalog.is_barred, 0, catalog.counts)
    least = np.partition(counts, -most)[-most] if len(counts) > most else 0
    items = np.flatnonzero(counts >= max(least, 1)).astype(np.int32)
    return items[np.lexsort((catalog.name_order(items), -counts[items]))[:most]]
