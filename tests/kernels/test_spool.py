import os

import psutil

from cotally_server.store import spool


def test_a_large_spool_reaches_the_disk_and_leaves_it_a_little_at_a_time(tmp_path, monkeypatch):
    sizes = []
    monkeypatch.setattr(spool, "_BYTES_AT_ONCE", 3000)
    monkeypatch.setattr(os, "fsync", lambda file: sizes.append(os.fstat(file).st_size))
    files, parts = psutil.Process().num_fds(), [bytes([n]) * 1000 for n in range(20)]
    held = spool.Spool(tmp_path, bytes_in_memory=0)
    getters = [held.put(part, len(part)) for part in parts]
    del held
    assert [get() for get in getters] == parts
    del getters
    assert max(sizes) > 20_000
    assert all(abs(a - b) <= 5000 for a, b in zip([0, *sizes], [*sizes, 0], strict=True))
    assert psutil.Process().num_fds() <= files
