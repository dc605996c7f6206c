"""What a store holds beside its datasets' own rows."""

import contextlib
from collections.abc import Iterator

from cotally_server.errors import DamagedError, StartError, quoted
from cotally_server.store.checksums import is_intact
from cotally_server.store.ledger import OWN_NAME, Reply
from cotally_server.store.session import Query

_REPLY = "SELECT id, digest, reply, checksum, time FROM requests"


def customer_key(query: Query) -> bytes:
    for row in filter(is_intact, query("SELECT customer_key, checksum FROM secrets", ())):
        return bytes(row[0])
    raise StartError("The store is damaged: its key fails its checksum. Restore it from a backup.")


def dataset_keys(query: Query) -> list[int]:
    """Unlisted ones too. A dataset whose own row is lost is still known by its name."""
    statement = "SELECT key FROM datasets UNION SELECT dataset FROM names WHERE vocabulary = ?"
    return sorted(key for (key,) in query(statement, (OWN_NAME,)) if isinstance(key, int))


def name_of(query: Query, key: int) -> str:
    statement = (
        "SELECT dataset, vocabulary, page, data, checksum FROM names"
        " WHERE dataset = ? AND vocabulary = ? AND page = ?"
    )
    for page in range(2):
        with contextlib.suppress(DamagedError):
            for row in filter(is_intact, query(statement, (key, OWN_NAME, page))):
                return str(row[3][:-1].decode())
    return f"damaged-{key}"


def reply_to(query: Query, request_id: str) -> Reply | None:
    for *sealed, time in query(f"{_REPLY} WHERE id = ?", (request_id,)):
        if not is_intact(tuple(sealed)):
            raise DamagedError(
                f"A write with the request_id {quoted(request_id)} was made, but the store's copy "
                "of its reply is damaged."
            )
        return Reply._make((*sealed[:-1], time))
    return None


def replies(query: Query) -> Iterator[list[Reply]]:
    """The intact ones, some at a time."""
    last = ""
    while rows := query(f"{_REPLY} WHERE id > ? ORDER BY id LIMIT 256", (last,)):
        yield [Reply._make((*row[:3], row[4])) for row in rows if is_intact(row[:4])]
        last = rows[-1][0]
