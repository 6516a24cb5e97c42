"""The command line and the server take a sharded index wherever they take an index."""

import json

import pytest
from fastapi.testclient import TestClient

from visword import server
from visword.cli.app import run
from visword.cluster import open_index, split


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("VISWORD_SCHEDULER", raising=False)

    def call(*arguments, status=0):
        found = run([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert found == status, err
        return json.loads(out) if out else err

    return call


def test_commands(cli, single, scheduler, photos):
    there = ["--scheduler", scheduler] if scheduler else []
    query = photos / "coins.jpg"
    assert cli("add", single.path, query, *there)["added"] == 1
    assert cli("shard", single.path, "s", "--shards", 3, *there)["images"] == 49
    assert cli("add-shard", "s", *there)["shards"] == cli("info", "s", *there)["shards"] == 4
    found, wanted = cli("search", "s", query, *there), cli("search", single.path, query)
    assert [hit["key"] for hit in found["hits"]] == [hit["key"] for hit in wanted["hits"]]
    assert cli("add", "s", query, photos / "rocket.jpg", *there)["added"] == 1
    assert cli("remove", "s", "coins/0", *there)["removed"] == 1
    assert cli("check", "s", *there) == {"ok": True, "images": 49}
    assert cli("merge", "all.db", "s", single.path, *there)["added"] == 50
    assert "one file" in cli("add-shard", "all.db", *there, status=1)


def test_a_lost_shard_is_an_error_unless_partial_results_are_asked_for(cli, whole, tmp_path):
    split(whole, tmp_path / "s", 4)
    with open_index(tmp_path / "s") as index:
        lost = tmp_path / "s" / index.backend.shards.manifest.name(0)
        with open_index(index.shards()[1].path) as other:
            key = other.keys()[0]
    strict = open_index(tmp_path / "s")
    apps = {503: server.create_app(strict)}
    lost.unlink()
    assert lost.name in cli("search", "s", "--key", key, status=1)
    assert cli("search", "s", "--key", key, "--partial", status=3)["missing_shards"] == [lost.name]
    with strict, open_index(tmp_path / "s", partial=True) as partial:
        apps[200] = server.create_app(partial)
        for status, app in apps.items():
            answer = TestClient(app, "http://127.0.0.1").get("/search", params={"key": key})
            assert (answer.status_code, lost.name in answer.text) == (status, True)
