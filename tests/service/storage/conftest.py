import sys
import textwrap

import pytest

# A worker runs its parent's script too, up to the last line.
_SCRIPT = """
import os, pkgutil, runpy, signal, time
from pathlib import Path

def flag(name):
    return Path({folder!r}, name)

def before(path):
    parent, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(parent)
    def patch(fault):
        real = getattr(owner, name)
        setattr(owner, name, lambda *given, **named: (fault(*given), real(*given, **named))[1])
    return patch

def wait_at_the_gate():
    if flag("closed").exists():
        flag("reached").touch()
    while flag("closed").exists():
        time.sleep(0.01)

{code}
if __name__ == "__main__":
    runpy.run_module("cotally_server", run_name="__main__")
"""


@pytest.fixture
def patched_server(new_server, tmp_path):
    """Makes a server whose processes each run some code first. Flags are files in `tmp_path`."""

    def make(code, *options, **settings):
        script = tmp_path / "patched.py"
        script.write_text(_SCRIPT.format(folder=str(tmp_path), code=textwrap.dedent(code)))
        return new_server(*options, command=[sys.executable, script], **settings)

    return make
