"""Converting a model's towers for OpenVINO. A process of its own keeps torch out of the others."""

import gc
import os
import sys
import threading
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import open_clip
import psutil
import torch

from opencity.encoders.models import CONFIG, TOKENIZER, TOKENIZER_CONFIG
from opencity.encoders.networks import ImageTower, TextTower, load_network
from opencity.encoders.quantization import quantize, sample_pictures, weighted_products
from opencity.encoders.runtime import openvino
from opencity.encoders.tokenizer import store_tokenizer
from opencity.errors import OpenCityError

_GROUP = 128
_PRODUCTS_A_BLOCK = 4


def convert_image_tower(folder: Path, tokens: bool, target: Path) -> None:
    """The first blocks lose most in eight bits, and stay in floating point."""
    graph = _image_graph(load_network(folder), tokens)
    gc.collect()  # Tracing leaves the whole network, with its large text tower, in a cycle of references.
    products = weighted_products(graph)
    if tokens:
        quantize(graph, products[2 * _PRODUCTS_A_BLOCK :], sample_pictures(graph.input().shape[1]))
    else:
        for product in products[_PRODUCTS_A_BLOCK:]:
            _store_in_bytes(product)
    openvino.save_model(graph, target / "graph.xml", compress_to_fp16=False)


def convert_text_tower(folder: Path, target: Path) -> None:
    network = load_network(folder)
    tower = TextTower(network)
    numbers = torch.ones(1, network.context_length, dtype=torch.int64)
    example = numbers, torch.zeros(*numbers.shape, tower.table.shape[1])
    graph = openvino.convert_model(tower, example_input=example, input=[tensor.shape for tensor in example])
    openvino.save_model(graph, target / "graph.xml", compress_to_fp16=True)
    np.save(target / "table.npy", tower.table.astype(np.float16))
    store_tokenizer(folder / TOKENIZER, target)
    for name in (CONFIG, TOKENIZER_CONFIG):
        (target / name).write_bytes((folder / name).read_bytes())


def _image_graph(network: Any, tokens: bool) -> Any:
    pixels = open_clip.get_model_preprocess_cfg(network)["size"]
    example = torch.zeros(1, *pixels, 3, dtype=torch.uint8)
    return openvino.convert_model(ImageTower(network, tokens), example_input=example, input=example.shape)


def _store_in_bytes(product: Any) -> None:
    """Store int8 weights with a scale for each group of inputs.

    This suits any model, but is fast only on a CPU with VNNI.
    """
    ops = openvino.opset13
    weights = product.input_value(1).get_node().data
    if weights.shape[1] % _GROUP:
        return
    groups = weights.reshape(len(weights), -1, _GROUP)
    scales = np.abs(groups).max(axis=2, keepdims=True, initial=1e-12) / 127
    stored = ops.constant((groups / scales).round().astype(np.int8))
    restored = ops.multiply(ops.convert(stored, "f32"), ops.constant(scales.astype(np.float32)))
    product.input(1).replace_source_output(ops.reshape(restored, list(weights.shape), False).output(0))


def _stop_with(owner: int) -> None:
    """Without its owner's lock, this process would write into a folder that the next run clears."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(owner)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)


def main(folder: str, tower: str, target: str, owner: str) -> None:
    """`tower` is `text`, `whole` or `tokens`, and `owner` the number of the process that waits for it."""
    threading.Thread(target=_stop_with, args=[int(owner)], daemon=True).start()
    warnings.simplefilter("ignore")
    if tower == "text":
        convert_text_tower(Path(folder), Path(target))
    else:
        convert_image_tower(Path(folder), tower == "tokens", Path(target))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OpenCityError as error:
        sys.exit(error.cause)
