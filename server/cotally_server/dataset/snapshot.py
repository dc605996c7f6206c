"""A dataset held at one revision, for one read."""

from collections.abc import Iterable, Sequence
from typing import Self, TypeVar

import numpy as np

from cotally_server.arrays.bag import RowBag
from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.jit import brief_kernel
from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.attributes import Attributes
from cotally_server.dataset.feed import Feed
from cotally_server.dataset.state import Dataset, state_of
from cotally_server.dataset.values import NamedRows, Names
from cotally_server.dataset.version import Version
from cotally_server.limits import UNKNOWN_NAMES_TO_REPORT
from cotally_server.pool.requests import Request
from cotally_server.store.name_ids import ITEMS

_Reply = TypeVar("_Reply")


class Snapshot:
    """It holds up no write. Once it is released, it can't look up names or ask the shards."""

    def __init__(self, dataset: Dataset, cancel: Cancel, pinned: Version | None = None) -> None:
        """Of the latest version, unless it is handed the pin on another."""
        self.dataset, self.cancel = dataset, cancel
        _, self.pool, self.limits, self.budget = dataset.resources
        if not pinned:
            self.pool.wait_until_whole(cancel)
        self.version = version = pinned or dataset.pin()
        self._is_held = True
        self.is_later_look = False  # of a watch
        self.state = state_of(version.head)
        self.shards = version.shard_key
        self.vocabulary = version.vocabularies[ITEMS]
        self.counts, self.distinct_items = version.counts[ITEMS], version.distinct_items
        self.occurrences, self.size_counts = version.occurrences, version.size_counts
        self.has_customers, self.shard_bytes = version.with_customer > 0, dataset.shard_bytes
        self._strangers: RowBag | None = None
        self._unknown: list[bytes] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def release(self) -> None:
        if self._is_held:
            self._is_held = False
            self.dataset.unpin(self.version)

    @property
    def attributes(self) -> Attributes:
        return Attributes(self.version, self.version.vocabularies, self.limits)

    def follow(self) -> Feed:
        """The writes that come after this snapshot, until the feed is closed."""
        assert self._is_held
        return Feed(self.dataset.change_log, self.state.revision)

    def ask_shards(self, request: Request[_Reply]) -> list[_Reply]:
        assert self._is_held
        return self.pool.ask_all(request, self.cancel)

    def names(self) -> AnyArray:
        """By id. They stay true of this revision after it is released."""
        return self.vocabulary.snapshot()

    @property
    def unknown(self) -> Names:
        """The names that were looked up, and that the dataset doesn't hold."""
        return tuple(self._unknown[:UNKNOWN_NAMES_TO_REPORT])

    def note_unknown(self, names: Iterable[bytes]) -> None:
        self._unknown += [name for name in dict.fromkeys(names) if name not in self._unknown]

    def ids_of(self, names: Sequence[bytes] | Texts) -> Int32Array:
        """An item that the dataset doesn't hold gets an id of its own, past the end of `counts`."""
        counts, vocabulary = self.counts, self.vocabulary
        texts = names if isinstance(names, Texts) else Texts.of(names)
        ids = vocabulary.find(texts, self.limits)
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

    def name_keys(self, items: Int32Array) -> Int32Array:
        """The hashes of their names."""
        keys, known = self.vocabulary.name_keys, len(self.counts)
        if self._strangers:
            keys = np.append(keys[:known], self._strangers.rows.hashes().astype(np.int32))
        return keys.take(items)

    def rows_of(self, named: NamedRows) -> Rows:
        """The rows as they were listed, with ids."""
        return Rows(named.rows.starts, self.ids_of(named.names).take(named.rows.items))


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
