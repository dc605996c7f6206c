"""A PostgreSQL database as a store."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from cotally_server.errors import ServiceError, StartError
from cotally_server.store import contents
from cotally_server.store.checksums import sealed
from cotally_server.store.postgres.connections import Database
from cotally_server.store.postgres.log import PostgresLog
from cotally_server.store.postgres.schema import FORMAT_VERSION, POSTGRES, SCHEMA
from cotally_server.store.postgres.session import PostgresSession, Sessions
from cotally_server.store.session import Reader, Session
from cotally_server.store.store import Store
from cotally_server.store.writable_ledger import WritableLedger

_SECONDS_BETWEEN_TRIMS = 2
_LOCK_FOR_THE_SCHEMA = -int.from_bytes(b"cotally")  # those of datasets are positive
# An export may be read slowly, and it holds no lock that a write waits for.
_READING = """
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
SET LOCAL idle_in_transaction_session_timeout = '1h'
"""


class PostgresStore(Store):
    log: PostgresLog

    def __init__(self, url: str, folder: Path, may_create: bool = True) -> None:
        self.folder, self._database = folder, Database(url)
        self._sessions = Sessions(self._database)
        self.log, self.staged = PostgresLog(self._sessions), _PartsInTheDatabase(self._sessions)
        self._next_trim = 0.0
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            try:
                self._prepare(may_create)
            except (ServiceError, RuntimeError) as error:
                cause = (self._database.last_failure or str(error)).rstrip(".")
                raise StartError(f"The store's database can't be opened: {cause}.") from None
            on_failure.pop_all()

    @property
    def commits(self) -> int:
        return self._sessions.commits

    @property
    def customer_key(self) -> bytes:
        """Read afresh, since a restore brings its own."""
        return contents.customer_key(self._sessions.query)

    def session(self, dataset: str = "") -> PostgresSession:
        return PostgresSession(self._sessions)

    def ledgers(self) -> list[WritableLedger]:
        rows = self._sessions.query("SELECT key FROM datasets WHERE is_listed = 0")
        return [self.ledger(key, "") for (key,) in rows]

    def new_key(self, session: Session) -> int:
        return int(session.query("SELECT nextval('dataset_keys')")[0][0])

    @contextmanager
    def reading(self, dataset: str = "") -> Iterator[Reader]:
        connection, _ = self._database.begin(_READING)
        try:
            yield Reader(connection.query, POSTGRES)
        finally:
            self._database.give_back(connection)

    def tidy(self, may_go_on: Callable[[], bool]) -> None:
        if time.monotonic() > self._next_trim:
            self._next_trim = time.monotonic() + _SECONDS_BETWEEN_TRIMS
            while self.log.trim() and may_go_on():
                pass

    def close(self) -> None:
        self._database.close()

    def _prepare(self, may_create: bool) -> None:
        with self.session() as session:
            ((has_schema, has_tables),) = session.begin(
                f"SELECT pg_advisory_xact_lock({_LOCK_FOR_THE_SCHEMA});"
                "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'cotally'),"
                " EXISTS (SELECT FROM pg_tables WHERE (schemaname, tablename) = ('cotally', 'log'))"
            )
            if not (has_tables or may_create):
                raise StartError("That database holds no cotally store.")
            if not has_tables:
                session.script(("" if has_schema else "CREATE SCHEMA cotally;") + SCHEMA)
                key = sealed(secrets.token_bytes())
                session.change("INSERT INTO secrets VALUES (?, ?), (?, ?)", key * 2)
            if (version := session.query("SELECT version FROM format")[0][0]) > FORMAT_VERSION:
                raise StartError(
                    f"The store has format {version}, but this cotally reads up to format "
                    f"{FORMAT_VERSION}. Upgrade cotally."
                )
            session.commit()


class _PartsInTheDatabase:
    """So that each part of a load, and its commit, may reach another server."""

    def __init__(self, sessions: Sessions) -> None:
        self._query, self._sessions = sessions.query, sessions

    def loads(self) -> list[str]:
        return [load_id for (load_id,) in self._query("SELECT DISTINCT load_id FROM parts")]

    def put(self, load_id: str, part: int, data: bytes) -> None:
        with PostgresSession(self._sessions) as session:
            session.change(
                "INSERT INTO parts VALUES (?, ?, ?, now()) ON CONFLICT (load_id, part)"
                " DO UPDATE SET data = excluded.data, used = excluded.used",
                (load_id, part, data),
            )
            session.commit()

    def parts(self, load_id: str) -> dict[int, Callable[[], bytes | None]]:
        query = "UPDATE parts SET used = now() WHERE load_id = ? RETURNING part"
        return {
            part: partial(self._get, load_id, part) for (part,) in self._query(query, (load_id,))
        }

    def discard(self, load_id: str) -> None:
        self._query("DELETE FROM parts WHERE load_id = ? RETURNING 1", (load_id,))

    def forget_idle(self, seconds: float) -> None:
        self._query(
            "DELETE FROM parts WHERE load_id IN (SELECT load_id FROM parts GROUP BY load_id"
            " HAVING max(used) < now() - ? * interval '1 second') RETURNING 1",
            (seconds,),
        )

    def _get(self, load_id: str, part: int) -> bytes | None:
        rows = self._query("SELECT data FROM parts WHERE load_id = ? AND part = ?", (load_id, part))
        return rows[0][0] if rows else None
