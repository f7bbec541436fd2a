"""The user's phrases: cleaned, checked, and put to the model. Every command takes them this way."""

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
from opencity.scoring.wording import prompt_vectors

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
        """Clean `prompts`, and refuse those that the model would misread. The language is the system's."""
        phrases = Phrases(prompt_list(prompts), choose_language(language))
        for text in phrases.texts:
            if negation := find_negation(text, phrases.language):
                raise negation_error(text, negation, "Name what is there instead, such as lawn for no trees.")
        return phrases

    def vectors(self, cloud: Cloud, levels: Sequence[int], reporter: Reporter) -> np.ndarray:
        """Return the embeddings (texts, dimensions) to compare with the cloud's at `levels`."""
        return prompt_vectors(cloud, self.texts, levels, reporter, self.language)


def prompt_list(prompts: Prompts) -> list[str]:
    """Return each prompt once, with its characters repaired and its spaces tidied."""
    given = [prompts] if isinstance(prompts, str) else prompts or ()
    if len(given) > MOST_PROMPTS:
        raise OpenCityError("Prompts", f"there are {len(given)}", f"Give at most {MOST_PROMPTS}.")
    return list(dict.fromkeys(map(_cleaned, given)))


def negation_error(text: str, negation: Negation, remedy: str) -> OpenCityError:
    return OpenCityError(
        f"Prompt {text!r}",
        f"the model passes over the negation in “{negation.words}”, and would find what you want to leave out",
        f"{remedy} If it is no negation, put it in square brackets: [{negation.words}].",
    )


def _cleaned(prompt: str) -> str:
    if len(prompt) > MOST_LETTERS:
        raise OpenCityError(f"Prompt {prompt[:40]!r}…", f"it has over {MOST_LETTERS} letters", "Shorten it.")
    text = "".join(filter(str.isprintable, " ".join(repair_text(prompt).split())))
    if all(letter in string.punctuation or unicodedata.category(letter)[0] in "PZ" for letter in text):
        cause = "it holds no word" if text else "it is empty"
        raise OpenCityError(f"Prompt {text!r}", cause, "Type what to look for, such as tree.")
    return text
