"""What a server needs of a store, whichever database holds it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from cotally_server.store.ledger import Head, Ledger
from cotally_server.store.log import Log
from cotally_server.store.session import Reader, Session
from cotally_server.store.staged import StagedParts
from cotally_server.store.writable_ledger import WritableLedger

_REPLIES_IN_A_STEP = 256


class Store(ABC):
    """Any thread may use it, with a session of its own."""

    folder: Path  # for the nameless files of large writes
    staged: StagedParts
    log: Log | None = None  # if other servers may write to it
    is_in_touch = True  # it could be reached when it was last looked at

    @property
    @abstractmethod
    def commits(self) -> int: ...

    @property
    @abstractmethod
    def customer_key(self) -> bytes: ...

    @property
    def is_short_of_room(self) -> bool:
        """Then only writes that make room are taken."""
        return False

    def require_room(self) -> None:  # noqa: B027
        """Raises `DiskFullError` unless it can grow."""

    def regain_room(self) -> None:  # noqa: B027
        """Gives a full disk back what has been deleted."""

    @abstractmethod
    def session(self, dataset: str = "") -> Session: ...

    @abstractmethod
    def ledgers(self) -> list[WritableLedger]:
        """Those that no log tells of, which includes unlisted and damaged ones."""

    @abstractmethod
    def new_key(self, session: Session) -> int: ...

    @abstractmethod
    def reading(self, dataset: str = "") -> AbstractContextManager[Reader]:
        """All of it as it is committed now, however long it is read for."""

    @abstractmethod
    def tidy(self, may_go_on: Callable[[], bool]) -> None:
        """To be called several times a second."""

    @abstractmethod
    def close(self) -> None: ...

    def ledger(self, key: int, name: str, session: Session | None = None) -> WritableLedger:
        return WritableLedger(session or self.session(name), key, name, self.log)

    def new_ledger(self, session: Session, name: str) -> WritableLedger:
        return self.ledger(self.new_key(session), name, session)

    @contextmanager
    def snapshot(self, of: Ledger) -> Iterator[tuple[Ledger, Head | None]]:
        """One dataset as it is committed now. It has no head if it has been dropped."""
        with self.reading(of.name) as reader:
            ledger = Ledger(reader, of.key, of.name)
            if head := None if ledger.is_swept else ledger.head():
                ledger.view_at(head)
            yield ledger, head

    def forget_replies(self, before: int) -> None:
        old = "SELECT id FROM requests WHERE time < ? LIMIT"
        while self.session().query(f"{old} 1", (before,)):
            with self.session() as session:
                query = f"DELETE FROM requests WHERE id IN ({old} {_REPLIES_IN_A_STEP})"
                session.change(query, (before,), _REPLIES_IN_A_STEP)
                session.commit()
