"""COTALLY_CHECKED=1 is for tests: kernels check their indexes, and small data counts as large."""

import os

IS_CHECKED = os.environ.get("COTALLY_CHECKED") == "1"


def size_threshold(usual: int, checked: int) -> int:
    return checked if IS_CHECKED else usual
