"""Dividing a search's anchors among the workers, and putting the results back in order."""

import heapq
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array, offsets

_RANGES_FOR_A_WORKER = 3
_SECONDS_FOR_A_RANGE = 0.015
_BYTES_AHEAD_OF_THE_READER = size_threshold(2**25, 2**10)
_BYTES_IN_A_PIECE = 2**19


class AnchorRange(NamedTuple):
    """Some of a search's anchors."""

    start: int
    stop: int


class AnchorQueue:
    """The ranges shrink when they prove slow, so that the workers finish together."""

    def __init__(self, anchors: Int32Array, counts: Int32Array, workers: int) -> None:
        self.left = [AnchorRange(0, len(anchors))] * bool(len(anchors))  # a heap
        self._anchors, self._workers = np.ascontiguousarray(anchors), workers
        self._work = offsets(counts[anchors])
        self._largest = self._size = int(self._work[-1]) / (_RANGES_FOR_A_WORKER * workers)

    def anchors_of(self, anchor_range: AnchorRange) -> Int32Array:
        return self._anchors[anchor_range.start : anchor_range.stop]

    def deal(self, one_each: bool) -> list[list[AnchorRange]]:
        """Each worker's first ranges. Given all, a small search takes one round trip."""
        hands: list[list[AnchorRange]] = [[] for _ in range(self._workers)]
        for turn in range(1 if one_each else _RANGES_FOR_A_WORKER):
            for hand in hands[::-1] if turn % 2 else hands:
                hand += self.take()
        return hands

    def take(self) -> list[AnchorRange]:
        """The earliest range that is left, if any is."""
        if not self.left:
            return []
        start, stop = heapq.heappop(self.left)
        cut = max(int(self._work.searchsorted(self._work[start] + int(self._size) + 1)), start + 1)
        if cut < stop:
            heapq.heappush(self.left, AnchorRange(cut, stop))
        return [AnchorRange(start, min(cut, stop))]

    def take_back(
        self, given: list[AnchorRange], finished: list[AnchorRange], seconds: float
    ) -> None:
        """What a worker didn't finish."""
        reached = dict(finished)
        for start, stop in given:
            if reached.get(start, start) < stop:
                heapq.heappush(self.left, AnchorRange(reached.get(start, start), stop))
        if work := sum(int(self._work[stop] - self._work[start]) for start, stop in finished):
            self._size = min(self._largest, work / seconds * _SECONDS_FOR_A_RANGE)


class InOrder:
    def __init__(self, spare_bytes: int) -> None:
        self.most_bytes = min(_BYTES_AHEAD_OF_THE_READER, spare_bytes)
        # By its range's start. The range itself comes last.
        self._early: defaultdict[int, deque[Table | AnchorRange]] = defaultdict(deque)
        self._early_bytes = 0
        self._position = 0
        self._ready: deque[Table] = deque()
        self._piece: list[Table] = []
        self._piece_bytes = 0

    def put(self, anchor_range: AnchorRange, table: Table | None) -> None:
        self._early[anchor_range.start].append(anchor_range if table is None else table)
        self._early_bytes += table.nbytes if table else 0
        while self._early.get(self._position):
            entry = self._early[self._position].popleft()
            if isinstance(entry, Table):
                self._early_bytes -= entry.nbytes
                self._ready.append(entry)
            else:
                del self._early[entry.start]
                self._position = entry.stop

    def has_room_for(self, start: int) -> bool:
        """Whether a range may go on. One that is too far ahead of the earliest must wait."""
        return self._early_bytes < self.most_bytes or start <= self._position

    def pieces(self, last: bool = False) -> Iterator[Table]:
        """What is ready. Small tables are joined, since each message has its cost."""
        while self._ready:
            self._piece.append(table := self._ready.popleft())
            self._piece_bytes += table.nbytes
            if self._piece_bytes >= _BYTES_IN_A_PIECE:
                yield self._take_piece()
        if last and self._piece:
            yield self._take_piece()

    def _take_piece(self) -> Table:
        piece, self._piece, self._piece_bytes = Table.concatenate(self._piece), [], 0
        return piece
