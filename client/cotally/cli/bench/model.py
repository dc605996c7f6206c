"""What the server should have answered, worked out from the writes that it acknowledged."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import and_, attrgetter
from typing import NamedTuple

from cotally._columns.itemlists import Items


class Write(NamedTuple):
    revision: int
    id: str
    items: Items | None  # None deletes


class Answer(NamedTuple):
    revision: int
    acknowledged: int  # the latest revision that a write had been given when the call began
    transactions: int
    counts: Sequence[tuple[Items, int]]


class Checks(NamedTuple):
    checked: int
    wrong: int


class _Model:
    """Each row is a bit, and each item an integer with the bits of the rows that ever held it."""

    def __init__(self) -> None:
        self._covers: defaultdict[str, int] = defaultdict(int)
        self._places: dict[str, int] = {}
        self._live = 0

    def apply(self, write: Write) -> None:
        bit = 1 << self._places.setdefault(write.id, len(self._places))
        self._live ^= bit
        for item in write.items or ():
            self._covers[item] |= bit

    def count(self, items: Items) -> int:
        return reduce(and_, map(self._covers.__getitem__, items), self._live).bit_count()

    def agrees(self, answer: Answer) -> bool:
        return (
            answer.revision >= answer.acknowledged
            and answer.transactions == self.count(())
            and all(self.count(items) == count for items, count in answer.counts)
        )


def check(writes: Iterable[Write], answers: Iterable[Answer]) -> Checks:
    """Checks each answer at the revision that it states.

    A write that timed out may have been made. The model can't follow past such a gap in the
    revisions, so later answers stay unchecked.
    """
    by_revision = defaultdict(list)
    for write in writes:
        by_revision[write.revision].append(write)
    model, reached, outcomes = _Model(), 0, []
    for answer in sorted(answers, key=attrgetter("revision")):
        while reached < answer.revision and reached + 1 in by_revision:
            reached += 1
            for write in by_revision[reached]:
                model.apply(write)
        if reached == answer.revision:
            outcomes.append(model.agrees(answer))
    return Checks(len(outcomes), outcomes.count(False))
