"""Summaries of a server's datasets."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields

import click
from rich.filesize import decimal

from cotally.cli import scopes, servers, terminal
from cotally.cli.output import format_option
from cotally.cli.questions import WHOLE, question
from cotally.cli.sections import Command, Given
from cotally.records import Attribute, Description
from cotally.report.views import COUNT, SUPPORT, Column

_COMMON_ITEMS = 10
_COMMON_VALUES = 5
_COLUMNS = (
    Column("name", "Dataset", str, numeric=False),
    Column("transactions", "Transactions", "{:,}".format),
    Column("distinct_items", "Items", "{:,}".format),
    Column("revision", "Revision", "{:,}".format),
    Column("memory_bytes", "Memory", decimal),
    Column("matching", "Names", str, numeric=False),
    Column("window", "Window", str, numeric=False),
)
_ATTRIBUTE_COLUMNS = (
    Column("name", "Attribute", str, numeric=False),
    Column("kind", "Kind", str, numeric=False),
    Column("count", "Transactions", "{:,}".format),
    Column("values", "Values", str, numeric=False),
)
_format = format_option("table", "csv", "jsonl")


@click.command("list", cls=Command)
@_format
@servers.options
def list_datasets(output: Given, server: Given) -> None:
    """List the server's datasets."""
    with servers.connect(**server) as client:
        datasets = client.datasets()
    if datasets or output["format"] != "table":
        _show(datasets, output["format"])
    else:
        terminal.note("There are no datasets. Make one with: cotally load FILE --dataset NAME")


@click.command(cls=Command)
@servers.dataset_option
@_format
@servers.options
def describe(name: str, output: Given, server: Given) -> None:
    """Show a dataset's size and settings. The table adds its most common items and attributes."""
    with servers.open_dataset(name, server) as dataset:
        _show([dataset.describe()], output["format"])
        if output["format"] == "table" and (common := dataset.items(limit=_COMMON_ITEMS)):
            columns = Column("item", "Most common items", str, numeric=False), COUNT, SUPPORT
            click.echo()
            terminal.show(terminal.table(columns, map(asdict, common)))
        if output["format"] == "table" and (found := dataset.attributes(limit=_COMMON_VALUES)):
            click.echo()
            _show_attributes(found)


@click.command(cls=Command)
@servers.dataset_option
@question.option("--limit", "The most values of each.  [default: 10]", **WHOLE)
@scopes.options
@format_option("table", "jsonl")
@servers.options
def attributes(name: str, request: Given, output: Given, server: Given) -> None:
    """Show what --where can name: each attribute, with its commonest values or its range."""
    with servers.open_dataset(name, server) as dataset:
        found = dataset.attributes(**scopes.keywords(request))
    if not found:
        terminal.note("It has no attributes. `cotally load --attribute-columns` keeps a file's.")
    elif output["format"] == "table":
        _show_attributes(found)
    else:
        click.echo("\n".join(json.dumps(asdict(attribute)) for attribute in found))


def _show_attributes(found: Sequence[Attribute]) -> None:
    rows = (asdict(attribute) | {"values": _values(attribute)} for attribute in found)
    terminal.show(terminal.table(_ATTRIBUTE_COLUMNS, rows))


def _values(attribute: Attribute) -> str:
    if attribute.least is not None:
        return f"{attribute.least:.15g} to {attribute.greatest:.15g}"
    common = ", ".join(f"{value} ({count:,})" for value, count in attribute.values.items())
    others = attribute.distinct_values - len(attribute.values)
    return f"{common} and {others:,} more" if others else common


def _show(datasets: Sequence[Description], format: str) -> None:
    if format == "table":
        rows = (asdict(dataset) | {"window": _window(dataset)} for dataset in datasets)
        terminal.show(terminal.table(_COLUMNS, rows))
    else:
        from cotally.cli import formats  # a table has no need of pyarrow

        records = [
            asdict(each) | {"max_age": each.max_age and each.max_age.total_seconds()}
            for each in datasets
        ]
        formats.write_records([field.name for field in fields(Description)], records, format)


def _window(dataset: Description) -> str:
    bounds = [f"last {dataset.max_transactions:,}"] if dataset.max_transactions else []
    bounds += [f"last {dataset.max_age}".removesuffix(", 0:00:00")] if dataset.max_age else []
    return " and ".join(bounds) or "none"
