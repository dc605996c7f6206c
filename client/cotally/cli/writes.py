"""The commands that change a dataset. Each says on stderr what it did."""

from contextlib import suppress

import click
import numpy as np

import cotally
from cotally._columns.itemlists import ItemLists
from cotally._text.phrases import counted
from cotally.cli import files, servers, syntax, terminal
from cotally.cli.questions import WHOLE, transactions_file
from cotally.cli.sections import Command, Given, Section, refuse
from cotally.cli.syntax import ROWS

_loading = Section("how", "Loading")
_choice = Section("chosen", "What to delete (one of --row, FILE, --id, --customer and --before)")
_window = Section("bounds", "Window")
_yes = click.option("--yes", is_flag=True, help="Don't ask first. Only a terminal is asked.")


def _report(done: list[str], name: str, state: cotally.State) -> None:
    holds = counted(state.transactions, "transaction")
    terminal.note(" ".join([*done, f"{name!r} holds {holds} at revision {state.revision}."]))


@click.command(cls=Command)
@click.argument("file", type=transactions_file)
@servers.dataset_option
@_loading.flag("--replace", "Let an order replace the one with its id, if their items differ.")
@_loading.flag("--again", "Load it even if the same content was loaded before.")
@files.options
@files.section.option("--id-prefix", "Put this before each order id.", metavar="TEXT")
@files.events
@files.keep_case
@servers.options
def load(file: str, name: str, how: Given, reader: Given, server: Given) -> None:
    """Add the transactions of FILE to a dataset, all or none. - is standard input.

    The first load makes the dataset. Running a load again counts nothing twice.
    """
    keep_case, events = reader.pop("keep_case", False), reader.pop("events", False)
    with servers.open_dataset(name, server) as dataset:
        with suppress(cotally.DatasetNotFoundError):  # a wrong address shows before a long read
            if dataset.describe().matching == "folded" and keep_case:
                raise click.ClickException(
                    f"{name!r} was made to ignore case, so --keep-case needs a new dataset."
                )
        baskets = files.read(file, reader, events=events)
        loaded = files.load(dataset, baskets, keep_case=keep_case, **how)
    if loaded.already_loaded:
        done = ["This file was already loaded, so nothing was added. --again loads it anyway."]
    else:
        details = {
            "Replaced under the same id": loaded.replaced,
            "Skipped, since they were already there": loaded.skipped,
            "Too old for the window": loaded.too_old,
            "Earlier ones that left the window": loaded.expired,
        }
        done = [f"Loaded {counted(loaded.inserted, 'transaction')}."]
        done += [f"{what}: {number:,}." for what, number in details.items() if number]
    _report(done, name, loaded)


@click.command(cls=Command)
@click.argument("file", required=False, type=transactions_file)
@servers.dataset_option
@_yes
@_choice.option("--row", "A transaction with exactly these items. May be repeated.", **ROWS)
@_choice.option("--limit", "Occurrences that each listed row removes.  [default: 1]", **WHOLE)
@_choice.flag("--all-occurrences", "Remove every occurrence of each listed row.")
@_choice.option("--id", "The transaction with this id. May be repeated.", multiple=True)
@_choice.option("--customer", "All of this customer's. May be repeated.", multiple=True)
@_choice.option(
    "--before",
    "All from before this time, in UTC unless it says.",
    type=syntax.time,
    metavar="TIME",
)
@files.options
@files.section.option("--id-prefix", "The prefix that FILE was loaded with.", metavar="TEXT")
@servers.options
def delete(
    file: str | None, name: str, yes: bool, chosen: Given, reader: Given, server: Given
) -> None:
    """Remove transactions, all or none.

    The transactions of FILE are found by their order ids if each has one, and otherwise by
    their items.
    """
    limits = chosen.keys() & {"limit", "all_occurrences"}
    if len(chosen) - len(limits) + (file is not None) != 1:
        raise click.UsageError(
            "Say what to delete with one of --row, FILE, --id, --customer and --before."
        )
    if len(limits) > 1:
        raise click.UsageError("Give --limit or --all-occurrences, not both.")
    if file is None:
        refuse(reader, "is for a FILE")
    else:
        chosen |= _transactions_of(file, reader)
    if "row" not in chosen:
        refuse(limits, "is for rows that are found by their items")
    with servers.open_dataset(name, server) as dataset:
        if "before" in chosen and not yes:
            terminal.confirm(f"Delete everything in {name!r} from before {chosen['before']}?")
        if "customer" in chosen and not yes:
            whose = counted(len(chosen["customer"]), "customer")
            terminal.confirm(f"Delete every transaction of {whose} from {name!r}?")
        if file is not None and not yes:
            terminal.confirm(f"Delete those transactions from {name!r}?")
        limit = None if "all_occurrences" in chosen else chosen.get("limit", 1)
        with terminal.working("Deleting"):
            deleted = dataset.delete(
                chosen.get("row"),
                limit,
                ids=chosen.get("id"),
                customers=chosen.get("customer"),
                before=chosen.get("before"),
            )
    _report([f"Deleted {counted(deleted.deleted, 'transaction')}."], name, deleted)


def _transactions_of(file: str, reader: Given) -> Given:
    baskets = files.read(file, reader, ignore_times=True)
    if baskets.ids and all(baskets.ids):
        return {"id": baskets.ids}
    names = np.array(baskets.names, object)
    return {"row": ItemLists(names, baskets.items, np.diff(baskets.ends, prepend=0)).tolist()}


@click.command(cls=Command)
@servers.dataset_option
@_yes
@_window.option("--max-transactions", "Keep only the latest N.", **WHOLE)
@_window.option(
    "--max-age", "Keep none older than this, such as 12h or 30d.", type=syntax.age, metavar="AGE"
)
@_window.flag("--keep-all", "Remove the window.")
@_window.flag("--keep-case", "If this makes the dataset, treat Milk and milk as different items.")
@servers.options
def window(name: str, yes: bool, bounds: Given, server: Given) -> None:
    """Set which transactions a dataset keeps, in place of any earlier window.

    Those outside it are removed now, and others as they fall out of it. Age is by the server's
    clock. If there is no such dataset, this makes it.
    """
    bounds["matching"] = "exact" if bounds.pop("keep_case", False) else "folded"
    keep_all = bounds.pop("keep_all", False)
    if keep_all == bool(bounds.keys() & {"max_transactions", "max_age"}):
        raise click.UsageError("Give --max-transactions, --max-age or both, or else --keep-all.")
    with servers.open_dataset(name, server) as dataset:
        with suppress(cotally.DatasetNotFoundError):
            if not (yes or keep_all) and dataset.describe().transactions:
                terminal.confirm(f"Remove for good whatever in {name!r} is outside this window?")
        expired = dataset.set_window(**bounds)
    done = f"Set the window, and {counted(expired.expired, 'transaction')} left it."
    _report(["Removed the window." if keep_all else done], name, expired)


@click.command(cls=Command)
@servers.dataset_option
@_yes
@servers.options
def drop(name: str, yes: bool, server: Given) -> None:
    """Remove a dataset and all its transactions, for good."""
    with servers.open_dataset(name, server) as dataset:
        if not yes:
            size = counted(dataset.describe().transactions, "transaction")
            terminal.confirm(f"Drop {name!r} and its {size} for good?")
        dropped = dataset.drop()
    terminal.note(f"Dropped {name!r} and its {counted(dropped.transactions, 'transaction')}.")
