"""A query made ready for one cloud. `score`, `explain` and `export-points` all score points through it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import Cloud
from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.scoring.kinds import THINGS, Presence, Vocabulary
from opencity.scoring.query import ALL, AUTO, Query
from opencity.scoring.wording import POOLED_LEVELS


@dataclass(frozen=True)
class Scorer:
    query: Query
    levels: Sequence[int]
    among: str
    """The thing that is ranked, or `ALL`."""
    vectors: np.ndarray
    """(k, dimensions)."""
    scores: Callable[[np.ndarray], np.ndarray]
    """From similarities (n, k) to scores (n,), which are NaN for places that are left out."""

    @staticmethod
    def of(query: Query, cloud: Cloud, levels: Sequence[int], reporter: Reporter) -> "Scorer":
        """Embed the query's phrases, and tell the user how they are read."""
        for warning in filter(None, (query.caveat, query.reading)):
            reporter.warn(warning)
        vectors = query.vectors(cloud, levels, reporter)
        plain = Scorer(query, levels, ALL, vectors, query.scores)
        if not _may_compare_kinds(query, cloud, levels):
            return plain
        vocabulary = Vocabulary.of(cloud, query.language, reporter)
        thing = query.among if query.among != AUTO else query.subject or vocabulary.common_thing(vectors)
        if thing is None:
            return plain
        presence = Presence.of(thing, vectors, vocabulary)
        scores = _scores_among(presence, query, cloud, levels)
        reporter.info(f"Only {THINGS[thing]['title'].lower()} are ranked. Other places are left out.")
        return Scorer(query, levels, thing, presence.vectors, scores)

    def __call__(self, chunk: Chunk) -> np.ndarray:
        """Return the scores of a chunk's points."""
        return self.scores(chunk.similarities(self.vectors, self.levels))

    def tags(self) -> dict[str, str]:
        """Return what a result records of how it was scored."""
        own = {"TITLE": self.query.title, "LEVELS": str(self.levels), "AMONG": self.among}
        return own | self.query.tags()


def _may_compare_kinds(query: Query, cloud: Cloud, levels: Sequence[int]) -> bool:
    """Whole views show many things at once, and footprints show only buildings, so neither needs it."""
    if query.among != AUTO:
        return query.among != ALL
    return query.compares and cloud.manifest.method == "fast" and bool(POOLED_LEVELS & set(levels))


def _scores_among(
    presence: Presence, query: Query, cloud: Cloud, levels: Sequence[int]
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
