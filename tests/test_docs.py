"""The manual's examples run, and it names everything that is public."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import visword
from tests.photos import photo

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```", re.M | re.S)

WITH_EXAMPLES = [page for page in PAGES if EXAMPLE.search(page.read_text())]
WITH_EXAMPLES.remove(ROOT / "docs" / "recipes.md")  # which test_recipes.py gives its own files


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, photos, tmp_path, monkeypatch):
    shutil.copytree(photos, tmp_path / "photos")
    shutil.copy(photos / "motorcycle_left.jpg", tmp_path / "one.jpg")
    photo("motorcycle_right").save(tmp_path / "query.jpg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    if page.name != "README.md":  # which makes its own
        with visword.Index.create("photos.db") as index:
            index.add("photos")
    names = {}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, code + done.stderr


def test_every_public_name_is_documented():
    classes = (visword.Index, visword.Vocabulary, visword.Hit, visword.Results)
    methods = [name for owner in classes for name in vars(owner) if not name.startswith("_")]
    fields = [*visword.Hit.__annotations__, *visword.SearchOptions.__match_args__]
    names = [*visword.__all__, *visword.recognition.__all__, *visword.plots.__all__]
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", MANUAL, re.S))
    documented = set(re.findall(r"\w+", code)) | {"bag", "backend"}  # only the engine uses them
    assert set(names + methods + fields) - documented == set()
    assert all(getattr(visword, name) for name in visword.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
