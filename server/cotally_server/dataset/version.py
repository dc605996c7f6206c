"""What the front process knows of a dataset at one revision."""

from collections import defaultdict
from copy import copy
from typing import Any

import numpy as np

from cotally_server.arrays.types import Int32Array, resized
from cotally_server.dataset.shards import ShardKey
from cotally_server.dataset.vocabularies import Vocabularies
from cotally_server.store.ledger import Head
from cotally_server.store.name_ids import ATTRIBUTES, FIRST_TEXTS, ITEMS
from cotally_server.store.records import Records
from cotally_server.trees.copy_on_write import CopyOnWrite
from cotally_server.trees.details import is_present

_NO_COUNTS = np.zeros(0, np.int32)


class Version:
    """A write makes it from the one before. Nothing changes it once a reader can have it."""

    def __init__(self, head: Head, key: str, workers: int) -> None:
        self.head, self._key = head, key  # by which the workers know its dataset
        self.vocabularies = Vocabularies(head.folded)  # as a rule, shared with the other versions
        self.counts = {ITEMS: _NO_COUNTS, ATTRIBUTES: _NO_COUNTS}  # by vocabulary, then by id
        self.attribute_ids: dict[int, int] = {}  # by the number of a name that occurs
        self.size_counts = np.zeros(1, np.int64)  # how many transactions have each size
        self.distinct_items = self.occurrences = self.with_customer = 0
        self.shard_revisions: tuple[int, ...] = ()  # by worker: the last write that reached it
        self.shard_occurrences = np.zeros(workers, np.int64)
        self.cache: dict[Any, Any] = {}  # for what readers work out from it
        self._copies: defaultdict[int, CopyOnWrite] = defaultdict(CopyOnWrite)  # of the counts
        self._own: set[int] = set()  # the counts that it doesn't share with the one before

    @property
    def shard_key(self) -> ShardKey:
        return ShardKey(self._key, self.shard_revisions)

    def successor(self) -> "Version":
        following = copy(self)
        following.counts, following._own = self.counts.copy(), set()
        following.cache = {}
        following.attribute_ids = self.attribute_ids.copy()
        following.size_counts = self.size_counts.copy()
        return following

    def completed(self, head: Head) -> "Version":
        self.head, self.distinct_items = head, int(np.count_nonzero(self.counts[ITEMS]))
        return self

    def counts_of(self, vocabulary: int, ids: Int32Array) -> Int32Array:
        """An id that it doesn't know, or -1, has a count of 0."""
        counts = self.counts.get(vocabulary, _NO_COUNTS)
        found, known = np.zeros(len(ids), np.int32), (ids >= 0) & (ids < len(counts))
        found[known] = counts[ids[known]]
        return found

    def count(self, records: Records, sign: int) -> None:
        """Takes in transactions that are added (1) or removed (-1)."""
        rows, (customers, attributes) = records.rows, records.details
        rows.add_counts(self._writable(ITEMS, rows.items), sign)
        self.occurrences += sign * len(rows.items)
        sizes = np.bincount(rows.sizes)
        if len(sizes) > len(self.size_counts):
            self.size_counts = resized(self.size_counts, len(sizes))
        self.size_counts[: len(sizes)] += sign * sizes
        if customers is not None:
            self.with_customer += sign * int(np.count_nonzero(customers))
        for attribute, column in attributes.items():
            if len(values := column[is_present(column)]):
                name, is_numeric = divmod(attribute, 2)
                totals = self._writable(ATTRIBUTES, np.array([name], np.int32))
                totals[name] += sign * len(values)
                self.attribute_ids[name] = attribute
                if not totals[name]:
                    del self.attribute_ids[name]
                if not is_numeric:
                    counts = self._writable(FIRST_TEXTS + name, values)
                    np.add.at(counts, values, np.int32(sign))

    def _writable(self, vocabulary: int, ids: Int32Array) -> Int32Array:
        """Counts of its own, to be changed at these ids."""
        counts, copies = self.counts.get(vocabulary, _NO_COUNTS), self._copies[vocabulary]
        size = max(int(ids.max(initial=-1)) + 1, len(counts))
        if size > len(counts) or vocabulary not in self._own:
            counts = self.counts[vocabulary] = copies.copy(counts, size, ids)
            self._own.add(vocabulary)
        else:
            copies.change(ids)
        return counts
