"""Comparing two kinds of one thing, such as flat and pitched roofs, among places that show that thing.

Equation 2 alone ranks every place, and nothing looks flatter than a road.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from opencity.cloud.embeddings import unit_length
from opencity.cloud.reader import StoredCloud
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.phrases import caption, embed_groups, model_language

THINGS = packaged("vocabulary")["things"]

_LEAST_COSINE = 0.3
"""A phrase this close to one of a thing's words, once all words are centred, names a kind of it."""
_NO_LEAD = -0.05
_LEAST_FULL_LEAD = 0.02
_MOST_FULL_LEAD = 0.08
_FULL_PERCENTILE = 99
_SURE = 0.8
"""On the scale from `_NO_LEAD` (0) to the lead of a scene's clearest places (1)."""
_POINTS_READ = 1_000_000


@dataclass(frozen=True)
class Vocabulary:
    """The embeddings (words, dimensions) of the words for each thing, and then of some of its kinds."""

    names: dict[str, np.ndarray]

    @staticmethod
    def of(cloud: StoredCloud, language: str, reporter: Reporter) -> "Vocabulary":
        groups = captions(model_language(cloud, language, reporter))
        return Vocabulary(dict(zip(THINGS, embed_groups(cloud, groups, reporter), strict=True)))

    def words(self, thing: str) -> np.ndarray:
        """Return those for the thing itself. Its kinds only help to recognise a phrase."""
        return self.names[thing][: len(THINGS[thing]["words"])]

    def common_thing(self, phrases: np.ndarray) -> str | None:
        """Return the thing that all the embedded `phrases` are kinds of, if there is one."""
        words = np.concatenate(list(self.names.values()))
        things = [thing for thing, own in self.names.items() for _ in own]
        centre = words.mean(axis=0)
        cosines = unit_length(unit_length(phrases) - centre) @ unit_length(words - centre).T
        nearest = {things[word] for word in cosines.argmax(axis=1)}
        return nearest.pop() if len(nearest) == 1 and cosines.max(axis=1).min() >= _LEAST_COSINE else None


@dataclass(frozen=True)
class Presence:
    """Tells where a thing is, by its lead: how much more a place looks like it than like any other thing."""

    thing: str
    vectors: np.ndarray
    """It holds (k, dimensions): the phrases, then the thing, then the other things."""
    phrases: int
    _length: float
    _are_kinds: bool

    @staticmethod
    def of(thing: str, phrases: np.ndarray, vocabulary: Vocabulary, are_kinds: bool) -> "Presence":
        """`are_kinds` says whether the phrases name kinds of the thing, and not its surroundings too."""
        own = vocabulary.words(thing).mean(axis=0)
        rivals = [name for name in THINGS if name != thing and THINGS[name].get("rival", True)]
        others = [vocabulary.words(name).mean(axis=0) for name in rivals]
        vectors = np.vstack([phrases, own, *others])
        return Presence(thing, vectors, len(phrases), float(np.linalg.norm(own)), are_kinds)

    def leads(self, similarities: np.ndarray) -> np.ndarray:
        """Kinds count for the thing too, or a dirt road would be lost to bare ground."""
        own = similarities[:, self.phrases]
        if self._are_kinds:
            scale = self._length / np.linalg.norm(self.vectors[: self.phrases], axis=1)
            own = np.maximum(own, (similarities[:, : self.phrases] * scale).max(axis=1))
        return own - similarities[:, self.phrases + 1 :].max(axis=1)

    def weights(self, leads: np.ndarray, full_lead: float) -> np.ndarray:
        """Return 1 where the thing surely is, less where that is doubtful, and NaN where it is not."""
        least = THINGS[self.thing]["least"]
        sureness = ((leads - _NO_LEAD) / (full_lead - _NO_LEAD) - least) / (_SURE - least)
        return np.where(sureness > 0, sureness.clip(0, 1) ** 2, np.nan)

    def survey(self, cloud: StoredCloud, levels: Sequence[int]) -> tuple[float, np.ndarray]:
        """Return the lead of the scene's clearest places, and the similarities of places that show the thing.

        Leads differ from scene to scene, so no fixed threshold serves. A large cloud is sampled by chunk.
        """
        parts: list[np.ndarray] = []
        points = 0
        for chunk in cloud.shuffled_chunks():
            similarities = chunk.similarities(self.vectors, levels)
            leads = self.leads(similarities)
            shown = np.isfinite(self.weights(leads, _LEAST_FULL_LEAD)).any()
            if shown or points < _POINTS_READ:
                parts.append(similarities[np.isfinite(leads)])
                points += len(parts[-1])
            if shown and points >= _POINTS_READ:
                break
        sample = np.concatenate(parts)
        leads = self.leads(sample)
        clearest = np.percentile(leads, _FULL_PERCENTILE) if len(leads) else 0
        full_lead = float(np.clip(clearest, _LEAST_FULL_LEAD, _MOST_FULL_LEAD))
        return full_lead, sample[np.isfinite(self.weights(leads, full_lead))]


def captions(language: str) -> list[list[str]]:
    """Return each thing's words and kinds, put as the phrases of `language` are."""
    groups = ([*thing["words"], *thing.get("kinds", ())] for thing in THINGS.values())
    return [[caption(word, language) for word in group] for group in groups]
