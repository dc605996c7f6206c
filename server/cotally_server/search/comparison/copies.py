"""The copy that a comparison grows patterns on, made from the shards' indexes of conditions."""

from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.view import View
from cotally_server.mining.growth.blocks import IN_A_BLOCK, Blocks, width_for
from cotally_server.mining.growth.database import Database
from cotally_server.mining.ranking import Ranking
from cotally_server.pool.pool import Pipeline
from cotally_server.pool.requests import Holdings, Request
from cotally_server.search.comparison.counts import IndexedGroups
from cotally_server.search.dynamic_cfp_growth import WeightedRows, holders
from cotally_server.trees.condition_index import rows_of

_COPIES_OF_THE_BLOCKS = 3  # as they are sent, as they arrive, and joined
_BYTES_FOR_A_MEMBER, _BITS_FOR_AN_OCCURRENCE = 8, 8


@dataclass(frozen=True)
class SampledRows:
    """For sparse conditions: the rows of the first group, and of a share of the second."""

    groups: str
    share: float
    tags = 0

    def read(self, worker: Holdings, key: ShardKey, labels: Int32Array) -> WeightedRows:
        groups: IndexedGroups = worker[self.groups]
        rows = rows_of(groups.conditions, groups.both & ~groups.part_of_second(self.share, 1))
        return rows, np.ones(rows.n, np.int32)


class BlockCopy:
    """For dense conditions, which all have bitmaps: the whole of both groups, as blocks of bits."""

    def __init__(
        self, groups: str, ids: int, view: View, ranking: Ranking, cleanup: ExitStack
    ) -> None:
        snapshot, n = view.snapshot, view.state.transactions
        self.items, self.ids, self.is_complete = ranking.items, ids, False
        self._pool, self.key = snapshot.pool, snapshot.pool.new_key()
        self.holders = holders(self._pool, n * len(self.items) // _BITS_FOR_AN_OCCURRENCE)
        spread = min(snapshot.state.transactions, IN_A_BLOCK * n)
        nbytes = _COPIES_OF_THE_BLOCKS * spread * width_for(len(self.items)) // 8
        cleanup.enter_context(
            snapshot.budget.reserve(
                len({*self.holders}) * nbytes + self._pool.size * (nbytes + _BYTES_FOR_A_MEMBER * n)
            )
        )
        cleanup.callback(self._pool.forget, self.key)
        self._groups = groups

    def complete(self, pipeline: Pipeline, cancel: Cancel) -> None:
        parts = self._pool.ask_all(_MakeBlocks(self.key, self._groups), cancel)
        for worker in {*self.holders}:
            pipeline.defer(worker, _AddBlocks(self.key, parts[:worker] + parts[worker + 1 :]))


@dataclass
class _CopiedBlocks:
    parts: list[AnyArray]

    def in_order(self, ranks: Int32Array, ranking: Ranking) -> Database:
        parts, self.parts = self.parts, []
        return Database.of_blocks(Blocks.of(parts, len(ranks)), ranking)


@dataclass
class _MakeBlocks(Request[AnyArray]):
    background = True
    copy: str
    groups: str

    def run(self, worker: Holdings, cancel: Cancel) -> AnyArray:
        index, both, _, _ = worker[self.groups]
        part = Blocks.part(index.covers.bitmaps.reshape(-1, index.covers.stride), both)
        worker[self.copy] = _CopiedBlocks([part])
        return part


@dataclass
class _AddBlocks(Request[None]):
    copy: str
    parts: list[AnyArray]

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        worker[self.copy].parts += self.parts
