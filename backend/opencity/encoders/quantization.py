"""Rewriting a graph's matrix products for 8-bit integers, which halves their time on a CPU with only AVX2.

Each token is scaled to its own range as it passes, so nothing is clipped whatever an image shows. A few
channels are far larger than the rest in every image, and would leave those no precision. They are measured
once, and their size is moved into the weights (SmoothQuant; Xiao et al., 2023). Each weight's rounding error
is made up for by the weights after it (GPTQ; Frantar et al., 2023).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy.linalg import cholesky, lapack

from opencity.encoders.runtime import openvino
from opencity.resources import one_blas_thread

_ops = openvino.opset13
_LEAST_GELU = -0.17
_SMOOTHING = 0.5
_PAIR_LIMIT = 128
"""Without VNNI a CPU adds two neighbouring products in 16 bits, and 255 × 128 is the most that fits."""
_DAMPING = 0.1
_BLOCK = 64
_SAMPLE_PIXELS = 12 * 224**2


def weighted_products(graph: Any) -> list[Any]:
    """Return the products of tokens with a matrix of weights, in the order in which they run."""
    return [node for node in graph.get_ordered_ops() if _has_weights(node)]


def quantize(graph: Any, products: Sequence[Any], pictures: np.ndarray) -> None:
    """Replace `products` in `graph`. `pictures` (n, pixels, pixels, 3) show what usually goes into each."""
    with one_blas_thread():
        for product, inputs in zip(products, _inputs(graph, products, pictures), strict=True):
            product.output(0).replace(_in_bytes(product, np.concatenate(inputs, dtype=np.float32)).output(0))


def sample_pictures(pixels: int) -> np.ndarray:
    """Return the same pictures every time: heaps of grainy shapes, which have a photograph's statistics."""
    rng = np.random.default_rng(0)
    pictures = []
    for _ in range(max(_SAMPLE_PIXELS // pixels**2, 2)):
        picture = Image.new("RGB", (2 * pixels, 2 * pixels))
        pen = ImageDraw.Draw(picture)
        turn = rng.uniform(0, 90)
        for radius in np.sort(2 * pixels * np.arange(1, 600) ** -rng.uniform(0.6, 0.9))[::-1]:
            colour = rng.normal(110, 45) + rng.normal(0, 14, 3)
            circle = *rng.uniform(0, 2 * pixels, 2), radius
            pen.regular_polygon(circle, int(rng.choice([4, 4, 9])), turn, tuple(colour.astype(int)))
        grain = rng.normal(0, rng.uniform(4, 30), (2 * pixels, 2 * pixels, 1))
        grainy = Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))
        pictures.append(grainy.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2.5))).reduce(2))
    return np.array(pictures)


def _has_weights(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
        return False
    weights = node.input_value(1).get_node()
    return weights.get_type_name() == "Constant" and len(weights.shape) == 2 and weights.shape[1] % 2 == 0


def _inputs(graph: Any, products: Sequence[Any], pictures: np.ndarray) -> list[list[np.ndarray]]:
    """Return for each product and each picture the tokens (n, inputs) that go in."""
    results = [_ops.result(product.input_value(0)) for product in products]
    probe = openvino.Model(results, graph.get_parameters())
    run = openvino.Core().compile_model(probe, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    inputs: list[list[np.ndarray]] = [[] for _ in products]
    for picture in pictures:
        for own, tokens in zip(inputs, run([picture[None].copy()]).to_tuple(), strict=True):
            own.append(tokens.reshape(-1, tokens.shape[-1]).astype(np.float16))
    return inputs


def _in_bytes(product: Any, inputs: np.ndarray) -> Any:
    """Return a node that gives nearly what `product` does, from unsigned bytes and signed weights."""
    tokens = product.input_value(0)
    weights = product.input_value(1).get_node().data
    is_signed = tokens.get_node().get_type_name() != "Gelu"
    mean = inputs.mean(axis=0)
    origin = mean if is_signed else np.full_like(mean, _LEAST_GELU)
    sizes = np.sqrt(np.square(inputs - origin).mean(axis=0))
    sizes = np.maximum(sizes, np.median(sizes)) / (np.linalg.norm(weights, axis=0) + 1e-9)
    units = (sizes / np.median(sizes)) ** _SMOOTHING
    stored, steps = _whole_weights(weights * units, (inputs - mean) / units)
    rounded = stored * steps

    shifted = _ops.add(_ops.multiply(tokens, _floats(1 / units)), _floats(-origin / units))
    reach = _ops.reduce_max(_ops.abs(shifted) if is_signed else shifted, [-1], keep_dims=True)
    reach = _ops.maximum(reach, _floats(1e-6))
    lowest = -1 if is_signed else 0
    scaled = _ops.multiply(shifted, _ops.divide(_floats(1), reach))
    sums = _integer_product(scaled, lowest, stored, steps)
    if is_signed:
        sums = _ops.add(sums, _floats(-rounded.sum(axis=1)))
    # With this bias, the rounding of the weights leaves the mean token's product as it was.
    bias = weights @ mean - rounded @ ((mean - origin) / units)
    return _ops.add(_ops.multiply(sums, reach), _floats(bias))


def _integer_product(tokens: Any, lowest: int, stored: np.ndarray, steps: np.ndarray) -> Any:
    """Return the product of the weights with `tokens - lowest`. The tokens run from `lowest` to 1.

    It is written as a convolution, since OpenVINO has no fast AVX2 kernel for a plain product of bytes.
    """
    *counts, inputs = tokens.shape
    image = _ops.transpose(_ops.reshape(tokens, [1, 1, -1, inputs], False), [0, 3, 1, 2])
    levels = _ops.fake_quantize(image, *map(_floats, (lowest, 1, 0, 255)), 256)
    kernel = _ops.convert(_ops.constant(stored.reshape(*stored.shape, 1, 1)), "f32")
    kernel = _ops.multiply(kernel, _floats(steps.reshape(-1, 1, 1, 1) * (1 - lowest) / 255))
    sums = _ops.convolution(levels, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    return _ops.reshape(_ops.transpose(sums, [0, 2, 3, 1]), [*counts, len(stored)], False)


def _whole_weights(weights: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return int8 weights, and each row's step (rows, 1), such that no pair of products can overflow."""
    pairs = weights.reshape(len(weights), -1, 2)
    largest = np.maximum(np.abs(pairs).max(axis=2), np.abs(pairs.sum(axis=2)))
    steps = largest.max(axis=1, keepdims=True, initial=1e-12) / (_PAIR_LIMIT - 1)
    columns = np.ascontiguousarray((weights / steps).T)
    shares = _error_shares(inputs)
    errors = np.empty_like(columns)
    for start in range(0, len(columns), _BLOCK):
        block = slice(start, start + _BLOCK)
        columns[block] -= shares[:start, block].T @ errors[:start]
        for index in range(len(columns))[block]:
            wanted = columns[index] - shares[start:index, index] @ errors[start:index]
            partner = columns[index - 1] if index % 2 else 0
            whole = wanted.round().clip(-_PAIR_LIMIT - partner, _PAIR_LIMIT - partner).clip(-127, 127)
            columns[index] = whole
            errors[index] = wanted - whole
    return np.ascontiguousarray(columns.T, np.int8), steps


def _error_shares(inputs: np.ndarray) -> np.ndarray:
    """Return how much of each input's error (rows) the weights of each later input (columns) take over."""
    covariance = inputs.T @ inputs
    covariance[np.diag_indices_from(covariance)] += _DAMPING * covariance.diagonal().mean() + 1e-6
    upper = lapack.strtri(cholesky(covariance[::-1, ::-1], lower=True), lower=True)[0][::-1, ::-1]
    return upper / upper.diagonal()[:, None]


def _floats(values: np.ndarray | float) -> Any:
    return _ops.constant(np.asarray(values, np.float32))
