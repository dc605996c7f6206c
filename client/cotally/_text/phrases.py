"""Phrases that notes and errors share."""

from collections.abc import Sequence

_MOST_LISTED = 12
_LONGEST_SHOWN = 60


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(text: str) -> str:
    """A text from a file, cut short and with its control codes escaped."""
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "…")


def listed(texts: Sequence[str]) -> str:
    more = f" and {len(texts) - _MOST_LISTED:,} more" if len(texts) > _MOST_LISTED else ""
    return ", ".join(map(shown, texts[:_MOST_LISTED])) + more
