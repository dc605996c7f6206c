import subprocess
import sys

from cotally_server import machine
from cotally_server.precompile import precompile

MISSES = """
from numba.core.dispatcher import Dispatcher
from cotally_server.arrays import rows
stats = [each.stats for each in vars(rows).values() if isinstance(each, Dispatcher)]
print(sum(len(each.cache_hits) for each in stats), sum(len(each.cache_misses) for each in stats))
"""


def test_what_the_processes_compile_is_all_that_an_import_needs(tmp_path, monkeypatch):
    monkeypatch.setenv("COTALLY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(machine, "cores", lambda: 2)
    precompile("cotally_server.arrays.rows")
    printed = subprocess.run([sys.executable, "-c", MISSES], check=True, capture_output=True).stdout
    hits, misses = map(int, printed.split())
    assert (hits > 5, misses) == (True, 0)
