"""The blocking client: the coroutines of `cotally.aio`, run on a transport that never suspends."""

from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from typing import Any, Concatenate, Generic, Literal, ParamSpec, Self, TypeVar, Unpack, overload

from cotally import aio
from cotally._wire.endpoint import Endpoint, connector, resolve
from cotally._wire.server_process import ServerProcess
from cotally._wire.transport import BlockingTransport, run_blocking
from cotally._wire.values import Rows
from cotally.options import MineOptions, QueryOptions, TestOptions
from cotally.records import Description, Itemset, Verdict, WatchedItemset, WatchedVerdict
from cotally.results import Result
from cotally.watching import Row, Update

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[aio.Dataset, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Dataset", P], T]:
    @wraps(method)
    def call(self: "Dataset", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return run_blocking(method(self._inner, *args, **kwargs))

    return call


def _iterating(
    method: Callable[Concatenate[aio.Dataset, P], AsyncGenerator[T]],
) -> Callable[Concatenate["Dataset", P], Generator[T]]:
    @wraps(method)
    def call(self: "Dataset", /, *args: P.args, **kwargs: P.kwargs) -> Generator[T]:
        parts = method(self._inner, *args, **kwargs)
        try:
            while True:
                yield run_blocking(parts.__anext__())
        except StopAsyncIteration:
            return
        finally:
            run_blocking(parts.aclose())

    return call


class Watch(Generic[Row]):
    """Iterates over updates for ever, or until it is closed. It resumes after a reconnect."""

    def __init__(self, inner: aio.Watch[Row]) -> None:
        self._inner = inner

    @property
    def current(self) -> Result[Row]:
        """The whole result at the latest update: in the order asked, or strongest first."""
        return self._inner.current

    def close(self) -> None:
        """Ends the iteration, also from another thread."""
        self._inner.close()

    def __enter__(self) -> Self:
        run_blocking(self._inner.__aenter__())
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Update[Row]:
        try:
            return run_blocking(self._inner.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None


def _watching(
    method: Callable[Concatenate[aio.Dataset, P], aio.Watch[T]],
) -> Callable[Concatenate["Dataset", P], Watch[T]]:
    @wraps(method)
    def call(self: "Dataset", /, *args: P.args, **kwargs: P.kwargs) -> Watch[T]:
        return Watch(method(self._inner, *args, **kwargs))

    return call


class Dataset:
    __doc__ = aio.Dataset.__doc__

    def __init__(self, inner: aio.Dataset) -> None:
        self._inner = inner
        self.name = inner.name

    def __repr__(self) -> str:
        return repr(self._inner)

    insert = _blocking(aio.Dataset.insert)
    load = _blocking(aio.Dataset.load)
    delete = _blocking(aio.Dataset.delete)
    set_window = _blocking(aio.Dataset.set_window)
    drop = _blocking(aio.Dataset.drop)
    describe = _blocking(aio.Dataset.describe)
    items = _blocking(aio.Dataset.items)
    attributes = _blocking(aio.Dataset.attributes)
    timeline = _blocking(aio.Dataset.timeline)
    did_you_mean = _blocking(aio.Dataset.did_you_mean)
    mine = _blocking(aio.Dataset.mine)
    rules = _blocking(aio.Dataset.rules)
    export = _blocking(aio.Dataset.export)
    discover = _blocking(aio.Dataset.discover)
    compare = _blocking(aio.Dataset.compare)
    suggest = _blocking(aio.Dataset.suggest)
    suggest_many = _blocking(aio.Dataset.suggest_many)
    mine_in_parts = _iterating(aio.Dataset.mine_in_parts)
    rules_in_parts = _iterating(aio.Dataset.rules_in_parts)
    export_in_parts = _iterating(aio.Dataset.export_in_parts)
    watch_discover = _watching(aio.Dataset.watch_discover)
    watch_compare = _watching(aio.Dataset.watch_compare)

    # A ParamSpec can't carry overloads, so these two state theirs again.

    @overload
    def query(
        self, itemsets: Rows, *, counts_only: Literal[False] = ..., **options: Unpack[QueryOptions]
    ) -> Result[Verdict]: ...
    @overload
    def query(
        self, itemsets: Rows, *, counts_only: bool, **options: Unpack[QueryOptions]
    ) -> Result[Itemset]: ...
    @wraps(aio.Dataset.query)
    def query(self, *args: Any, **options: Any) -> Any:
        return run_blocking(self._inner.query(*args, **options))

    @overload
    def watch(
        self, *, interval: aio.Interval = None, **options: Unpack[MineOptions]
    ) -> Watch[Itemset]: ...
    @overload
    def watch(
        self,
        itemsets: Rows,
        *,
        counts_only: Literal[False] = ...,
        interval: aio.Interval = None,
        **options: Unpack[TestOptions],
    ) -> Watch[WatchedVerdict]: ...
    @overload
    def watch(
        self,
        itemsets: Rows,
        *,
        counts_only: bool,
        interval: aio.Interval = None,
        **options: Unpack[TestOptions],
    ) -> Watch[WatchedItemset | WatchedVerdict]: ...
    @wraps(aio.Dataset.watch)
    def watch(self, *args: Any, **options: Any) -> Any:
        return Watch(self._inner.watch(*args, **options))


class Client:
    """A connection to one server, from `connect` or `local`. Threads may share it."""

    def __init__(self, endpoint: Endpoint, server: ServerProcess | None = None) -> None:
        self._inner = aio.Client(BlockingTransport(endpoint, server))
        self.address = endpoint.address
        self.token = endpoint.token

    def __repr__(self) -> str:
        return repr(self._inner)

    def dataset(self, name: str, *, allow_stale: bool = False) -> Dataset:
        """Names a dataset. It makes no call.

        With `allow_stale`, a replica may answer a read without the latest writes.
        """
        return Dataset(self._inner.dataset(name, allow_stale=allow_stale))

    def datasets(self) -> list[Description]:
        """Every dataset, in order of name."""
        return run_blocking(self._inner.datasets())

    def close(self) -> None:
        """Ends its calls, and stops its server if it has its own."""
        run_blocking(self._inner.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


connect = connector(Client, resolve)
