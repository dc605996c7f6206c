"""cotally explore: a file on a private server, in the browser."""

import html
import signal
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import urlencode

import click

import cotally
from cotally.cli import files, terminal
from cotally.cli.questions import transactions_file
from cotally.cli.sections import Command, Given
from cotally.report.wording import printable

_LONGEST_NAME = 60  # characters, which fit in a dataset's name whatever they are


@click.command(cls=Command)
@click.argument("file", type=transactions_file)
@click.option("--browser/--no-browser", default=True, help="Open it in your browser.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="On loopback.  [default: a free one]"
)
@files.options
@files.events
@files.keep_case
def explore(file: str, browser: bool, port: int, reader: Given) -> None:
    """Explore a file in your browser, until Ctrl-C.

    It runs on a private server, and nothing leaves this machine. For the datasets of a server
    that is running, give that `cotally serve --http HOST:PORT` and open its address.
    """
    keep_case, events = reader.pop("keep_case", False), reader.pop("events", False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up then too
    with cotally.LocalServer(http=f"127.0.0.1:{port}") as server, TemporaryDirectory() as folder:
        baskets = files.read(file, reader, events=events, browsing=True)  # while the server starts
        with terminal.working("Starting"):
            client = server.connect()
        with client:
            name = printable(files.label(file))[:_LONGEST_NAME]
            files.load(client.dataset(name), baskets, keep_case=keep_case)
            del baskets
            link = f"{server.url}/#{urlencode({'token': server.token, 'grpc': client.address})}"
            door = _write_redirect(Path(folder), link)
            # A terminal is read by its owner, but anything else may be a log.
            way_in = link if sys.stderr.isatty() else door
            terminal.note(f"Exploring {name} at {way_in}", "Press Ctrl-C to stop.")
            if browser:  # some browsers don't return until they are closed
                Thread(target=webbrowser.open, args=(door,), daemon=True).start()
            with suppress(KeyboardInterrupt):
                status = server.process.wait()
                raise click.ClickException(f"The server ended, with status {status}.")


def _write_redirect(private_folder: Path, link: str) -> str:
    """The browser is given a file, since every user of a machine can see its command line."""
    page, target = private_folder / "explore.html", html.escape(link)
    page.write_text(
        '<!doctype html><html lang="en"><title>cotally</title>'
        f'<meta http-equiv="refresh" content="0; url={target}"><a href="{target}">Explore</a>',
        encoding="utf-8",
    )
    return page.as_uri()
