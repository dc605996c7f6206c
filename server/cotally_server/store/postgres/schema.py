"""The tables. Those that SQLite has too hold the same rows, with no padding."""

from cotally_server.store.session import Dialect

FORMAT_VERSION = 3

# A blob isn't compressed, and stays in its row if it fits in the page.
_PLAINLY = "(toast_tuple_target = 8160)"

SCHEMA = f"""
CREATE TABLE datasets (
    key BIGINT PRIMARY KEY, is_listed BIGINT NOT NULL, uid TEXT NOT NULL, folded BIGINT NOT NULL,
    revision BIGINT NOT NULL, transactions BIGINT NOT NULL, next_serial BIGINT NOT NULL,
    max_transactions BIGINT NOT NULL, max_age BIGINT NOT NULL, checksum BYTEA NOT NULL
);
CREATE SEQUENCE dataset_keys;
CREATE TABLE names (
    padding BYTEA NOT NULL, dataset BIGINT, vocabulary BIGINT, page BIGINT, data BYTEA NOT NULL,
    checksum BYTEA NOT NULL, PRIMARY KEY (dataset, vocabulary, page)
) WITH {_PLAINLY};
CREATE TABLE blocks (
    padding BYTEA NOT NULL, dataset BIGINT, number BIGINT, oldest BIGINT, data BYTEA NOT NULL,
    details BYTEA NOT NULL, ids BYTEA NOT NULL, checksum BYTEA NOT NULL,
    PRIMARY KEY (dataset, number)
) WITH {_PLAINLY};
-- The condition is always true. It keeps the index from being chosen to find a block by number.
CREATE INDEX blocks_by_age ON blocks (dataset, oldest, number) WHERE oldest IS NOT NULL;
CREATE TABLE ids (dataset BIGINT, key BIGINT, serial BIGINT, PRIMARY KEY (dataset, key, serial));
CREATE TABLE removals (
    dataset BIGINT, revision BIGINT, first_serial BIGINT, serials BYTEA NOT NULL,
    checksum BYTEA NOT NULL, PRIMARY KEY (dataset, revision, first_serial)
);
CREATE TABLE loads (
    dataset BIGINT, fingerprint TEXT COLLATE "C", first_serial BIGINT NOT NULL,
    stop_serial BIGINT NOT NULL, checksum BYTEA NOT NULL, PRIMARY KEY (dataset, fingerprint)
);
CREATE TABLE requests (
    id TEXT COLLATE "C" PRIMARY KEY, digest BYTEA NOT NULL, reply TEXT NOT NULL,
    checksum BYTEA NOT NULL, time BIGINT NOT NULL
);
CREATE INDEX requests_by_time ON requests (time);
CREATE TABLE secrets (customer_key BYTEA NOT NULL, checksum BYTEA NOT NULL);

CREATE TABLE catalog (
    name BYTEA PRIMARY KEY, key BIGINT NOT NULL, revision BIGINT NOT NULL,
    written TIMESTAMPTZ NOT NULL
) WITH (fillfactor = 50);
CREATE TABLE log (
    dataset BIGINT, revision BIGINT, piece BIGINT, data BYTEA NOT NULL, checksum BYTEA NOT NULL,
    written TIMESTAMPTZ, PRIMARY KEY (dataset, revision, piece)
) WITH {_PLAINLY};
CREATE INDEX log_by_age ON log (written);
CREATE UNLOGGED TABLE parts (
    load_id TEXT COLLATE "C", part BIGINT, data BYTEA NOT NULL, used TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (load_id, part)
);
ALTER TABLE names ALTER data SET STORAGE EXTERNAL;
ALTER TABLE blocks ALTER data SET STORAGE EXTERNAL, ALTER details SET STORAGE EXTERNAL,
    ALTER ids SET STORAGE EXTERNAL;
ALTER TABLE log ALTER data SET STORAGE EXTERNAL;
ALTER TABLE parts ALTER data SET STORAGE EXTERNAL;
CREATE TABLE format AS SELECT {FORMAT_VERSION} AS version;
"""

POSTGRES = Dialect(
    listed="= ANY (translate(?, '[]', '{}')::bigint[])",
    id_entries="SELECT ?::bigint, (value ->> 0)::bigint, (value ->> 1)::bigint"
    " FROM json_array_elements(?::json)",
    joined_serials="string_agg(serial::text, ',')",
    blocks_by_age="(SELECT * FROM blocks WHERE oldest IS NOT NULL) AS blocks",
    padding=lambda blobs: b"",
)
