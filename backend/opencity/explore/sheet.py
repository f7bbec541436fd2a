"""The HTML sheet of `explain`."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from opencity.analysis.report.page import Page
from opencity.scoring.query import Query


@dataclass(frozen=True)
class Shot:
    rgb: np.ndarray
    direction: str
    score: float
    """From this view alone; NaN if it has no feature at the chosen levels."""
    percentile: float


@dataclass(frozen=True)
class Shown:
    """A place on the sheet."""

    name: str
    """Empty for a square."""
    rank: str
    """Such as `Best` or `3rd worst`."""
    x: float
    y: float
    """In the results' CRS."""
    score: float
    percentile: float
    views: int

    @property
    def heading(self) -> str:
        return ": ".join(filter(None, (self.rank, self.name)))


def rank_words(count: int) -> list[str]:
    """For places from the highest score to the lowest. Each is counted from the nearer end."""
    if count < 2:
        return ["The place"] * count
    best, worst = range(1, (count + 1) // 2 + 1), range(count // 2, 0, -1)
    return [
        f"{_ordinal(n)} {end}" if n > 1 else end.title()
        for end, ns in (("best", best), ("worst", worst))
        for n in ns
    ]


def reading_order(count: int) -> list[int]:
    """The best, the worst, and then the others from the highest down."""
    return list(dict.fromkeys([0, count - 1, *range(count)]))


def start_sheet(
    query: Query, places: Sequence[Shown], among: str, size: float, tags: Mapping[str, str]
) -> Page:
    page = Page(f"The views behind the score: {query.title}")
    page.text(
        f"{among} Each is outlined in yellow. Check that the best really show what you asked for.", "verdict"
    )
    if query.caveat:
        page.text(query.caveat, "warning")
    page.text(f"Looked for: {'; '.join(query.positive)}. Rather than: {'; '.join(query.negative)}.")
    rows = (
        [it.heading, f"{it.score:.5f}", _rounded(it.percentile), it.views, f"{it.x:.0f}", f"{it.y:.0f}"]
        for it in places
    )
    page.table(["Place", "Score", "Percentile", "Views", "East", "North"], rows)
    page.text(
        f"Scores rank places, and are not probabilities. The percentile is the share of the cloud's "
        f"{size:g} m squares that score lower. Where the views of a place disagree, trust its score less. "
        "A view that only glimpses a place is counted, but not shown. "
        f"Cloud: {tags['CLOUD']}. Model: {tags['MODEL']}. "
        f"Levels: {tags['LEVELS']}. Surfaces: {tags['SURFACES']}. "
        f"Language: {tags['LANGUAGE']}. Ranked among: {tags['AMONG']}.",
        "note",
    )
    if query.evidence:
        page.text(query.evidence, "note")
    return page


def add_place(page: Page, place: Shown, shots: Sequence[Shot]) -> None:
    """`shots` start with the highest and the lowest scoring view, as `telling` orders them."""
    page.heading(f"{place.heading} (percentile {_rounded(place.percentile)})")
    ends = ["Scores highest", "Scores lowest"] if sum(math.isfinite(shot.score) for shot in shots) > 1 else []
    for number, shot in enumerate(shots):
        lead = f"{ends[number] if number < len(ends) else 'Seen'} {shot.direction}"
        alone = (
            f"percentile {_rounded(shot.percentile)}" if math.isfinite(shot.score) else "no score of its own"
        )
        with io.BytesIO() as file:
            Image.fromarray(shot.rgb).save(file, "JPEG", quality=85, subsampling=0)
            page.picture(file.getvalue(), f"{lead}: {alone}", "image/jpeg", "small")


def _rounded(percentile: float) -> str:
    return f"{percentile:.1f}"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
