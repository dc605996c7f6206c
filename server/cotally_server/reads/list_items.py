"""ListItems."""

import numpy as np
from rapidfuzz import fuzz, process

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.table import Table
from cotally_server.dataset.values import Answer
from cotally_server.dataset.view import View
from cotally_server.dataset.vocabulary import name_order

_LEAST_SIMILARITY = 65


def list_items(view: View, similar_to: str, limit: int) -> Answer:
    counts, names = view.counts, view.snapshot.names()
    items = np.flatnonzero(counts).astype(np.int32)
    scores = counts[items]
    if similar_to:
        spellings = [name.decode().casefold() for name in names[items]]
        scores = process.cdist(
            [similar_to.casefold()], spellings, scorer=fuzz.WRatio, score_cutoff=_LEAST_SIMILARITY
        )[0]
    least = np.partition(scores, -limit)[-limit] if len(scores) > limit else 0
    items, scores = (column[(scores >= least) & (scores > 0)] for column in (items, scores))
    items = items[np.lexsort((name_order(names, items), -counts[items], -scores))[:limit]]
    return Answer(
        view.state, Table(items=Rows.of_matrix(items[:, None]), count=counts[items]), names
    )
