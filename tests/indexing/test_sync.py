import os
import shutil
import threading
from pathlib import Path

import pytest
from PIL import Image

import visword
from tests.indexing.drawn import draw, pixels


@pytest.fixture
def index(synced_index):
    return synced_index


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
    monkeypatch.setattr("visword.indexing.sync.survey.LEAST_IMAGES_OF_A_DISK", 1)
    (folder / "sub" / "rocket.jpg").unlink()
    assert [item.key for item in index.sync(folder).skipped] == [str(folder / "sub")]
    (folder / "sub").rmdir()
    assert index.sync(folder).removed == 1


def test_sync_leaves_other_folders_alone(index, folder):
    (folder / "astronaut.jpg").unlink()
    assert index.sync(folder / "sub") == visword.SyncReport(unchanged=1)
    assert len(index) == 4


@pytest.fixture
def album(any_index, tmp_path):
    """Three files of one size and age, each labelled with its number."""
    for number in (1, 2, 3):
        any_index.add(path := draw(tmp_path / "album" / f"{number}.png", 3 * number))
        any_index.update(path, {"n": number})
    return tmp_path / "album"


def labels(index):
    return {Path(entry.key).stem: entry.metadata.get("n") for entry in index.entries()}


def test_labels_follow_renumbered_files(any_index, album):
    (album / "2.png").replace(album / "1.png")
    (album / "3.png").replace(album / "2.png")
    assert any_index.sync(album) == visword.SyncReport(moved=2, removed=1)
    assert labels(any_index) == {"1": 2, "2": 3}
    assert [old.metadata for old in any_index.dropped()] == [{"n": 1}]


def test_a_file_that_is_renamed_and_unreadable_keeps_its_label(any_index, album, monkeypatch):
    def refuse(address):
        raise visword.ImageError("permission denied")

    os.utime(album / "1.png")
    any_index.sync(album)
    (album / "1.png").rename(album / "one.png")
    (album / "2.png").rename(album / "two.png")  # which its size and age do not tell from 3
    with monkeypatch.context() as patch:
        patch.setattr("visword.indexing.sync.evidence.digest_of_file", refuse)
        (album / "two.png").write_bytes(b"half")
        any_index.sync(album)
    assert labels(any_index) == {"3": 3, "one": 1}
    draw(album / "two.png", 6)
    any_index.sync(album)
    assert labels(any_index) == {"3": 3, "one": 1, "two": 2}


def test_a_label_does_not_pass_to_a_copy_of_a_picture_that_moved(any_index, album):
    shutil.copy(album / "2.png", album / "0.png")
    (album / "2.png").replace(album / "1.png")
    any_index.sync(album)
    assert 1 not in labels(any_index).values() and 2 in labels(any_index).values()


@pytest.mark.parametrize(("moved", "deleted"), [("1", "0"), ("0", "1")])
def test_a_new_picture_takes_no_label_from_a_copy_that_made_way(any_index, album, moved, deleted):
    any_index.add(twin := shutil.copy2(album / "1.png", album / "0.png"))
    any_index.update(twin, {"n": 0})
    (album / f"{deleted}.png").unlink()
    (album / f"{moved}.png").rename(album / "aside.png")
    draw(album / f"{moved}.png", 100)
    any_index.sync(album)
    found = labels(any_index)
    assert found[moved] is None
    assert {found["aside"], *(old.metadata["n"] for old in any_index.dropped())} == {0, 1}


def test_a_retagged_file_keeps_its_label_from_the_backup_beside_it(any_index, album):
    (album / "1.png").rename(album / "backup.png_original")
    draw(album / "1.png", 3, "a title")
    assert any_index.sync(album) == visword.SyncReport(added=1, replaced=1, unchanged=2)
    assert labels(any_index) == {"1": 1, "2": 2, "3": 3, "backup": None}


def test_a_look_alike_does_not_take_the_label_of_a_deleted_file(any_index, album):
    form = pixels(3).copy()
    form[0, 0] ^= 8
    Image.fromarray(form).save(album / "form.png")
    covers = [Image.fromarray(pixels(number)) for number in (7, 8, 9)]
    covers[0].save(book := album / "book.tif", save_all=True, append_images=covers[1:2])
    any_index.put("book", book)
    covers[0].save(album / "other.tif", save_all=True, append_images=covers[2:])
    for file in (album / "1.png", book):
        file.unlink()
    assert any_index.sync(album) == visword.SyncReport(added=2, removed=2, unchanged=2)


def test_the_pages_of_a_file_that_was_away_get_their_own_labels_back(any_index, album, tmp_path):
    first, *later = (Image.fromarray(pixels(number)) for number in (7, 8, 9))
    first.save(book := album / "book.tif", save_all=True, append_images=later)
    any_index.add(book)
    any_index.update(f"{book}#page=3", {"n": 9})
    book.rename(tmp_path / "away")
    any_index.sync(album)
    (tmp_path / "away").rename(album / "back.tif")
    any_index.sync(album)
    pages = any_index.entries(prefix=str(album / "back.tif"))
    assert ([page.metadata for page in pages], any_index.dropped()) == ([{}, {}, {"n": 9}], [])


def test_a_blank_picture_replaces_the_one_that_it_overwrites(index, folder, photos):
    Image.new("RGB", (300, 200), "white").save(folder / "chelsea.jpg")
    assert index.sync(folder).replaced == 1
    assert not index.search(photos / "chelsea.jpg").matches


def test_system_files_do_not_make_a_mount_point_full(index, folder, monkeypatch):
    monkeypatch.setattr("visword.indexing.sync.survey.LEAST_IMAGES_OF_A_DISK", 1)
    (folder / "sub" / "rocket.jpg").rename(folder / "sub" / ".DS_Store")
    assert (index.sync(folder).removed, len(index)) == (0, 4)


def test_a_link_in_place_of_a_folder_leaves_one_entry_for_each_file(any_index, album, tmp_path):
    album.symlink_to(album.rename(tmp_path / "disk"))
    any_index.add(album / "1.png")
    assert any_index.sync(album) == visword.SyncReport(moved=3, removed=1)
    assert any_index.keys() == [str(tmp_path / "disk" / f"{n}.png") for n in (1, 2, 3)]
    assert labels(any_index) == {"1": 1, "2": 2, "3": 3}


def test_what_was_dropped_returns_until_it_is_forgotten(any_index, album, tmp_path):
    any_index.put("sku", draw(album / "sub" / "4.png", 4), {"n": 4}, thumbnail=True)
    small = any_index.thumbnail("sku")
    (album / "sub").rename(tmp_path / "away")
    for number in (1, 2):
        (album / f"{number}.png").rename(tmp_path / "away" / f"{number}.png")
    assert any_index.sync(album).removed == 3
    assert any_index.forget(album / "1.png") == 1
    with pytest.raises(visword.OptionError):
        any_index.forget()
    (tmp_path / "away").rename(album / "back")
    assert any_index.sync(album).added == 3
    assert labels(any_index) == {"1": None, "2": 2, "3": 3, "sku": 4}
    assert (any_index.thumbnail("sku"), any_index.dropped()) == (small, [])


def test_another_picture_of_the_same_size_and_age_gets_no_dropped_label(any_index, album):
    any_index.put("sku", draw(album / "4.png", 4))
    (album / "4.png").unlink()
    any_index.sync(album)
    draw(album / "4.png", 7)
    assert any_index.sync(album).added == 1 and "sku" not in any_index


def test_a_label_returns_to_a_file_that_add_has_seen_first(any_index, album, tmp_path):
    (album / "1.png").rename(tmp_path / "away")
    any_index.sync(album)
    any_index.add((tmp_path / "away").rename(album / "1.png"))
    any_index.sync(album)
    assert (labels(any_index)["1"], any_index.dropped()) == (1, [])


def test_what_was_removed_on_purpose_stays_out(any_index, album):
    any_index.remove(where={"n": {"lt": 3}})
    assert [(old.on_purpose, old.metadata) for old in any_index.dropped()] == 2 * [(True, {})]
    assert any_index.sync(album) == visword.SyncReport(unchanged=1, left_out=2)
    (album / "1.png").unlink()
    draw(album / "renamed.png", 3, "and retagged")
    assert any_index.sync(album) == visword.SyncReport(unchanged=1, left_out=2)

    any_index.add(album / "renamed.png")
    draw(album / "2.png", 77)
    assert any_index.sync(album) == visword.SyncReport(added=1, unchanged=2)
    assert [old.key for old in any_index.dropped()] == [str(album / "2.png")]


def test_a_key_that_is_removed_while_its_file_is_away_stays_out(any_index, album, tmp_path):
    (album / "1.png").rename(tmp_path / "away")
    any_index.sync(album)
    any_index.remove(album / "1.png")
    (tmp_path / "away").rename(album / "1.png")
    assert any_index.sync(album).left_out == 1


def test_excluded_files_are_neither_added_nor_dropped(any_index, album):
    draw(album / "drafts" / "4.png", 4)
    assert any_index.sync(album, exclude=["drafts", "1.*"]) == visword.SyncReport(unchanged=2)
    assert any_index.add(album, exclude="drafts") == visword.Report(unchanged=3)


def test_a_watch_finds_new_files_and_waits_for_half_copied_ones(index, folder, monkeypatch):
    whole = draw(folder.parent / "whole.png", 1).read_bytes()
    stop = threading.Event()
    (watchdog := threading.Timer(60, stop.set)).start()
    reports = index.watch(folder, stop=stop)
    assert next(reports) == visword.SyncReport(unchanged=4)

    (folder / "half.png").write_bytes(whole[:2000])
    draw(folder / "sub" / "new.png", 2)
    assert next(reports) == visword.SyncReport(added=1, unchanged=4)
    (folder / "half.png").write_bytes(whole)
    assert next(reports) == visword.SyncReport(added=1, unchanged=5)

    monkeypatch.setattr("visword.indexing.sync.watching.COPYING_SECONDS", 0.5)
    folder.rename(folder.parent / "old")
    shutil.copytree(folder.parent / "old", folder)
    (folder / "bad.png").write_bytes(whole[:2000])
    assert [item.key for item in next(reports).skipped] == [str(folder / "bad.png")]
    stop.set()
    watchdog.cancel()
    assert list(reports) == []
