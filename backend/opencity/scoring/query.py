"""From phrases to scores at a cloud's points, by the paper's equation 2. Every command scores this way."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.errors import OpenCityError
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans
from opencity.scoring.kinds import THINGS, Presence, Vocabulary
from opencity.scoring.language import ENGLISH, Negation, choose_language, find_negation
from opencity.scoring.phrases import (
    Phrases,
    Prompts,
    check_different,
    is_same_phrase,
    negation_error,
    prompt_list,
    prompt_vectors,
)

AUTO = "auto"
ALL = "all"


@dataclass(frozen=True)
class Query:
    title: str
    positive: Sequence[str]
    negative: Sequence[str]
    levels: Sequence[int] = ()
    """A preset's own levels hold on clouds of the default method."""
    evidence: str = ""
    caveat: str = ""
    legend: Sequence[str] = ()
    """These are words for the lowest and the highest score."""
    language: str = ENGLISH
    reading: str = ""
    """This is a sentence for the user, where the phrase is not put to the model as it was typed."""
    compares: bool = False
    """It says whether the phrases may be kinds of one thing."""
    subject: str | None = None
    """A preset may name that thing."""
    sharp: bool = False
    """A preset for a thing with crisp outlines has its raster sharpened along the image's edges."""
    among: str = AUTO
    """It says what the user asks to rank: one of the things in `vocabulary.json`, `ALL` or `AUTO`."""
    paper: Mapping[str, Any] | None = None
    """Where a preset's phrases are not the paper's, this has the paper's phrases and its evidence."""
    no_skill: str = ""
    """This is a warning that the preset did little or no better than chance where it was measured."""

    @staticmethod
    def of(
        positive: Prompts = None,
        negative: Prompts = None,
        preset: str | None = None,
        language: str | None = None,
        among: str = AUTO,
    ) -> "Query":
        """Read the user's own phrases or a preset. With no negatives, a neutral background stands in."""
        language = choose_language(language)
        if preset is None:
            query = _own(prompt_list(positive), prompt_list(negative), language)
            return replace(query, language=language, among=among)
        if positive or negative:
            raise OpenCityError("--preset", "phrases were given too", "Give a preset or phrases, not both.")
        return replace(_preset(preset), among=among)

    def vectors(self, cloud: StoredCloud, levels: Sequence[int], reporter: Reporter) -> np.ndarray:
        """Return the embeddings (positives + negatives, dimensions)."""
        return prompt_vectors(cloud, [*self.positive, *self.negative], levels, reporter, self.language)

    def scores(self, similarities: np.ndarray) -> np.ndarray:
        """Return equation 2 (Bieri et al., 2025), at temperature 1.

        `similarities` has a column for each positive, and then either one for each negative or one for all.
        """
        strengths = np.exp(similarities)
        positives = len(self.positive)
        is_positive = (np.arange(strengths.shape[1]) < positives).astype(strengths.dtype)
        counts = np.ones_like(is_positive)
        counts[positives:] = len(self.negative) / (len(counts) - positives)
        return (strengths @ is_positive) / (strengths @ counts)

    def put_to(self, cloud: StoredCloud) -> "Query":
        """Return the query as it is asked of `cloud`. The paper's method keeps the paper's phrases."""
        if not cloud.manifest.properties.has_own_presets:
            return replace(self, levels=(), no_skill="", paper=None, **self.paper or {})
        if not self.paper:
            return self
        evidence = f"{self.evidence} {self.paper['evidence']}"
        return replace(self, evidence=evidence, caveat=self.caveat or self.no_skill, paper=None)

    def tags(self) -> dict[str, str]:
        prompts = {"POSITIVE": self.positive, "NEGATIVE": self.negative}
        tags = {name: json.dumps(list(texts), ensure_ascii=False) for name, texts in prompts.items()}
        notes = {"LANGUAGE": self.language, "EVIDENCE": self.evidence, "CAVEAT": self.caveat}
        return tags | {name: text for name, text in notes.items() if text}


def _own(positive: Sequence[str], negative: Sequence[str], language: str) -> Query:
    if not positive:
        raise OpenCityError("--positive", "no phrase was given", "Type what to look for, or choose a preset.")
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
    words = packaged("vocabulary")["background"]
    others = [word for word in words if not any(is_same_phrase(word, it, language) for it in positive)]
    return others or ["anything else"]


def _preset(name: str) -> Query:
    presets = packaged("presets")
    key = "-".join(name.lower().replace("_", " ").split())
    if key not in presets:
        raise OpenCityError("--preset", f"{name!r} is unknown", f"Choose among {', '.join(presets)}.")
    preset = presets[key]
    implied = {"negative": _background(preset["positive"], ENGLISH), "compares": "subject" in preset}
    return Query(**implied | preset)


@dataclass(frozen=True)
class Scorer:
    query: Query
    levels: Sequence[int]
    among: str
    """This is the thing that is ranked, or `ALL`."""
    vectors: np.ndarray
    """Its shape is (k, dimensions)."""
    scores: Callable[[np.ndarray], np.ndarray]
    """It leads from similarities (n, k) to scores (n,), which are NaN for places that are left out."""

    @staticmethod
    def of(query: Query, cloud: StoredCloud, asked: Sequence[int] | None, reporter: Reporter) -> "Scorer":
        """Embed the query's phrases, and tell the user how they are read."""
        query = query.put_to(cloud)
        levels = cloud.levels(asked or query.levels or None)
        for warning in filter(None, (query.caveat, query.reading)):
            reporter.warn(warning)
        vectors = query.vectors(cloud, levels, reporter)
        plain = Scorer(query, levels, ALL, *_with_one_background(query, cloud, vectors))
        if not _may_compare_kinds(query, cloud, levels):
            return plain
        vocabulary = Vocabulary.of(cloud, query.language, reporter)
        thing = query.among if query.among != AUTO else query.subject or vocabulary.common_thing(vectors)
        if thing is None:
            return plain
        presence = Presence.of(thing, vectors, vocabulary, are_kinds=not query.subject)
        scores = _scores_among(presence, query, cloud, levels)
        reporter.info(f"Only {THINGS[thing]['title'].lower()} are ranked. Other places are left out.")
        return Scorer(query, levels, thing, presence.vectors, scores)

    def __call__(self, chunk: Chunk) -> np.ndarray:
        """Return the scores of a chunk's points."""
        return self.scores(chunk.similarities(self.vectors, self.levels))

    def by_cell(self, cloud: StoredCloud, cell_size: float, surfaces: str) -> CellMeans:
        """Return the scores' means. The paper's method is left as it was published."""
        if self.query.sharp and surfaces == "top" and cloud.manifest.properties.pooled_levels:
            from opencity.scoring.edges import RANKING_GAIN, SharpMeans

            return SharpMeans(cloud, self, 1, cell_size, RANKING_GAIN)
        return CellMeans(cloud, self, 1, cell_size, surfaces)

    def tags(self) -> dict[str, str]:
        """Return what a result records of how it was scored."""
        own = {"TITLE": self.query.title, "LEVELS": str(self.levels), "AMONG": self.among}
        return own | self.query.tags()


def _with_one_background(
    query: Query, cloud: StoredCloud, vectors: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """Return `vectors` with the background words as their mean, and what gives scores from them.

    That spares most of the arithmetic. Similarities are so small that `exp` is all but straight between
    them. The paper's method stays exact.
    """
    if query.compares or cloud.manifest.combine != "mean":
        return vectors, query.scores
    positives, negatives = np.split(vectors, [len(query.positive)])
    if list(query.negative) == _background(query.positive, query.language):
        return np.vstack([positives, negatives.mean(axis=0)]), query.scores
    if list(query.positive) == _background(query.negative, query.language):
        thing = replace(query, positive=query.negative, negative=query.positive)
        return np.vstack([negatives, positives.mean(axis=0)]), lambda found: 1 - thing.scores(found)
    return vectors, query.scores


def _may_compare_kinds(query: Query, cloud: StoredCloud, levels: Sequence[int]) -> bool:
    """Whole views show many things at once, and footprints show only buildings, so neither needs it."""
    if query.among != AUTO:
        return query.among != ALL
    return query.compares and bool(cloud.manifest.properties.pooled_levels & set(levels))


def _scores_among(
    presence: Presence, query: Query, cloud: StoredCloud, levels: Sequence[int]
) -> Callable[[np.ndarray], np.ndarray]:
    """Return equation 2, limited so that a doubtful place stays away from both ends of the ranking."""
    full_lead, sample = presence.survey(cloud, levels)
    if not len(sample):
        cause = f"the model finds no {THINGS[presence.thing]['title'].lower()} to compare in this cloud"
        raise OpenCityError(cloud.path, cause, f"To rank every place instead, set --among to {ALL}.")

    def weights(similarities: np.ndarray) -> np.ndarray:
        return presence.weights(presence.leads(similarities), full_lead)

    def plain(similarities: np.ndarray) -> np.ndarray:
        return query.scores(similarities[:, : presence.phrases])

    typical = plain(sample).astype(float)
    mean = np.average(typical, weights=weights(sample))
    deviation = np.sqrt(np.average((typical - mean) ** 2, weights=weights(sample)))

    def scores(similarities: np.ndarray) -> np.ndarray:
        weight = weights(similarities)
        reach = deviation * weight / np.maximum(1 - weight, 1e-6)
        return plain(similarities).clip(mean - reach, mean + reach).astype(np.float32)

    return scores
