"""A writer's steps as one transaction, on a connection of its own."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

from cotally_server.store.checksums import Row
from cotally_server.store.postgres.connections import QUICK_SECONDS, Connection, Database, Quota
from cotally_server.store.postgres.schema import POSTGRES
from cotally_server.store.session import Execute, Session, Transaction

_WRITERS, _SHORT_READERS = 12, 6


class Sessions:
    """What a server's sessions share."""

    def __init__(self, database: Database) -> None:
        self.database, self.commits = database, 0
        self.writers, self._readers = Quota(_WRITERS), Quota(_SHORT_READERS)

    def query(self, statement: str, values: Sequence[Any] = (), **timeout: int) -> list[Row]:
        """In no transaction."""
        with self._readers:
            return self.database.query(statement, values, **timeout)


class PostgresSession(Session):
    """Until its first step it only reads, and holds no connection."""

    dialect, step_pages, is_atomic = POSTGRES, 1024, True

    def __init__(self, sessions: Sessions) -> None:
        self._sessions, self._held = sessions, ExitStack()
        self._connection: Connection | None = None
        self._steps = 0

    def __exit__(self, *exception: object) -> None:
        self._connection = None
        self._held.close()

    def error_of(self, transaction: Transaction | None) -> Exception | None:
        return copy(transaction.error) if transaction and transaction.error else None

    def begin(self, script: str = "") -> list[Row]:
        """Starts its transaction with a script, and returns the last rows of that."""
        database = self._sessions.database
        with ExitStack() as held:
            held.enter_context(self._sessions.writers)
            self._connection, rows = database.begin(f"BEGIN; {script}", QUICK_SECONDS)
            held.callback(database.give_back, self._connection)
            self._held, self.transaction = held.pop_all(), Transaction()
        return rows

    def query(self, statement: str, values: Sequence[Any] = ()) -> list[Row]:
        if not (self._connection or self.error):
            return self._sessions.query(statement, values)
        with self._using() as connection:
            return connection.query(statement, values)

    def script(self, statements: str) -> None:
        with self._using() as connection:
            connection.script(statements)

    @contextmanager
    def step(self, pages: int) -> Iterator[Execute]:
        with self._using() as connection:
            self._steps += 1
            yield connection.change

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """The first write needs no savepoint, since its failure can end the transaction."""
        if earlier := self._steps:
            self.script("SAVEPOINT write")
        try:
            yield
        except Exception as error:
            if self._steps > earlier and not self.error:
                if earlier:
                    self.script("ROLLBACK TO write")
                else:
                    self._fail(error)
            raise

    def commit(self) -> None:
        if self.transaction and self._connection:
            self.script("COMMIT")
            self.transaction.is_committed = True
            self._sessions.commits += bool(self._steps)
            self.__exit__()
        elif error := self.error:
            raise error

    @contextmanager
    def _using(self) -> Iterator[Connection]:
        if error := self.error:
            raise error
        if not self._connection:
            self.begin()
        assert self._connection
        try:
            yield self._connection
        except Exception as error:
            self._fail(error)
            raise

    def _fail(self, error: Exception) -> None:
        assert self.transaction
        self.transaction.error = copy(error)
        self.__exit__()
