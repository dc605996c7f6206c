"""The options that reach a running server."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

import cotally
from cotally._wire.endpoint import DEFAULT_ADDRESS
from cotally.cli.sections import Section, stack

_server = Section("server", "Server (each also as a variable, such as COTALLY_ADDRESS)")
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

# A token is no option, since every user of a machine can see its command lines.
options = stack(
    _server.option(
        "--address",
        f"Where the server listens. Put commas between replicas.  [default: {DEFAULT_ADDRESS}]",
        metavar="HOST:PORT",
        envvar="COTALLY_ADDRESS",
    ),
    _server.option(
        "--token-file",
        "A file with the token. Or set COTALLY_TOKEN. Your own server on loopback needs neither.",
        type=_FILE,
        envvar="COTALLY_TOKEN_FILE",
    ),
    _server.flag("--tls/--no-tls", "Use TLS.  [default: off loopback]", envvar="COTALLY_TLS"),
    _server.option(
        "--ca-file", "The certificate authority to trust.", type=_FILE, envvar="COTALLY_CA_FILE"
    ),
    _server.flag(
        "--allow-plaintext-token",
        "Send the token off loopback without TLS.",
        envvar="COTALLY_ALLOW_PLAINTEXT_TOKEN",
    ),
    _server.option(
        "--timeout",
        "How long one call may take.",
        type=float,
        metavar="SECONDS",
        envvar="COTALLY_TIMEOUT",
    ),
)
dataset_option = click.option("--dataset", "name", required=True, metavar="NAME", help="Its name.")


def connect(token_file: Path | None = None, **settings: Any) -> "cotally.Client":
    token = token_file.read_text("utf-8-sig", "replace").strip() if token_file else None
    if token == "":
        raise click.ClickException(f"The token file {token_file} is empty. Put the token in it.")
    return cotally.connect(token=token, **settings)


@contextmanager
def open_dataset(name: str, server: dict[str, Any]) -> Iterator["cotally.Dataset"]:
    with connect(**server) as client:
        yield client.dataset(name)
