"""The explorer, which `cotally serve --http` gives to a browser."""

from pathlib import Path

from cotally.report.page import words_script

_HERE = Path(__file__).parent


def folders() -> dict[str, Path]:
    """What the server gives to anybody, by the start of its path."""
    return {"/": _HERE / "static", "/assets": _HERE.parent / "report" / "assets"}


def scripts() -> dict[str, str]:
    """The JavaScript that Python writes, by its path."""
    return {"/assets/words.js": words_script()}
