"""The adjusted test of a suggestion's evidence, with as little as it can from the shards."""

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import BoolArray, Int32Array
from cotally_server.dataset.stratified_view import StratifiedView
from cotally_server.mining.suggest.evidence import Significant
from cotally_server.reads.cooccurrence import Cooccurrences
from cotally_server.stats.adjusted import Splits, judge_splits, start_adjusted
from cotally_server.stats.strata import Strata
from cotally_server.trees.cooccurrence import By
from cotally_server.trees.tally import StratumCounts


def are_real(
    stratified: StratifiedView, cooccurrences: Cooccurrences, tests: Significant
) -> BoolArray:
    strata, layout, n = stratified.strata, stratified.layout, len(tests.item)
    if not (strata and layout):
        return np.ones(n, np.bool_)
    passed, unused = np.ones(n, np.bool_), np.zeros(n)
    table = Table(
        log10_p=tests.log10_p, log10_alpha=tests.log10_level, lift=unused, leverage=unused
    )
    if tests.because.longest > 1 or strata.has_attributes:
        itemsets = tests.because_and_item.ordered_by(stratified.view.counts)
        (places,) = (itemsets.items == tests.item.repeat(itemsets.sizes)).nonzero()
        sides = 1 << (places - itemsets.starts[:-1])
        stratified.adjuster.adjust(table, passed, itemsets, sides)
    else:
        splits, counts = _pairs_by_band(stratified, strata, layout.strata, cooccurrences, tests)
        # Only the verdict is wanted, so no p-value below the one that just passes is worked out.
        enough = tests.log10_level * counts.design_effects[splits.whole]
        table["log10_p"] = np.maximum(tests.log10_p, enough)
        start_adjusted(table, passed, strata)
        judge_splits(table, np.arange(n), splits, counts, strata, stratified.view.snapshot.cancel)
    real: BoolArray = table["real"]
    return real


def _pairs_by_band(
    stratified: StratifiedView,
    strata: Strata,
    band_of_size: Int32Array,
    cooccurrences: Cooccurrences,
    tests: Significant,
) -> tuple[Splits, StratumCounts]:
    """Each side's counts by size will do. Of a pair, only the total and the repeats matter."""
    n, sides = len(tests.item), np.concatenate((tests.because.items, tests.item))
    items = Rows(np.array([0, 2 * n]), sides.copy()).made_sets().items
    left, right = items.searchsorted(sides).astype(np.int32).reshape(2, n)
    whole = np.arange(len(items), len(items) + n, dtype=np.int32)
    matrix = np.zeros((len(items) + n, len(strata.sizes)), np.int32)
    cooccurrences.sums(items, By.SIZE).add_counts(band_of_size, matrix)
    matrix[whole, 0], repeats = tests.both, np.zeros(len(matrix), np.int64)
    if strata.has_customers:
        pairs = RowBag()
        which = pairs.add(tests.because_and_item.ordered_by(stratified.view.counts))
        repeats[whole] = stratified.count_by_stratum(pairs.rows).repeats[which]
    return Splits(np.arange(n + 1), left, right, whole), StratumCounts(matrix, repeats)
