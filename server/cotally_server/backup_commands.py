"""`cotally backup` and `cotally restore`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import platformdirs

from cotally_server.command import data_dir_option, store_option
from cotally_server.errors import ServiceError, StartError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
@store_option
def backup(file: Path, data_dir: Path | None, store: str | None) -> None:
    """Copy a store to FILE, as it is at one moment. Its servers may be running."""
    from cotally_server.store import backup  # slow to import, and --help doesn't need it

    _report("Backed up", lambda: backup.back_up(_location(data_dir, store), file))


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
@store_option
def restore(file: Path, data_dir: Path | None, store: str | None) -> None:
    """Copy the backup in FILE to an empty folder, or to a database that holds no dataset."""
    from cotally_server.store import backup

    _report("Restored", lambda: backup.restore(file, _location(data_dir, store)))


def _location(data_dir: Path | None, store: str | None) -> str | Path:
    return store or data_dir or platformdirs.user_data_path("cotally")


def _report(verb: str, copy: Callable[[], Sequence[Any]]) -> None:
    try:
        heads = copy()
    except (StartError, ServiceError, OSError) as error:
        raise click.ClickException(str(error)) from None
    transactions, plural = sum(head.transactions for head in heads), "s" * (len(heads) != 1)
    click.echo(f"{verb} {len(heads):,} dataset{plural}. Transactions: {transactions:,}.")
