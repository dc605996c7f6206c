"""What a request is. Each kind is defined beside the code that sends it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cotally_server.arrays.cancel import Cancel
from cotally_server.errors import UnavailableError

Reply_co = TypeVar("Reply_co", covariant=True)


def worker_lost() -> UnavailableError:
    return UnavailableError("A worker was lost and is being rebuilt. Try again.")


class Holdings(dict[str, Any]):
    """What a worker keeps between requests. A key is missing only if its holder was replaced."""

    def __missing__(self, key: str) -> Any:
        raise worker_lost()


class Request(Generic[Reply_co]):
    background = False

    def run(self, worker: Holdings, cancel: Cancel) -> Reply_co:
        raise NotImplementedError


@dataclass
class Ping(Request[None]):
    def run(self, worker: Holdings, cancel: Cancel) -> None:
        pass


@dataclass
class After(Request[Reply_co]):
    """A request with others before it, in one round trip."""

    earlier: Sequence[Request[object]]
    last: Request[Reply_co]
    background: bool

    def run(self, worker: Holdings, cancel: Cancel) -> Reply_co:
        for request in self.earlier:
            request.run(worker, cancel)
        return self.last.run(worker, cancel)


@dataclass
class Forget(Request[None]):
    keys: list[str]

    def run(self, worker: Holdings, cancel: Cancel) -> None:
        for key in self.keys:
            worker.pop(key, None)
