"""What a worker holds between requests."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.types import Int32Array
from cotally_server.errors import UnavailableError
from cotally_server.mining.database import Database
from cotally_server.mining.growth import Growth
from cotally_server.mining.task import Task
from cotally_server.trees.pruning import PrunedTree
from cotally_server.trees.shard import Shard

_Value = TypeVar("_Value")

WeightedRows = tuple[Rows, Int32Array]


@dataclass
class Copy:
    """The pruned rows of every shard."""

    tree: PrunedTree | None  # this worker's own, until it is read
    bag: RowBag | None  # where equal rows are merged, if that is worth its time
    parts: list[WeightedRows] = field(default_factory=list)  # where they go otherwise
    unsent: deque[WeightedRows] = field(default_factory=deque)
    # The rows as last put in MIS order, and for which ranks. It is None once they change.
    database: Database | None = None
    ranks: Int32Array = field(default_factory=lambda: np.zeros(0, np.int32))
    required: int = 0

    def add(self, rows: Rows, weights: Int32Array) -> None:
        self.database = None
        if self.bag:
            self.bag.add(rows, weights)
        else:
            self.parts.append((rows, weights))

    def whole(self) -> WeightedRows:
        if self.bag:
            return self.bag.rows, self.bag.weights.copy()
        rows, weights = zip(*self.parts, strict=True)
        self.parts = [(Rows.concatenate(rows), np.concatenate(weights))]
        return self.parts[0]


@dataclass
class OpenSearch:
    growth: Growth
    task: Task | None = None
    cancel: Cancel = field(default_factory=Cancel)
    results: Iterator[Any] = field(default_factory=lambda: iter(()))


def worker_lost() -> UnavailableError:
    return UnavailableError("A worker was lost and is being rebuilt. Try again.")


class Held(dict[str, _Value]):
    """Something is missing only if this worker has replaced the one that held it."""

    def __missing__(self, key: str) -> _Value:
        raise worker_lost()


@dataclass
class Holdings:
    # The front process never lets a write to a shard overlap any other use of it.
    shards: Held[Shard] = field(default_factory=Held)
    unfinished_shards: dict[str, Shard] = field(default_factory=dict)
    copies: Held[Copy] = field(default_factory=Held)
    searches: Held[OpenSearch] = field(default_factory=Held)
