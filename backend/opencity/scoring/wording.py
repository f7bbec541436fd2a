"""How a user's phrase is put to the model."""

from collections.abc import Sequence

import numpy as np

from opencity.cloud.reader import Cloud
from opencity.defaults import defaults
from opencity.features.text import embed_prompts
from opencity.reporting import Reporter

_SYNONYMS = defaults("score")["synonyms"]
_POOLED_LEVELS = {1, 2, 3}


def prompt_vectors(
    cloud: Cloud, prompts: Sequence[str], levels: Sequence[int], reporter: Reporter, language: str = "en"
) -> np.ndarray:
    """(prompts, dimensions): a dot product with one is the mean similarity to the prompt's wordings.

    Whole views and crops are the paper's features, so their prompts go in as they are, as the paper's do.
    """
    pooled = cloud.manifest.method == "fast" and set(levels) <= _POOLED_LEVELS
    groups = [wordings(prompt) if pooled else [prompt] for prompt in prompts]
    vectors = embed_prompts(cloud.manifest.model, [text for group in groups for text in group], reporter)
    ends = np.cumsum([len(group) for group in groups])
    return np.stack([own.mean(axis=0) for own in np.split(vectors, ends[:-1])])


def wordings(prompt: str) -> list[str]:
    """The prompt and, for a few common words, what that thing shows from the air.

    There is no caption such as "a photo of a": it makes the model read other languages' words as English.
    """
    return [prompt, *_SYNONYMS.get(headword(prompt), ())]


def headword(prompt: str) -> str:
    """The same for `Buildings` and `building`."""
    return prompt.lower().removesuffix("s")
