"""Products in 8 bits, on a small graph whose exact result is known."""

import numpy as np

from opencity.encoders.quantization import quantize, weighted_products
from opencity.encoders.runtime import openvino

ops = openvino.opset13


def two_layers(first, second):
    tokens = ops.parameter([1, 196, first.shape[1]], np.float32)
    hidden = ops.gelu(ops.matmul(tokens, ops.constant(first), False, True), "erf")
    return openvino.Model([ops.matmul(hidden, ops.constant(second), False, True)], [tokens])


def results(graph, tokens):
    return openvino.Core().compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})([tokens])[0][0]


def errors(first, second, usual, tokens):
    """Return each token's error, as a share of its exact result."""
    graph = two_layers(first, second)
    expected = results(graph, tokens).copy()
    products = weighted_products(graph)
    assert len(products) == 2
    quantize(graph, products, usual)
    assert not weighted_products(graph)
    return np.linalg.norm(results(graph, tokens) - expected, axis=1) / np.linalg.norm(expected, axis=1)


def test_a_huge_channel_and_a_token_of_unseen_size_keep_their_precision():
    random = np.random.default_rng(0)
    first, second = random.normal(0, 0.1, (2, 128, 128)).astype(np.float32)
    tokens = random.normal(size=(3, 196, 128)).astype(np.float32)
    tokens[..., 5] *= 100
    first[:, 5] /= 100
    tokens[2, 0] *= 50
    assert errors(first, second, tokens[:2], tokens[2:]).max() < 0.04


def test_the_largest_weights_and_inputs_side_by_side_do_not_overflow():
    weights = np.full((64, 64), 0.1, np.float32)
    usual = np.random.default_rng(0).normal(size=(2, 196, 64)).astype(np.float32)
    assert errors(weights, weights, usual, np.full((1, 196, 64), 3, np.float32)).max() < 0.03
