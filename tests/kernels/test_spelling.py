import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cotally_server.arrays.table import FrontCoded
from cotally_server.rpc.spelling import SortedRows, in_order


def front_coded(rows):
    pairs = zip([[], *rows], rows, strict=False)
    shared = [max(n for n in range(len(row) + 1) if row[:n] == last[:n]) for last, row in pairs]
    items = [item for row, common in zip(rows, shared, strict=True) for item in row[common:]]
    return FrontCoded(*(np.array(a, np.int32) for a in (list(map(len, rows)), shared, items)))


@given(st.sampled_from([6, 256, 257, 2**16, 2**16 + 1]), st.sampled_from([3, 64, 65]), st.data())
def test_rows_are_spelled_out_in_order_or_left_as_they_are(names, longest, data):
    item = st.integers(0, 3) | st.integers(0, names - 1) | st.just(names - 1)
    rows = data.draw(st.lists(st.lists(item, min_size=1, max_size=5, unique=True), min_size=1))
    rows += [list(range(min(longest, names)))[::-1]]
    if data.draw(st.booleans()):
        rows = sorted(map(list, set(map(tuple, rows))))
    given, places = front_coded(rows), np.arange(names, dtype=np.int32)[::-1].copy()
    spelled = in_order(given, places, names, 2**20)
    assert isinstance(spelled, SortedRows) == (names <= 2**16 and min(longest, names) <= 64)
    if isinstance(spelled, SortedRows):
        assert spelled.items.tolist() == [item for row in rows for item in sorted(places[row])]
        assert not spelled.shared.any()
    left = in_order(given, places, names, 0)
    assert (left.items.tolist(), left.shared.tolist()) == (
        places[given.items].tolist(),
        given.shared.tolist(),
    )
