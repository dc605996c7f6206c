"""`cotally serve`. Each option is also a COTALLY_ variable."""

import dataclasses
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import platformdirs

from cotally_server import logs
from cotally_server.errors import StartError
from cotally_server.limits import Limits
from cotally_server.pool.tuning import tune_process
from cotally_server.settings import Settings

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+) ?(?:([KMGT])(?:i?B)?)?", str(text), re.IGNORECASE)):
        raise click.BadParameter("give bytes, or a size such as 512M or 8GiB")
    return int(match[1]) << 10 * " KMGT".index((match[2] or " ").upper())


def _address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not (host and port.isdigit() and int(port) < 2**16):
        raise click.BadParameter("give HOST:PORT, such as 127.0.0.1:7425")
    return text


def _origin(text: str) -> str:
    """As a browser spells it."""
    match = re.fullmatch(r"(https?)://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?", text.lower(), re.ASCII)
    if not match:
        raise click.BadParameter("give a site with no path, such as https://shop.example")
    scheme, host, port = match.groups("")
    is_default = (scheme, port) in (("http", ":80"), ("https", ":443"))
    return f"{scheme}://{host}{'' if is_default else port}"


def _option(name: str, **settings: Any) -> Callable[[Any], Any]:
    variable = "COTALLY_" + name.removeprefix("--").replace("-", "_").upper()
    return click.option(
        name, envvar=variable, show_envvar=True, **{"show_default": True, **settings}
    )


data_dir_option = _option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    show_default="the user's data folder",
    help="Where the store is.",
)
store_option = _option(
    "--store",
    metavar="URL",
    help="Keep the store in this PostgreSQL database, which other servers may share.",
)


def _limit_options(command: Any) -> Any:
    for limit in reversed(dataclasses.fields(Limits)):
        command = _option(
            "--" + limit.name.replace("_", "-"),
            type=click.IntRange(
                2 if limit.name == "max_itemset_size" else 1, limit.metadata["most"]
            ),
            metavar="N",
            default=limit.default,
            help=f"The most {limit.metadata['meaning']}.",
        )(command)
    return command


@click.command()
@_option(
    "--listen",
    type=_address,
    metavar="HOST:PORT",
    default="127.0.0.1:7425",
    help="Port 0 picks a free one.",
)
@_option(
    "--http",
    type=_address,
    metavar="HOST:PORT",
    help="Also serve every call as JSON, and the explorer, here.",
)
@_option(
    "--http-origin",
    type=_origin,
    metavar="URL",
    multiple=True,
    help="Another site whose pages may call, or a proxy's public address.",
)
@_option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    show_default="one a core",
    help="Worker processes.",
)
@data_dir_option
@store_option
@_option("--temporary", is_flag=True, help="Keep the data only until the server stops.")
@_option("--ray", metavar="ADDRESS", help="Run the workers on this Ray cluster.")
@_option("--token-file", type=_FILE, help="The token that callers need. Or set COTALLY_TOKEN.")
@_option(
    "--read-token-file", type=_FILE, help="A token that may only read. Or set COTALLY_READ_TOKEN."
)
@_option(
    "--tenants-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Tokens for some datasets, from `cotally token`.",
)
@_option("--no-auth", is_flag=True, help="Let every user of this machine in. Loopback only.")
@_option("--tls-cert", type=_FILE, help="The server's certificate chain, as PEM.")
@_option("--tls-key", type=_FILE, help="Its private key, as PEM.")
@_option(
    "--tls-elsewhere", is_flag=True, help="TLS ends at a proxy or a mesh, so serve plain text."
)
@_option(
    "--metrics-listen", type=_address, metavar="HOST:PORT", help="Serve Prometheus metrics here."
)
@_option(
    "--memory-budget",
    type=_size,
    metavar="SIZE",
    show_default="70% of the memory",
    help="For data and calls.",
)
@_option(
    "--live-memory",
    type=_size,
    metavar="SIZE",
    show_default="an eighth of the budget",
    help="For copies that stay ready to be mined again.",
)
@_option(
    "--drain-seconds",
    type=click.FloatRange(0),
    default=20.0,
    help="How long a stop waits for calls.",
)
@_option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info")
@_option("--exit-with-stdin", is_flag=True, hidden=True)
@_limit_options
def serve(log_level: str, **options: Any) -> None:
    """Run the server."""
    logs.configure(log_level)
    settings = _settings(options)
    tune_process()
    from cotally_server.serve import run  # slow to import, and --help doesn't need it

    try:
        run(settings)
    except StartError as error:
        raise click.ClickException(str(error)) from None


def _settings(options: dict[str, Any]) -> Settings:
    limits = Limits(**{limit.name: options.pop(limit.name) for limit in dataclasses.fields(Limits)})
    key, certificate = options.pop("tls_key"), options.pop("tls_cert")
    if bool(key) != bool(certificate):
        raise click.UsageError("--tls-cert and --tls-key go together.")
    if options["http_origin"] and not options["http"]:
        raise click.UsageError("--http-origin needs --http.")
    os.environ.pop("COTALLY_STORE", None)  # so that no worker inherits its password
    if options.pop("temporary"):
        if options["data_dir"] or options["store"]:
            raise click.UsageError("--temporary can't go with --data-dir or --store.")
    elif not options["store"]:
        options["data_dir"] = options["data_dir"] or platformdirs.user_data_path("cotally")
    return Settings(
        token=_token(options.pop("token_file"), "COTALLY_TOKEN"),
        read_token=_token(options.pop("read_token_file"), "COTALLY_READ_TOKEN"),
        tls_key_and_certificate=(key, certificate) if key else None,
        limits=limits,
        **options,
    )


def _token(file: Path | None, variable: str) -> str | None:
    token = os.environ.pop(variable, None)  # so that no worker inherits it
    if file and not (token := file.read_text(errors="replace").strip()):
        raise click.UsageError(f"The token file {file} is empty.")
    return token or None
