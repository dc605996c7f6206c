"""`cotally token`: makes, lists and revokes tenants' tokens."""

import fcntl
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from cotally_server import tenants
from cotally_server.errors import StartError
from cotally_server.tenants import Role, Tenant

_ID_DIGITS = 8

_file = click.option(
    "--tenants-file",
    "file",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    required=True,
    envvar="COTALLY_TENANTS_FILE",
    show_envvar=True,
    help="The one that `cotally serve` is given.",
)


@click.group()
def token() -> None:
    """Manage tokens that open only some datasets. A running server follows within seconds."""


@token.command()
@click.argument("name")
@click.option(
    "--role",
    type=click.Choice([role.value for role in Role]),
    required=True,
    help="Suggest only, every read, or reads and writes.",
)
@click.option(
    "--datasets",
    metavar="PATTERN",
    multiple=True,
    required=True,
    help="Such as 'acme/*', in quotes. May be repeated.",
)
@_file
def add(name: str, role: str, datasets: tuple[str, ...], file: Path) -> None:
    """Make a token for the tenant NAME, and print it. Only its digest is kept."""
    if not tenants.NAME.fullmatch(name):
        raise click.BadParameter(
            "give up to 64 letters, digits, dots and dashes", param_hint="NAME"
        )
    secret = "cotally_" + secrets.token_urlsafe(32)
    with _changing(file) as listed:
        listed.append(Tenant(name, Role(role), datasets, tenants.digest(secret)))
    click.echo(secret)


@token.command("list")
@_file
def list_tokens(file: Path) -> None:
    """Print each token's id, tenant, role and patterns, oldest first."""
    for each in _read(file):
        click.echo("\t".join([each.sha256[:_ID_DIGITS], each.name, each.role, *each.datasets]))


@token.command()
@click.argument("which", metavar="NAME|ID")
@_file
def revoke(which: str, file: Path) -> None:
    """Remove all of a tenant's tokens, or the one with an id from `cotally token list`."""
    with _changing(file) as listed:
        kept = [each for each in listed if which not in (each.name, each.sha256[:_ID_DIGITS])]
        if len(kept) == len(listed):
            raise click.ClickException(
                f"{file} has no token for {which!r}. See `cotally token list`."
            )
        revoked, listed[:] = len(listed) - len(kept), kept
    click.echo(f"Revoked {revoked} token{'s' * (revoked != 1)}.", err=True)


def _read(file: Path) -> list[Tenant]:
    try:
        return tenants.read(file)
    except StartError as error:
        raise click.ClickException(str(error)) from None


@contextmanager
def _changing(file: Path) -> Iterator[list[Tenant]]:
    """One command at a time replaces the file whole, so a server never reads half of it."""
    with ExitStack() as stack:
        stack.callback(os.close, folder := os.open(file.parent, os.O_RDONLY))
        fcntl.flock(folder, fcntl.LOCK_EX)
        listed = _read(file) if file.exists() else []
        yield listed
        with tempfile.NamedTemporaryFile("w", dir=file.parent, delete=False) as new:
            stack.callback(Path(new.name).unlink, missing_ok=True)
            new.writelines(map(Tenant.line, listed))
            new.flush()
            os.fsync(new.fileno())
        if file.exists():  # the server may be another user
            shutil.copymode(file, new.name)
            shutil.chown(new.name, file.stat().st_uid, file.stat().st_gid)
        Path(new.name).replace(file)
        os.fsync(folder)
