"""cotally finds which items occur together by more than chance, on live data.

Start with `local()` for a private server, or `connect(address)` for a running one.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from cotally._version import __version__
from cotally.errors import (
    CotallyError,
    DamagedError,
    DatasetNotFoundError,
    DeadlineExceededError,
    ForbiddenError,
    IdConflictError,
    InternalError,
    InvalidArgumentError,
    LimitExceededError,
    LoadIncompleteError,
    MissingPackageError,
    NoSpaceError,
    OverloadedError,
    ReadError,
    ReadOnlyError,
    RequestIdReusedError,
    ServerStartError,
    UnauthenticatedError,
    UnavailableError,
)

if TYPE_CHECKING:
    from cotally import aio
    from cotally.blocking import Client, Dataset, Watch, connect
    from cotally.launch import LocalServer, local
    from cotally.records import (
        Attribute,
        Deleted,
        Description,
        Difference,
        Discovery,
        Expired,
        Groups,
        Inserted,
        ItemCount,
        Itemset,
        Loaded,
        Rule,
        State,
        Suggestion,
        Timeline,
        Transaction,
        Verdict,
        WatchedItemset,
        WatchedVerdict,
    )
    from cotally.results import Result
    from cotally.scopes import Range, Scope
    from cotally.watching import Update
else:

    def __getattr__(name):
        # grpc and numpy take longer to import than `cotally --help` may, so they wait for use.
        if name == "aio":
            return import_module("cotally.aio")
        if name in __all__:
            for module in ("launch", "scopes", "records", "results", "blocking", "watching"):
                if name in (found := vars(import_module(f"cotally.{module}"))):
                    return globals().setdefault(name, found[name])
        raise AttributeError(f"module 'cotally' has no attribute {name!r}")

    def __dir__():
        return __all__


__all__ = [
    "Attribute",
    "Client",
    "CotallyError",
    "DamagedError",
    "Dataset",
    "DatasetNotFoundError",
    "DeadlineExceededError",
    "Deleted",
    "Description",
    "Difference",
    "Discovery",
    "Expired",
    "ForbiddenError",
    "Groups",
    "IdConflictError",
    "Inserted",
    "InternalError",
    "InvalidArgumentError",
    "ItemCount",
    "Itemset",
    "LimitExceededError",
    "LoadIncompleteError",
    "Loaded",
    "LocalServer",
    "MissingPackageError",
    "NoSpaceError",
    "OverloadedError",
    "Range",
    "ReadError",
    "ReadOnlyError",
    "RequestIdReusedError",
    "Result",
    "Rule",
    "Scope",
    "ServerStartError",
    "State",
    "Suggestion",
    "Timeline",
    "Transaction",
    "UnauthenticatedError",
    "UnavailableError",
    "Update",
    "Verdict",
    "Watch",
    "WatchedItemset",
    "WatchedVerdict",
    "__version__",
    "aio",
    "connect",
    "local",
]
