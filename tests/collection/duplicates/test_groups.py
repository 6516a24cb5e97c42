import os
import pickle
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import visword
from benchmarks import edits
from tests.photos import photo
from tests.versions import receipt, saved, scaled, sky, small_photo, written
from visword.collection.duplicates import looks, word_pairs

PHOTO = small_photo()
BEST, SMALL = saved(PHOTO, quality=92), saved(scaled(PHOTO, 0.6), quality=70)


def names(groups):
    return [[Path(key).name for key in group] for group in groups]


def relations(group):
    return {Path(member.key).name: member.relation for member in group.members}


def test_the_best_version_leads_all_the_others(indexed):
    width, height = PHOTO.size
    versions = {
        "resaved.jpg": saved(PHOTO, quality=30),
        "enlarged.jpg": saved(scaled(scaled(PHOTO, 0.5), 3), quality=90),
        "cropped.png": saved(PHOTO.crop((0, 0, width * 45 // 100, height)), "PNG"),
        "cropped.jpg": saved(PHOTO.crop((width * 50 // 100, 0, width, height)), quality=85),
        "smaller.jpg": saved(scaled(PHOTO, 64 / width)),
        "turned.jpg": saved(PHOTO.transpose(Image.ROTATE_90), quality=60),
        "turned.png": saved(edits.turned(PHOTO), "PNG"),
        "best.jpg": BEST,
        "identical.jpg": BEST,
    }
    flipped = {"mirrored.jpg": saved(ImageOps.mirror(PHOTO.crop((40, 20, 330, 220))), quality=60)}
    index = indexed(versions | flipped | {"other.jpg": saved(small_photo("rocket"))})
    (group,) = index.duplicates()
    assert relations(group) == {name: Path(name).stem for name in versions}
    assert (names([group])[0][0], group.confirmed) == ("best.jpg", True)
    assert group.spare_bytes == sum(map(len, versions.values())) - len(BEST)
    assert pickle.loads(pickle.dumps(group)).members == group.members
    assert relations(next(index.duplicates(mirror=True)))["mirrored.jpg"] == "mirrored"


def test_one_template_is_told_apart_by_a_digit(indexed):
    files = {f"{n}.png": saved(receipt(120 + n), "PNG") for n in range(8)}
    index = indexed(files | {f"{n}.jpg": saved(scaled(receipt(120 + n), 0.75)) for n in range(4)})
    assert sorted(names(index.duplicates())) == [[f"{n}.png", f"{n}.jpg"] for n in range(4)]
    (group,) = index.duplicates("edits")
    assert (len(group), group.spare_bytes) == (12, 0)
    assert list(relations(group).values()).count("edited") == 10


def test_kinds_widen_from_copies_to_edits_to_views(indexed):
    left = small_photo("motorcycle_left")
    pictures = {"a.jpg": left, "b.jpg": scaled(left, 0.7), "c.jpg": edits.captioned(left)}
    pictures["d.jpg"] = small_photo("motorcycle_right")
    index = indexed({name: saved(picture, quality=90) for name, picture in pictures.items()})
    found = [names(index.duplicates(kind)) for kind in ("copies", "edits", "views")]
    assert found == [[list(pictures)[:count]] for count in (2, 3, 4)]
    (unconfirmed,) = index.duplicates(confirm=False)
    assert (names([unconfirmed]), unconfirmed.confirmed) == (found[0], False)
    with pytest.raises(visword.OptionError, match="copies, edits, views"):
        index.duplicates("twins")


@pytest.mark.parametrize("kind", ["copies", "edits", "views"])
def test_an_empty_index_has_no_groups(indexed, kind):
    assert list(indexed({"a.txt": b"no picture"}).duplicates(kind, mirror=True)) == []


def test_a_collage_makes_no_photo_spare(indexed):
    photos = [small_photo("astronaut"), small_photo("camera")]
    collage = Image.new("RGB", (640, 307), "white")
    collage.paste(photos[0])
    collage.paste(photos[1], (333, 0))
    files = {f"{n}.png": saved(picture, "PNG") for n, picture in enumerate([collage, *photos])}
    assert list(indexed(files).duplicates()) == []


def test_plain_and_blank_pictures_are_found(indexed):
    dawn, blank = sky((40, 60, 120), (230, 170, 120)), saved(Image.new("RGB", (99, 99), "gray"))
    files = {"dawn.png": saved(dawn, "PNG"), "dawn.jpg": saved(scaled(dawn, 0.5))}
    files |= {"dusk.png": saved(sky((40, 60, 120), (230, 150, 120)), "PNG")}
    files |= {
        "blank.jpg": blank,
        "blank2.jpg": blank,
        "dark.jpg": saved(Image.new("L", (99, 99), 120)),
    }
    assert names(indexed(files).duplicates()) == [
        ["blank.jpg", "blank2.jpg"],
        ["dawn.png", "dawn.jpg"],
    ]


def test_a_file_with_more_in_it_is_spare_only_beside_the_same_bytes(indexed):
    grey, others = (
        PHOTO.convert("L"),
        [small_photo(name).resize(PHOTO.size) for name in ("rocket", "coins")],
    )
    clips = [saved(grey, "TIFF", save_all=True, append_images=[other]) for other in others]
    deep = saved(Image.fromarray(np.asarray(scaled(grey, 0.5)).astype(np.uint16) * 257), "PNG")
    files = {"a.tif": clips[0], "a2.tif": clips[0], "b.tif": clips[1], "deep.png": deep}
    assert names(indexed(files | {"still.png": saved(grey, "PNG")}).duplicates()) == [
        ["a.tif", "a2.tif"]
    ]


def test_keep_decides_only_between_equals(indexed, disk):
    index = indexed({"a/1.jpg": BEST, "b/2.jpg": BEST, "c/3.jpg": SMALL})
    firsts = [names(index.duplicates(keep=[disk / folder]))[0][0] for folder in "abc"]
    assert firsts == ["1.jpg", "2.jpg", "1.jpg"]
    with pytest.raises(visword.OptionError, match="none at"):
        index.duplicates(keep=disk / "misspelt")


def test_filters_choose_the_pictures(indexed, disk):
    index = indexed({"a/1.jpg": BEST, "b/2.jpg": BEST, "b/3.jpg": SMALL})
    for name in "a/1.jpg", "b/3.jpg":
        index.update(disk / name, {"year": 2020})
    assert names(index.duplicates(prefix=str(disk / "b"))) == [["2.jpg", "3.jpg"]]
    assert names(index.duplicates(where={"year": 2020})) == [["1.jpg", "3.jpg"]]


def test_names_of_one_file_are_no_spare_space(indexed, disk):
    index = indexed({"best.jpg": BEST})
    os.link(disk / "best.jpg", disk / "hard.jpg")
    (disk / "soft.jpg").symlink_to(disk / "best.jpg")
    index.put("another key for it, which is longer than its path" * 9, disk / "best.jpg")
    assert list(indexed({}).duplicates()) == []
    (disk / "small.jpg").write_bytes(SMALL)
    os.link(disk / "small.jpg", disk.parent / "elsewhere.jpg")
    assert [group.spare_bytes for group in indexed({}).duplicates()] == [0]
    os.rename(disk.parent / "elsewhere.jpg", disk / "small2.jpg")
    assert [group.spare_bytes for group in indexed({}).duplicates()] == [len(SMALL)]


@pytest.mark.parametrize("fate", ["gone", "changed", "linked"])
def test_what_cannot_be_confirmed_is_left_out_and_counted(indexed, disk, fate):
    index = indexed({"a.jpg": BEST, "b.jpg": BEST, "c.jpg": SMALL})
    index.put("pixels", scaled(PHOTO, 0.9))
    status = (disk / "a.jpg").stat()
    (disk / "a.jpg").unlink()
    if fate == "changed":
        (disk / "a.jpg").write_bytes(saved(written(PHOTO, "new", 20))[: len(BEST)].ljust(len(BEST)))
        os.utime(disk / "a.jpg", ns=(status.st_atime_ns, status.st_mtime_ns))
    elif fate == "linked":
        (disk / "a.jpg").symlink_to(disk / "b.jpg")
    scan = index.duplicates()
    assert names(scan) == [["b.jpg", "c.jpg"]]
    assert sorted(Path(left.key).name for left in scan.unconfirmed) == ["a.jpg", "pixels"]


def test_an_index_without_sketches_reads_the_files(indexed, monkeypatch):
    index = indexed(
        {"a.jpg": BEST, "b.jpg": saved(scaled(PHOTO, 0.15)), "c.jpg": saved(photo("coins"))}
    )
    monkeypatch.setattr("visword.features.sketch.COLUMN", "none")
    assert names(index.duplicates()) == [["a.jpg", "b.jpg"]]


def test_a_scan_reports_its_progress_and_can_be_stopped(indexed):
    index, stages = indexed({"a.jpg": BEST, "b.jpg": SMALL}), []

    def watch(done, total):
        stages.append(scan.status.stage)
        if scan.status.stage == "Comparing sketches":
            scan.stop()

    scan = index.duplicates(progress=watch)
    assert (list(scan), stages[0], stages[-1]) == ([], "Listing", "Comparing sketches")


def test_candidates_stay_few_however_alike_all_pictures_are(monkeypatch):
    """Each odd picture is a copy of the one before, and all share a template."""
    monkeypatch.setattr(word_pairs, "VALUES_IN_MEMORY", 5000)
    count, random = 2000, np.random.default_rng(0)
    points = random.normal(0, 1, (count // 2, 50)).repeat(2, axis=0) + random.normal(
        0, 0.02, (count, 50)
    )
    hashes = random.integers(2**37, size=(count // 2, 30), dtype=np.uint64).repeat(2, axis=0) << 27
    hashes[:, :25] = hashes[0, :25]
    with ExitStack() as cleanup:
        ballot = word_pairs.Ballot(cleanup, hashes.size)
        ballot.add(list(range(count)), list(hashes))
        by_words = ballot.pairs(lambda steps: None)
    by_look = looks.near_pairs(points, np.full(count, 99.0), np.arange(count), lambda steps: None)
    for pairs in by_words, by_look:
        assert len(pairs) <= 4 * count
        assert set(map(tuple, pairs.tolist())) >= {(n + 1, n) for n in range(0, count, 2)}
