import shutil

import pytest
from PIL import Image, ImageOps

import visword
from benchmarks import edits
from tests import invented
from tests.photos import photo


@pytest.fixture
def folder(photos, tmp_path):
    (tmp_path / "disk" / "sub").mkdir(parents=True)
    for name in ("astronaut", "chelsea", "coffee"):
        shutil.copy(photos / f"{name}.jpg", tmp_path / "disk")
    shutil.copy(photos / "rocket.jpg", tmp_path / "disk" / "sub")
    return tmp_path / "disk"


@pytest.fixture
def index(folder, tmp_path):
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        index.put("sku", folder / "coffee.jpg", {"brand": "acme"})
        index.sync(folder)
        yield index


def relative(index, folder):
    return [key.removeprefix(f"{folder}/") for key in index]


def test_sync_follows_every_kind_of_change(index, folder, photos):
    index.update(folder / "chelsea.jpg", {"pet": True})
    (folder / "chelsea.jpg").rename(folder / "sub" / "cat.jpg")
    (folder / "sub" / "rocket.jpg").unlink()
    shutil.copy(photos / "coins.jpg", folder / "coffee.jpg")
    shutil.copy(photos / "camera.jpg", folder / "new.jpg")
    expected = visword.SyncReport(added=1, replaced=1, moved=1, removed=1, unchanged=1)
    before = list(index.entries())
    assert index.sync(folder, dry_run=True) == expected
    assert list(index.entries()) == before

    assert index.sync(folder) == expected
    assert relative(index, folder) == ["astronaut.jpg", "new.jpg", "sub/cat.jpg", "sku"]
    assert index.get(folder / "sub" / "cat.jpg").metadata == {"pet": True}
    (hit,) = index.search(photos / "coins.jpg").matches
    assert (hit.key, hit.metadata) == ("sku", {"brand": "acme"})
    assert index.sync(folder) == visword.SyncReport(unchanged=4)
    index.check()


def test_sync_follows_a_collection_to_another_disk(index, folder, tmp_path):
    shutil.copytree(folder, other := tmp_path / "other", copy_function=shutil.copy)
    shutil.rmtree(folder)
    assert index.sync(other) == visword.SyncReport(moved=4)
    assert index.get("sku").source == str(other / "coffee.jpg")


@pytest.mark.parametrize("leaves_mount_point", [False, True])
def test_an_unmounted_folder_never_empties_the_index(index, folder, leaves_mount_point):
    shutil.rmtree(folder)
    if leaves_mount_point:
        folder.mkdir()
    report = index.sync(folder)
    assert (report.removed, len(index)) == (0, 4)
    assert [item.key for item in report.skipped] == [str(folder)]


def test_a_disk_mounted_inside_the_folder_is_kept_too(index, folder, monkeypatch):
    monkeypatch.setattr("visword.indexing.sync.LEAST_IMAGES_OF_A_DISK", 1)
    (folder / "sub" / "rocket.jpg").unlink()
    assert [item.key for item in index.sync(folder).skipped] == [str(folder / "sub")]
    (folder / "sub").rmdir()
    assert index.sync(folder).removed == 1


def test_sync_leaves_other_folders_alone(index, folder):
    (folder / "astronaut.jpg").unlink()
    assert index.sync(folder / "sub") == visword.SyncReport(unchanged=1)
    assert len(index) == 4


def test_rebuild_keeps_keys_names_the_lost_and_resumes(index, folder, tmp_path):
    index.put("upload", photo("coins"))
    (folder / "astronaut.jpg").rename(tmp_path / "away.jpg")
    report = index.rebuild(target := tmp_path / "new.db", preset="default")
    assert [item.key for item in report.skipped] == [str(folder / "astronaut.jpg"), "upload"]

    (tmp_path / "away.jpg").rename(folder / "astronaut.jpg")
    index.remove(folder / "chelsea.jpg")
    report = index.rebuild(target, preset="default")
    assert (report.added, report.unchanged) == (1, 2)
    with visword.Index.open(target) as rebuilt:
        assert (rebuilt.info().preset, rebuilt.get("sku")) == ("default", index.get("sku"))
        assert rebuilt.keys() == index.keys()[:-1]
    for taken in (target, index.path):
        with pytest.raises(visword.IndexFileError, match="exists already"):
            index.rebuild(taken)


def test_duplicates_group_copies_without_chaining(tmp_path):
    coffee, collage = photo("coffee"), Image.new("RGB", (1040, 512))
    collage.paste(photo("astronaut"), (0, 0))
    collage.paste(photo("camera"), (528, 0))
    pictures = {
        "0-collage": collage,
        "astronaut": photo("astronaut"),
        "camera": photo("camera"),
        "coffee": coffee,
        "coffee-small": edits.shrunk(coffee),
        "coffee-turned": edits.turned(coffee),
        "coffee-flipped": ImageOps.mirror(coffee),
        "left": photo("motorcycle_left"),
        "right": photo("motorcycle_right"),
    }
    with visword.Index.create(tmp_path / "index.db") as index:
        for key, picture in pictures.items():
            picture.save(tmp_path / f"{key}.jpg")
        index.put_many((key, tmp_path / f"{key}.jpg") for key in pictures)
        with_collage, coffees = index.duplicates()
        assert with_collage in [("0-collage", "astronaut"), ("0-collage", "camera")]
        assert coffees == ("coffee", "coffee-small", "coffee-turned")
        assert "coffee-flipped" in list(index.duplicates(mirror=True))[1]


def test_pairs_are_relative_and_come_once(index, folder):
    photo("motorcycle_left").save(folder / "left.jpg")
    photo("motorcycle_right").save(folder / "sub" / "right.jpg")
    index.add(folder)
    pairs = list(index.pairs(3))
    assert ("left.jpg", "sub/right.jpg") in pairs
    assert len({frozenset(pair) for pair in pairs if len(set(pair)) == 2}) == len(pairs)
    assert ("disk/left.jpg", "disk/sub/right.jpg") in index.pairs(1, root=folder.parent)
    with pytest.raises(visword.OptionError, match="not under the root"):
        index.pairs(root=folder / "sub")


@pytest.mark.parametrize("key", ["two words", "#comment", "line\nbreak", "caf\udce9"])
def test_pairs_refuse_names_that_the_format_cannot_hold(toy_index, key):
    toy_index.put(key, invented.numbered(1))
    with pytest.raises(visword.OptionError, match="cannot hold"):
        toy_index.pairs()


def test_search_key_refuses_a_source_that_has_changed(index, folder, photos):
    shutil.copy(photos / "coins.jpg", folder / "coffee.jpg")
    with pytest.raises(visword.ImageError, match="has changed"):
        index.search_key("sku", mirror=True)
