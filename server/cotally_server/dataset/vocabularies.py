"""All of a dataset's vocabularies: when their names are freed, and saving them."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, BoolArray, Int32Array
from cotally_server.dataset.vocabulary import Vocabulary
from cotally_server.store.ledger import Head
from cotally_server.store.name_ids import ATTRIBUTES, ITEMS, distinct
from cotally_server.store.writable_ledger import WritableLedger

_Ids = dict[int, list[Int32Array]]  # by vocabulary


class _Version(Protocol):
    head: Head
    vocabularies: "Vocabularies"

    def counts_of(self, vocabulary: int, ids: Int32Array) -> Int32Array: ...


class Vocabularies(dict[int, Vocabulary]):
    """By number. Methods take the versions that can be read: the latest, and then the pinned."""

    def __init__(self, folded: bool) -> None:
        super().__init__({number: Vocabulary(folded, number) for number in (ITEMS, ATTRIBUTES)})
        self._folded = folded
        self._doubtful: _Ids = {}
        self._still_seen: _Ids = {}  # by a snapshot, when the oldest was at `_seen_at`
        self._seen_at = -1

    def __missing__(self, number: int) -> Vocabulary:
        return self.setdefault(number, Vocabulary(self._folded, number))

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.values())

    @property
    def has_doubts(self) -> bool:
        return bool(self._doubtful or self._still_seen)

    @property
    def has_unsaved_pages(self) -> bool:
        return any(each.has_unsaved_pages for each in self.values())

    def doubt(self, number: int, ids: Int32Array) -> None:
        """These ids may be unused."""
        self._doubtful.setdefault(number, []).append(ids)

    def free_unused(self, readable: Sequence[_Version]) -> None:
        """Those that an old snapshot can still see are left until the oldest one has ended."""
        doubtful, self._doubtful = self._doubtful, {}
        if (oldest := min(each.head.revision for each in readable)) != self._seen_at:
            for number, parts in self._still_seen.items():
                doubtful.setdefault(number, []).extend(parts)
            self._still_seen, self._seen_at = {}, oldest
        for number, parts in doubtful.items():
            ids: AnyArray = np.concatenate(parts)
            if len(ids := ids[readable[0].counts_of(number, ids) == 0]):
                is_seen = self._are_seen(number, ids := distinct(ids), readable)
                if is_seen.any():
                    self._still_seen.setdefault(number, []).append(ids[is_seen])
                if not is_seen.all():
                    self[number].release(ids[~is_seen])

    def adopting(
        self, names: Mapping[int, tuple[Int32Array, Texts]], readable: Sequence[_Version]
    ) -> "Vocabularies":
        """With the ids that another server has given these names.

        That server knows nothing of the snapshots here. If one can still see an id or a name in its
        old use, it keeps its vocabulary, and later versions get a copy.
        """
        adopting = self
        for number, (ids, texts) in names.items():
            if len(clashing := self[number].clashing(ids, texts)):
                if self._are_seen(number, clashing, readable).any():
                    adopting = adopting._with_own(number)
                adopting[number].release(clashing)
            adopting[number].adopt(ids, texts)
            adopting.doubt(number, ids)
        return adopting

    def save(self, ledger: WritableLedger) -> None:
        """To be followed by `finish_saving`."""
        for number, vocabulary in self.items():
            if vocabulary.has_unsaved_pages:
                ledger.save_names(number, vocabulary.take_unsaved_pages())

    def finish_saving(self, is_committed: bool) -> None:
        for vocabulary in self.values():
            vocabulary.finish_saving(is_committed)

    def _are_seen(self, number: int, ids: Int32Array, readable: Sequence[_Version]) -> BoolArray:
        seen = np.zeros(len(ids), np.bool_)
        for version in readable:
            if version.vocabularies.get(number) is self[number]:
                seen |= version.counts_of(number, ids) > 0
        return seen

    def _with_own(self, number: int) -> "Vocabularies":
        other = Vocabularies(self._folded)
        other.update({**self, number: self[number].copy()})
        for doubts in (self._doubtful, self._still_seen):
            for each, parts in doubts.items():
                other._doubtful.setdefault(each, []).extend(parts)
        return other
