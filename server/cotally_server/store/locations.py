"""Opens the store that an operator names."""

from importlib.util import find_spec
from pathlib import Path

from cotally_server.errors import StartError
from cotally_server.store.sqlite.store import SqliteStore
from cotally_server.store.store import Store


def open_store(url: str | None, folder: Path, durable: bool) -> Store:
    """The database at `url`, or else the file in `folder`."""
    if url is None:
        return SqliteStore(folder, durable)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StartError(f"The folder {folder} can't be made: {error.strerror}.") from None
    return open_database(url, folder)


def open_database(url: str, folder: Path, may_create: bool = True) -> Store:
    if not url.startswith(("postgresql://", "postgres://")):
        raise StartError("--store takes an address that starts with postgresql://.")
    if not find_spec("psycopg"):
        raise StartError('A PostgreSQL store needs its driver: pip install "cotally[postgres]".')
    from cotally_server.store.postgres.store import PostgresStore

    return PostgresStore(url, folder, may_create)
