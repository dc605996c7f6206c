"""Loads in parts, and loads that are run twice."""

import pytest

import cotally
from tests.service.data import commit, plain, refused, stage, stored


def test_a_staged_load_appears_as_one_revision(server, shop):
    shop.insert([["a"]])
    for part, item in [(1, "c"), (0, "superseded"), (0, "b")]:
        stage(server, shop.name, part, [[item]])
    assert stored(shop) == [("a", None)]
    reply = commit(server, shop, shop.name, 2, transactions=plain([["d"]]))
    assert (reply.inserted, reply.state.revision) == (3, 2)
    assert stored(shop) == [(item, None) for item in "abcd"]


@pytest.mark.parametrize("staged", [[], [0], [0, 2], [0, 1, 2]])
def test_a_load_with_the_wrong_parts_writes_nothing(server, shop, staged):
    shop.insert([])
    for part in staged:
        stage(server, shop.name, part, [["a"]])
    assert refused(commit, server, shop, shop.name, 2) == "LOAD_INCOMPLETE"
    assert stored(shop) == []


def test_a_fault_in_the_last_part_undoes_the_first(server, shop):
    shop.insert([["a"]])
    stage(server, shop.name, 0, [["new"]])
    stage(server, shop.name, 1, [[""]])
    assert refused(commit, server, shop, shop.name, 2) == "INVALID_ARGUMENT"
    assert stored(shop) == [("a", None)]


def test_a_repeated_commit_needs_no_parts(server, shop):
    stage(server, shop.name, 0, [["a"]])
    replies = [commit(server, shop, shop.name, 1, request_id=shop.name) for _ in range(2)]
    assert replies[0] == replies[1]
    assert stored(shop) == [("a", None)]


def test_an_interrupted_load_can_be_run_again(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("cotally._wire.uploads.PART_BYTES", 200)
    file = tmp_path / "orders.dat"
    file.write_text("".join(f"0 {number}\n" for number in range(1, 101)))

    def interrupt(sent, total):
        if sent > total / 2:
            raise KeyboardInterrupt

    shop.insert([])
    with pytest.raises(KeyboardInterrupt):
        shop.load(file, layout="fimi", progress=interrupt)
    assert stored(shop) == []
    assert shop.load(file, layout="fimi").inserted == 100
    assert stored(shop) == [(f"0{number}", None) for number in range(1, 101)]


def test_a_file_is_not_loaded_twice_while_any_of_it_is_left(shop, tmp_path):
    file = tmp_path / "orders.dat"
    file.write_text("1 2\n3 4\n")
    shop.load(file)
    for row in ([1, 2], [3, 4]):
        revision = shop.describe().revision
        again = shop.load(file)
        assert (again.already_loaded, again.inserted, again.revision) == (True, 0, revision)
        shop.delete([row])
    assert shop.load(file).inserted == 2


def test_a_load_skips_known_ids_and_refuses_ones_with_other_items(shop, tmp_path):
    def load(lines, **options):
        (tmp_path / "orders.csv").write_text("\n".join(["order_id,item", *lines.split()]))
        return shop.load(tmp_path / "orders.csv", **options)

    load("1,a 1,b 2,c 2,a")
    overlapping = load("2,a 2,c 3,d 3,a")
    assert (overlapping.inserted, overlapping.skipped) == (1, 1)
    with pytest.raises(cotally.IdConflictError, match="'3'"):
        load("4,e 4,a 3,f 3,a")
    assert stored(shop) == [("ab", "1"), ("ac", "2"), ("ad", "3")]
    assert load("4,e 4,a 3,f 3,a", replace=True).replaced == 1
