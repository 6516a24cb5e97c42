"""What the sketches add to verdicts and to ranking."""

import random

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

import visword
from tests.photos import photo
from visword.matching.verification import Verdict
from visword.search.fusion import fused_score


def snapped(face):
    """On a table, askew and out of focus."""
    table = ImageOps.expand(face.convert("RGB"), face.width // 6, (110, 90, 70))
    slant = (1, 0.08, -20, -0.05, 1.04, 5, 6e-5, 4e-5)
    seen = table.transform(table.size, Image.PERSPECTIVE, slant, Image.BICUBIC)
    return seen.filter(ImageFilter.GaussianBlur(1))


def scatter_shapes(picture, count, fill):
    chance, pen = random.Random(0), ImageDraw.Draw(picture)
    for _ in range(count):
        place = *(chance.randrange(side) for side in picture.size), chance.randint(6, 22)
        pen.regular_polygon(place, chance.randint(3, 6), chance.randrange(90), fill(chance))
    return picture


def card(art):
    face = Image.new("RGB", (500, 640), "tan")
    scatter_shapes(face, 500, lambda chance: tuple(chance.randint(40, 250) for _ in "rgb"))
    face.paste(ImageOps.fit(photo(art), (380, 380)), (60, 90))
    return face


def shirt(colour):
    return scatter_shapes(Image.new("RGB", (500, 500), colour), 70, lambda chance: "white")


def labelled(background, seed):
    """Outside its label, it has features that no other picture shares."""
    soft = photo(background).convert("RGB").resize((640, 480)).filter(ImageFilter.GaussianBlur(16))
    grain = np.random.default_rng(seed).normal(0, 18, (120, 160, 1)).repeat(4, 0).repeat(4, 1)
    face = Image.fromarray((soft + grain).clip(0, 255).astype(np.uint8))
    face.paste(photo("astronaut").resize((260, 260)), (100, 100))
    return face


def page(seed):
    chance, sheet = random.Random(seed), Image.new("L", (620, 870), 255)
    syllables = ["the", "in", "ta", "ment", "of", "re", "so", "ing"]
    for y in range(50, 820, 22):
        line = " ".join("".join(chance.choices(syllables, k=2)) for _ in range(12))
        ImageDraw.Draw(sheet).text((40, y), line, font=ImageFont.load_default(15))
    return sheet


@pytest.fixture
def index(tmp_path):
    with visword.Index.create(tmp_path / "index.db") as index:
        yield index


def matches(results):
    return [hit.key for hit in results.matches]


def test_a_frame_around_other_art_is_no_match(index):
    index.put_many((art, card(art)) for art in ("chelsea", "coffee", "rocket"))
    assert matches(index.search(snapped(card("coffee")))) == ["coffee"]
    unknown = snapped(card("astronaut"))
    assert matches(index.search(unknown)) == []
    assert matches(index.search(ImageOps.mirror(unknown), mirror=True)) == []
    assert matches(index.search(index.extract(unknown)))  # geometry alone cannot tell


def test_pages_in_one_font_are_told_apart_with_or_without_a_sketch(index):
    index.put_many((str(seed), page(seed)) for seed in range(3))
    for query in snapped(page(1)), index.extract(snapped(page(1))):
        assert matches(index.search(query)) == ["1"]
    assert matches(index.search(snapped(page(7)))) == []


def test_a_label_makes_a_match_only_if_the_rest_looks_alike():
    query = labelled("coffee", 0).rotate(10, Image.BICUBIC)
    assert visword.compare(query, labelled("coffee", 1)).match
    assert not visword.compare(query, labelled("rocket", 1)).match


def test_glare_and_a_hidden_side_leave_a_match():
    cover = photo("astronaut")
    down, across = np.mgrid[:512, :512] / 512
    streak = 330 * np.exp(-((across + down - 1) ** 2) / 0.04)
    glared = Image.fromarray((np.asarray(cover) + streak[..., None]).clip(0, 255).astype(np.uint8))
    hidden = cover.copy()
    hidden.paste(photo("coffee"), (310, 60))
    assert visword.compare(snapped(glared), cover).match
    assert visword.compare(snapped(hidden), cover).match


def test_the_right_colour_comes_first_and_the_others_still_match(index):
    colours = ("crimson", "royalblue", "seagreen", "darkorange")
    index.put_many((colour, shirt(colour)) for colour in colours)
    for colour in colours:
        found = matches(index.search(snapped(shirt(colour)).point(lambda tone: 15 + 0.7 * tone)))
        assert (found[0], len(found)) == (colour, len(colours))


def test_having_no_colour_costs_nothing(index):
    cat = photo("chelsea")
    index.put_many({"grey": cat.convert("L"), "coloured": cat, "other": photo("coffee")}.items())
    scores = {hit.key: hit.score for hit in index.search(snapped(cat))}
    assert scores["grey"] >= scores["coloured"] - 0.01
    with_pixels, bare = (index.search(query).matches for query in (cat, index.extract(cat)))
    assert all(plain.score >= hit.score for plain, hit in zip(bare, with_pixels, strict=True))


def test_a_grey_look_alike_ranks_with_those_of_unrelated_colours():
    def score(palette):
        return fused_score(0.01, Verdict(5, 4.0, palette_likeness=palette), 1200)

    assert score(0.05) == score(None) == score(0.3) < score(0.6) < score(0.9) < 1


def test_a_pair_has_one_verdict_by_file_by_key_and_with_no_index(index):
    pictures = {name: photo(name) for name in ("motorcycle_left", "motorcycle_right")}
    pictures |= {"cat": card("chelsea"), "cup": card("coffee"), "seen": snapped(card("coffee"))}
    index.put_many(pictures.items())

    def verdicts(hits):
        return {(h.key, h.match, h.inliers, h.outline) for h in hits if h.inliers > 20}

    for key, picture in pictures.items():
        by_file = [hit for hit in index.search(picture) if hit.key != key]
        assert verdicts(index.search_key(key)) == verdicts(by_file) != set()
        first, alone = by_file[0], visword.compare(picture, pictures[by_file[0].key])
        assert (alone.match, alone.inliers, alone.outline) == (
            first.match,
            first.inliers,
            first.outline,
        )
