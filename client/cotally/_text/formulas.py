"""Keeps a CSV cell from acting as a spreadsheet's formula, in a way that can be undone."""

import re

# Some spreadsheets start a cell at a semicolon too. An apostrophe goes between the two groups, also
# where there are some already, so that no two texts get the same spelling.
_CELL, _FORMULA = r"(^|;)", r"('*\s*[-=+@－＝＋＠])"
FORMULA, GUARDED = _CELL + _FORMULA, r"\1'\2"

_GUARD = re.compile(f"{_CELL}'{_FORMULA}", re.ASCII)


def unguarded(text: str) -> str:
    return _GUARD.sub(r"\1\2", text) if "'" in text else text
