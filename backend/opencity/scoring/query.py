"""What to look for: prompts, and the paper's equation 2."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from opencity.cloud.reader import Cloud
from opencity.defaults import defaults
from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring.language import ENGLISH, choose_language
from opencity.scoring.negation import Negation, find_negation
from opencity.scoring.phrases import Phrases, Prompts, check_different, negation_error, prompt_list
from opencity.scoring.wording import is_same_phrase, prompt_vectors

AUTO = "auto"
ALL = "all"


@dataclass(frozen=True)
class Query:
    title: str
    positive: Sequence[str]
    negative: Sequence[str]
    levels: Sequence[Sequence[int]] = ()
    """On a cloud of the default method, the first of these choices that it has."""
    evidence: str = ""
    caveat: str = ""
    legend: Sequence[str] = ()
    """Words for the lowest and the highest score."""
    language: str = ENGLISH
    reading: str = ""
    """A sentence for the user, where the phrase is not put to the model as it was typed."""
    compares: bool = False
    """Whether the phrases may be kinds of one thing."""
    subject: str | None = None
    """That thing, where a preset names it."""
    among: str = AUTO
    """What the user asks to rank: one of the things in `score.json`, `ALL` or `AUTO`."""

    @staticmethod
    def of(
        positive: Prompts = None,
        negative: Prompts = None,
        preset: str | None = None,
        language: str | None = None,
        among: str | None = None,
    ) -> "Query":
        """Read the user's own prompts or a preset. With no negatives, a neutral background stands in."""
        language = choose_language(language)
        among = among or AUTO
        if among not in (choices := [AUTO, ALL, *defaults("score")["things"]]):
            raise OpenCityError("--among", f"{among!r} is unknown", f"Choose among {', '.join(choices)}.")
        if preset is None:
            query = _own(prompt_list(positive), prompt_list(negative), language)
            return replace(query, language=language, among=among)
        if positive or negative:
            raise OpenCityError("--preset", "prompts were given too", "Give a preset or prompts, not both.")
        return replace(_preset(preset), among=among)

    def vectors(self, cloud: Cloud, levels: Sequence[int], reporter: Reporter) -> np.ndarray:
        """Return the embeddings (positives + negatives, dimensions)."""
        return prompt_vectors(cloud, [*self.positive, *self.negative], levels, reporter, self.language)

    def scores(self, similarities: np.ndarray) -> np.ndarray:
        """Equation 2 (Bieri et al., 2025) of `similarities` (n, positives + negatives), at temperature 1."""
        strengths = np.exp(similarities)
        positive = (np.arange(strengths.shape[1]) < len(self.positive)).astype(strengths.dtype)
        return (strengths @ positive) / (strengths @ np.ones_like(positive))

    def levels_on(self, cloud: Cloud, asked: Sequence[int] | None) -> list[int]:
        own = self.levels if cloud.manifest.method == "fast" else ()
        return cloud.levels(asked or next((it for it in own if set(it) <= set(cloud.manifest.levels)), None))

    def tags(self) -> dict[str, str]:
        prompts = {"POSITIVE": self.positive, "NEGATIVE": self.negative}
        tags = {name: json.dumps(list(texts), ensure_ascii=False) for name, texts in prompts.items()}
        notes = {"LANGUAGE": self.language, "EVIDENCE": self.evidence, "CAVEAT": self.caveat}
        return tags | {name: text for name, text in notes.items() if text}


def _own(positive: Sequence[str], negative: Sequence[str], language: str) -> Query:
    if not positive:
        raise OpenCityError("--positive", "no prompt was given", "Type what to look for, or choose a preset.")
    for text in positive:
        if negation := find_negation(text, language):
            if negation.reverses and len(positive) == 1 and not negative:
                return _opposite(text, negation, language)
            raise negation_error(text, negation, _rewording(negation))
    positive = Phrases.of(positive, language).texts
    negative = Phrases.of(negative, language).texts
    if not negative:
        return Query(", ".join(positive), positive, _background(positive, language))
    check_different("--negative", positive, negative, language)
    return Query(f"{', '.join(positive)} (not {', '.join(negative)})", positive, negative, compares=True)


def _opposite(text: str, negation: Negation, language: str) -> Query:
    """With the two sides exchanged, equation 2 gives one minus the score of the thing itself."""
    absent = Phrases.of(negation.after, language).texts
    reading = (
        f"“{text}” is mapped as the opposite of “{negation.after}”. "
        f"If it is no negation, put the word in square brackets: [{negation.words}]."
    )
    return Query(text, _background(absent, language), absent, legend=(negation.after, text), reading=reading)


def _rewording(negation: Negation) -> str:
    if negation.before and negation.after:
        return (
            f"Give “{negation.before}” as --positive, and “{negation.before} {negation.after}” as --negative."
        )
    return (
        "Give what should be there as --positive and what should not as --negative, "
        "such as “street” and “street with trees”."
    )


def _background(positive: Sequence[str], language: str) -> list[str]:
    words = defaults("score")["background"]
    others = [word for word in words if not any(is_same_phrase(word, it, language) for it in positive)]
    return others or ["anything else"]


def _preset(name: str) -> Query:
    presets = defaults("presets")
    key = "-".join(name.lower().replace("_", " ").split())
    if key not in presets:
        raise OpenCityError("--preset", f"{name!r} is unknown", f"Choose among {', '.join(presets)}.")
    preset = presets[key]
    implied = {"negative": _background(preset["positive"], ENGLISH), "compares": "subject" in preset}
    return Query(**implied | preset)
