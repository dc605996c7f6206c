"""What one write changes in memory, whether this server made it or read it in the log."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from cotally_server.arrays.checked import size_threshold
from cotally_server.arrays.table import narrowed
from cotally_server.arrays.types import AnyArray, Int64Array
from cotally_server.dataset.feed import BACKLOG_BYTES, Changes
from cotally_server.dataset.partitions import Step, placement
from cotally_server.dataset.version import Version
from cotally_server.store.name_ids import ids_in
from cotally_server.store.records import Records
from cotally_server.store.spool import Spool

_BYTES_IN_A_STEP = size_threshold(2**23, 2**14)


class Delta:
    def __init__(self, before: Version, folder: Path) -> None:
        self.version = before.successor()
        self._changes: tuple[list[Records], list[Records]] = [], []  # while they are few
        self._changed_bytes = 0
        # What no step has yet, each with its workers.
        self._added: list[tuple[Records, AnyArray]] = []
        self._removed: list[tuple[Int64Array, AnyArray]] = []
        self._spool: Spool[Step] = Spool(folder)
        self._steps: list[Callable[[], Step]] = []

    def take_in(self, records: Records, sign: int) -> None:
        """Transactions, without their ids, that are added (1) or removed (-1)."""
        version = self.version
        homes, occurrences = placement(records, len(version.shard_occurrences))
        version.count(records, sign)
        version.shard_occurrences = version.shard_occurrences + sign * occurrences
        self._changed_bytes += records.nbytes
        if self._changed_bytes <= BACKLOG_BYTES:
            self._changes[sign < 0].append(records)
        if sign < 0:
            self._removed.append((records.serials, narrowed(homes)))
            for number, ids in ids_in(records).items():
                version.vocabularies.doubt(number, ids)
            return
        if sum(each.nbytes for each, _ in self._added) > _BYTES_IN_A_STEP:
            step = self._adding_step()._replace(more=True)
            self._steps.append(self._spool.put(step, step.added.nbytes))
            self._added.clear()
        self._added.append((records, homes))

    def steps(self) -> Iterator[Step]:
        for get in self._steps:
            yield get()
        step = self._adding_step()
        if self._removed:
            serials, homes = map(np.concatenate, zip(*self._removed, strict=True))
            step = step._replace(removed=serials, removed_from=homes)
        yield step

    def changes(self) -> Changes | None:
        """Unless they are more than a feed keeps."""
        if self._changed_bytes > BACKLOG_BYTES:
            return None
        return Changes(*map(Records.concatenate, self._changes))

    def _adding_step(self) -> Step:
        if not self._added:
            return Step()
        records, homes = zip(*self._added, strict=True)
        return Step(Records.concatenate(records), np.concatenate(homes))
