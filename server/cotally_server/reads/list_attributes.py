"""ListAttributes."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray
from cotally_server.dataset.view import View
from cotally_server.trees.scope import Field


class Kind(Enum):
    TEXT = auto()
    NUMBER = auto()
    ITEMS = auto()


class Summary(NamedTuple):
    name: bytes
    kind: Kind
    transactions: int
    distinct_values: int = 0
    commonest: tuple[tuple[bytes, int], ...] = ()
    extremes: tuple[float, ...] = ()


def list_attributes(view: View, limit: int) -> list[Summary]:
    def of_texts(name: bytes, kind: Kind, texts: AnyArray, counts: AnyArray) -> Summary:
        least = max(np.sort(counts)[-limit:].min(initial=len(counts) and counts.max()), 1)
        pairs = zip(texts[counts >= least].tolist(), counts[counts >= least].tolist(), strict=True)
        commonest = tuple(sorted(pairs, key=lambda pair: (-pair[1], pair[0]))[:limit])
        return Summary(name, kind, int(counts.sum()), int(np.count_nonzero(counts)), commonest)

    attributes, summaries = view.snapshot.attributes, []
    for attribute in attributes.all():
        ((values, counts),) = view.value_counts([Field(attribute.id)])
        if attribute.is_numeric:
            extremes = (*values[:1].tolist(), *values[-1:].tolist())
            summaries.append(
                Summary(attribute.name, Kind.NUMBER, int(counts.sum()), 0, (), extremes)
            )
        else:
            texts = attributes.texts(attribute, values)
            summaries.append(of_texts(attribute.name, Kind.TEXT, texts, counts))
    for name, items, texts_ in view.columns.item_columns().values():
        summaries.append(
            of_texts(name, Kind.ITEMS, np.array(texts_, object), view.counts[[*items]])
        )
    return sorted(summaries, key=lambda summary: summary.name)
