"""What the server refuses, so that no caller can exhaust it. Each limit is an option of `serve`."""

from dataclasses import dataclass, field
from typing import Any

from cotally_server.errors import LimitExceededError

MIB = 2**20

# What gRPC clients accept by default, less room for the fields around a reply's rows.
REPLY_BYTES = 4 * MIB - 128 * 1024
# What a name takes in a reply beyond its length. Rows are admitted and sent by this measure.
BYTES_AROUND_A_NAME = 4
UNKNOWN_NAMES_TO_REPORT = 100
DATASET_ATTRIBUTES = 256
# Counts and offsets are 32-bit.
DATASET_TRANSACTIONS = 2 * 10**9
SHARD_OCCURRENCES = 5 * 10**8


def _limit(default: int, meaning: str, most: int = 2**31 - 1) -> Any:
    return field(default=default, metadata={"meaning": meaning, "most": most})


@dataclass(frozen=True)
class Limits:
    max_name_bytes: int = _limit(1024, "bytes in an item's name or an id", 65536)
    max_transaction_items: int = _limit(100_000, "items in a transaction")
    max_itemset_size: int = _limit(16, "items in a tested itemset", 24)
    max_batch_itemsets: int = _limit(20_000, "itemsets or baskets in a call")
    max_batch_subsets: int = _limit(2**25, "subsets to count in a call", 2**29)
    max_request_bytes: int = _limit(64 * MIB, "bytes in a request")
    max_request_rows: int = _limit(4_000_000, "rows in a request")
    max_results: int = _limit(10_000_000, "results from a search")
    max_datasets: int = _limit(10_000, "datasets")
    max_calls: int = _limit(128, "calls in progress, other than searches and watches")
    max_searches: int = _limit(16, "searches and exports in progress")
    max_watches: int = _limit(64, "watches in progress")
    max_staged_loads: int = _limit(64, "loads being staged")
    max_unread_seconds: int = _limit(300, "seconds that a stream waits for its reader")

    def check(self, limit: str, value: int) -> None:
        if value > getattr(self, limit):
            meaning = self.__dataclass_fields__[limit].metadata["meaning"]
            raise LimitExceededError(
                f"The server allows {getattr(self, limit):,} {meaning} ({limit}), but this call "
                f"needs {value:,}."
            )
