import json
import os
import pty

import pytest


@pytest.fixture
def screen():
    """A terminal to give a process, and a function that reads it until some words appear."""
    reader, terminal = pty.openpty()

    def read_until(words):
        seen = b""
        while words not in seen:
            seen += os.read(reader, 4096)
        return seen

    yield terminal, read_until
    os.close(reader)
    os.close(terminal)


def test_a_pipe_gets_a_line_for_each_update(spawn, shop):
    shop.insert([["a"], ["a"], ["b"]])
    process = spawn("watch", "--dataset", shop.name, "--min-count", 2, "--updates", 3)

    def update():
        line = json.loads(process.stdout.readline())
        changes = ("entered", "left", "changed")
        return line["revision"], *([(*r["items"], r["count"]) for r in line[c]] for c in changes)

    assert update() == (1, [("a", 2)], [], [])
    shop.insert([["a"], ["b"]])
    assert update() == (2, [("b", 2)], [], [("a", 3)])
    shop.delete([["b"]])
    assert update() == (3, [], [("b", 2)], [])
    assert process.wait() == 0


def test_a_terminal_gets_a_table_that_redraws(spawn, shop, screen):
    terminal, read_until = screen
    shop.insert([["a", "b"], ["c"]])
    spawn("watch", "--dataset", shop.name, "--itemset", "a,b", stdout=terminal)
    assert b"could be chance" in read_until(b"Revision 1")
    shop.insert([["a", "b"], ["c"]] * 50)
    redrawn = read_until(b"Revision 2")
    assert b"\x1b[2K" in redrawn
    assert b"real, confirmed; one part implies the rest" in redrawn


def test_progress_is_only_for_a_terminal(run, spawn, bakery, screen):
    terminal, read_until = screen
    spawn("discover", *bakery, stderr=terminal)
    assert b"Searching" in read_until(b"leverage first")
    assert "Searching" not in run("discover", *bakery).stderr
