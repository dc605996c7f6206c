"""The calls that the load is made of, on a seeded synthetic shop."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from random import Random
from typing import Any

import cotally
from cotally._columns.itemlists import Items
from cotally.cli.bench.model import Answer, Write

_ITEMS = [f"item-{rank}" for rank in range(1, 1001)]
_POPULARITY = list(accumulate(1 / rank for rank in range(1, len(_ITEMS) + 1)))  # Zipf's law
_MINED = 100


@dataclass(frozen=True)
class Mix:
    batch: int
    write_share: float
    mine_share: float
    check_share: float


@dataclass
class History:
    """Shared by the callers. Two that race may leave `acknowledged` too low, which is harmless."""

    writes: list[Write] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    acknowledged: int = 0

    def record(self, write: Write) -> None:
        self.writes.append(write)
        self.acknowledged = max(self.acknowledged, write.revision)


def _draw(random: Random, least: int, most: int) -> Items:
    drawn = random.choices(_ITEMS, cum_weights=_POPULARITY, k=random.randint(least, most))
    return tuple(dict.fromkeys(drawn))


def fill(dataset: "cotally.Dataset", transactions: int, random: Random) -> History:
    rows = {f"first-{n}": _draw(random, 2, 15) for n in range(transactions)}
    revision = dataset.insert(rows.values(), ids=rows).revision
    return History([Write(revision, *row) for row in rows.items()], acknowledged=revision)


class Caller:
    """One client. It deletes only what it inserted, so the dataset keeps about its size."""

    def __init__(self, dataset: "cotally.Dataset", mix: Mix, history: History, seed: str) -> None:
        self._dataset, self._mix, self._history, self._seed = dataset, mix, history, seed
        self._random = Random(seed)
        self._held: list[str] = []
        self._inserts = 0
        self._sampled = False

    def next_call(self) -> tuple[str, Callable[[], None]]:
        """Its name, and the call with its input ready, so that making that up is not timed."""
        mix, random = self._mix, self._random
        choice = random.random()
        if choice >= mix.write_share + mix.mine_share:
            itemsets = [_draw(random, 2, 4) for _ in range(mix.batch)]
            return "query", partial(self._read, partial(self._dataset.query, itemsets))
        if choice >= mix.write_share:
            return "mine", partial(self._read, partial(self._dataset.mine, limit=_MINED))
        if self._held and random.random() < 0.5:
            return "delete", partial(self._delete, self._held.pop())
        self._inserts += 1
        return "insert", partial(
            self._insert, f"{self._seed}-{self._inserts}", _draw(random, 2, 15)
        )

    def _insert(self, id: str, items: Items) -> None:
        self._history.record(Write(self._dataset.insert([items], ids=[id]).revision, id, items))
        self._held.append(id)

    def _delete(self, id: str) -> None:
        self._history.record(Write(self._dataset.delete(ids=[id]).revision, id, None))

    def _read(self, ask: Callable[[], "cotally.Result[Any]"]) -> None:
        acknowledged = self._history.acknowledged
        result = ask()
        chosen = self._random.random() < self._mix.check_share or not self._sampled
        if chosen and result.revision is not None:
            self._sampled = True
            counts = [(row.items, row.count) for row in result]
            answer = Answer(result.revision, acknowledged, result.transactions, counts)
            self._history.answers.append(answer)
