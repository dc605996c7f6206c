"""What the ledgers need of a database."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from cotally_server.store.checksums import Row

Query = Callable[[str, Sequence[Any]], list[Row]]
Execute = Callable[[str, Sequence[Any]], int]  # returns how many rows it changed


class Dialect(NamedTuple):
    """Where the databases' SQL differs. A parameter is `?`, and a list of numbers is JSON."""

    listed: str  # that a column is among a list
    id_entries: str  # selects a dataset with each pair of a list
    joined_serials: str  # with commas between
    blocks_by_age: str
    padding: Callable[[Sequence[bytes]], bytes]  # for a row whose blobs hold users' text


class Reader(NamedTuple):
    query: Query
    dialect: Dialect


@dataclass
class Transaction:
    is_committed: bool = False
    error: Exception | None = None  # why it was rolled back, or may have been


class Session(ABC):
    """One writer's steps, in a `with` block. Once any has been rolled back, it takes no more."""

    dialect: Dialect
    step_pages: int  # about how many pages of 4 KiB a step should change at most
    is_atomic: bool  # whether its steps are all committed together, or some maybe sooner
    transaction: Transaction | None = None  # that of its last step

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:  # noqa: B027
        pass

    @property
    def error(self) -> Exception | None:
        return self.error_of(self.transaction)

    @abstractmethod
    def error_of(self, transaction: Transaction | None) -> Exception | None: ...

    @abstractmethod
    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Row]: ...

    @abstractmethod
    def step(self, pages: int) -> AbstractContextManager[Execute]:
        """Its statements are committed together, or not at all."""

    def change(self, statement: str, values: Sequence[Any] = (), pages: int = 1) -> int:
        """A step of one statement. Returns how many rows it changed."""
        with self.step(pages) as execute:
            return execute(statement, values)

    @abstractmethod
    def attempt(self) -> AbstractContextManager[object]:
        """A block for one write. If that fails, none of it is ever seen."""

    @abstractmethod
    def commit(self) -> None: ...
