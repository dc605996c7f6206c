"""Cuts a sequence into pieces of bounded cost. The server shares this."""

from typing import Any

from numpy.typing import NDArray


def pieces(starts: NDArray[Any], budget: int, most: int = 2**62) -> list[slice]:
    """Runs of at most `most` entries that fit the budget. An entry that doesn't goes alone.

    `starts` is the running total of the entries' costs, from 0.
    """
    cuts, first, n = [], 0, len(starts) - 1
    while first < n:
        fitting = int(starts.searchsorted(int(starts[first]) + budget, "right")) - 1
        cuts.append(slice(first, first := min(max(fitting, first + 1), first + most)))
    return cuts
