"""Phrases to unit vectors, without torch. Vectors are cached, so only a new phrase costs time."""

import hashlib
import html
import json
import string
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from opencity.encoders.converted import converted
from opencity.encoders.models import TOKENIZER_CONFIG, Model, read_config
from opencity.encoders.tokenizer import tokenizer_for
from opencity.errors import OpenCityError
from opencity.io.arrays import is_whole, load_arrays, save_arrays
from opencity.reporting import Reporter

_MOST_ENGLISH_PIECES = 100_000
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
    vectors = {
        text: load_arrays(path, ["vector"])["vector"] for text, path in paths.items() if is_whole(path)
    }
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
        vectors = [tower([row[None], table[row][None].astype(np.float32)])[0][0] for row in numbers]
    return [vector / np.linalg.norm(vector) for vector in vectors]


@lru_cache(1)
def _tower(folder: Path) -> Any:
    """It stays loaded, so its file is read and not mapped: Windows could not replace a mapped one."""
    from opencity.encoders.runtime import openvino

    core = openvino.Core()
    core.set_property({"ENABLE_MMAP": False})
    return core.compile_model(folder / "graph.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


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
