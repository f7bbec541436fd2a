"""How a user's phrase is put to the model, and when two phrases say the same."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from opencity.cloud.reader import Cloud
from opencity.defaults import defaults
from opencity.features.text import embed_prompts, is_multilingual
from opencity.reporting import Reporter
from opencity.scoring.language import ENGLISH, LANGUAGES
from opencity.scoring.negation import LITERAL

POOLED_LEVELS = {1, 2, 3}

_SYNONYMS = defaults("score")["synonyms"]


def prompt_vectors(
    cloud: Cloud, prompts: Sequence[str], levels: Sequence[int], reporter: Reporter, language: str = ENGLISH
) -> np.ndarray:
    """Return (prompts, dimensions): a dot product with one is the mean similarity to the prompt's wordings.

    Whole views and crops are the paper's embeddings, so their prompts get no synonyms, as the paper's do not.
    """
    if language != model_language(cloud, language, reporter):
        reporter.warn("This cloud's model knows only English, so the phrases are read as English.")
        language = ENGLISH
    if LANGUAGES[language].get("weak"):
        name = LANGUAGES[language]["name"]
        reporter.warn(f"The model misreads even common {name} words. Write the phrases in English.")
    pooled = cloud.manifest.method == "fast" and set(levels) <= POOLED_LEVELS
    groups = [wordings(prompt, language) if pooled else [caption(prompt, language)] for prompt in prompts]
    return np.stack([own.mean(axis=0) for own in embed_groups(cloud, groups, reporter)])


def model_language(cloud: Cloud, language: str, reporter: Reporter) -> str:
    """Return `language`, or English where the cloud's model knows no other."""
    return language if language == ENGLISH or is_multilingual(cloud.manifest.model, reporter) else ENGLISH


def embed_groups(cloud: Cloud, groups: Sequence[Sequence[str]], reporter: Reporter) -> list[np.ndarray]:
    """Return (texts, dimensions) for each group of texts. The model is loaded once for all of them."""
    vectors = embed_prompts(cloud.manifest.model, [text for group in groups for text in group], reporter)
    return np.split(vectors, np.cumsum([len(group) for group in groups])[:-1])


def wordings(prompt: str, language: str = ENGLISH) -> list[str]:
    """Return captions of the prompt and, for a few common words, of what the thing shows from the air."""
    synonyms = _SYNONYMS.get(prompt.lower().removesuffix("s"), ())
    return [caption(text, language) for text in (prompt, *synonyms)]


def caption(prompt: str, language: str) -> str:
    """Put the prompt into a sentence of its language. Alone, Dutch "boom" would be read as the English word.

    English words keep their meaning in such a sentence. English itself has none, so that with no language
    chosen a foreign word is not forced to be English.
    """
    text = LITERAL.sub(r"\1", prompt)
    if language == ENGLISH:
        return text
    return LANGUAGES[language]["caption"].format(_without_article(text, language))


def is_same_phrase(first: str, second: str, language: str) -> bool:
    """Whether two phrases differ only in letter case, punctuation, an article or plurals."""
    one = _words(first, language)
    other = _words(second, language)
    return len(one) == len(other) and all(
        a == b or _is_plural(a, b, language) or _is_plural(b, a, language)
        for a, b in zip(one, other, strict=True)
    )


def _words(phrase: str, language: str) -> list[str]:
    text = "".join(" " if unicodedata.category(letter)[0] == "P" else letter for letter in phrase)
    return _without_article(_without_article(text.strip(), language), ENGLISH).casefold().split()


def _without_article(text: str, language: str) -> str:
    first, _, rest = text.partition(" ")
    return rest if rest and first.lower() in LANGUAGES[language].get("articles", ()) else text


def _is_plural(word: str, singular: str, language: str) -> bool:
    endings = LANGUAGES[ENGLISH]["plurals"] | LANGUAGES[language].get("plurals", {})
    stems = (word.removesuffix(ending) + own for ending, own in endings.items() if word.endswith(ending))
    return _outline(singular) in map(_outline, stems)


def _outline(word: str) -> str:
    """Drop accents and doubled letters, which plurals change: Baum and Bäume, boom and bomen."""
    return re.sub(r"(.)\1", r"\1", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", word)))
