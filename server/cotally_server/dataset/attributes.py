"""A dataset's attributes, as a snapshot sees them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cotally_server.arrays.texts import Texts
from cotally_server.arrays.types import AnyArray, Int32Array
from cotally_server.dataset.version import Version
from cotally_server.dataset.vocabulary import Vocabulary
from cotally_server.limits import Limits
from cotally_server.store.name_ids import ATTRIBUTES, FIRST_TEXTS

ValueCounts = tuple[AnyArray, AnyArray]  # distinct values in rising order, and their counts


class Attribute(NamedTuple):
    name: bytes
    id: int  # its key in `Details.attributes`
    is_numeric: bool
    count: int  # type: ignore[assignment]  # of the transactions that have it


class Attributes:
    """True of one version, while that is pinned."""

    def __init__(
        self, version: Version, vocabularies: Mapping[int, Vocabulary], limits: Limits
    ) -> None:
        self._version, self._vocabularies, self._limits = version, vocabularies, limits

    def all(self) -> list[Attribute]:
        """By name."""
        return sorted(map(self._attribute, self._version.attribute_ids))

    def find(self, name: bytes) -> Attribute | None:
        number = int(self._vocabularies[ATTRIBUTES].find(Texts.of([name]), self._limits)[0])
        return self._attribute(number) if number in self._version.attribute_ids else None

    def ids_of(self, attribute: Attribute, texts: Sequence[bytes] | Texts) -> Int32Array:
        """-1 for a text that no transaction has."""
        texts = texts if isinstance(texts, Texts) else Texts.of(texts)
        number = _texts_of(attribute.id)
        ids = self._vocabularies[number].find(texts, self._limits)
        ids[self._version.counts_of(number, ids) == 0] = -1
        return ids

    def texts(self, attribute: Attribute, ids: AnyArray) -> AnyArray:
        """As they are shown, in bytes."""
        texts: AnyArray = self._vocabularies[_texts_of(attribute.id)].names[ids]
        return texts

    def values(self, attribute_id: int) -> ValueCounts:
        """The ids of the texts that occur, and their counts."""
        counts = self._version.counts[_texts_of(attribute_id)]
        ids = counts.nonzero()[0]
        return ids, counts[ids]

    def _attribute(self, number: int) -> Attribute:
        id_, count = self._version.attribute_ids[number], self._version.counts[ATTRIBUTES][number]
        return Attribute(
            self._vocabularies[ATTRIBUTES].names[number], id_, id_ % 2 == 1, int(count)
        )


def _texts_of(attribute_id: int) -> int:
    return FIRST_TEXTS + attribute_id // 2
