"""The benchmarks run, at a tiny scale, and their measures are right."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import datasets, edits
from benchmarks.synthetic import Mixer
from tests import invented
from tests.photos import photo
from visword.vocabulary.encode import encode
from visword_storage.batch import StoredImage
from visword_storage.postings.records import Records


def run(module, *arguments):
    command = [sys.executable, "-m", f"benchmarks.{module}", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The mixed benchmark's layout, with turned and shrunk photos for other views."""
    root = tmp_path_factory.mktemp("tiny")
    layout = {
        "astronaut": [f"ukbench/ukbench0000{n}" for n in range(4)],
        "coffee": ["holidays/100000", "holidays/100001"],
        "chelsea": ["dvd/reference/001", "dvd/query/001_canon"],
        "camera": ["landmarks/reference/001", "landmarks/query/001"],
        **{name: [f"photos/{name}"] for name in ("coins", "gravel", "ihc")},
    }
    for name, paths in layout.items():
        picture = photo(name)
        for path in paths:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            picture.save(root / f"{path}.jpg")
            picture = edits.turned(picture)
    return root


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("work")


def test_the_mixed_benchmark(tiny, work):
    printed = run("mixed", tiny, work, "--methods", "verified").stdout
    assert "| verified | 4.000 | 1.000 | 1.000 | 1.000 |" in printed


def test_the_scale_benchmark(tiny, work):
    run(
        "scale",
        tiny,
        work,
        "--images",
        300,
        "--steps",
        "curve",
        "cached",
        "every_list",
        "budget",
        "sparsity",
    )
    found = json.loads((work / "scale.json").read_text())
    assert [size["images"] for size in found["sizes"].values()] == [8, 11, 300]
    assert found["sizes"]["synthetic-300"]["DVD top-1"] == 1
    assert (work / "scale.png").stat().st_size


def test_the_vocabulary_sweep_warns_of_overlap_and_resumes(tiny, work):
    first = run("vocabulary", tiny, work, "--words", 200, 1_000_000)
    assert "11 test images are also training images" in first.stdout
    assert "Left out 1,000,000 words" in first.stdout
    rows = json.loads((work / "vocabulary.json").read_text())["rows"]
    assert len({(row["method"], row["scorer"]) for row in rows}) == 4
    assert rows[0]["DVD top-1"] == 1
    assert run("vocabulary", tiny, work, "--words", 200, 1_000_000).stdout == first.stdout


def test_the_pairs_benchmark(tiny, work):
    printed = run("pairs", tiny, work, "--images", 15, "--identical", 5).stdout
    assert "| 1.000 | 1.000 |" in printed and printed.endswith("| 10 |\n")


def test_layouts_are_told_apart(tiny, tmp_path):
    assert [datasets.layout_of(tiny / name) for name in (".", "ukbench", "holidays", "dvd")] == [
        "mixed",
        "ukbench",
        "holidays",
        "folders",
    ]
    for name in "abcd":
        shutil.copy(tiny / "photos" / "coins.jpg", tmp_path / f"{name}.jpg")
    a, b, c, d = (str(tmp_path / f"{name}.jpg") for name in "abcd")

    (tmp_path / "answers.csv").write_bytes(
        b"\xef\xbb\xbfQuery;Relevant\r\na.jpg;b.jpg\r\na.jpg;c.jpg"
    )
    listed = datasets.load(tmp_path / "answers.csv")
    assert listed.database == [b, c, d]
    assert listed.tasks[0].score([[b, d, c]]) == pytest.approx((1 + 2 / 3) / 2)

    texts = {"query": "oxc1_a 10 20 110 70", "good": "a", "ok": "b", "junk": "c"}
    for kind, text in texts.items():
        (tmp_path / f"tower_1_{kind}.txt").write_text(text)
    (oxford,) = datasets.load(tmp_path).tasks
    assert oxford.queries[0].region == (10, 20, 100, 50)
    assert oxford.score([[a, c, d, b]]) == pytest.approx((1 + (1 / 2 + 2 / 3) / 2) / 2)


def test_synthetic_images_keep_real_postings_and_their_skew():
    random = np.random.default_rng(0)
    real = [encode(invented.vocabulary(), invented.features(random, 12)) for _ in range(300)]
    made = [
        image.encoded
        for image in Mixer([StoredImage(None, image) for image in real], banned_words=[0]).images(
            range(2000)
        )
    ]
    theirs, ours = (np.bincount(Records.of(x).terms.words, minlength=64) for x in (real, made))
    assert ours[0] == 0 and np.corrcoef(theirs[1:], ours[1:])[0, 1] > 0.95
    signatures = np.concatenate([image.signatures for image in real])
    assert np.isin(made[0].signatures, signatures).all()
