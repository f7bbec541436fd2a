"""What is compared: all land cover, one cover, or any thing that a phrase names.

A subject has several kinds of change. Each has a *lead* on each date, the log odds that a cell is what the
change leads to, so a change is a lead that was low and is high.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logsumexp, softmax

from opencity.analysis.change.flight import Cells, Flight
from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.reporting import Reporter
from opencity.scoring.contest import FINDING, Contest
from opencity.scoring.covers import CoverScores, land_covers
from opencity.scoring.evidence import Evidence
from opencity.scoring.heights import has_heights
from opencity.scoring.language import ENGLISH
from opencity.scoring.outlines import heights as above_outline
from opencity.scoring.phrases import Phrases
from opencity.scoring.question import Question
from opencity.scoring.vocabulary import vocabulary

APPEARED = "appeared"
DISAPPEARED = "disappeared"
BUILDING = "building"
TREE = "tree"
COVERS = [cover.name for cover in land_covers()]
STOREY_METRES = 2.5
"""A roof that has risen or sunk by so much has changed, however it looks."""
_CLEAR = 3.0
_GAIN = 1.5
"""This turns differences of scores into log odds."""
_GROUPS = [BUILDING], ["sealed"], [TREE], ["low vegetation", "bare ground"], ["water"]
"""A field is green in one season and bare in the next, so there is no change within a group."""
_WHOLE_COVERS = {BUILDING: BUILDING, TREE: TREE, "water": "water", "paved surface": "sealed"}
"""These things of the vocabulary are covers, whose many phrases outline them better than `find` does."""


class Subject(ABC):
    """The scores that each cloud gets, and the kinds of change that they show."""

    title: str
    flights: list[Flight]
    standing: list[str]
    """These covers stand up in the heights of all the clouds. With none, heights do not count."""

    @abstractmethod
    def leads(self, cells: Cells) -> np.ndarray:
        """Return (kinds, rows, columns)."""

    def compared(self, before: Cells, after: Cells, rise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the leads of both dates, where the surface has risen by `rise` metres."""
        return self.leads(before), self.leads(after)

    def tallness(self, cells: Cells) -> np.ndarray:
        """Return how surely each cell holds something whose coming or going would show in the heights."""
        return np.zeros(cells.seen.shape, np.float32)

    def sureness(self, cells: Cells) -> np.ndarray:
        """Return log odds of the thing, whose highest in a patch its confidence cannot exceed."""
        return np.full(cells.seen.shape, np.inf, np.float32)

    def hidden(self, cells: Cells) -> np.ndarray:
        """Return how surely each cell lies under a crown, which may hide the thing."""
        return np.zeros(cells.seen.shape, np.float32)

    def names(self, kind: int, before: np.ndarray, after: np.ndarray) -> dict[str, list[str]]:
        """Return the text columns of patches of one kind, from their mean scores (k, patches)."""
        return {"change": [(APPEARED, DISAPPEARED)[kind]] * before.shape[1]}


class Thing(Subject):
    """What `find` finds for a question."""

    def __init__(self, question: Question, evidences: Sequence[Evidence], standing: list[str]) -> None:
        self.title = question.title
        self.standing = standing
        self.flights = [Flight(it.cloud, it.at_points(), 2, bool(standing)) for it in evidences]

    def leads(self, cells: Cells) -> np.ndarray:
        lead = _GAIN * np.nan_to_num(above_outline(np.where(cells.seen, cells.scores[1], np.nan), 1))
        return np.array([lead, -lead])

    def sureness(self, cells: Cells) -> np.ndarray:
        return (cells.scores[0] - FINDING.even) / FINDING.spread


class LandCover(Subject):
    """The six covers. Its kinds are the coming of each group of covers, and then a roof's sinking."""

    title = "land cover"

    def __init__(self, clouds: Sequence[StoredCloud], use_heights: bool, reporter: Reporter) -> None:
        scorers = _cover_scores(clouds, reporter)
        self.standing = _standing(scorers) if use_heights else []
        self.flights = [self._flight(*pair) for pair in zip(clouds, scorers, strict=True)]

    def leads(self, cells: Cells) -> np.ndarray:
        return np.array([*(cover_lead(cells, group) for group in _GROUPS), -cover_lead(cells, [BUILDING])])

    def compared(self, before: Cells, after: Cells, rise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        earlier, later = super().compared(before, after, rise)
        later[-1] = earlier[-1]  # What has replaced a building is a change of its own kind.
        return self._with_storeys(earlier, later, rise)

    def tallness(self, cells: Cells) -> np.ndarray:
        return softmax(_GAIN * cells.scores, axis=0)[np.isin(COVERS, self.standing)].sum(axis=0)

    def names(self, kind: int, before: np.ndarray, after: np.ndarray) -> dict[str, list[str]]:
        group = _GROUPS[kind % len(_GROUPS)]
        later = _likeliest(after, np.isin(COVERS, group))
        may_stay = BUILDING in group and BUILDING in self.standing
        earlier = later if kind == len(_GROUPS) else _likeliest(before, ~np.isin(COVERS, group) | may_stay)
        staying = "building lowered" if kind else "building raised"
        changes = [staying if a == b else f"{a} to {b}" for a, b in zip(earlier, later, strict=True)]
        return {"change": changes, "before": earlier, "after": later}

    def _with_storeys(
        self, earlier: np.ndarray, later: np.ndarray, rise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Let a risen roof count as the first kind, and a sunken one as the last."""
        if BUILDING in self.standing:
            stays = (earlier[0] > 0) & (later[0] > 0)
            for kind, moved in (0, rise > STOREY_METRES), (-1, rise < -STOREY_METRES):
                earlier[kind][stays & moved] = -_CLEAR
                later[kind][stays & moved] = _CLEAR
        return earlier, later

    def _flight(self, cloud: StoredCloud, scorer: CoverScores) -> Flight:
        """Cues of height that only one date has would make the two differ where the town does not."""
        if not self.standing:
            scorer.standing = []

        def scores(chunk: Chunk) -> np.ndarray:
            return scorer(chunk.similarities(scorer.vectors), chunk)

        return Flight(cloud, scores, len(COVERS), bool(self.standing))


class OneCover(LandCover):
    """The coming and going of one cover."""

    def __init__(
        self, cover: str, title: str, clouds: Sequence[StoredCloud], use_heights: bool, reporter: Reporter
    ) -> None:
        super().__init__(clouds, use_heights, reporter)
        self.cover = cover
        self.title = title

    def leads(self, cells: Cells) -> np.ndarray:
        lead = cover_lead(cells, [self.cover])
        return np.array([lead, -lead])

    def compared(self, before: Cells, after: Cells, rise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        leads = Subject.compared(self, before, after, rise)
        return self._with_storeys(*leads, rise) if self.cover == BUILDING else leads

    def tallness(self, cells: Cells) -> np.ndarray:
        return np.full(cells.seen.shape, self.cover in self.standing, np.float32)

    def hidden(self, cells: Cells) -> np.ndarray:
        return expit(cover_lead(cells, [TREE])) * (self.cover != TREE)

    names = Subject.names


def subject_of(
    clouds: Sequence[StoredCloud], question: Question | None, use_heights: bool, reporter: Reporter
) -> Subject:
    """Return what is to be compared for `question`, which is land cover if there is none."""
    if question is None:
        return LandCover(clouds, use_heights, reporter)
    if cover := _named_cover(clouds[-1], question, reporter):
        return OneCover(cover, question.title, clouds, use_heights, reporter)
    use_heights = use_heights and all(map(has_heights, clouds))
    standing = _standing(_cover_scores(clouds, reporter)) if use_heights else []
    return Thing(question, [Evidence(cloud, question, reporter) for cloud in clouds], standing)


def cover_lead(cells: Cells, names: Sequence[str]) -> np.ndarray:
    """Return the log odds that each cell is one of the covers in `names`."""
    odds = _GAIN * cells.scores
    named = np.isin(COVERS, names)
    return logsumexp(odds[named], axis=0) - logsumexp(odds[~named], axis=0)


def _cover_scores(clouds: Sequence[StoredCloud], reporter: Reporter) -> list[CoverScores]:
    return [CoverScores(cloud, land_covers(), cloud.levels(None), reporter) for cloud in clouds]


def _standing(scorers: Sequence[CoverScores]) -> list[str]:
    return [name for name in COVERS if all(name in scorer.standing for scorer in scorers)]


def _likeliest(scores: np.ndarray, allowed: np.ndarray) -> list[str]:
    return [COVERS[best] for best in np.where(allowed[:, None], scores, -np.inf).argmax(axis=0)]


def _named_cover(cloud: StoredCloud, question: Question, reporter: Reporter) -> str | None:
    """Return the cover that the question means, as “roofs” and “Gebäude” mean building."""
    if question.negative or question.conditions or question.examples or question.vocabulary:
        return None

    def lead(texts: Sequence[str], language: str) -> np.ndarray:
        return Contest.of(
            cloud, Phrases.of(texts, language), Phrases.of([], language), vocabulary(), reporter
        ).lead

    asked = lead(question.positive, question.language)
    same = (cover for word, cover in _WHOLE_COVERS.items() if np.array_equal(asked, lead([word], ENGLISH)))
    return next(same, None)
