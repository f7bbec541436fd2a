"""What is compared: all land cover, one cover, or any thing that a phrase names.

A *lead* is the log odds that a cell shows something. Each kind of change has a lead on the date when its
thing should be present, and one on the date when it should be absent.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, logsumexp, softmax

from opencity.analysis.change.edges import darkness
from opencity.analysis.change.flight import Cells, Flight
from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import StoredCloud
from opencity.reporting import Reporter
from opencity.scoring.cells import PointValues
from opencity.scoring.contest import FINDING, Contest
from opencity.scoring.covers import CoverScores, land_covers
from opencity.scoring.evidence import OUTLINE_LEVEL, Evidence
from opencity.scoring.heights import has_heights
from opencity.scoring.language import ENGLISH
from opencity.scoring.phrases import Phrases
from opencity.scoring.question import Question
from opencity.scoring.vocabulary import vocabulary

APPEARED = "appeared"
DISAPPEARED = "disappeared"
BUILDING = "building"
TREE = "tree"
COVERS = [cover.name for cover in land_covers()]
_STOREY_METRES = 2.5
"""A roof that has risen or sunk by so much has changed, however it looks."""
_LOW_METRES = 1.5
"""No roof lies nearer to the ground."""
_CLEAR = 4.0
_GAIN = 1.5
"""This turns differences of scores into log odds."""
_COMPARING = replace(FINDING, strictness=0.5)
"""The weights of a change were fitted to this evidence."""
_EVIDENCE_GAIN = 1.7
_EVEN_EVIDENCE = 4
"""These put the evidence of `find` on the same scale."""
MOST_LEAD = 6
"""A greater lead says no more."""
_DISSENT = 0.38
_SHADOW = 1.5
"""These weigh the difference between the two leads, and the darkness, as doubts of a building."""
_GROUPS = [BUILDING], ["sealed"], [TREE], ["low vegetation", "bare ground"], ["water"]
"""A field is green in one season and bare in the next, so there is no change within a group."""
_WHOLE_COVERS = {BUILDING: BUILDING, TREE: TREE, "water": "water", "paved surface": "sealed"}
"""These things of the vocabulary are covers, whose many phrases and cues of height help `find`."""

Leads = tuple[np.ndarray, np.ndarray]
"""These are a kind's leads (rows, columns) when present and when absent."""


class Subject(ABC):
    """The scores that each cloud gets, and the kinds of change that they show."""

    title: str
    flights: list[Flight]
    standing: list[str]
    """These covers stand up in the heights of all the clouds. With none, heights do not count."""
    least_present = -1.0
    most_absent = 2.0
    """A changed cell's two leads lie within these."""
    usual_m2 = 100.0
    """A smaller patch is more likely to be noise."""
    ignores_colour = True
    """Whether the thing stays itself in another colour, as a roof does."""

    @abstractmethod
    def kinds(self, before: Cells, after: Cells, rise: np.ndarray) -> list[Leads]:
        """Return the leads of each kind of change, where the surface has risen by `rise` metres."""

    @abstractmethod
    def names(self, kind: int, before: np.ndarray, after: np.ndarray) -> dict[str, list[str]]:
        """Return the text columns of patches of one kind, from their mean scores (k, patches)."""

    def tallness(self, cells: Cells) -> np.ndarray:
        """Return how surely each cell holds something whose coming or going would show in the heights."""
        return np.zeros(cells.seen.shape, np.float32)

    def hidden(self, cells: Cells) -> np.ndarray:
        """Return how surely each cell lies under a crown, which may hide the thing."""
        return np.zeros(cells.seen.shape, np.float32)

    def sureness(self, cells: Cells) -> np.ndarray:
        """Return log odds of the thing. A patch's confidence cannot exceed the highest on either date."""
        return np.full(cells.seen.shape, np.inf, np.float32)


class LandCover(Subject):
    """The six covers. Its kinds are the coming of each group of covers, and then a roof's sinking."""

    title = "land cover"
    least_present = 0.5
    most_absent = -0.5

    def __init__(self, scores: Sequence[tuple[StoredCloud, PointValues]], standing: list[str]) -> None:
        self.standing = standing
        self.flights = [Flight(cloud, values, len(COVERS), bool(standing)) for cloud, values in scores]

    def kinds(self, before: Cells, after: Cells, rise: np.ndarray) -> list[Leads]:
        kinds = [(_cover_lead(after, group), _cover_lead(before, group)) for group in _GROUPS]
        if BUILDING in self.standing:
            stays = np.minimum(*kinds[0]) > 0
            nothing = np.zeros_like(rise)
            kinds[0] = _with_storeys((_off_the_ground(kinds[0][0], after), kinds[0][1]), stays, rise)
            kinds.append(_with_storeys((nothing, nothing), stays, -rise))
        return kinds

    def names(self, kind: int, before: np.ndarray, after: np.ndarray) -> dict[str, list[str]]:
        group = _GROUPS[kind % len(_GROUPS)]
        later = _likeliest(after, np.isin(COVERS, group))
        may_stay = BUILDING in group and BUILDING in self.standing
        earlier = later if kind == len(_GROUPS) else _likeliest(before, ~np.isin(COVERS, group) | may_stay)
        staying = "building lowered" if kind else "building raised"
        changes = [staying if a == b else f"{a} to {b}" for a, b in zip(earlier, later, strict=True)]
        return {"change": changes, "before": earlier, "after": later}

    def tallness(self, cells: Cells) -> np.ndarray:
        return softmax(_GAIN * cells.scores, axis=0)[np.isin(COVERS, self.standing)].sum(axis=0)


class Thing(Subject):
    """The coming and going of what `find` finds. A flight's last two scores are its evidence and extent."""

    usual_m2 = 25.0
    ignores_colour = False

    def __init__(self, title: str, flights: list[Flight], standing: list[str]) -> None:
        self.title = title
        self.flights = flights
        self.standing = standing

    def lead(self, cells: Cells) -> np.ndarray:
        """Return the mean of two leads, whose noise differs."""
        return (self._first_lead(cells) + self._second_lead(cells)) / 2

    def presence(self, cells: Cells) -> np.ndarray:
        """Return the lead, less what the heights rule out. Heights alone never prove a thing absent."""
        return self.lead(cells)

    def doubt(self, cells: Cells) -> np.ndarray:
        """Return the log odds that speak against the lead, where no other date can check it."""
        return np.zeros(cells.seen.shape, np.float32)

    def kinds(self, before: Cells, after: Cells, rise: np.ndarray) -> list[Leads]:
        return [(self.presence(after), self.lead(before)), (self.presence(before), self.lead(after))]

    def names(self, kind: int, before: np.ndarray, after: np.ndarray) -> dict[str, list[str]]:
        return {"change": [(APPEARED, DISAPPEARED)[kind]] * before.shape[1]}

    def sureness(self, cells: Cells) -> np.ndarray:
        return (cells.scores[-2] - FINDING.even) / FINDING.spread

    def _first_lead(self, cells: Cells) -> np.ndarray:
        return _EVIDENCE_GAIN * (cells.scores[-2] - _EVEN_EVIDENCE)

    def _second_lead(self, cells: Cells) -> np.ndarray:
        return _GAIN * (cells.scores[-1] - OUTLINE_LEVEL)


class OneCover(Thing):
    """A thing that is one of the covers, whose scores come first."""

    usual_m2 = Subject.usual_m2
    ignores_colour = True
    sureness = Subject.sureness

    def __init__(self, cover: str, title: str, flights: list[Flight], standing: list[str]) -> None:
        super().__init__(title, flights, standing)
        self._cover = cover
        self._has_roofs = cover == BUILDING and BUILDING in standing

    def hidden(self, cells: Cells) -> np.ndarray:
        return expit(_cover_lead(cells, [TREE])) * (self._cover != TREE)

    def presence(self, cells: Cells) -> np.ndarray:
        return _off_the_ground(self.lead(cells), cells) if self._has_roofs else self.lead(cells)

    def doubt(self, cells: Cells) -> np.ndarray:
        """A yard or a shadow beside a house looks like a building to `find`, and less so to the covers."""
        if self._cover != BUILDING:
            return super().doubt(cells)
        first, second = np.clip([self._first_lead(cells), self._second_lead(cells)], -MOST_LEAD, MOST_LEAD)
        return _DISSENT * (first - second) + _SHADOW * darkness(cells)

    def kinds(self, before: Cells, after: Cells, rise: np.ndarray) -> list[Leads]:
        coming, going = super().kinds(before, after, rise)
        stays = (np.minimum(coming[0], going[0]) > 0) & self._has_roofs
        return [_with_storeys(coming, stays, rise), _with_storeys(going, stays, -rise)]

    def tallness(self, cells: Cells) -> np.ndarray:
        return np.full(cells.seen.shape, self._cover in self.standing, np.float32)

    def _second_lead(self, cells: Cells) -> np.ndarray:
        return _cover_lead(cells, [self._cover])


def land_cover(clouds: Sequence[StoredCloud], use_heights: bool, reporter: Reporter) -> LandCover:
    """Return the land cover of `clouds`."""
    scores, standing = _cover_scores(clouds, use_heights, reporter)
    return LandCover(list(zip(clouds, scores, strict=True)), standing)


def thing(question: Question, clouds: Sequence[StoredCloud], use_heights: bool, reporter: Reporter) -> Thing:
    """Return what `question` names in `clouds`."""
    found = [Evidence(cloud, question, reporter, _COMPARING).at_points() for cloud in clouds]
    if cover := _named_cover(clouds[-1], question, reporter):
        scores, standing = _cover_scores(clouds, use_heights, reporter)
        flights = [
            Flight(cloud, _side_by_side(*values), len(COVERS) + 2, bool(standing))
            for cloud, *values in zip(clouds, scores, found, strict=True)
        ]
        return OneCover(cover, question.title, flights, standing)
    use_heights = use_heights and all(map(has_heights, clouds))
    standing = _cover_scores(clouds, use_heights, reporter)[1] if use_heights else []
    flights = [Flight(cloud, values, 2, bool(standing)) for cloud, values in zip(clouds, found, strict=True)]
    return Thing(question.title, flights, standing)


def _cover_scores(
    clouds: Sequence[StoredCloud], use_heights: bool, reporter: Reporter
) -> tuple[list[PointValues], list[str]]:
    """Return each cloud's scores by its smallest regions, and the covers that stand up in all of them.

    Cues of height that only one date has would make the two differ where the town does not.
    """
    scorers = [CoverScores(cloud, land_covers(), cloud.levels(None), reporter) for cloud in clouds]
    standing = [name for name in COVERS if use_heights and all(name in it.standing for it in scorers)]

    def at_points(cloud: StoredCloud, scorer: CoverScores) -> PointValues:
        scorer.standing = standing
        finest = [max(cloud.manifest.properties.pooled_levels)]
        return lambda chunk: scorer(chunk.similarities(scorer.vectors, finest), chunk)

    return list(map(at_points, clouds, scorers)), standing


def _side_by_side(*functions: PointValues) -> PointValues:
    def values(chunk: Chunk) -> np.ndarray:
        return np.column_stack([function(chunk) for function in functions])

    return values


def _cover_lead(cells: Cells, names: Sequence[str]) -> np.ndarray:
    odds = _GAIN * cells.scores[: len(COVERS)]
    named = np.isin(COVERS, names)
    return logsumexp(odds[named], axis=0) - logsumexp(odds[~named], axis=0)


def _off_the_ground(lead: np.ndarray, cells: Cells) -> np.ndarray:
    """Return a building's `lead` with a clear no on the ground, where pavements look like flat roofs."""
    return np.where(cells.surface - cells.ground < _LOW_METRES, lead.clip(max=-_CLEAR), lead)


def _with_storeys(leads: Leads, is_roof: np.ndarray, rise: np.ndarray) -> Leads:
    """Return `leads` with a clear change wherever a roof has risen by a storey."""
    moved = is_roof & (rise > _STOREY_METRES)
    return np.where(moved, leads[0].clip(min=_CLEAR), leads[0]), np.where(moved, -_CLEAR, leads[1])


def _likeliest(scores: np.ndarray, allowed: np.ndarray) -> list[str]:
    return [COVERS[best] for best in np.where(allowed[:, None], scores, -np.inf).argmax(axis=0)]


def _named_cover(cloud: StoredCloud, question: Question, reporter: Reporter) -> str | None:
    """Return the cover that the question means, as “roofs” and “Gebäude” mean building."""
    if question.negative or question.conditions:
        return None

    def lead(texts: Sequence[str], language: str) -> np.ndarray:
        phrases = Phrases.of(texts, language), Phrases.of([], language)
        return Contest.of(cloud, *phrases, vocabulary(), reporter).lead

    asked = lead(question.positive, question.language)
    same = (cover for word, cover in _WHOLE_COVERS.items() if np.array_equal(asked, lead([word], ENGLISH)))
    return next(same, None)
