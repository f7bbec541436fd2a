"""A phrase competes with the things of a vocabulary, so that one threshold serves every phrase.

The evidence for a phrase is a mean of two leads, each in units of the model's own factor of 100. One is its
lead over the strongest rivals, which says whether the thing is there at all. The other is its lead over the
average rival, which is less noisy and keeps the edges. A general word claims its kinds and does not compete
with them, and no phrase competes with its parents.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from opencity.cloud.embeddings import unit_length
from opencity.cloud.reader import StoredCloud
from opencity.encoders.text import embed_prompts
from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring.language import ENGLISH
from opencity.scoring.phrases import (
    SHARPNESS,
    Phrases,
    caption,
    embed_groups,
    is_same_phrase,
    spoken_language,
    word_count,
)
from opencity.scoring.vocabulary import Thing, vocabulary

_CAPTION = "aerial view of {}"
_GENERAL_BONUS = 0.35
"""A thing with many kinds is likelier to be there.

It gains this much for each factor of e in their number.
"""
_NEAR = 0.58
"""From this cosine, once all words are centred, a thing is too like the phrase to compete with it."""
_QUALITY_NEAR = 0.5
_ALMOST_SAME = 0.75
"""From this cosine a phrase claims a quality, or "blue metal roof" would lose the plain middle of one."""
_CONTRAST_GAIN = 1.7
_CONTRAST_LEAD = 0.6
"""A smaller lead over a contrast is noise, of which a wide roof has some somewhere."""
_RIVAL_MARGIN = 2.5
_PARENT_MARGIN = 1.0
_TOP_PARENT_MARGIN = 3.0
"""A word as general as "roof" fits each of its kinds about as well as the kind's own."""
_CONTRAST_MARGIN = 0.2
_ANCHORS = 24


@dataclass(frozen=True)
class Scale:
    """How evidence is weighed, and how often it is then right."""

    strictness: float
    """This is the weight of the lead over the strongest rivals."""
    even: float
    """At this evidence the thing is there as often as not."""
    spread: float
    """The odds grow by a factor of e with each so much evidence."""
    steadying: float
    """This share of the evidence comes from larger regions, as few views leave the smallest ones noisy."""

    def confidence(self, evidence: np.ndarray) -> np.ndarray:
        """Return how often the thing is there, where this is the highest evidence."""
        return expit((evidence - self.even) / self.spread)

    def evidence_at(self, log_odds: Any) -> Any:
        """Return the evidence at which the thing has these odds."""
        return self.even + self.spread * log_odds


FINDING = Scale(0.6, 4.5, 1.2, 0.5)
ASKING = Scale(0.1, 2.8, 1.7, 0)
"""A feature needs less evidence than a find does: it is one guess, and a city is millions."""


@dataclass(frozen=True)
class Contest:
    """The vectors that a place is compared with, and how their similarities become evidence."""

    vectors: np.ndarray
    """It holds (k, dimensions): the claimed words, then the rivals, the parents and the contrasts."""
    claimed: int
    rivals: int
    parents: int
    margins: np.ndarray
    """An outline ends where a parent or a contrast leads the phrase by its margin. Rivals share one."""
    lead: np.ndarray
    """A dot product with this (dimensions,) is the lead over the average rival."""

    @staticmethod
    def of(
        cloud: StoredCloud, wanted: Phrases, unwanted: Phrases, things: Sequence[Thing], reporter: Reporter
    ) -> "Contest":
        """Set the `wanted` phrases against `things`. A find must also look more like them than `unwanted`."""
        owners = [thing for thing in things for _ in thing.words]
        words = [word for thing in things for word in thing.words]
        known = word_vectors(cloud, words, reporter)
        typed = aerial_vectors(cloud, [*wanted.texts, *unwanted.texts], wanted.language, reporter)
        centre = known.mean(axis=0)
        cosines = unit_length(typed - centre) @ unit_length(known - centre).T
        roles = [
            _roles(text, wanted.language, owners, words, own)
            for text, own in zip(wanted.texts, cosines, strict=False)
        ]
        names, claimed, allies, parents, contrasts = np.any(roles, axis=0)
        unnamed = typed[[row for row, role in enumerate(roles) if not role[0].any()]]
        rivals = known[~(claimed | allies)]
        if not len(rivals):
            raise OpenCityError(
                "--positive", "the phrases take in everything", "Look for fewer things at once."
            )
        own = np.vstack([known[claimed], unnamed])
        lead = np.vstack([known[names], unnamed]).mean(axis=0) - rivals.mean(axis=0)
        against = np.vstack([known[contrasts & ~claimed], typed[len(roles) :]])
        wider = np.flatnonzero(parents & ~claimed)
        margins = [
            *(_PARENT_MARGIN if len(owners[row].path) > 1 else _TOP_PARENT_MARGIN for row in wider),
            *[_CONTRAST_MARGIN] * len(against),
        ]
        vectors = SHARPNESS * np.vstack([own, rivals, known[wider], against])
        return Contest(
            vectors, len(own), len(rivals), len(wider), np.array(margins, np.float32), SHARPNESS * lead
        )

    def without_contrasts(self) -> "Contest":
        """Return the contest for the thing whatever its quality."""
        others = self.rivals + self.parents
        return replace(
            self, vectors=self.vectors[: self.claimed + others], margins=self.margins[: self.parents]
        )

    @property
    def bonus(self) -> float:
        """The part of a find's evidence that comes from the number of kinds."""
        return _GENERAL_BONUS * float(np.log(self.claimed))

    def evidence(self, similarities: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        """Return the evidence (n,) from dot products (n, k + 1) with `vectors` and then with `lead`.

        With it comes the leeway (n,), which is below 0 where a place is clearly more like something else. So
        a crossing's outline does not run down the whole road. `similarities` is overwritten.
        """
        ends = self.claimed, self.claimed + self.rivals, self.claimed + self.rivals + self.parents
        own = similarities[:, : ends[0]]
        rivals = similarities[:, ends[0] : ends[1]]
        best = own.max(axis=1)
        best_rival = rivals.max(axis=1)
        strict = _log_mean_exp(own, best) - _log_mean_exp(rivals, best_rival) + 2 * self.bonus
        evidence = scale.strictness * strict + (1 - scale.strictness) * similarities[:, -1]
        quality = best - similarities[:, ends[2] : -1].max(axis=1, initial=-np.inf)
        others = (similarities[:, ends[1] : -1] - self.margins).max(axis=1, initial=-np.inf)
        leeway = best - np.maximum(best_rival - _RIVAL_MARGIN, others)
        return np.minimum(evidence, scale.evidence_at(_CONTRAST_GAIN * (quality - _CONTRAST_LEAD))), leeway


def word_vectors(cloud: StoredCloud, words: Sequence[str], reporter: Reporter) -> np.ndarray:
    """Return the vectors (words, dimensions) of a vocabulary, which the cloud keeps for the next phrase."""
    captions = tuple(_CAPTION.format(word) for word in words)
    return cloud.memory.recent(captions, lambda: embed_prompts(cloud.manifest.model, captions, reporter))


def aerial_vectors(cloud: StoredCloud, texts: Sequence[str], language: str, reporter: Reporter) -> np.ndarray:
    """Return the vectors (texts, dimensions) of things as they are seen from the air.

    An English caption would make the model read a foreign word as English. So that word gets its own
    language's caption, and is then moved by the difference that the two captions make to some English words.
    """
    model = cloud.manifest.model
    if spoken_language(cloud, language, reporter) == ENGLISH:
        return embed_prompts(model, [_CAPTION.format(caption(text, ENGLISH)) for text in texts], reporter)
    things = vocabulary()
    anchors = [thing.words[0] for thing in things[:: len(things) // _ANCHORS]]
    groups = (
        [caption(text, language) for text in texts],
        [caption(word, language) for word in anchors],
        [_CAPTION.format(word) for word in anchors],
    )
    own, plain, aerial = embed_groups(cloud, groups, reporter)
    return unit_length(own + aerial.mean(axis=0) - plain.mean(axis=0))


def vocabulary_captions() -> list[str]:
    """Return the texts that every contest needs, to embed them ahead of the first."""
    return [_CAPTION.format(word) for thing in vocabulary() for word in thing.words]


def _roles(
    text: str, language: str, owners: Sequence[Thing], words: Sequence[str], cosines: np.ndarray
) -> np.ndarray:
    """Return (5, words): the phrase's names, those it claims and spares, its parents and its contrasts."""

    def where(test: Callable[[Thing], bool]) -> np.ndarray:
        return np.array([test(thing) for thing in owners])

    nearest = owners[int(cosines.argmax())]
    is_general = any(thing != nearest and thing.is_within(nearest) for thing in owners)
    has_quality = word_count(text, language) > 1
    same = next(
        (it for it, word in zip(owners, words, strict=True) if is_same_phrase(text, word, language)), None
    )
    if same is None and language != ENGLISH and not has_quality and is_general and cosines.max() >= _NEAR:
        same = nearest
    nothing = np.zeros(len(words), bool)
    if same is not None:
        allies = where(lambda it: same.is_within(it) or _overlaps(it, same, owners))
        return np.array(
            [
                where(lambda it: it == same),
                where(lambda it: it.is_within(same)),
                allies,
                where(same.is_within),
                where(lambda it: _excludes(it, same)),
            ]
        )
    least = _QUALITY_NEAR if has_quality else _NEAR
    near = {thing for thing, cosine in zip(owners, cosines, strict=True) if cosine >= least}
    allies = where(
        lambda it: any(it.is_within(own) or own.is_within(it) or _overlaps(it, own, owners) for own in near)
    )
    parents = where(lambda it: bool(near) and all(own != it and own.is_within(it) for own in near))
    if not (near and has_quality):
        return np.array([nothing, nothing, allies, parents, nothing])
    # "Old building" has to beat "building", and "blue metal roof" the other colours.
    contrasts = where(
        lambda it: it == nearest if is_general and not nearest.group else _excludes(it, nearest)
    )
    if nearest.group:
        contrasts &= cosines < least
    claimed = where(lambda it: it == nearest and bool(it.group) and cosines.max() >= _ALMOST_SAME)
    return np.array([nothing, claimed, allies, parents, contrasts])


def _excludes(thing: Thing, other: Thing) -> bool:
    """Return whether the two are different kinds in one group."""
    return (
        thing != other
        and thing.group is not None
        and (thing.path[:-1], thing.group) == (other.path[:-1], other.group)
    )


def _overlaps(thing: Thing, other: Thing, things: Sequence[Thing]) -> bool:
    """Return whether the two may be one object, as a blue roof and a warehouse may."""
    shared = next(
        (place for place, (a, b) in enumerate(zip(thing.path, other.path, strict=False)) if a != b), 0
    )
    if not shared:
        return False
    branches = thing.path[: shared + 1], other.path[: shared + 1]
    groups = {it.group for it in things if it.path in branches}
    return len(groups) == 2 and None not in groups


def _log_mean_exp(values: np.ndarray, highest: np.ndarray) -> np.ndarray:
    """It works in place, since most of a search's time goes here."""
    values -= highest[:, None]
    return highest + np.log(np.exp(values, out=values).sum(axis=1) / values.shape[1])
