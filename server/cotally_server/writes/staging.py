"""The parts of large loads, until an Insert commits them."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from cotally_server.dataset.values import Transactions
from cotally_server.errors import (
    LoadIncompleteError,
    NoSpaceError,
    OverloadedError,
    ServiceError,
    UnavailableError,
)
from cotally_server.limits import Limits
from cotally_server.store.store import Store
from cotally_server.writes.part import Part


class Staging:
    def __init__(self, store: Store, limits: Limits) -> None:
        self._store, self._staged, self._limits = store, store.staged, limits

    def digested(self, transactions: Transactions) -> Part:
        return Part.of(transactions, lambda: self._store.customer_key)

    def stage(self, load_id: str, part: int, transactions: Transactions) -> None:
        loads = self._staged.loads()
        if load_id not in loads and len(loads) >= self._limits.max_staged_loads:
            raise OverloadedError("Too many loads are being staged (max_staged_loads). Try again.")
        try:
            self._staged.put(load_id, part, self.digested(transactions).packed())
        except NoSpaceError:
            self._staged.discard(load_id)  # or its parts would keep the disk full
            raise

    def parts(self, load_id: str, parts: int, last: Part) -> list[Callable[[], Part]]:
        """Those of a load, if there is one, and then `last`."""
        staged = self._staged.parts(load_id) if load_id else {}

        def get(part: int) -> Part:
            if (data := staged[part]()) is None:
                raise _incomplete(parts, 0)
            return Part.unpacked(data)

        if len(staged) != parts or max(staged, default=-1) != parts - 1:
            raise _incomplete(parts, len(staged))
        return [*(partial(get, part) for part in range(parts)), lambda: last]

    @contextmanager
    def committing(self, load_id: str) -> Iterator[None]:
        """Ends the load, unless the caller is told to try again."""
        is_over = True
        try:
            yield
        except (OverloadedError, UnavailableError):
            is_over = False
            raise
        finally:
            if load_id and is_over:
                with contextlib.suppress(ServiceError):  # it will be found idle
                    self._staged.discard(load_id)


def _incomplete(parts: int, staged: int) -> LoadIncompleteError:
    return LoadIncompleteError(
        f"The load should have parts 0 to {parts - 1}, but {staged} are staged. Parts are "
        "forgotten after a failed commit, a restart or ten idle minutes. Stage them all again."
    )
