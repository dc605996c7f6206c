"""The demo's claims hold."""

import re
import subprocess
import sys
from collections import Counter
from itertools import chain
from pathlib import Path
from runpy import run_path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def test_a_shuffle_keeps_each_size_and_each_count():
    shop = run_path(str(EXAMPLES / "shop.py"))
    before = [order.items for order in shop["orders"](300)]
    after = shop["shuffled"](before)
    assert after != before
    assert list(map(len, after)) == list(map(len, before))
    assert Counter(chain(*after)) == Counter(chain(*before))


def test_only_the_plain_test_finds_pairs_in_the_shuffle():
    output = subprocess.check_output([sys.executable, EXAMPLES / "demo.py"], text=True)
    _, plain, real = map(int, re.search(r"After shuffling(.*)", output)[1].split())
    assert (plain > 50, real) == (True, 0)
    for words in ("owed to large baskets", "owed to a few customers", "could be chance"):
        assert words in output
