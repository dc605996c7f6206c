"""Writes the itemsets that a depth-first search finds, front-coded, into a buffer of fixed size."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cotally_server.arrays.jit import inline
from cotally_server.arrays.table import FrontCoded, Table
from cotally_server.arrays.types import Int32Array, Int64Array

_STATE = np.dtype(
    [
        ("itemsets", np.int64),  # how much of the buffer is used
        ("items", np.int64),
        ("unchanged", np.int64),  # leading items of the path that the last itemset written had
        # The itemset whose perfect extensions are being written, if `perfect` is not 0.
        ("perfect", np.int64),
        ("size", np.int64),
        ("count", np.int64),
        ("chosen", np.int64),
        ("next", np.int64),
    ]
)
StateArray = Annotated[NDArray[np.void], _STATE]


class Output(NamedTuple):
    state: StateArray
    path: Int32Array  # the current itemset
    perfect: Int32Array  # items that every transaction with the current itemset holds
    chosen: Int32Array  # which of those are on the path
    itemsets: FrontCoded
    counts: Int32Array
    parent_counts: Int32Array  # the count without the last item
    versus: Int64Array  # in a comparison's second group, a `pair` of the parent's count and its own

    @staticmethod
    def with_room(itemsets: int, longest: int, earlier: "Output | None" = None) -> "Output":
        """An empty buffer. It carries on where `earlier` was full."""
        state = earlier.state if earlier else np.zeros(1, _STATE)
        path, perfect, chosen = earlier[1:4] if earlier else _empty(3, longest + 1)
        state["itemsets"] = state["items"] = state["unchanged"] = 0
        sizes, shared, counts, parent_counts = _empty(4, itemsets)
        items = np.empty(4 * itemsets + 2 * longest, np.int32)
        buffer = FrontCoded(sizes, shared, items)
        return Output(
            state,
            path,
            perfect,
            chosen,
            buffer,
            counts,
            parent_counts,
            np.empty(itemsets, np.int64),
        )

    def table(self, has_groups: bool = False) -> Table:
        n, items = self.state["itemsets"][0], self.state["items"][0]
        buffer = self.itemsets
        table = Table(
            items=FrontCoded(buffer.sizes[:n], buffer.shared[:n], buffer.items[:items]),
            count=self.counts[:n],
            parent_count=self.parent_counts[:n],
        )
        if has_groups:
            table["parent_versus"], table["versus_count"] = np.divmod(self.versus[:n], 2**32)
        return table


def _empty(arrays: int, size: int) -> list[Int32Array]:
    return list(np.empty((arrays, size), np.int32))


@inline
def is_full(out: Output) -> bool:
    state = out.state[0]
    no_items = state["items"] + len(out.path) > len(out.itemsets.items)
    return bool(state["itemsets"] == len(out.counts) or no_items)


@inline
def set_item(out: Output, position: int, item: int) -> None:
    out.path[np.uint64(position)] = item
    out.state[0]["unchanged"] = min(out.state[0]["unchanged"], position)


@inline
def emit(out: Output, size: int, count: int, parent_count: int) -> None:
    """Writes path[:size]."""
    state = out.state[0]
    row, used, shared = np.uint64(state["itemsets"]), state["items"], state["unchanged"]
    out.itemsets.sizes[row], out.itemsets.shared[row] = size, shared
    out.counts[row], out.parent_counts[row] = count, parent_count
    while shared < size:
        out.itemsets.items[np.uint64(used)] = out.path[np.uint64(shared)]
        used, shared = used + 1, shared + 1
    state["itemsets"] += 1
    state["items"], state["unchanged"] = used, size


@inline
def start_extensions(out: Output, size: int, count: int, perfect: int) -> None:
    """Schedules path[:size] with each non-empty subset of perfect[:perfect], at one count."""
    state = out.state[0]
    state["perfect"], state["size"], state["count"] = perfect, size, count
    state["chosen"] = state["next"] = 0


@inline
def emit_extensions(out: Output, min_size: int, max_size: int) -> bool:
    """Goes on with what `start_extensions` scheduled. False means that the buffer filled first."""
    state = out.state[0]
    perfect, base, count = state["perfect"], state["size"], state["count"]
    chosen, following = state["chosen"], state["next"]
    while not is_full(out):
        size = base + chosen
        if following < perfect and size < max_size and size + perfect - following >= min_size:
            set_item(out, size, out.perfect[np.uint64(following)])
            out.chosen[np.uint64(chosen)] = following
            chosen, following = chosen + 1, following + 1
            if size + 1 >= min_size:
                emit(out, size + 1, count, count)
        elif chosen:
            chosen -= 1
            following = out.chosen[np.uint64(chosen)] + 1
        else:
            state["perfect"] = 0
            return True
    state["chosen"], state["next"] = chosen, following
    return False
