"""Reading a file of transactions, and loading it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, cast, get_args, get_origin

import click

import cotally
from cotally import reading
from cotally.cli import terminal
from cotally.cli.questions import ITEMS
from cotally.cli.sections import Decorator, Given, Section, option_name, stack
from cotally.errors import ReadError
from cotally.reading.options import Help

section = Section("reader", "Reading FILE (what is left out is inferred)")


def _option(name: str, kind: Any, help: Help) -> Decorator:
    """The command-line form of one of ReadOptions, which follows from its type."""
    flag, kinds = option_name(name), get_args(kind)[:-1]
    if kinds == (bool,):
        return section.flag(f"{flag}/--no-{flag[2:]}", help.text)
    settings: dict[str, Any] = {"type": kinds[0], "multiple": Sequence[str] in kinds}
    origin: Any = get_origin(kinds[0])
    if origin is Literal:
        settings = {"type": click.Choice(get_args(kinds[0]))}
    elif origin is Sequence:
        settings = ITEMS
    return section.option(flag, help.text, **settings | {"metavar": help.metavar})


options = stack(
    *(
        _option(name, *get_args(hint))
        for name, hint in reading.ReadOptions.__annotations__.items()
        if hasattr(hint, "__metadata__")
    )
)
events = section.flag("--events", "Take each row of a table for a transaction, as compare does.")
keep_case = section.flag("--keep-case", "Treat Milk and milk as different items.")


def label(file: str) -> str:
    return "standard input" if file == "-" else Path(file).name


def read(file: str, reader: Given, **purpose: Any) -> reading.Baskets:
    """`purpose` is the keywords of `reading.read`. With `ignore_times=False`, times are needed."""
    with terminal.working(f"Reading {label(file)}"):
        baskets = reading.read(file, cast(reading.ReadOptions, reader), **purpose)
    terminal.note(*str(baskets.report).split("\n"))
    if purpose.get("ignore_times") is False and baskets.times is None:
        raise ReadError(
            f"The question is about times, but no column of {label(file)} was read as the time. "
            "Name it with --time-column."
        )
    return baskets


def load(dataset: "cotally.Dataset", baskets: reading.Baskets, **how: Any) -> "cotally.Loaded":
    with terminal.working("Loading") as show:
        return dataset.load(
            baskets,
            progress=lambda sent, total: show(f"{sent:,} of {total:,} transactions sent"),
            **how,
        )
