"""DINOv2-small (Oquab et al. 2023) as an ONNX graph, built from its published tensors.

The graph takes a picture's "patches" (1, n, 588) and their "positions" (1, n, 384), and gives the
final class "token" (1, 1, 384). Products with the layers' weights are in integers.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from visword.features.embedding.vectors import WIDTH

PATCH = 14  # pixels across
LAYERS = 12
HEADS = 6
EPSILON = 1e-6  # of the layer norms
LARGEST_WEIGHT = 63  # with 8 bits, sums of two products saturate on processors without VNNI

_RUNTIME = "com.microsoft"  # the domain of ONNX Runtime's own operators
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
_FILE_VERSION = 9  # that of opset 20; the newest that `onnx` writes may be unknown to the runtime


def serialized(tensors: Mapping[str, np.ndarray]) -> bytes:
    graph = _Graph(tensors)
    tokens = graph.first_tokens()
    for layer in range(LAYERS):
        name = f"encoder.layer.{layer}"
        tokens = graph.attention(tokens, name, class_token_only=layer == LAYERS - 1)
        tokens = graph.perceptron(tokens, name)
    return graph.model(graph.norm(tokens, "layernorm")).SerializeToString()


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self._tensors = tensors
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def first_tokens(self) -> str:
        """The class token, and then the patches'. In floats, since all layers build on them."""
        name, tensors = "embeddings.patch_embeddings.projection", self._tensors
        by_pixel = tensors[f"{name}.weight"].transpose(2, 3, 1, 0).reshape(-1, WIDTH)
        projected = self._node("MatMul", "patches", by_pixel)
        placed = self._node(
            "Add", self._node("Add", projected, tensors[f"{name}.bias"]), "positions"
        )
        first = tensors["embeddings.cls_token"] + tensors["embeddings.position_embeddings"][:, :1]
        return self._node("Concat", first, placed, axis=1)

    def attention(self, tokens: str, layer: str, class_token_only: bool) -> str:
        normed = asking = self.norm(tokens, f"{layer}.norm1")
        if class_token_only:
            tokens, asking = self._class_token(tokens), self._class_token(normed)
        query = self._linear(asking, f"{layer}.attention.attention.query")
        key = self._linear(normed, f"{layer}.attention.attention.key")
        value = self._linear(normed, f"{layer}.attention.attention.value")
        mixed = self._node(
            "MultiHeadAttention", query, key, value, num_heads=HEADS, domain=_RUNTIME
        )
        gains = self._tensors[f"{layer}.layer_scale1.lambda1"]
        change = self._linear(mixed, f"{layer}.attention.output.dense", gains)
        return self._node("Add", tokens, change)

    def perceptron(self, tokens: str, layer: str) -> str:
        normed = self.norm(tokens, f"{layer}.norm2")
        hidden = self._node("Gelu", self._linear(normed, f"{layer}.mlp.fc1"), domain=_RUNTIME)
        gains = self._tensors[f"{layer}.layer_scale2.lambda1"]
        return self._node("Add", tokens, self._linear(hidden, f"{layer}.mlp.fc2", gains))

    def norm(self, tokens: str, name: str) -> str:
        gains, biases = self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]
        return self._node("LayerNormalization", tokens, gains, biases, epsilon=EPSILON)

    def model(self, result: str) -> Any:
        def floats(name: str, *shape: int | str) -> Any:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, *shape])

        nodes = [*self._nodes, helper.make_node("Identity", [result], ["token"])]
        inputs = [floats("patches", "n", 3 * PATCH**2), floats("positions", "n", WIDTH)]
        outputs = [floats("token", 1, WIDTH)]
        graph = helper.make_graph(nodes, "dinov2", inputs, outputs, self._constants)
        return helper.make_model(graph, opset_imports=_OPSETS, ir_version=_FILE_VERSION)

    def _class_token(self, tokens: str) -> str:
        return self._node("Gather", tokens, np.zeros(1, np.int64), axis=1)

    def _linear(self, tokens: str, name: str, gains: np.ndarray | float = 1.0) -> str:
        """Each output has its own step, into which its gain is folded."""
        weights = self._tensors[f"{name}.weight"].T
        steps = np.maximum(np.abs(weights).max(axis=0), 1e-12) / LARGEST_WEIGHT
        integers = np.rint(weights / steps).astype(np.int8)
        biases = self._tensors[f"{name}.bias"] * gains
        inputs = tokens, integers, steps * gains, "", biases
        return self._node("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)

    def _node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        result = f"result {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(values, name))
        return name
