"""Whatever ends a command early, as one line and an exit status."""

import os
from collections.abc import Callable

import click
from click.exceptions import NoArgsIsHelpError

from cotally.errors import CotallyError, ReadError
from cotally.report.wording import printable

_INTERRUPTED = 130  # what a shell reports for SIGINT


def exit_status(run: Callable[[], int | None]) -> int:
    """A closed pipe doesn't come here: click exits quietly on it."""
    try:
        return run() or 0
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except Exception as error:
        if os.environ.get("COTALLY_TRACEBACK"):
            raise
        lines = f"Error: {_message(error)}".split("\n")
        separator = (
            "\n" if isinstance(error, ReadError) else " "
        )  # it may offer options, one a line
        click.echo(separator.join(map(printable, lines)), err=True)
        return error.exit_code if isinstance(error, click.ClickException) else 1


def _message(error: Exception) -> str:
    match error:
        case click.UsageError(ctx=click.Context(command_path=command)):
            return f"{error.format_message()} See `{command} --help`."
        case click.ClickException():
            return error.format_message()
        case CotallyError():
            return str(error)
        case OSError(strerror=str(cause)):
            return f"{cause}: {error.filename}." if error.filename else f"{cause}."
        case MemoryError():
            return "Out of memory. Use a smaller file, or ask for fewer results."
    return f"A fault in cotally: {error!r}. Set COTALLY_TRACEBACK=1 to see where."
