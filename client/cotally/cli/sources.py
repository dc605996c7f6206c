"""What a question is about: a file, on a private server, or a dataset on a running one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click

import cotally
from cotally.cli import files, scopes, servers, terminal
from cotally.cli.questions import WHOLE, transactions_file
from cotally.cli.sections import Given, refuse, stack

options = stack(
    click.argument("file", required=False, type=transactions_file),
    click.option(
        "--dataset", "name", metavar="NAME", help="Ask a server's dataset, in place of FILE."
    ),
    files.options,
    files.keep_case,
    files.section.option(
        "--workers",
        "Worker processes.  [default: one a core]",
        **WHOLE | {"type": click.IntRange(1)},
    ),
    servers.options,
)


class Source(NamedTuple):
    dataset: "cotally.Dataset"
    label: str
    reading: str | None = None  # how a file was understood


@contextmanager
def open_source(
    request: Given,
    file: str | None,
    name: str | None,
    reader: Given,
    server: Given,
    events: bool = False,
) -> Iterator[Source]:
    if name is not None and file is None:
        refuse(reader, "is for a FILE, and a dataset is already read")
        with servers.open_dataset(name, server) as dataset:
            yield Source(dataset, name)
    elif file is not None and name is None:
        refuse(server, "is for --dataset. A FILE gets a private server")
        asked = scopes.attributes_named(request)
        purpose = {
            "asked": asked,
            "events": events,
            "ignore_times": not scopes.needs_times(request),
        }
        with _open_file(file, dict(reader), purpose) as source:
            yield source
    else:
        raise click.UsageError("Give either a FILE or --dataset NAME.")


@contextmanager
def _open_file(file: str, reader: Given, purpose: Given) -> Iterator[Source]:
    keep_case = reader.pop("keep_case", False)
    with cotally.LocalServer(reader.pop("workers", None)) as server:
        baskets = files.read(file, reader, **purpose)  # while the server starts
        with terminal.working("Starting"):
            client = server.connect()
        with client:
            dataset = client.dataset("file")
            files.load(dataset, baskets, keep_case=keep_case)
            yield Source(dataset, files.label(file), str(baskets.report))
