"""The explorer, which `cotally serve --http` gives to a browser."""

from pathlib import Path


def folders() -> dict[str, Path]:
    """What the server gives to anybody, by the start of its path."""
    return {"/": Path(__file__).with_name("static")}
