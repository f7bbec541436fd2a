"""The user's phrases: cleaned, checked, and put to the model. Every command takes them this way."""

import itertools
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.cloud.reader import Cloud
from opencity.errors import OpenCityError
from opencity.features.text import repair_text
from opencity.reporting import Reporter
from opencity.scoring.language import choose_language
from opencity.scoring.negation import Negation, find_negation
from opencity.scoring.wording import is_same_phrase, prompt_vectors

MOST_PROMPTS = 100
MOST_LETTERS = 500
Prompts = Sequence[str] | str | None


@dataclass(frozen=True)
class Phrases:
    texts: Sequence[str]
    language: str
    """A key of `languages.json`."""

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

    def vectors(self, cloud: Cloud, levels: Sequence[int], reporter: Reporter) -> np.ndarray:
        """Return the embeddings (texts, dimensions) to compare with the cloud's at `levels`."""
        return prompt_vectors(cloud, self.texts, levels, reporter, self.language)


def prompt_list(prompts: Prompts) -> list[str]:
    """Return the prompts with their characters repaired and their spaces tidied."""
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
        f"Prompt {text!r}",
        f"the model passes over the negation in “{negation.words}”, and would find what you exclude",
        f"{remedy} If it is no negation, put it in square brackets: [{negation.words}].",
    )


def tidy_prompt(prompt: str) -> str:
    """Return the prompt as one printable line, or refuse it where it is too long or holds no word."""
    if len(prompt) > MOST_LETTERS:
        raise OpenCityError(f"Prompt {prompt[:40]!r}…", f"it has over {MOST_LETTERS} letters", "Shorten it.")
    text = "".join(filter(str.isprintable, " ".join(prompt.split())))
    if all(letter in string.punctuation or unicodedata.category(letter)[0] in "PZ" for letter in text):
        cause = "it holds no word" if text else "it is empty"
        raise OpenCityError(f"Prompt {text!r}", cause, "Type what to look for, such as tree.")
    return text
