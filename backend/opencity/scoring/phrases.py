"""The user's phrases: cleaned, checked, and put to the model. Every command takes them this way."""

import itertools
import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.cloud.reader import StoredCloud
from opencity.encoders.text import embed_prompts, is_multilingual, repair_text
from opencity.errors import OpenCityError
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.language import ENGLISH, LANGUAGES, LITERAL, Negation, choose_language, find_negation

MOST_PROMPTS = 100
MOST_LETTERS = 500
SHARPNESS = 100
"""SigLIP and CLIP multiply similarities by about this factor in training."""
Prompts = Sequence[str] | str | None


@dataclass(frozen=True)
class Phrases:
    texts: Sequence[str]
    language: str
    """This is a key of `languages.json`."""

    @staticmethod
    def of(prompts: Prompts, language: str | None = None) -> "Phrases":
        """Clean `prompts`, and refuse those that would be misread. The default language is the system's."""
        phrases = Phrases(list(dict.fromkeys(prompt_list(prompts))), choose_language(language))
        for text in phrases.texts:
            if negation := find_negation(text, phrases.language):
                raise negation_error(
                    text, negation, "Name only what is there: “roof”, not “roof without tiles”."
                )
        return phrases

    def vectors(self, cloud: StoredCloud, levels: Sequence[int], reporter: Reporter) -> np.ndarray:
        """Return the embeddings (texts, dimensions) to compare with the cloud's at `levels`."""
        return prompt_vectors(cloud, self.texts, levels, reporter, self.language)


def prompt_list(prompts: Prompts) -> list[str]:
    """Return the phrases with their characters repaired and their spaces tidied."""
    given = [prompts] if isinstance(prompts, str) else prompts or ()
    if len(given) > MOST_PROMPTS:
        raise OpenCityError("Prompts", f"there are {len(given)}", f"Give at most {MOST_PROMPTS}.")
    return [tidy_prompt(repair_text(prompt)) for prompt in given]


def check_different(option: str, first: Sequence[str], second: Sequence[str], language: str) -> None:
    """Refuse a phrase of `second` that is also among `first`, as nothing could tell the two apart."""
    for one, other in itertools.product(first, second):
        if is_same_phrase(one, other, language):
            cause = f"“{one}” and “{other}” say the same, so nothing tells them apart"
            raise OpenCityError(option, cause, "Leave one of them out, or name something else.")


def negation_error(text: str, negation: Negation, remedy: str) -> OpenCityError:
    return OpenCityError(
        f"Phrase {text!r}",
        f"the model passes over the negation in “{negation.words}”, and would find what you exclude",
        f"{remedy} If it is no negation, put it in square brackets: [{negation.words}].",
    )


def tidy_prompt(prompt: str) -> str:
    """Return the phrase as one printable line, or refuse it where it is too long or holds no word."""
    if len(prompt) > MOST_LETTERS:
        raise OpenCityError(f"Phrase {prompt[:40]!r}…", f"it has over {MOST_LETTERS} letters", "Shorten it.")
    text = "".join(filter(str.isprintable, " ".join(prompt.split())))
    if all(letter in string.punctuation or unicodedata.category(letter)[0] in "PZ" for letter in text):
        cause = "it holds no word" if text else "it is empty"
        raise OpenCityError(f"Phrase {text!r}", cause, "Type what to look for, such as tree.")
    return text


_SYNONYMS = packaged("vocabulary")["synonyms"]


def prompt_vectors(
    cloud: StoredCloud,
    prompts: Sequence[str],
    levels: Sequence[int],
    reporter: Reporter,
    language: str = ENGLISH,
) -> np.ndarray:
    """Return (phrases, dimensions): a dot product with one is the mean similarity to the phrase's wordings.

    Whole views and crops are the paper's embeddings, so their phrases get no synonyms, as the paper's do not.
    """
    language = spoken_language(cloud, language, reporter)
    pooled = set(levels) <= cloud.manifest.properties.pooled_levels
    groups = [wordings(prompt, language) if pooled else [caption(prompt, language)] for prompt in prompts]
    return np.stack([own.mean(axis=0) for own in embed_groups(cloud, groups, reporter)])


def spoken_language(cloud: StoredCloud, language: str, reporter: Reporter) -> str:
    """Return the language that phrases are put in, and warn where the model is weak in it."""
    if language != model_language(cloud, language, reporter):
        reporter.warn("This cloud's model knows only English, so the phrases are read as English.")
        language = ENGLISH
    if LANGUAGES[language].get("weak"):
        name = LANGUAGES[language]["name"]
        reporter.warn(f"The model misreads even common {name} words. Write the phrases in English.")
    return language


def model_language(cloud: StoredCloud, language: str, reporter: Reporter) -> str:
    """Return `language`, or English where the cloud's model knows no other."""
    return language if language == ENGLISH or is_multilingual(cloud.manifest.model, reporter) else ENGLISH


def embed_groups(cloud: StoredCloud, groups: Sequence[Sequence[str]], reporter: Reporter) -> list[np.ndarray]:
    """Return (texts, dimensions) for each group of texts. The model is loaded once for all of them."""
    vectors = embed_prompts(cloud.manifest.model, [text for group in groups for text in group], reporter)
    return np.split(vectors, np.cumsum([len(group) for group in groups])[:-1])


def wordings(prompt: str, language: str = ENGLISH) -> list[str]:
    """Return captions of the phrase and, for a few common words, of what the thing shows from the air."""
    synonyms = _SYNONYMS.get(prompt.lower().removesuffix("s"), ())
    return [caption(text, language) for text in (prompt, *synonyms)]


def caption(prompt: str, language: str) -> str:
    """Put the phrase into a sentence of its language. Alone, Dutch "boom" would be read as the English word.

    English words keep their meaning in such a sentence. English itself has none, so that with no language
    chosen a foreign word is not forced to be English.
    """
    text = LITERAL.sub(r"\1", prompt)
    if language == ENGLISH:
        return text
    return LANGUAGES[language]["caption"].format(_without_article(text, language))


def is_same_phrase(first: str, second: str, language: str) -> bool:
    """Return whether two phrases differ only in letter case, punctuation, an article or plurals."""
    one = _words(first, language)
    other = _words(second, language)
    return len(one) == len(other) and all(
        a == b or _is_plural(a, b, language) or _is_plural(b, a, language)
        for a, b in zip(one, other, strict=True)
    )


def word_count(phrase: str, language: str) -> int:
    """Return the number of words in a phrase, less any article."""
    return len(_words(phrase, language))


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
