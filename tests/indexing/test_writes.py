"""Writes that could store or remove the wrong thing."""

import io

import numpy as np
import pytest
from PIL import Image

import visword
from tests.indexing.drawn import draw, pixels
from visword.cluster import merge
from visword.indexing import pipeline


def one_array(index):
    frame = np.empty_like(pixels(0))
    for number in range(6):
        frame[:] = pixels(number)
        yield frame


def one_pil_image(index):
    frame = Image.fromarray(pixels(0)).copy()
    for number in range(6):
        frame.paste(Image.fromarray(pixels(number)))
        yield frame


def closed_pil_images(index):
    for number in range(6):
        Image.fromarray(pixels(number)).save(file := io.BytesIO(), "PNG")
        with file, Image.open(file) as image:
            yield image


def one_set_of_features(index):
    keypoints, descriptors = np.empty((20, 4), np.float32), np.empty((20, 128), np.uint8)
    for number in range(6):
        features = index.extract(pixels(number))
        keypoints[:], descriptors[:] = features.keypoints[:20], features.descriptors[:20]
        yield visword.Features(keypoints, descriptors, features.size)


@pytest.mark.parametrize(
    "frames", [one_array, one_pil_image, closed_pil_images, one_set_of_features]
)
def test_a_generator_may_reuse_or_close_its_images(tmp_path, frames):
    with visword.Index.create(tmp_path / "index.db", preset="fast") as index:
        assert index.put_many((str(n), frame) for n, frame in enumerate(frames(index))).added == 6
        assert [index.search(pixels(n))[0].key for n in range(6)] == list("012345")
        assert [results[0].key for results in index.search_many(frames(index))] == list("012345")


def test_a_field_that_no_image_has_removes_nothing(any_index, caplog):
    any_index.put_many((f"k{n}", pixels(n), {"Brand": "acme", "year": n}) for n in range(3))
    with pytest.raises(visword.OptionError, match="field 'brand'; the nearest is 'Brand'"):
        any_index.remove(where={"brand": {"ne": "acme"}})
    for nothing in ({}, {"where": {}}, {"prefix": ""}, {"keys": "k1", "prefix": "k"}):
        with pytest.raises(visword.OptionError):
            any_index.remove(**nothing)
    assert len(any_index) == 3
    assert not any_index.search(pixels(0), where={"yaer": 0})
    assert caplog.messages == ["no image has the field 'yaer'; the nearest is 'year'"]


def test_add_keeps_an_update_that_was_made_meanwhile(any_index, tmp_path, monkeypatch):
    files = [draw(tmp_path / f"{number}.png", number) for number in (1, 2)]
    any_index.add(files)
    draw(files[0], 7, "changed")
    files[1].touch()
    extract = pipeline.Pipeline._extract

    def update_first(self, tasks):
        tasks = list(tasks)
        for file in files:
            any_index.update(file, {"note": "new"})
        return extract(self, iter(tasks))

    monkeypatch.setattr(pipeline.Pipeline, "_extract", update_first)
    assert any_index.add(files) == visword.Report(replaced=1, unchanged=1)
    assert [entry.metadata for entry in any_index.entries()] == 2 * [{"note": "new"}]


def test_a_changed_file_gets_a_new_thumbnail(any_index, tmp_path):
    any_index.put(file := draw(tmp_path / "a.png", 1), file, thumbnail=True)
    any_index.put("other", draw(file, 2), thumbnail=True)
    assert any_index.add(file).replaced == 1
    assert any_index.thumbnail(file) == any_index.thumbnail("other") is not None


def test_indexes_of_different_presets_are_not_merged(any_index, tmp_path):
    visword.Index.create(tmp_path / "other.db").close()
    with pytest.raises(visword.OptionError, match="preset fast"):
        merge(tmp_path / "other.db", any_index)
    with pytest.raises(visword.OptionError, match="preset default"):
        merge(tmp_path / "new.db", [any_index, tmp_path / "other.db"])
    assert not (tmp_path / "new.db").exists()


def test_add_and_rebuild_leave_swapped_files_to_sync(any_index, tmp_path):
    files = [draw(tmp_path / "album" / f"{number}.png", number) for number in (1, 2, 3)]
    any_index.add(files)
    for number, file in enumerate(files, 1):
        any_index.update(file, {"n": number})
    for file, number in zip(files, (2, 1, 7), strict=True):
        draw(file, number)
    for report in (any_index.rebuild(tmp_path / "new.db"), any_index.add(files)):
        assert [item.key for item in report.skipped] == [str(file) for file in files[:2]]
    with visword.Index.open(tmp_path / "new.db") as rebuilt:
        for index in (any_index, rebuilt):
            index.sync(tmp_path / "album")
            assert [entry.metadata["n"] for entry in index.entries()] == [2, 1, 3]
