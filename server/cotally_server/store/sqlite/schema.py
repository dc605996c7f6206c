"""The tables, and the padding of their rows."""

from collections.abc import Sequence

from cotally_server.store.session import Dialect

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"cotl")
PAGE_BYTES = 4096

SCHEMA = f"""
PRAGMA page_size = {PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE datasets (
    key INTEGER PRIMARY KEY, is_listed INTEGER NOT NULL, uid TEXT NOT NULL, folded INTEGER NOT NULL,
    revision INTEGER NOT NULL, transactions INTEGER NOT NULL, next_serial INTEGER NOT NULL,
    max_transactions INTEGER NOT NULL, max_age INTEGER NOT NULL, checksum BLOB NOT NULL
);
CREATE TABLE names (
    padding BLOB NOT NULL, dataset INTEGER NOT NULL, vocabulary INTEGER NOT NULL,
    page INTEGER NOT NULL, data BLOB NOT NULL, checksum BLOB NOT NULL,
    UNIQUE (dataset, vocabulary, page)
);
CREATE TABLE blocks (
    padding BLOB NOT NULL, dataset INTEGER NOT NULL, number INTEGER NOT NULL,
    oldest INTEGER NOT NULL, data BLOB NOT NULL, details BLOB NOT NULL, ids BLOB NOT NULL,
    checksum BLOB NOT NULL, UNIQUE (dataset, number)
);
CREATE INDEX blocks_by_age ON blocks (dataset, oldest, number);
CREATE TABLE ids (
    dataset INTEGER, key INTEGER, serial INTEGER, PRIMARY KEY (dataset, key, serial)
) WITHOUT ROWID;
CREATE TABLE removals (
    dataset INTEGER NOT NULL, revision INTEGER NOT NULL, first_serial INTEGER NOT NULL,
    serials BLOB NOT NULL, checksum BLOB NOT NULL, UNIQUE (dataset, revision, first_serial)
);
CREATE TABLE loads (
    dataset INTEGER, fingerprint TEXT, first_serial INTEGER NOT NULL, stop_serial INTEGER NOT NULL,
    checksum BLOB NOT NULL, PRIMARY KEY (dataset, fingerprint)
) WITHOUT ROWID;
CREATE TABLE requests (
    id TEXT NOT NULL UNIQUE, digest BLOB NOT NULL, reply TEXT NOT NULL, checksum BLOB NOT NULL,
    time INTEGER NOT NULL
);
CREATE INDEX requests_by_time ON requests (time);
CREATE TABLE secrets (customer_key BLOB NOT NULL, checksum BLOB NOT NULL);
"""

# From https://www.sqlite.org/fileformat2.html#cell_payload_overflow_pages, for this page size.
_LEAST_BYTES_IN_A_LEAF, _BYTES_IN_AN_OVERFLOW_PAGE = 489, PAGE_BYTES - 4
_MOST_BYTES_BESIDE_BLOBS = 64


def _padding_for(blobs: Sequence[bytes]) -> bytes:
    """What must lead a row for its blobs to lie wholly in overflow pages.

    SQLite moves rows between leaf pages and may leave old copies behind, even with `secure_delete`.
    An overflow page belongs to one row, and is wiped with it.
    """
    used = _MOST_BYTES_BESIDE_BLOBS + sum(map(len, blobs))
    return bytes(_LEAST_BYTES_IN_A_LEAF + -used % _BYTES_IN_AN_OVERFLOW_PAGE)


SQLITE = Dialect(
    listed="IN (SELECT value FROM json_each(?))",
    id_entries="SELECT ?, json_extract(value, '$[0]'), json_extract(value, '$[1]')"
    " FROM json_each(?)",
    joined_serials="group_concat(serial)",
    blocks_by_age="blocks INDEXED BY blocks_by_age",
    padding=_padding_for,
)
