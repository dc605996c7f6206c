import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cotally_server.arrays.table import FrontCoded
from cotally_server.rpc.spelling import in_order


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
    if is_walk := data.draw(st.booleans()):
        rows = sorted(map(list, set(map(tuple, rows))))
    given = front_coded(rows)
    spelled = in_order(given, names, 2**20)
    if spelled is given:
        assert not is_walk or names > 2**16 or longest > 64
    else:
        assert spelled.items.tolist() == [item for row in rows for item in sorted(row)]
        assert not spelled.shared.any()
    assert in_order(given, names, 1) is given
