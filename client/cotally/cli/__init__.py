"""The `cotally` command. It imports a subcommand only to run it, so that `--help` is quick."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

import click

from cotally import __version__
from cotally.cli.failures import exit_status

# By heading: each command's name, where it is defined, and its line in `cotally --help`.
_CATALOG = {
    "Ask about a file or a dataset": {
        "discover": (".searches:discover", "Find the strongest real associations."),
        "explore": (".explore:explore", "Explore a file in your browser."),
        "compare": (".searches:compare", "Find what sets some transactions apart from others."),
        "query": (".searches:query", "Test whether given items go together."),
        "suggest": (".searches:suggest", "Find what to add to a basket."),
        "mine": (".searches:mine", "Find the frequent itemsets."),
        "rules": (".searches:rules", "Find association rules."),
    },
    "Keep datasets on a server": {
        "serve": ("cotally_server.command:serve", "Run a server."),
        "token": ("cotally_server.token_command:token", "Manage tenants' tokens."),
        "load": (".writes:load", "Add a file's transactions to a dataset."),
        "watch": (".watch:watch", "Follow a result as transactions come and go."),
        "delete": (".writes:delete", "Remove transactions."),
        "window": (".writes:window", "Keep only the latest transactions."),
        "export": (".exports:export", "Print a dataset's transactions."),
        "describe": (".datasets:describe", "Summarise a dataset."),
        "attributes": (".datasets:attributes", "Summarise a dataset's attributes."),
        "list": (".datasets:list_datasets", "List the datasets."),
        "drop": (".writes:drop", "Remove a dataset."),
        "backup": ("cotally_server.backup_commands:backup", "Copy a store to a file."),
        "restore": ("cotally_server.backup_commands:restore", "Copy a backup to an empty store."),
        "bench": (".bench.command:bench", "Measure a server under load."),
    },
}
_HOMES = {name: home for commands in _CATALOG.values() for name, (home, _) in commands.items()}


class _LazyGroup(click.Group):
    def main(self, *args: Any, **settings: Any) -> NoReturn:
        run: Any = super().main
        raise SystemExit(exit_status(lambda: run(*args, **settings, standalone_mode=False)))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        if _HOMES[cmd_name].startswith("cotally_server") and find_spec("cotally_server") is None:
            raise click.ClickException(
                "Only the thin client, cotally-client, is installed, and it has no server. "
                "Install the whole of cotally to run one."
            )
        module, _, attribute = _HOMES[cmd_name].partition(":")
        command: click.Command = getattr(import_module(module, __name__), attribute)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in _CATALOG.items():
            with formatter.section(heading):
                formatter.write_dl([(name, summary) for name, (_, summary) in commands.items()])


@click.group(
    "cotally",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="cotally")
def main() -> None:
    """Find which items occur together by more than chance.

    Start with a file of your own, which needs no server: cotally discover orders.csv
    """
