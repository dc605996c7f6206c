"""A dataset held at one revision, for one read."""

from collections.abc import Sequence
from types import TracebackType

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.jit import brief_kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import Int32Array
from cotally_server.dataset.dataset import Dataset, state_of
from cotally_server.dataset.values import NamedRows, NamedScope, Names
from cotally_server.errors import DatasetNotFoundError, quoted
from cotally_server.limits import UNKNOWN_NAMES_TO_REPORT, Limits
from cotally_server.mining.database import Census
from cotally_server.pool.pool import Pool
from cotally_server.pool.protocol import Count, CountItems, FindCompanions
from cotally_server.trees.companions import Quorum
from cotally_server.trees.query_tree import Batch
from cotally_server.trees.shard import EVERYTHING, Scope


def not_found(name: str) -> DatasetNotFoundError:
    return DatasetNotFoundError(
        f"There is no dataset named {quoted(name)}. The first insert or load makes it."
    )


class View:
    """Writes wait while it is entered. `state`, `counts` and `distinct_items` are the scope's."""

    def __init__(
        self, dataset: Dataset, pool: Pool, limits: Limits, scope: NamedScope, cancel: Cancel
    ) -> None:
        self.dataset, self.cancel = dataset, cancel
        self._pool, self._limits, self._named_scope = pool, limits, scope
        self._strangers: RowBag | None = None
        self._unknown: list[bytes] = []

    def __enter__(self) -> "View":
        dataset = self.dataset
        self._pool.wait_until_whole(self.cancel)
        dataset.lock.acquire_shared()
        try:
            if dataset.is_dropped:
                raise not_found(dataset.head.name)
            self.state, self.scope = state_of(dataset.head), EVERYTHING
            self.counts, self.distinct_items = dataset.counts, dataset.distinct_items
            if any(self._named_scope):
                self.scope = Scope(*map(self.id_set, self._named_scope))
                n, self.counts = self.count_items(self.scope)
                self.state = self.state._replace(transactions=n)
                self.distinct_items = int(np.count_nonzero(self.counts))
        except BaseException:
            dataset.lock.release_shared()
            raise
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.dataset.lock.release_shared()

    @property
    def unknown(self) -> Names:
        """The names that were looked up, and that the dataset doesn't hold."""
        return tuple(self._unknown[:UNKNOWN_NAMES_TO_REPORT])

    def ids_of(self, names: Sequence[bytes] | Texts) -> Int32Array:
        """An item that the dataset doesn't hold gets an id of its own, past the end of `counts`."""
        counts, vocabulary = self.dataset.counts, self.dataset.vocabulary
        texts = names if isinstance(names, Texts) else Texts.of(names)
        ids = vocabulary.find(texts, self._limits)
        if _look_up(ids, counts, found := np.empty_like(ids)):
            missed = np.flatnonzero(found == 0)
            spellings = texts.take(missed)
            self._strangers = self._strangers or RowBag()
            earlier = self._strangers.rows.n
            which = self._strangers.add(vocabulary.keys_of(spellings).words)
            numbers, firsts = np.unique(which, return_index=True)
            firsts = firsts[numbers >= earlier][:UNKNOWN_NAMES_TO_REPORT]
            self._unknown += spellings.take(firsts).tolist()
            ids[missed] = len(counts) + which
        return ids

    def id_set(self, names: Names) -> tuple[int, ...]:
        return tuple(sorted(set(self.ids_of(names).tolist()))) if names else ()

    def counts_of(self, items: Int32Array) -> Int32Array:
        _look_up(items, self.counts, found := np.empty_like(items))
        return found

    def name_keys(self, items: Int32Array) -> Int32Array:
        """The hashes of their names."""
        keys, known = self.dataset.vocabulary.name_keys, len(self.dataset.counts)
        if self._strangers:
            keys = np.append(keys[:known], self._strangers.rows.hashes().astype(np.int32))
        return keys.take(items)

    def rows_of(self, named: NamedRows) -> Rows:
        """The rows as they were listed, with ids."""
        return Rows(named.rows.starts, self.ids_of(named.names).take(named.rows.items))

    def census(self, required: tuple[int, ...] = ()) -> Census:
        """It stays true of this revision after the view is left."""
        vocabulary, counts = self.dataset.vocabulary, self.counts.copy()
        narrower = self.scope._replace(within=self.scope.within + required)
        reach = self.count_items(narrower)[1] if required else counts
        return Census(counts, reach, vocabulary.snapshot(), vocabulary.name_keys.copy())

    def count(self, batch: Batch) -> Int32Array:
        """Counts a batch's Query-Tree on every shard, and adds the counts."""
        total, *others = self._pool.ask_all(Count(self.state.uid, batch, self.scope), self.cancel)
        for vector in others:
            total += vector
        return total

    def count_items(self, scope: Scope) -> tuple[int, Int32Array]:
        replies = self._pool.ask_all(CountItems(self.state.uid, scope), self.cancel)
        total = np.zeros(len(self.dataset.counts), np.int32)
        for _, counts in replies:
            total[: len(counts)] += counts[: len(total)]
        return sum(n for n, _ in replies), total

    def companions(self, itemsets: Rows, quorum: Quorum) -> list[Rows]:
        request = FindCompanions(self.state.uid, itemsets, quorum, self.scope)
        return self._pool.ask_all(request, self.cancel)


@brief_kernel
def _look_up(ids: Int32Array, counts: Int32Array, out: Int32Array) -> bool:
    """Sets out to counts[ids], and says whether that has a 0.

    An id of -1 gets 0, and so does one past the end, such as that of a write not yet applied.
    """
    any_absent = False
    for at in range(len(ids)):
        item = np.uint32(ids[at])
        out[at] = counts[item] if item < len(counts) else 0
        any_absent |= out[at] == 0
    return any_absent
