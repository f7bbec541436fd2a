"""What the chat model is asked: the phrases of the paper's table 8, or the user's own."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.errors import OpenCityError
from opencity.io.html import readable
from opencity.options import packaged
from opencity.scoring.phrases import tidy_prompt
from opencity.scoring.query import Query
from opencity.scoring.rating.answers import read_rating

_GROUNDED = 3, 6, 9
_LEAST_REFERENCES = 10
_PAPERS_ENDING = "return the result without explanation"
_OWN_ENDING = "Answer with the number only."
"""Small models obey this more often than the paper's."""


@dataclass(frozen=True)
class RatingQuestion:
    title: str
    prompt: str
    legend: Sequence[str] = ("rated lower", "rated higher")
    evidence: str = ""
    caveat: str = ""
    subjects: Sequence[str] = ()
    place: int = 0
    """With `subjects` it says which of several ratings in one answer is meant: see `read_rating`."""

    @staticmethod
    def of(question: str | None, preset: str | None, references: Sequence[str] = ()) -> "RatingQuestion":
        """`references` say what 3, 6 and 9 mean. Without them, a preset is the paper's own phrase."""
        own = "" if question is None else tidy_prompt(question)
        if bool(own) == bool(preset):
            cause = "a preset was given too" if own else "none was given"
            raise OpenCityError("--question", cause, "Type a question or choose a preset, one of the two.")
        if preset:
            return _preset(preset, references)
        return RatingQuestion(own, _prompt(f"{own}\nRate it", references, _OWN_ENDING))

    def rating(self, answer: str) -> float:
        return read_rating(answer, self.subjects, self.place)

    def tags(self) -> dict[str, str]:
        tags = {"POSITIVE": json.dumps([" ".join(self.prompt.split())], ensure_ascii=False)}
        return tags | {name: it for name, it in (("EVIDENCE", self.evidence), ("CAVEAT", self.caveat)) if it}


def reference_values(subject: str, truth: np.ndarray, unit: str | None) -> list[str]:
    """Return what ratings of 3, 6 and 9 mean: the upper edges of those of ten equally filled bins of
    `truth`.
    """
    if len(truth) < _LEAST_REFERENCES:
        remedy = f"Give at least {_LEAST_REFERENCES}, or say in your own question what 3, 6 and 9 mean."
        raise OpenCityError(subject, f"it has only {len(truth)} known values", remedy)
    values = [readable(value) for value in np.quantile(truth, np.divide(_GROUNDED, 10)).tolist()]
    if len(set(values)) < len(values):
        cause = f"its values vary too little to tell 3, 6 and 9 apart ({', '.join(values)})"
        raise OpenCityError(subject, cause, "Choose another field, or name its codes for unknown.")
    return [f"{value} {unit or ''}".strip() for value in values]


def _prompt(request: str, references: Sequence[str], ending: str) -> str:
    meanings = [f"{rating} meaning around {it}" for rating, it in zip(_GROUNDED, references, strict=False)]
    scale = f"{request} from 0 to 10{':' if meanings else '.'}"
    return "\n".join([scale, *meanings, ending])


def _preset(name: str, references: Sequence[str]) -> RatingQuestion:
    """Return its title, legend and caveat are those of the preset that `score` has under the same name."""
    settings = packaged("rate")
    presets = settings["presets"]
    if name not in presets:
        raise OpenCityError("--preset", f"{name!r} is unknown", f"Choose among {', '.join(presets)}.")
    own = presets[name]
    words = Query.of(preset=name)
    if references:
        prompt = _prompt(f"{own['question']} on a scale", references, _PAPERS_ENDING)
        return RatingQuestion(words.title, prompt, words.legend, own["evidence"], words.caveat)
    subjects = [it["subject"] for it in presets.values() if "subject" in it and it["paper"] == own["paper"]]
    foreign = (
        f"The question names {own['made_for']}, as no known values were given." if "made_for" in own else ""
    )
    return RatingQuestion(
        words.title,
        settings["paper"][own["paper"]],
        words.legend,
        own["evidence"],
        words.caveat or foreign,
        subjects,
        subjects.index(own["subject"]) if subjects else 0,
    )
