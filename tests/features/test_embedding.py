import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import ImageOps

import visword
from tests.photos import photo
from visword.errors import ImageError, WeightsError
from visword.features.embedding import vectors
from visword.features.embedding.weights import FILE, FOLDER_VARIABLE, PUBLISHED_DIGEST
from visword.features.extract import extract_with
from visword.features.settings import Extraction

LEARNED = Extraction(weights=PUBLISHED_DIGEST)

# Every 24th value of `pooler_output` from `Dinov2Model` of transformers 5.9, in float32, for the
# rows and columns of a photo that the key gives.
# fmt: off
PUBLISHED = {
    ("astronaut", 40, 194, 140, 294): [
        1.13, -5.65, -0.94, 0.62, -0.09, 1.38, 0.56, 0.41,
        0.94, 0.35, -1.78, -1.2, 1.21, -1.43, 0.43, -2.9,
    ],
    ("chelsea", 80, 220, 130, 312): [
        0.89, 2.51, -1.74, 4.26, 3.54, 0.65, -3.37, 2.28,
        6.74, -2.12, 1.8, -2.34, 0.5, -2.44, -1.35, -3.19,
    ],
    ("coffee", 50, 274, 150, 374): [
        5.33, -0.49, 1.71, 3.06, 1.97, 1.15, 4.51, 0.73,
        -0.66, 2.07, 0.18, 0.39, -2.55, 0.8, 1.1, 0.25,
    ],
}
# fmt: on


def cosine(first, second):
    embeddings = [extract_with(LEARNED, image).embedding for image in (first, second)]
    return vectors.cosines(embeddings[0], embeddings[1][None])[0]


def run(code, folder, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("case", PUBLISHED)
def test_our_graph_gives_the_published_model_s_output(network, case):
    name, top, bottom, left, right = case
    token = network.class_token(np.asarray(photo(name))[top:bottom, left:right])
    errors = token[::24] - PUBLISHED[case]
    assert np.sqrt(np.mean(errors**2)) < 0.55  # values spread by 2.4; integers cost 0.2 to 0.4


def test_views_of_one_thing_are_close_and_others_are_not(network):
    left = photo("motorcycle_left")
    assert cosine(left, photo("motorcycle_right")) > 0.9
    assert cosine(left, ImageOps.mirror(left)) > 0.8
    assert cosine(left, photo("chelsea")) < 0.3


def test_it_sees_colour(network):
    coffee = np.asarray(photo("coffee"))
    assert (
        cosine(coffee, coffee[..., ::-1])
        < cosine(coffee, photo("coffee").resize((450, 300))) - 0.05
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 4000), (4000, 3)])
def test_any_shape_has_one(network, shape):
    features = extract_with(LEARNED, np.full(shape, 128, np.uint8))
    assert len(features) == 0
    assert len(features.embedding.tobytes()) == 384


def test_storing_keeps_the_direction():
    values = np.random.default_rng(0).normal(size=(2, vectors.WIDTH))
    first, second = map(vectors.quantized, values)
    stored = vectors.of_cells([first.tobytes(), None, second.tobytes()])
    true = values[0] @ values[1] / np.linalg.norm(values, axis=1).prod()
    np.testing.assert_allclose(vectors.cosines(first, stored), [1, np.nan, true], atol=0.002)
    assert (vectors.quantized(first) == first).all()


@pytest.mark.parametrize("embedding", [np.ones(100), np.zeros(384), np.full(384, np.nan), "text"])
def test_a_bad_embedding_is_refused(embedding):
    with pytest.raises(ImageError, match="an embedding"):
        visword.Features(np.ones((1, 4)), np.ones((1, 128)), (9, 9), embedding)


def test_weights_come_from_a_folder_and_others_are_refused(network, photos, tmp_path, monkeypatch):
    content = bytearray(network.path.read_bytes())
    content[-4] ^= 1
    (tmp_path / FILE).write_bytes(content)
    with monkeypatch.context() as patched:
        patched.setenv(FOLDER_VARIABLE, str(tmp_path))
        index = visword.Index.create(tmp_path / "index.db", preset="learned")
        index.put("cat", photos / "chelsea.jpg")
    with index:
        for call in (index.search, index.add):
            with pytest.raises(WeightsError, match=index.settings.extraction.weights):
                call(photos / "coffee.jpg")
        assert list(index) == ["cat"]


@pytest.mark.parametrize(("content", "message"), [(None, "cannot read"), (b"<html>", "damaged")])
def test_a_bad_folder_makes_no_index(tmp_path, monkeypatch, content, message):
    pytest.importorskip("onnxruntime")
    if content:
        (tmp_path / FILE).write_bytes(content)
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    with pytest.raises(WeightsError, match=message):
        visword.Index.create(tmp_path / "index.db", preset="learned")
    assert not (tmp_path / "index.db").exists()


def test_with_no_network_the_message_says_what_to_download(tmp_path):
    pytest.importorskip("onnxruntime")
    code = "import visword; visword.Index.create('index.db', preset='learned')"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), FOLDER_VARIABLE: ""}
    message = run(code, tmp_path, **offline).stderr.splitlines()[-1]
    assert "https://huggingface.co/facebook/dinov2-small/resolve/" in message
    assert FOLDER_VARIABLE in message


def test_only_the_learned_preset_needs_the_extra(photos, tmp_path):
    code = f"""if True:
        import sys, visword
        sys.modules.update(dict.fromkeys(["onnxruntime", "onnx", "safetensors", "huggingface_hub"]))
        index = visword.Index.create("default.db")
        index.put("cat", {str(photos / "chelsea.jpg")!r})
        print(index.search({str(photos / "chelsea.jpg")!r})[0].key)
        visword.Index.create("learned.db", preset="learned")
    """
    done = run(code, tmp_path)
    assert done.stdout == "cat\n"
    assert 'pip install ".[learned]"' in done.stderr
