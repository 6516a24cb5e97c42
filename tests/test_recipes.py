"""Each recipe runs as it is written, on files like those it speaks of, and does what it says."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from PIL import Image

import visword
from tests.photos import photo
from tests.test_docs import EXAMPLE, ROOT
from visword.cli.app import run

_, *SECTIONS = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")
RECIPES = {section.partition("\n")[0]: section for section in SECTIONS}


def save(pictures):
    for path, picture in pictures.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        picture.save(path)


@pytest.fixture
def follow(tmp_path, monkeypatch, capsys):
    """Gives what each command of a recipe prints, and each program. They run in this process."""
    monkeypatch.chdir(tmp_path)

    def command(line):
        typed, _, redirected = line.partition(" > ")
        status = run(shlex.split(typed.removeprefix("visword ")))
        printed, said = capsys.readouterr()
        assert status == 0, said
        if redirected:
            Path(redirected).write_text(printed)
        return printed

    def steps(title):
        for language, code in EXAMPLE.findall(RECIPES[title]):
            if language == "sh":
                yield from map(command, code.splitlines())
            else:
                exec(code, {})
                yield capsys.readouterr().out

    return lambda title: list(steps(title))


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
def test_a_recipe_is_short(recipe):
    for language, most in ("sh", 5), ("python", 15):
        code = "".join(re.findall(rf"^```{language}\n(.*?)^```", recipe, re.M | re.S))
        assert len(code.splitlines()) <= most


def test_cleaning_a_library(follow):
    coffee, captioned = photo("coffee"), photo("chelsea")
    captioned.paste("white", (20, 20, 120, 50))
    save({"library/camera/cup.jpg": coffee, "library/chat/cup.jpg": coffee.resize((300, 200))})
    save({"library/albums/cat.jpg": photo("chelsea"), "library/chat/cat.jpg": captioned})
    shutil.copy("library/camera/cup.jpg", "library/albums")
    *_, edits = follow("Clean a photo library")
    left = sorted(path.as_posix() for path in Path("library").rglob("*.jpg"))
    assert left == ["library/albums/cat.jpg", "library/albums/cup.jpg", "library/chat/cat.jpg"]
    assert len(list(Path("spare").rglob("cup.jpg"))) == 2
    assert edits.count("cat.jpg") == 2


def test_checking_uploads(follow):
    save({"bike.jpg": photo("motorcycle_left"), "cup.jpg": photo("coffee")})
    save({"uploads/1.jpg": photo("motorcycle_right"), "uploads/2.jpg": photo("rocket")})
    Path("catalogue.csv").write_text("path,key,price\nbike.jpg,sku-1,900\ncup.jpg,sku-2,4\n")
    _, known, _, products = follow("Check uploads against a catalogue")
    assert "sku-1" in known and "sku-2" not in known and "2.jpg" not in known
    assert Path("new.txt").read_text() == f"{Path('uploads/2.jpg').resolve()}\n"
    assert products == "['sku-1']\n"


def test_finding_a_picture_in_books(follow):
    pages = [Image.new("RGB", (1240, 1754), "ivory") for _ in range(2)]
    pages[0].paste(photo("coffee"), (100, 100))
    pages[1].paste(photo("astronaut").resize((400, 400)), (700, 1100))
    save({"engraving.jpg": photo("astronaut")})
    Path("books").mkdir()
    pages[0].save("books/atlas.pdf", save_all=True, append_images=pages[1:], resolution=150)
    _, hit = follow("Find a picture in scanned books")[-1].splitlines()
    *_, box, key = hit.split()
    assert key.endswith("atlas.pdf#page=2")
    assert [int(side) for side in box.split(",")] == pytest.approx([1400, 2200, 800, 800], abs=10)


def test_making_pairs(follow):
    save({"scene/a.jpg": photo("motorcycle_left"), "scene/more/b.jpg": photo("motorcycle_right")})
    follow("Make pairs for COLMAP")
    assert Path("pairs.txt").read_text() == "a.jpg more/b.jpg\n"


def test_choosing_by_measuring(follow):
    names = "motorcycle_left", "astronaut", "gravel", "grass", "coins"
    save({f"items/{name}.jpg": photo(name) for name in names})
    save({"bike.jpg": photo("motorcycle_right"), "absent.jpg": photo("rocket")})
    Path("answers.csv").write_text(
        "query,relevant\nbike.jpg,items/motorcycle_left.jpg\nabsent.jpg,\n"
    )
    _, measures, table, _, _ = follow("Choose a preset and a vocabulary by measuring")
    assert re.search(r"top-1 +1.000", measures)
    rows = re.findall(r"^(fast|default) .*? ([\d,]+) +1.000", table, re.M)
    assert rows == [(p, words) for words in ("100,000", "1,000") for p in ("fast", "default")]
    assert Image.open("sweep.png").width and Image.open("worst.png").width
    with visword.Index.open("tuned.db") as tuned:
        assert (tuned.settings.preset, len(tuned.vocabulary), len(tuned)) == ("fast", 1000, 5)
