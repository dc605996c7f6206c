"""The log of writes, and the catalog that says how far each dataset has got."""

from collections.abc import Callable, Iterator
from hashlib import blake2b

from cotally_server.store.checksums import Row, is_intact, sealed
from cotally_server.store.ledger import Head
from cotally_server.store.log import Latest, Log, Piece
from cotally_server.store.postgres.connections import QUICK_SECONDS, LockTimeoutError
from cotally_server.store.postgres.session import PostgresSession, Sessions
from cotally_server.store.session import Session

KEPT_SECONDS = 30

_RECENT_SECONDS = 3
_PIECES_IN_A_QUERY = 16
_APPEND = """
WITH listed AS (
    INSERT INTO catalog VALUES (?, ?, ?, clock_timestamp()) ON CONFLICT (name) DO UPDATE
    SET key = excluded.key, revision = excluded.revision, written = excluded.written
)
INSERT INTO log VALUES (?, ?, ?, ?, ?, clock_timestamp())
"""
# Only a write's last piece has a time, since the others may be written long before its commit.
_TRIM = """
DELETE FROM log WHERE (dataset, revision) IN (
    SELECT dataset, revision FROM log WHERE written < now() - ? * interval '1 second'
    ORDER BY written LIMIT 4096 FOR UPDATE SKIP LOCKED
) RETURNING 1
"""


class PostgresLog(Log):
    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    def lock(self, session: Session, name: str, check: Callable[[], object]) -> Latest | None:
        assert isinstance(session, PostgresSession)
        number = int.from_bytes(blake2b(name.encode(), digest_size=7).digest())
        script = (
            f"SELECT pg_advisory_xact_lock({number});"
            f"SELECT key, revision FROM catalog WHERE name = decode('{name.encode().hex()}', 'hex')"
        )
        while True:
            try:
                return next(map(Latest._make, session.begin(script)), None)
            except LockTimeoutError:
                check()

    def latest(self, name: str) -> Latest | None:
        query = "SELECT key, revision FROM catalog WHERE name = ?"
        rows = self._sessions.query(query, (name.encode(),), seconds=QUICK_SECONDS)
        return next(map(Latest._make, rows), None)

    def all_latest(self, recent_only: bool = False) -> dict[str, Latest]:
        recent = f"WHERE written > now() - interval '{_RECENT_SECONDS} seconds'" * recent_only
        query = f"SELECT name, key, revision FROM catalog {recent}"
        rows = self._sessions.query(query, seconds=QUICK_SECONDS)
        return {name.decode(): Latest(key, revision) for name, key, revision in rows}

    def pieces_after(self, session: Session, key: int, revision: int) -> Iterator[Piece]:
        query = (
            "SELECT dataset, revision, piece, data, checksum FROM log WHERE dataset = ? AND"
            f" (revision, piece) > (?, ?) ORDER BY revision, piece LIMIT {_PIECES_IN_A_QUERY}"
        )
        after: Row = revision + 1, -1
        while rows := session.query(query, (key, *after)):
            yield from (Piece.of(row[1:4]) for row in rows if is_intact(row))
            if len(rows) < _PIECES_IN_A_QUERY:
                return
            after = rows[-1][1:3]

    def append(self, session: Session, row: Row, head: Head | None = None) -> None:
        if head:
            session.change(_APPEND, (head.name.encode(), row[0], head.revision, *sealed(*row)))
        else:
            session.change("INSERT INTO log VALUES (?, ?, ?, ?, ?)", sealed(*row))

    def unlist(self, session: Session, name: str) -> None:
        session.change("DELETE FROM catalog WHERE name = ?", (name.encode(),))

    def trim(self) -> bool:
        """Forgets some old writes, and says whether there were any."""
        return bool(self._sessions.query(_TRIM, (KEPT_SECONDS,)))
