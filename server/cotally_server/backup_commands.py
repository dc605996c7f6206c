"""`cotally backup` and `cotally restore`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import platformdirs
from click.core import ParameterSource

from cotally_server.command import data_dir_option, store_option
from cotally_server.errors import ServiceError, StartError


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@data_dir_option
@store_option
def backup(file: Path, data_dir: Path | None, store: str | None) -> None:
    """Copy a store to FILE, as it is at one moment. Its servers may be running."""
    from cotally_server.store import backup  # slow to import, and --help doesn't need it

    source = _location(data_dir, store)
    _report(lambda: backup.back_up(source, file), "Backed up {} from {}", source)


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@data_dir_option
@store_option
def restore(file: Path, data_dir: Path | None, store: str | None) -> None:
    """Copy the backup in FILE to an empty folder, or to a database that holds no dataset."""
    from cotally_server.store import backup

    target = _location(data_dir, store)
    _report(lambda: backup.restore(file, target), "Restored {} to {}", target)


def _location(data_dir: Path | None, store: str | None) -> str | Path:
    """An option wins over the other's variable."""
    source_of = click.get_current_context().get_parameter_source
    if data_dir and source_of("data_dir") is ParameterSource.COMMANDLINE:
        if source_of("store") is ParameterSource.COMMANDLINE:
            raise click.UsageError("Give --data-dir or --store, not both.")
        return data_dir
    return store or data_dir or platformdirs.user_data_path("cotally")


def _report(copy: Callable[[], Sequence[Any]], sentence: str, location: str | Path) -> None:
    try:
        heads = copy()
    except (StartError, ServiceError, OSError) as error:
        raise click.ClickException(str(error)) from None
    datasets = f"{len(heads):,} dataset{'s' * (len(heads) != 1)}"
    # A database's address may hold its password.
    place = location if isinstance(location, Path) else "the PostgreSQL store"
    transactions = sum(head.transactions for head in heads)
    click.echo(f"{sentence.format(datasets, place)}. Transactions: {transactions:,}.")
