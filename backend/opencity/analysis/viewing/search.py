"""`find` for a screen, question after question, with the work of each kept for the next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely
from rasterio.windows import Window

from opencity.analysis.finds import Finds
from opencity.analysis.viewing.screen import Screen
from opencity.analysis.viewing.wide import Cells, cells_in_view, foreseen, growing, overview_note
from opencity.cloud.overview import CELL_METRES, Overview
from opencity.cloud.reader import StoredCloud
from opencity.geometry import Box
from opencity.io.burning import burn
from opencity.options.table.finding import MIN_AREA
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans
from opencity.scoring.evidence import Evidence, examples_at
from opencity.scoring.objects import Outliner, evidence_by_cell
from opencity.scoring.question import Example, Question
from opencity.scoring.sketch import in_percents, sketch

LEAST_CONFIDENCE = 0.05
"""Candidates below the threshold are mapped down to this."""
_SLOW_M2 = 600_000


@dataclass(frozen=True)
class FindsMap:
    """The finds in view, and the candidates below the threshold."""

    percents: np.ndarray
    """It holds each pixel's confidence, or 0."""
    seen: np.ndarray
    confidence: np.ndarray
    """It holds each candidate's, as `areas` holds its square metres."""
    areas: np.ndarray
    doubt: str = ""
    """It says why this is not what `find` writes, unless it is."""
    is_last: bool = True

    def totals(self, threshold: float) -> tuple[int, float]:
        """Return the number and the area of the candidates that reach `threshold`."""
        found = self.confidence >= threshold
        return int(found.sum()), round(float(self.areas[found].sum()), 1)

    def summary(self, question: Question) -> str:
        count, area = self.totals(question.threshold)
        about = "about " * bool(self.doubt)
        found = f"{about}{count:,} in view, {area:,.0f} m²" if count else "none found in view"
        return f"“{question.title}”: {found}. {self.doubt}".strip()


@dataclass(frozen=True)
class _Shown:
    """The cells of a view, and the overview for the same examples."""

    box: Box
    cells: list[Cells]
    coarse: CellMeans


class Search:
    """One open cloud. It keeps the last phrase's values, and what each example looks like."""

    def __init__(self, cloud: StoredCloud) -> None:
        self._cloud = cloud
        self._plain: Evidence | None = None
        self._examples: dict[tuple[bytes, bool], Example | None] = {}
        self._last: tuple[object, Answer] | None = None

    def answer(
        self, question: Question, shapes: np.ndarray, verdicts: Sequence[bool], reporter: Reporter
    ) -> "Answer":
        """Put `question` with more examples at `shapes`, of which each is the thing or is not."""
        phrase = replace(question, threshold=LEAST_CONFIDENCE)
        if not self._plain or self._plain.question != phrase:
            self._plain = Evidence(self._cloud, phrase, reporter)
        order = np.argsort(np.logical_not(verdicts), kind="stable")  # As `find` takes its two layers.
        keys = [(shapes[row].wkb, verdicts[row]) for row in order]
        self._learn(keys)
        seen = np.array([self._examples[key] is not None for key in keys], bool)
        warn_of_unseen(seen, reporter)
        if not self._last or self._last[0] != keys or self._last[1].phrase is not self._plain:
            examples = list(filter(None, map(self._examples.get, keys)))
            earlier = self._last[1].shown if self._last and self._last[1].phrase is self._plain else None
            taught = self._plain.taught(examples, shapes[order[seen]])
            self._last = keys, Answer(taught, self._plain, earlier)
        self._last[1].set_threshold(question.threshold)
        return self._last[1]

    def _learn(self, keys: Sequence[tuple[bytes, bool]]) -> None:
        self._examples = {key: self._examples[key] for key in keys if key in self._examples}
        for is_yes in True, False:
            if new := [key for key in keys if key[1] == is_yes and key not in self._examples]:
                shapes = shapely.from_wkb([wkb for wkb, _ in new])
                self._examples.update(zip(new, examples_at(self._cloud, shapes, is_yes), strict=True))


def warn_of_unseen(seen: np.ndarray, reporter: Reporter) -> None:
    """A click beside the cloud is no error, since the others still count."""
    if not seen.all():
        reporter.warn(
            f"The cloud has no points for {(~seen).sum():,} of {len(seen):,} examples. They are left out."
        )


class Answer:
    """One question with its examples, for any view. A place is scored once."""

    def __init__(
        self, evidence: Evidence, phrase: Evidence | None = None, shown: _Shown | None = None
    ) -> None:
        """`phrase` is the evidence with no examples, and `shown` its last view, with other examples."""
        self.evidence = evidence
        self.phrase = phrase
        self.shown = shown
        self._outlined: Box | None = None
        """This is the last view that got its exact map."""

    def set_threshold(self, threshold: float) -> None:
        if threshold != self.evidence.question.threshold:
            self.evidence = self.evidence.at_threshold(threshold)
            vars(self).pop("_outliner", None)

    def finds(self, box: Box | None, reporter: Reporter) -> Finds:
        """Return those of the whole cloud's finds that reach into `box`, or all."""
        return Finds.of(self.evidence, self._outliner.objects(box, MIN_AREA.default, reporter))

    def maps(self, screen: Screen, reporter: Reporter) -> Iterator[FindsMap]:
        """Yield a quick map and then better ones."""
        if screen.is_wide:
            yield from self._overviews(screen, reporter)
            return
        if guessed := self._guessed(screen, reporter):
            yield replace(
                self._sketched(guessed, screen), doubt="The details are being drawn.", is_last=False
            )
        self.shown = _Shown(screen.box, list(cells_in_view(self._means, screen, reporter)), self._coarse)
        quick = self._sketched(self.shown.cells, screen)
        if not (self._outlined and screen.box.clipped(self._outlined) == screen.box):
            yield replace(quick, doubt="The outlines are being drawn.", is_last=False)
        self.evidence.hold(screen.box)
        exact = self._with_outlines(quick, self.finds(screen.box, reporter), screen)
        self._outlined = screen.box
        yield exact

    def _overviews(self, screen: Screen, reporter: Reporter) -> Iterator[FindsMap]:
        overview = Overview.of(self.evidence.cloud)
        for part, share in growing(overview, screen, reporter):
            means = self._coarse if share == 1 else self._means_of(part)
            sketched = self._sketched(cells_in_view(means, screen, reporter), screen)
            yield replace(sketched, doubt=overview_note(share), is_last=share == 1)

    def _guessed(self, screen: Screen, reporter: Reporter) -> list[Cells]:
        """Return what the overview can tell at once of a view that takes long to score, if it is made."""
        slow = sum(entry.box.area for entry in self._means.unscored(screen.box)) >= _SLOW_M2
        if not (slow and Overview.of(self.evidence.cloud).covers(screen.box)):
            return []
        if self.shown and self.shown.box == screen.box:
            return [foreseen(cells, self.shown.coarse, self._coarse) for cells in self.shown.cells]
        return list(cells_in_view(self._coarse, screen, reporter))

    def _sketched(self, blocks: Iterable[Cells], screen: Screen) -> FindsMap:
        percents = screen.blank()
        seen = screen.blank()
        candidates = [np.empty((2, 0))]
        least = min(LEAST_CONFIDENCE, self.evidence.question.threshold)
        for values, grid, window in blocks:
            found = sketch(values, grid, window, self.evidence, least, MIN_AREA.default)
            screen.paint(percents, found.percents, grid, window, highest=True)
            screen.paint(seen, found.seen.view(np.uint8), grid, window, highest=False)
            candidates.append(np.array([found.confidence, found.areas]))
        confidence, areas = np.hstack(candidates)
        return FindsMap(percents, seen.view(bool), confidence, areas)

    def _with_outlines(self, quick: FindsMap, finds: Finds, screen: Screen) -> FindsMap:
        """Return the map with the true finds in place of the sketched ones."""
        threshold = self.evidence.question.threshold
        height, width = screen.grid.shape
        shapes = shapely.transform(finds.table.geometry.to_numpy(), screen.grid.from_crs)
        found = burn(shapes, in_percents(finds.objects.confidence), 0)(Window(0, 0, width, height))
        weak = quick.percents * (quick.percents < in_percents(np.array(threshold)))
        below = quick.confidence < threshold
        return FindsMap(
            np.maximum(weak, found.astype(np.uint8)),
            quick.seen,
            np.append(finds.objects.confidence.clip(threshold), quick.confidence[below]),
            np.append(finds.table.area_m2, quick.areas[below]),
        )

    def _means_of(self, overview: Overview) -> CellMeans:
        return CellMeans(
            overview, self.evidence.at_points(Overview.of(self.evidence.cloud)), 2, CELL_METRES, "top"
        )

    @cached_property
    def _coarse(self) -> CellMeans:
        return self._means_of(Overview.of(self.evidence.cloud))

    @cached_property
    def _means(self) -> CellMeans:
        return evidence_by_cell(self.evidence)

    @cached_property
    def _outliner(self) -> Outliner:
        return Outliner(self.evidence, self._means)
