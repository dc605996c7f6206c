"""What the workers are asked to do with their copies."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from cotally_server.arrays.cancel import Cancel
from cotally_server.arrays.table import Table
from cotally_server.arrays.types import Int32Array
from cotally_server.errors import LimitExceededError
from cotally_server.mining.growth.database import Database, DatabaseCounter
from cotally_server.mining.growth.driver import LARGEST_BUFFER, Growth, TimeSlice
from cotally_server.mining.growth.work import Search
from cotally_server.mining.leaderboard import Leaderboard
from cotally_server.mining.ranking import Ranking


class Assignment(NamedTuple):
    growth: Growth
    anchors: Int32Array
    board: Leaderboard | None  # in a top-k search, the best from the anchors already searched
    cancel: Cancel
    time_slice: TimeSlice

    @property
    def database(self) -> Database:
        return self.growth.database

    @property
    def ranking(self) -> Ranking:
        return self.growth.ranking

    @property
    def counter(self) -> DatabaseCounter:
        return self.database.counter(self.cancel)

    def grow(self, search: Search, buffer: int = LARGEST_BUFFER) -> Iterator[Table]:
        return self.growth.run(search, self.anchors, self.cancel, buffer, self.time_slice)


class Task(Protocol):
    def run(self, job: Assignment) -> Iterator[Table]:
        """The results for some anchors, in bounded pieces, with ranks for items."""
        ...


class TooManyResultsError(LimitExceededError):
    pass


def too_many_results(limit: int) -> TooManyResultsError:
    return TooManyResultsError(
        f"There are more than {limit:,} results, which is the server's limit (max_results). Raise "
        "min_support or min_count, without which an item with no threshold of its own needs only "
        "one transaction. Or set max_size or limit, or ask for closed or maximal itemsets."
    )
