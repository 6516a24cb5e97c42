import json
from dataclasses import fields
from pathlib import Path

from PIL import Image

import visword


def test_evaluate_prints_what_python_gives_and_draws_the_worst(cli, indexed, query):
    Path("answers.csv").write_text(f"query,relevant\n{query},sku-1\n{query},sku-2\n")
    with visword.Index.open(indexed) as index:
        expected = json.loads(json.dumps(index.evaluate("answers.csv", prefix="sku").to_dict()))
    arguments = ["evaluate", indexed, "answers.csv", "--prefix", "sku"]
    assert cli(*arguments, "--json").json == expected

    done = cli(*arguments, "--sheet", "worst.png")
    rows = [line.split() for line in done.out.splitlines()]
    assert (done.status, rows[1], rows[4]) == (0, ["top-1", "1.000"], ["false", "matches", "1"])
    assert rows[-1] == ["false", "match", "1", str(query), "sku-3"]
    assert Image.open("worst.png").width > 500
    again = cli(*arguments, "--sheet", "worst.png")
    assert (again.status, again.out) == (1, "")


def test_sweep_gives_a_trial_a_line_and_needs_the_files(cli, indexed, album):
    cli("add", "album.db", album, "--preset", "fast")
    Image.open(album / "coins.jpg").rotate(20).save("turned.jpg")
    Path("answers.csv").write_text("query,relevant\nturned.jpg,album/coins.jpg\n")
    trial = cli("sweep", "album.db", "answers.csv", "--preset", "default", "--json").json
    assert list(trial) == [field.name for field in fields(visword.Trial)]
    assert (trial["preset"], trial["top1"], trial["matched"]) == ("default", 1, 1)

    Path("answers.csv").write_text("query,relevant\nturned.jpg,\n")
    assert "'sku-1' has no file" in cli("sweep", indexed, "answers.csv").err
