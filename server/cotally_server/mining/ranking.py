"""The items that a search needs, and the order in which it takes them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.mining.thresholds import UNREACHABLE


class Kind(IntEnum):
    ALL = 0
    CLOSED = 1
    MAXIMAL = 2
    GENERATORS = 3


CONDENSED = (Kind.CLOSED, Kind.MAXIMAL)  # the kinds that a superset can rule an itemset out of
ANY_SIZE = 2**31


class Constraints(NamedTuple):
    min_size: int = 1
    max_size: int = ANY_SIZE
    required: tuple[int, ...] = ()
    excluded: tuple[int, ...] = ()


def labels_for(items: Int32Array, size: int) -> Int32Array:
    """By id, its place in `items` or -1, as `Rows.relabel` takes it."""
    labels = np.full(size, -1, np.int32)
    labels[items] = np.arange(len(items))
    return labels


class Ranking(NamedTuple):
    """The items that a search needs, in its order.

    Required items come first, and excluded ones last. Between them, MIS falls with rank. So an
    itemset's threshold is that of its last item, its anchor, and the search divides by anchor.
    """

    items: Int32Array  # by rank: its id in the dataset
    counts: Int32Array
    thresholds: Int32Array
    name_order: Int32Array  # its place among the ranked items' names
    name_keys: Int32Array  # a hash of its name
    anchors: Int32Array  # the ranks worth searching. The last required one stands for them alone.
    required: int
    has_groups: bool = False  # the last rank marks a comparison's first group, which `counts` is of

    @property
    def rarest_first(self) -> Int32Array:
        """The anchors from the last to the first, but for that of the required items."""
        alone = min(self.required, 1)
        return np.append(self.anchors[:alone], self.anchors[alone:][::-1])

    def labels(self, size: int) -> Int32Array:
        """By id, the rank or -1."""
        return labels_for(self.items, size)


class ItemCounts(NamedTuple):
    """What ranking needs to know of each item, by id."""

    counts: Int32Array
    reach: Int32Array  # its count among the transactions that hold the required items
    names: AnyArray  # of bytes
    name_keys: Int32Array


def rank_items(
    item_counts: ItemCounts,
    mis: Int32Array,
    constraints: Constraints,
    kind: Kind = Kind.ALL,
    floor: int = 1,
) -> Ranking:
    """Prunes as CFP-Growth++ does, to the items that reach the least MIS of any frequent item.

    Itemsets with a count under `floor` are not wanted. Excluded items stay for the kinds that they
    can rule an itemset out of.
    """
    role = np.ones(len(mis), np.int8)
    role[[item for item in constraints.excluded if item < len(mis)]] = 2
    if required := [item for item in constraints.required if item < len(mis)]:
        role[required] = 0
        mis = np.minimum(mis, mis[required].min())
    relevant = role < (3 if kind in CONDENSED else 2)
    frequent = relevant & (item_counts.reach >= mis)
    least = mis[frequent].min(initial=UNREACHABLE)
    if kind is not Kind.MAXIMAL:
        least = max(least, floor)
    items = np.flatnonzero(relevant & (item_counts.reach >= least))

    names = item_counts.names[items].tolist()
    items = items[sorted(range(len(items)), key=names.__getitem__)]
    name_order = np.lexsort((-item_counts.counts[items], -mis[items], role[items]))
    items = items[name_order]
    n_required = int(np.count_nonzero(role[items] == 0))
    is_anchor = frequent[items] & (role[items] < 2) & (item_counts.reach[items] >= floor)
    is_anchor[: max(n_required - 1, 0)] = False
    return Ranking(
        items.astype(np.int32),
        item_counts.counts[items],
        mis[items],
        name_order.astype(np.int32),
        item_counts.name_keys[items],
        np.flatnonzero(is_anchor).astype(np.int32),
        n_required,
    )
