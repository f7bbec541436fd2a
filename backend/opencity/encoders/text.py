"""Phrases to unit vectors, without torch. Vectors are cached, so only a new phrase costs time."""

import hashlib
import html
import json
import string
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from opencity.encoders.converted import converted
from opencity.encoders.models import TOKENIZER_CONFIG, Model, read_config
from opencity.encoders.tokenizer import tokenizer_for
from opencity.errors import OpenCityError
from opencity.io.arrays import load_arrays, save_arrays
from opencity.reporting import Reporter

_MOST_ENGLISH_PIECES = 100_000
_LARGE_MATRIX = 200_000
_NO_PUNCTUATION = str.maketrans("_", " ", string.punctuation.replace("_", ""))
_running = threading.Lock()
"""A compiled model answers one call at a time."""


def embed_prompts(model: Model, prompts: Sequence[str], reporter: Reporter | None = None) -> np.ndarray:
    """Return (phrases, dimensions) float32, each of unit length."""
    reporter = reporter or Reporter()
    folder = converted(model, "text", reporter)
    config = read_config(folder)["model_cfg"]["text_cfg"]
    texts = [_cleaned(prompt, config.get("tokenizer_kwargs", {}).get("clean")) for prompt in prompts]
    paths = {text: folder / f"prompt-{hashlib.sha256(text.encode()).hexdigest()[:32]}.npz" for text in texts}
    vectors = {}
    for text, path in paths.items():
        with suppress(OpenCityError):  # One that is missing or damaged is made again.
            vectors[text] = load_arrays(path, ["vector"])["vector"]
    if new := [text for text in paths if text not in vectors]:
        for text, vector in zip(new, _embed(folder, new, config), strict=True):
            vectors[text] = vector
            save_arrays(paths[text], {"vector": vector})
    return np.stack([vectors[text] for text in texts])


def is_multilingual(model: Model, reporter: Reporter) -> bool:
    """Models that were trained on English have 32,000 or 49,408 word pieces, and the others some 250,000."""
    config = read_config(converted(model, "text", reporter))["model_cfg"]["text_cfg"]
    return config.get("vocab_size", 0) > _MOST_ENGLISH_PIECES


def repair_text(text: str) -> str:
    """Straighten quotes, compose accents and narrow full-width letters, as open_clip does."""
    if text.isascii() and text.isprintable() and "&" not in text:
        return text  # There is nothing to repair, and ftfy is slow to import.
    import ftfy

    return html.unescape(html.unescape(ftfy.fix_text(text)))


def _cleaned(prompt: str, cleaning: str | None) -> str:
    """Return the text as the model's texts were in training: in lower case, and for SigLIP without
    punctuation.
    """
    text = repair_text(prompt)
    if cleaning == "canonicalize":
        text = text.translate(_NO_PUNCTUATION)
    return " ".join(text.lower().split()).encode(errors="replace").decode()


def load_text_encoder(model: Model, reporter: Reporter) -> None:
    """Load the model now, so that the first new phrase need not wait for it."""
    folder = converted(model, "text", reporter)
    _embed(folder, ["city"], read_config(folder)["model_cfg"]["text_cfg"])


def _embed(folder: Path, texts: list[str], config: dict[str, Any]) -> list[np.ndarray]:
    numbers = _tokenize(folder, texts, config)
    table = np.load(folder / "table.npy", mmap_mode="r")
    with _running:
        tower = _tower(folder)
        vectors = [tower(row, table[row].astype(np.float32)) for row in numbers]
    return [vector / np.linalg.norm(vector) for vector in vectors]


class _Tower:
    """The text model. It stays loaded, so its file is read and not mapped: Windows could not replace that.

    OpenVINO would unpack the weights to single precision as it compiles, which takes longer than a phrase
    does, and 340 MB more. As inputs of unknown length, they are unpacked one at a time when they are used.
    """

    def __init__(self, folder: Path) -> None:
        from opencity.encoders.runtime import openvino

        core = openvino.Core()
        self._weights = openvino.Tensor(np.fromfile(folder / "graph.bin", np.uint8), shared_memory=True)
        graph = core.read_model((folder / "graph.xml").read_bytes(), self._weights)
        first = len(graph.inputs)
        self._matrices = list(filter(_is_large_matrix, graph.get_ordered_ops()))
        graph.add_parameters([_as_input(matrix, openvino.opset13) for matrix in self._matrices])
        graph.validate_nodes_and_infer_types()
        compiled = core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        self._request = compiled.create_infer_request()
        for number, matrix in enumerate(self._matrices, first):
            self._request.set_input_tensor(number, matrix.get_tensor_view())

    def __call__(self, numbers: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the embedding of one text, from its word pieces' `numbers` and their `rows` of the table."""
        return self._request.infer([numbers[None], rows[None]])[0][0]


_tower = lru_cache(1)(_Tower)


def _is_large_matrix(node: Any) -> bool:
    return node.get_type_name() == "Constant" and len(node.shape) == 2 and np.prod(node.shape) > _LARGE_MATRIX


def _as_input(matrix: Any, ops: Any) -> Any:
    """Return a new input of the graph, which takes the place of the constant `matrix`."""
    given = ops.parameter([-1, matrix.shape[1]], matrix.get_element_type())
    unpacked = ops.reshape(ops.convert(given, "f32"), list(matrix.shape), False).output(0)
    for user in matrix.output(0).get_target_inputs():
        user.replace_source_output(unpacked)
    return given


def _tokenize(folder: Path, texts: list[str], config: dict[str, Any]) -> np.ndarray:
    length = config.get("context_length", 77)
    tokenizer = tokenizer_for(texts, folder).compile()
    padding = 0  # open_clip's own tokenizer, for CLIP, pads with it.
    if "hf_tokenizer_name" in config:
        named = json.loads((folder / TOKENIZER_CONFIG).read_bytes())["pad_token"]
        padding = tokenizer.token_to_id(named if isinstance(named, str) else named["content"]) or 0
    numbers = np.full((len(texts), length), padding, np.int64)
    for row, text in zip(numbers, texts, strict=True):
        tokens = tokenizer.encode(text, padding=None, truncation=None).ids
        if len(tokens) > length:
            cause = f"it has {len(tokens)} word pieces, and the model reads {length}"
            raise OpenCityError(
                f"Phrase {text[:40]!r}…", cause, "Shorten it, or split it into several phrases."
            )
        row[: len(tokens)] = tokens
    return numbers
