import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cotally_server.arrays.rows import Rows
from cotally_server.arrays.texts import Texts
from cotally_server.store import records
from cotally_server.store.id_keys import id_keys

transactions = st.tuples(
    st.sets(st.integers(0, 2**31 - 1), max_size=70).map(sorted),
    st.integers(-(2**58), 2**58),
    st.booleans(),
)


@given(st.lists(transactions, min_size=1, max_size=150), st.integers(0, 2**40))
def test_blocks_give_back_what_they_were_given(given_rows, first):
    rows, times, has_id = zip(*given_rows, strict=True)
    rows = Rows.of(rows)
    written = records.Records(
        rows, records.serials_for(rows, first)[:-1], np.array(times), np.array(has_id)
    )
    read = records.decode(records.encode(written))
    for before, after in zip((*written.rows, *written[1:4]), (*read.rows, *read[1:4]), strict=True):
        assert after.tolist() == before.tolist()


def test_the_bytes_of_format_1():
    data = bytes([3 * 2 + 1, 5, 1, 0, 0, 0, 0, 0, 0, 2, 7, 0x81, 0x01])
    read = records.decode([records.Block(2, 0, data)])
    assert (read.rows.items.tolist(), *(column[0] for column in read[1:4])) == (
        [7, 136],
        131,
        261,
        True,
    )
    for size in range(1, len(data)):
        with pytest.raises(ValueError, match="damaged"):
            records.decode([records.Block(2, 0, data[:size])])


def test_the_bytes_of_details_and_ids():
    details = struct.pack("<Biq", 3, -1, 77) + struct.pack("<Bid", 3, 5, 2.5)
    details += struct.pack("<Biq", 4, 2, 9)
    data = bytes([3 * 2 + 1, *[0] * 9, 4 * 2, *[0] * 9])
    read = records.decode([block := records.Block(1, 0, data, details, b"o-1\xff")])
    assert read.id_column().tolist() == ["o-1", ""]
    assert read.details.customers.tolist() == [77, 0]
    assert read.details.attributes[2].tolist() == [-1, 9]
    assert np.array_equal(read.details.attributes[5], [2.5, np.nan], equal_nan=True)
    assert records.encode(read) == [block]


def test_an_ids_key_starts_with_the_published_fnv_1a_hash():
    keys = id_keys(Texts.of([b"foobar42", b"a42", b"7"]))
    assert keys.tolist() == [0xBF9CF968_3432, 0xE40C292C_3432, 0x811C9DC5_0037]
