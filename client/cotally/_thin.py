"""The `cotally` command of the thin package, where the command line's libraries are an extra."""

from importlib.util import find_spec


def main() -> None:
    if not all(map(find_spec, ["click", "rich", "pyarrow"])):
        raise SystemExit("The command line needs cotally-client installed with its `cli` extra.")
    from cotally import cli

    cli.main()
