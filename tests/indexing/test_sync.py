import shutil

import pytest

import visword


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
    monkeypatch.setattr("visword.indexing.sync.LEAST_IMAGES_OF_A_DISK", 1)
    (folder / "sub" / "rocket.jpg").unlink()
    assert [item.key for item in index.sync(folder).skipped] == [str(folder / "sub")]
    (folder / "sub").rmdir()
    assert index.sync(folder).removed == 1


def test_sync_leaves_other_folders_alone(index, folder):
    (folder / "astronaut.jpg").unlink()
    assert index.sync(folder / "sub") == visword.SyncReport(unchanged=1)
    assert len(index) == 4
