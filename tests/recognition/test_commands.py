import json
import shutil

import pytest
from PIL import Image

from visword.cli.app import run


@pytest.fixture
def visword(capsys):
    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


def test_train_predict_and_evaluate(visword, known, unseen, broken, tmp_path):
    folder, model = shutil.copytree(known.folder, tmp_path / "classes"), tmp_path / "model.npz"
    shutil.copy(broken, folder / "grass")
    train = "classify", "train", model, folder, "--method", "pyramid", "--words", 50, "--levels", 0
    status, out, err = visword(*train)
    assert (status, out) == (3, "learnt 3 classes from 18 images\n")
    assert "broken.jpg" in err
    assert "exists already" in visword(*train)[2]

    status, out, err = visword("classify", "predict", model, broken, unseen.folder, "--json")
    lines = [json.loads(line) for line in out.splitlines()]
    assert [line["key"] for line in lines] == unseen.paths
    assert [line["label"] for line in lines] == unseen.labels
    assert (status, err.count("skipped")) == (3, 1)
    assert visword("classify", "predict", model, unseen.paths[0])[1].startswith("brick ")
    assert visword("classify", "predict", model, broken)[:2] == (1, "")

    evaluate = "classify", "evaluate", model, unseen.folder
    status, out, _ = visword(*evaluate, "--plot", tmp_path / "confusion.png")
    assert (status, out.splitlines()[-1]) == (0, "accuracy 100.0%, mean per-class accuracy 100.0%")
    assert Image.open(tmp_path / "confusion.png").format == "PNG"
    assert json.loads(visword(*evaluate, "--json")[1])["confusion"][1] == [0, 4, 0]


def test_wrong_arguments_get_one_line(visword, known, broken, tmp_path):
    for arguments, message in [
        (("classify", "predict", broken, known.folder), "not a visword classifier"),
        (("classify", "train", tmp_path / "model", known.folder / "grass"), "for each class"),
        (("classify", "train", tmp_path / "model", ""), "no such file"),
        (("themes", known.folder, "--themes", 50), "50 themes need"),
    ]:
        status, out, err = visword(*arguments)
        assert (status, out, err.count("\n")) == (1, "", 1)
        assert message in err


def test_themes_are_listed_and_drawn(visword, known, tmp_path):
    command = "themes", known.folder, "-n", 2, "--words", 20, "--sheets", tmp_path / "sheets"
    status, out, _ = visword(*command, "--json")
    listed = [json.loads(line)["images"] for line in out.splitlines()]
    assert (status, sorted(listed[0] + listed[1])) == (0, known.paths)
    assert sorted(p.name for p in (tmp_path / "sheets").iterdir()) == ["theme-0.png", "theme-1.png"]
    assert "exists already" in visword(*command)[2]
