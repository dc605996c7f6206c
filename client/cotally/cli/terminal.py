"""Everything that is printed for a person. Text goes through `printable`, and is never markup."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import TextIOWrapper

import click
from rich import box
from rich.console import Console, RenderableType
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

import cotally
from cotally.report.findings import Findings
from cotally.report.views import Column
from cotally.report.wording import Row, printable

_MOST_UNKNOWN = 10
_UNWRAPPED = 1_000_000  # a pipe gets each row on one line


def note(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line), err=True)


def note_unknown(dataset: "cotally.Dataset", names: Sequence[str]) -> None:
    shown = names[:_MOST_UNKNOWN]
    try:
        guesses = dataset.did_you_mean(shown)
    except cotally.ForbiddenError:  # a token for suggestions may not list items
        guesses = {name: [] for name in shown}
    for name, similar in guesses.items():
        guess = f" Did you mean {' or '.join(map(repr, similar))}?" if similar else ""
        note(f"No transaction holds {name!r}.{guess}")
    if len(names) > _MOST_UNKNOWN:
        note("Other items are unknown too.")


def confirm(question: str) -> None:
    """Asks a person before a loss. A script is taken at its word."""
    if sys.stdin.isatty() and not click.confirm(printable(question), err=True):
        raise click.ClickException("Nothing was changed.")


@contextmanager
def working(task: str, *, shown: bool = True) -> Iterator[Callable[[str], None]]:
    """A spinner on stderr, if that is a terminal. It yields a function that says how far it is."""
    if not (shown and sys.stderr.isatty()):
        yield lambda status: None
        return
    text = TextColumn("{task.description} {task.fields[status]}", markup=False)
    columns = SpinnerColumn(), TimeElapsedColumn(), text
    stderr = Console(stderr=True)
    with Progress(*columns, console=stderr, transient=True, redirect_stdout=False) as progress:
        line = progress.add_task(printable(task) + "…", total=None, status="")
        yield lambda status: progress.update(line, status=status)


def console() -> Console:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # its encoding may lack a name's letters
    return Console(width=None if sys.stdout.isatty() else _UNWRAPPED)


def show(content: RenderableType) -> None:
    console().print(content)


def table(columns: Sequence[Column], rows: Iterable[Row]) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for column in columns:
        if column.numeric:
            grid.add_column(column.heading, justify="right", no_wrap=True)
        else:
            grid.add_column(column.heading, overflow="fold")
    for row in rows:
        grid.add_row(*(Text(column.text(row)) for column in columns))
    return grid


def findings_table(findings: Findings) -> Table:
    rows = findings.folded_rows()
    grid = table(findings.narrow_columns(), rows)
    real = list(map(findings.view.real, rows))
    if any(real):
        for line, is_real in zip(grid.rows, real, strict=True):
            line.style = None if is_real else "dim"
    return grid
