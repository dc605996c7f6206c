"""The clients in other languages work against a real server."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from cotally.launch import LocalServer
from tests.conftest import unavailable

ROOT = Path(__file__).resolve().parents[1]


def run(command, folder, client, **variables):
    if not shutil.which(command[0]):
        unavailable(f"{command[0]} is not on the PATH")
    server = {
        "COTALLY_ADDRESS": client.address,
        "COTALLY_URL": f"http://{client.address}",
        "COTALLY_TOKEN": client.token,
    }
    done = subprocess.run(
        command, cwd=folder, env=os.environ | server | variables, stdout=subprocess.PIPE, text=True
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_grpcurl(client):
    run(["grpcurl", "-version"], ROOT, client)
    output = run(["sh", "examples/grpcurl.sh"], ROOT, client)
    replies = list(map(json.loads, re.findall(r"(?ms)^\{$.*?^\}$", output)))

    def rows(field):
        return [row for reply in replies for row in reply.get(field, [])]

    assert replies[0]["inserted"] == "8"
    assert [(v["count"], "productive" in v) for v in rows("verdicts")] == [
        ("4", True),
        ("1", False),
    ]
    assert sorted(sorted(row["items"]) for row in rows("itemsets")) == [
        ["bread", "butter"],
        ["jam"],
        ["tea"],
    ]
    assert sorted(rule["consequent"] for rule in rows("rules")) == [["bread"], ["butter"]]
    assert replies[-2]["deleted"] == "1"


@pytest.fixture(scope="module")
def with_http():
    server = LocalServer(workers=1, http="127.0.0.1:0")
    with server.connect() as client:
        yield client, server.url


def run_curl(script, client, url):
    """The JSON that a script prints."""
    run(["curl", "--version"], ROOT, client)
    script = script.replace("http://127.0.0.1:7426", url)
    output = run(["sh", "-ec", script], ROOT, client, no_proxy="127.0.0.1")
    return list(map(json.loads, output.replace("}{", "}\n{").replace("\n\n", "\n").splitlines()))


def test_curl(with_http):
    insert, query, mined, last, delete, _ = run_curl(
        (ROOT / "examples/curl.sh").read_text(), *with_http
    )
    assert (insert["inserted"], query["verdicts"][0]["count"], delete["deleted"]) == ("4", "3", "1")
    assert [sorted(row["items"]) for row in mined["itemsets"]] == [["bread", "butter"]]
    assert last == {"whole": True}


def test_the_http_pages_shell_runs_and_prints_what_the_page_shows(with_http):
    fences = [
        t for t in MarkdownIt().parse((ROOT / "docs/http.md").read_text()) if t.type == "fence"
    ]
    *_, mined, last = run_curl("".join(t.content for t in fences if t.info == "sh"), *with_http)
    mined["state"]["uid"] = "…"
    (shown,) = (fence.content for fence in fences if not fence.info)
    assert [mined, last] == list(map(json.loads, shown.splitlines()))


def test_go(client, tmp_path):
    """With the libraries that Debian packs, so that nothing is downloaded."""
    libraries = Path("/usr/share/gocode")
    if not (shutil.which("protoc-gen-go-grpc") and (libraries / "src/google.golang.org").is_dir()):
        unavailable("Debian's golang-google-grpc-dev and protoc-gen-go-grpc are not installed")
    shutil.copytree(ROOT / "protos", tmp_path / "protos")
    example = shutil.copytree(ROOT / "examples/go", tmp_path / "src/cotally")
    run(["sh", "generate.sh"], example, client)
    variables = {"GO111MODULE": "off", "GOPATH": f"{tmp_path}:{libraries}", "CGO_ENABLED": "0"}
    assert run(["go", "run", "."], example, client, **variables).splitlines() == [
        "inserted 100",
        "bread + butter: count 40, real true",
        "milk + tea: count 20, real false",
        "frequent: bread + butter (40)",
        "after the drop: [ERROR_REASON_DATASET_NOT_FOUND]",
    ]


def test_typescript(client, tmp_path):
    for folder in ("protos", "examples/typescript"):
        built = shutil.ignore_patterns("node_modules", "gen", "dist")
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=built)
    example = tmp_path / "examples/typescript"
    run(["npm", "install", "--no-audit", "--no-fund"], example, client)
    assert run(["npm", "start", "--silent"], example, client).splitlines() == [
        "inserted 100",
        "bread + butter: count 40, real",
        "tea + milk: count 30, chance",
        "frequent: bread + butter (40)",
        "suggest butter because of bread",
        "entered: milk + tea",
        "after the drop: ERROR_REASON_DATASET_NOT_FOUND",
    ]
