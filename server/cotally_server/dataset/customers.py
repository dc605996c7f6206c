"""Customers, of whom only keyed digests are kept."""

import re
from hashlib import blake2b

import numpy as np

from cotally_server.arrays.types import AnyArray, Int64Array
from cotally_server.dataset.values import TextColumn
from cotally_server.trees.details import NO_CUSTOMER

_STAND_IN = re.compile(rb"anon:(?!0{16})([0-9a-f]{16})")


def digest(customer: bytes, key: bytes) -> int:
    """An empty text is no customer, and a stand-in is the digest that it spells."""
    if not customer:
        return NO_CUSTOMER
    if stand_in := _STAND_IN.fullmatch(customer):
        return int.from_bytes(bytes.fromhex(stand_in[1].decode()), signed=True)
    return int.from_bytes(blake2b(customer, digest_size=8, key=key).digest(), signed=True) or 1


def digests_of(customers: TextColumn, key: bytes) -> Int64Array:
    digests = [digest(text, key) for text in customers.texts.tolist()]
    return np.array([*digests, NO_CUSTOMER], np.int64)[customers.codes]


def stand_ins(digests: Int64Array) -> AnyArray:
    """Strings, which are empty for no customer."""
    unsigned = digests.view(np.uint64).tolist()
    return np.array([f"anon:{each:016x}" if each else "" for each in unsigned], object)
