"""DINOv2-small on ONNX Runtime, loaded once in each process."""

import functools
import math
import os
import threading

import cv2
import numpy as np

from visword.errors import WeightsError, require
from visword.features.embedding.vectors import WIDTH
from visword.features.embedding.weights import FOLDER_VARIABLE, REPOSITORY, Weights

# ONNX Runtime reports to its makers unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
onnxruntime = require("onnxruntime", "learned")
safetensors = require("safetensors.numpy", "learned")
require("onnx", "learned")

from visword.features.embedding.graph import PATCH, serialized  # noqa: E402

# Of ImageNet's red, green and blue, as the model was trained.
MEANS = 255 * np.array([0.485, 0.456, 0.406], np.float32)
DEVIATIONS = 255 * np.array([0.229, 0.224, 0.225], np.float32)

_loading = threading.Lock()


class Network:
    """Safe to share between threads. A picture takes one core."""

    def __init__(self, weights: Weights) -> None:
        self.digest, self.path = weights.digest, weights.path
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            tensors = safetensors.load(weights.content)
            self._session = onnxruntime.InferenceSession(
                serialized(tensors), options, ["CPUExecutionProvider"]
            )
            positions = tensors["embeddings.position_embeddings"][0, 1:]
            side = math.isqrt(len(positions))
            self._trained_positions = positions.reshape(side, side, WIDTH).copy()
        except Exception as error:  # each of the three libraries has its own kinds
            raise WeightsError(
                f"{weights.path} is damaged, or is not the weights of {REPOSITORY}: {error}"
            ) from error
        self._positions = functools.cache(self._resized_positions)

    def class_token(self, pixels: np.ndarray) -> np.ndarray:
        """(384,) float32, of uint8 RGB pixels whose sides are multiples of PATCH."""
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        values = ((pixels - MEANS) / DEVIATIONS).reshape(rows, PATCH, columns, 3 * PATCH)
        patches = values.swapaxes(1, 2).reshape(1, rows * columns, -1)
        inputs = {"patches": patches, "positions": self._positions(rows, columns)}
        return self._session.run(None, inputs)[0].ravel()

    def _resized_positions(self, rows: int, columns: int) -> np.ndarray:
        """OpenCV's bicubic filter is PyTorch's, with which the published model does this."""
        planes = self._trained_positions.transpose(2, 0, 1)
        resized = [cv2.resize(p, (columns, rows), interpolation=cv2.INTER_CUBIC) for p in planes]
        return np.stack(resized, axis=2).reshape(1, -1, WIDTH)


def network(digest: str | None = None) -> Network:
    """The network with the weights at hand. With a `digest`, other weights are refused."""
    with _loading:
        found = _loaded(os.environ.get(FOLDER_VARIABLE))
    if digest not in (None, found.digest):
        raise WeightsError(
            f"{found.path} is not the weights that this was made with: its SHA-256 is "
            f"{found.digest}, not {digest}. Set {FOLDER_VARIABLE} to the folder that has those"
        )
    return found


@functools.lru_cache(maxsize=1)
def _loaded(folder: str | None) -> Network:
    return Network(Weights.read(folder))
