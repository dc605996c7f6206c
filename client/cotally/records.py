"""What the calls return: the rows of results, and the receipts of writes.

A count is a number of transactions, and a support is a count divided by their total.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from cotally._columns.itemlists import Items, Split

if TYPE_CHECKING:
    from cotally.reading import ReadReport

Matching = Literal["exact", "folded"]


@dataclass(frozen=True, slots=True)
class Itemset:
    """An itemset and how often it occurs."""

    items: Items
    count: int
    support: float


@dataclass(frozen=True, slots=True)
class Verdict(Itemset):
    """Whether an itemset occurs more often than chance explains, at its weakest split."""

    log10_p: float
    log10_alpha: float
    productive: bool
    redundant: bool
    lift: float | None
    leverage: float | None
    weakest_split: Split | None


@dataclass(frozen=True, slots=True)
class Discovery(Verdict):
    """A productive itemset. It is self-sufficient unless its supersets account for it."""

    self_sufficient: bool


@dataclass(frozen=True, slots=True)
class WatchedItemset(Itemset):
    """The count of the watched itemset at position `index`."""

    index: int


@dataclass(frozen=True, slots=True)
class WatchedVerdict(Verdict):
    """The verdict on the watched itemset at position `index`."""

    index: int


@dataclass(frozen=True, slots=True)
class Rule:
    """Transactions with the antecedent tend to hold the consequent."""

    antecedent: Items
    consequent: Items
    count: int
    support: float
    antecedent_count: int
    consequent_count: int
    confidence: float
    lift: float
    leverage: float
    conviction: float
    log10_p: float
    log10_alpha: float
    significant: bool


@dataclass(frozen=True, slots=True)
class Suggestion:
    """An item worth adding to the basket at position `basket`, and the evidence for it."""

    basket: int
    item: str
    because: Items
    count: int
    confidence: float
    lift: float
    log10_p: float


@dataclass(frozen=True, slots=True)
class Transaction:
    """A stored transaction. Its time is in UTC."""

    items: Items
    id: str | None
    time: datetime


@dataclass(frozen=True, slots=True)
class ItemCount:
    """An item and how often it occurs."""

    item: str
    count: int
    support: float


@dataclass(frozen=True)
class State:
    """A dataset at one revision. `uid` changes when it is dropped and made again."""

    uid: str
    revision: int
    transactions: int


@dataclass(frozen=True)
class Inserted(State):
    """What an insert did. `inserted` includes those that replaced others or were too old."""

    inserted: int
    replaced: int
    too_old: int
    expired: int


@dataclass(frozen=True)
class Loaded(Inserted):
    """What a load did. `skipped` transactions were already there, under the same id."""

    skipped: int
    already_loaded: bool
    report: "ReadReport"


@dataclass(frozen=True)
class Deleted(State):
    """What a delete did."""

    deleted: int


@dataclass(frozen=True)
class Expired(State):
    """What a new window did."""

    expired: int


@dataclass(frozen=True)
class Description(State):
    """A summary of a dataset. `max_transactions` and `max_age` are its window."""

    name: str
    distinct_items: int
    occurrences: int
    matching: Matching
    max_transactions: int | None
    max_age: timedelta | None
    memory_bytes: int
