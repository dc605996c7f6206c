"""What the calls return: the rows of results, and the receipts of writes.

A count is a number of transactions, and a support is a count divided by their total.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Literal

from cotally._columns.blocks import Explanation
from cotally._columns.itemlists import Items, Split
from cotally._columns.nested import AttributeValues, Itemsets
from cotally.scopes import Scope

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
    """Whether an itemset occurs more often than chance explains, at its weakest split.

    `real` is the verdict. `productive` is Fisher's test alone, and where only that passes,
    `explained_by` says why. The adjusted fields are None unless it is productive.
    """

    log10_p: float
    log10_alpha: float
    productive: bool
    redundant: bool
    lift: float | None
    leverage: float | None
    weakest_split: Split | None
    adjusted_log10_p: float | None
    adjusted_lift: float | None
    adjusted_leverage: float | None
    design_effect: float | None
    real: bool
    explained_by: Explanation | None


@dataclass(frozen=True, slots=True)
class Discovery(Verdict):
    """A real itemset. It is self-sufficient unless the supersets in `owed_to` account for it."""

    self_sufficient: bool
    owed_to: Itemsets


@dataclass(frozen=True, slots=True)
class WatchedItemset(Itemset):
    """The count of the watched itemset at position `index`."""

    index: int


@dataclass(frozen=True, slots=True)
class WatchedVerdict(Verdict):
    """The verdict on the watched itemset at position `index`.

    It is `confirmed` if it is real by evidence that holds however often it is looked at.
    """

    index: int
    confirmed: bool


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
    adjusted_log10_p: float | None
    adjusted_lift: float | None
    adjusted_leverage: float | None
    design_effect: float | None
    real: bool
    explained_by: Explanation | None


@dataclass(frozen=True, slots=True)
class Difference:
    """Conditions that the first group of transactions meets more often than the second.

    `rate` is the first group's share of those that meet them, and `baseline_rate` its share of
    all. `owed_to` has the conditions of the other differences that explain it away.
    In a watch, one that has sharpened comes as changed, with its `previous_conditions`.
    """

    conditions: Items
    count: int
    versus_count: int
    support: float
    versus_support: float
    rate: float
    baseline_rate: float
    lift: float
    leverage: float
    log10_p: float
    adjusted_log10_p: float
    log10_alpha: float
    owed_to: Itemsets
    previous_conditions: Items


@dataclass(frozen=True)
class Groups:
    """The sizes of a comparison's two groups, and the scope that each condition stands for."""

    transactions: int
    versus_transactions: int
    conditions: Mapping[str, Scope] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Suggestion:
    """An item worth adding to the basket at position `basket`, and the evidence for it.

    `because` is empty if only its popularity put the item here.
    """

    basket: int
    item: str
    because: Items
    count: int
    confidence: float
    lift: float
    log10_p: float
    real: bool


@dataclass(frozen=True, slots=True)
class Transaction:
    """A stored transaction. Its time is in UTC, and its customer is an opaque stand-in."""

    items: Items
    id: str | None
    time: datetime
    customer: str | None = None
    attributes: AttributeValues = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Attribute:
    """A summary of an attribute: its commonest texts with their counts, or its range of numbers.

    The kind "items" is a categorical table's column, whose values are items such as `smoker=yes`.
    """

    name: str
    kind: Literal["text", "number", "items"]
    count: int
    distinct_values: int
    values: Mapping[str, int] = field(hash=False)
    least: float | None
    greatest: float | None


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
class Timeline(State):
    """Counts in equal periods of time. Period i is from `edges[i]` up to `edges[i + 1]`.

    `totals` has each period's transactions, and `counts` the same for each itemset that was asked.
    """

    edges: tuple[datetime, ...]
    totals: tuple[int, ...]
    counts: tuple[tuple[int, ...], ...]
    unknown_items: tuple[str, ...]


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
