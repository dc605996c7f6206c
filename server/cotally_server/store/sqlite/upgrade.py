"""Copies a store of format 1 or 2 into a new one."""

import sqlite3

import numpy as np

from cotally_server.arrays.texts import TERMINATOR, Texts
from cotally_server.store.ledger import Head, Reply
from cotally_server.store.records import Block, Records, decode
from cotally_server.store.session import Session
from cotally_server.store.writable_ledger import WritableLedger, save_replies

_NAMES_IN_AN_OLD_PAGE = 64
_BLOCKS_IN_A_PIECE = 2048
_FORMAT_WITH_REMOVALS = 2


def copy_old_store(old: sqlite3.Connection, version: int, session: Session) -> bool:
    """Says whether it could read everything. A dataset that lacks anything is refused later."""
    is_whole = True
    for key, *fields in old.execute(f"SELECT key, {', '.join(Head._fields)} FROM datasets"):
        head = Head(*fields)
        ledger = WritableLedger(session, key, head.name)
        ledger.create(head)
        _copy_names(old, ledger)
        is_whole &= _copy_blocks(old, ledger, version) == head.transactions
        query = "SELECT fingerprint, first_serial, stop_serial FROM loads WHERE dataset = ?"
        for fingerprint, first, stop in old.execute(query, (key,)):
            ledger.save_load(fingerprint, range(first, stop))
        ledger.save_head(head)
    replies = old.execute("SELECT id, digest, reply, time FROM requests")
    while some := replies.fetchmany(256):
        save_replies(session, list(map(Reply._make, some)))
    return is_whole


def _copy_names(old: sqlite3.Connection, ledger: WritableLedger) -> None:
    names: list[bytes] = []
    query = "SELECT page, data FROM names WHERE dataset = ? ORDER BY page"
    for page, data in old.execute(query, (ledger.key,)):
        names += [b""] * (page * _NAMES_IN_AN_OLD_PAGE - len(names)) + data.split(TERMINATOR)[:-1]
    ledger.save_vocabulary(0, names)


def _copy_blocks(old: sqlite3.Connection, ledger: WritableLedger, version: int) -> int:
    """Returns how many transactions it copied."""
    key, removed, copied = (ledger.key,), b"", 0
    if version >= _FORMAT_WITH_REMOVALS:
        rows = old.execute("SELECT serials FROM removals WHERE dataset = ?", key)
        removed = b"".join(serials for (serials,) in rows)
    found = old.execute("SELECT number, oldest, data FROM blocks WHERE dataset = ? ORDER BY 1", key)
    while blocks := found.fetchmany(_BLOCKS_IN_A_PIECE):
        try:
            records = decode([Block(*block) for block in blocks])
            records = records.take(~np.isin(records.serials, np.frombuffer(removed, "<i8")))
            if records.n:
                ledger.append(_with_ids(old, ledger.key, records))
        except (ValueError, KeyError):
            continue
        copied += records.n
    return copied


def _with_ids(old: sqlite3.Connection, key: int, records: Records) -> Records:
    query = "SELECT serial, CAST(id AS BLOB) FROM ids WHERE dataset = ? AND serial BETWEEN ? AND ?"
    ids = dict(old.execute(query, (key, *records.serials[[0, -1]].tolist())))
    return records._replace(
        ids=Texts.of([ids[n] for n in records.serials[records.has_id].tolist()])
    )
