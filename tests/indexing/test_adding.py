import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import visword
from tests import invented
from tests.photos import photo
from visword.features.workers import in_workers


@pytest.fixture
def index(tmp_path):
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        yield index


@pytest.fixture
def folder(photos, tmp_path):
    (tmp_path / "few").mkdir()
    for name in ("astronaut", "chelsea", "coffee"):
        shutil.copy(photos / f"{name}.jpg", tmp_path / "few")
    return tmp_path / "few"


def test_bad_files_are_reported_and_the_rest_is_added(index, folder):
    Image.new("RGB", (300, 200), "white").save(folder / "blank.png")
    Image.new("RGB", (1, 1)).save(folder / "dot.png")
    (folder / "empty.jpg").touch()
    (folder / "text.jpg").write_text("not a picture")
    report = index.add([folder, folder / "missing.jpg"])
    reasons = {os.path.basename(item.key): item.reason for item in report.skipped}
    assert report.added == len(index) == 5
    assert list(reasons) == ["empty.jpg", "text.jpg", "missing.jpg"]
    assert (reasons["empty.jpg"], reasons["missing.jpg"]) == ("the file is empty", "no such file")
    with pytest.raises(visword.NoFeaturesError):
        index.search(folder / "blank.png")


def test_an_unchanged_folder_is_not_read_again(index, folder):
    index.add(folder)
    for path in folder.iterdir():  # garbage of the same size and age would be skipped if read
        before = path.stat()
        path.write_bytes(bytes(before.st_size))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert index.add(folder) == visword.Report(unchanged=3)


def test_a_changed_file_is_replaced_and_keeps_its_metadata(index, folder, photos):
    index.add(folder)
    index.update(folder / "coffee.jpg", {"note": "mine"})
    shutil.copy(photos / "rocket.jpg", folder / "coffee.jpg")
    os.utime(folder / "chelsea.jpg", (5, 5))
    assert index.add(folder) == visword.Report(replaced=1, unchanged=2)
    assert index.get(folder / "chelsea.jpg").mtime == 5 * 10**9
    (hit,) = index.search(photos / "rocket.jpg").matches
    assert (hit.key, hit.metadata) == (str(folder / "coffee.jpg"), {"note": "mine"})


def test_every_kind_of_image_gives_the_same_features(index, tmp_path):
    picture = photo("coffee")
    picture.save(path := tmp_path / "coffee.png")
    forms = [path, str(path), path.read_bytes(), picture, np.asarray(picture), index.extract(path)]
    assert index.put_many((f"k{n}", form) for n, form in enumerate(forms)).added == len(forms)
    scores = [hit.score for hit in index.search(picture, verify=False)]
    assert scores == len(forms) * scores[:1] != []
    assert [entry.source for entry in index.entries()] == 2 * [str(path)] + 4 * [None]


def test_long_panoramas_and_screenshots_are_found(index):
    wide = np.hstack([photo(name).resize((1500, 300)) for name in ("coffee", "rocket") * 4])
    tall = np.vstack([photo(name).resize((400, 1100)) for name in ("astronaut", "coins") * 4])
    assert index.put_many([("wide", wide), ("tall", tall)]).added == 2
    assert [hit.key for hit in index.search(tall[::2, ::2]).matches] == ["tall"]
    assert [hit.key for hit in index.search(wide[::2, ::2]).matches] == ["wide"]


def test_add_works_from_a_script_without_a_guard_and_from_a_thread(index, folder, tmp_path):
    script = tmp_path / "plain.py"
    script.write_text(
        f"import visword\nprint(visword.Index.open({str(index.path)!r}).add({str(folder)!r}).added)"
    )
    assert subprocess.run([sys.executable, script], capture_output=True).stdout == b"3\n"
    index.remove(index.keys())
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(index.add, folder).result().added == 3


def test_progress_shows_the_rate_and_goes_to_standard_error(index, folder, capsys):
    index.add(folder, progress=True)
    printed = capsys.readouterr()
    assert re.search(r"3/3.*[\d.]+/s", printed.err) and not printed.out


def test_a_worker_that_dies_costs_one_item():
    def work(item):
        return os._exit(1) if item == 2 else item

    outcomes = [outcome for _, outcome in in_workers(work, range(5))]
    assert "the worker died" in str(outcomes.pop(2))
    assert outcomes == [0, 1, 3, 4]


def test_put_many_reports_each_bad_item_in_order(toy_index):
    good = invented.numbered(1)
    narrow = visword.Features(good.keypoints, good.descriptors[:, :5], good.size)
    items = [("a", good), (7, good), ("b", narrow), ("c", good, {"x": np.nan}), "d", ("a", good)]
    report = toy_index.put_many([*items, ("e", np.zeros((4, 4, 7)))])
    assert (report.added, report.replaced, toy_index.keys()) == (1, 1, ["a"])
    causes = {"7": "a key must", "b": "descriptors", "c": "JSON", "": "an item", "e": "shape"}
    assert [item.key for item in report.skipped] == list(causes)
    assert [item for item in report.skipped if causes[item.key] not in item.reason] == []


@pytest.mark.parametrize(
    ("keypoints", "descriptors", "size", "message"),
    [
        ([[1, 1, 2, 0]], [[np.nan] * 8], (9, 9), "NaN"),
        ([[1, 1]], [[0] * 8], (9, 9), r"must have shape \(1, 4\)"),
        ([[50, 1, 2, 0]], [[0] * 8], (9, 9), "outside"),
        ([[1, 1, 0, 0]], [[0] * 8], (9, 9), "sizes"),
        ([[1, 1, 2, 0]], [["a"] * 8], (9, 9), "numbers"),
        ([[1, 1, 2, 0]], [[0] * 8], (0, 9), "width, height"),
    ],
)
def test_bad_features_name_the_cause(keypoints, descriptors, size, message):
    with pytest.raises(visword.ImageError, match=message):
        visword.Features(keypoints, descriptors, size)
