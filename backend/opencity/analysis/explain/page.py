"""The page of `explain`: each place's views, rendered again from closer, with the place outlined."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy import ndimage

from opencity.analysis.images import CASING, LINE, jpeg, on_paper
from opencity.io.html import Page
from opencity.scoring.query import Query
from opencity.views.camera import Camera, Rendering


@dataclass(frozen=True)
class Shot:
    rgb: np.ndarray
    direction: str
    score: float
    """It comes from this view alone, and is NaN if the view has no embedding at the chosen levels."""
    percentile: float


@dataclass(frozen=True)
class Shown:
    """A place on the sheet."""

    name: str
    """It is empty for a square."""
    rank: str
    """It is a word such as `Best` or `3rd worst`."""
    x: float
    y: float
    """It is in the results' CRS."""
    score: float
    percentile: float
    views: int

    @property
    def heading(self) -> str:
        return ": ".join(filter(None, (self.rank, self.name)))


def rank_words(count: int) -> list[str]:
    """Return the words for places from the highest score to the lowest.

    Each is counted from the nearer end.
    """
    if count < 2:
        return ["The place"] * count
    best = range(1, (count + 1) // 2 + 1)
    worst = range(count // 2, 0, -1)
    return [
        f"{_ordinal(n)} {end}" if n > 1 else end.title()
        for end, ns in (("best", best), ("worst", worst))
        for n in ns
    ]


def reading_order(count: int) -> list[int]:
    """Return the best, the worst, and then the others from the highest down."""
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
        page.picture(jpeg(shot.rgb), f"{lead}: {alone}", "image/jpeg", "small")


def _rounded(percentile: float) -> str:
    return f"{percentile:.1f}"


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 10 < number % 100 < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


_PIXELS = 384
_LEAST_METRES = 36
_SURROUNDINGS = 1.6
_SPECK = 7
"""It is in pixels. A mesh's ragged walls cross an outline again and again, in specks of about this size."""
_SIDES = "south", "south-west", "west", "north-west", "north", "north-east", "east", "south-east"


def closer(camera: Camera, window: np.ndarray) -> Camera:
    """Return the part of a parallel view round `window` (2, 2) pixels.

    It shows nothing that the view did not.
    """
    if camera.perspective:
        return camera
    size = min(max(_SURROUNDINGS * np.ptp(window, axis=0).max(), _LEAST_METRES * camera.scale), camera.pixels)
    centre = window.mean(axis=0).clip(size / 2, camera.pixels - size / 2)
    x, y, z = camera.rays(centre[None])[0][0].tolist()
    return replace(camera, position=(x, y, z), pixels=_PIXELS, scale=camera.scale * _PIXELS / size)


def outlined(picture: Rendering, area: shapely.Geometry) -> np.ndarray:
    """Return RGB, with a line round all that stands on `area`.

    It follows roofs and walls, and can be hidden.
    """
    rows, columns = np.nonzero(picture.shown)
    origins, steps = picture.camera.rays(np.column_stack([columns, rows]) + 0.5)
    x, y, _ = (origins + steps * picture.depth[rows, columns, None]).T
    inside = np.zeros(picture.depth.shape, bool)
    shapely.prepare(area)
    inside[rows, columns] = shapely.intersects_xy(area, x, y)
    inside = ndimage.minimum_filter(ndimage.maximum_filter(inside, _SPECK), _SPECK)
    inside = np.pad(inside[3:-3, 3:-3], 3)  # So that a place that fills the image is framed.
    distance = ndimage.distance_transform_edt(~inside)
    rgb = on_paper(picture)
    if inside.any():
        rgb[(distance > 0) & (distance <= 4)] = CASING
        rgb[(distance > 0) & (distance <= 3)] = LINE
    return rgb


def direction(camera: Camera) -> str:
    """Return where the camera stands, in words."""
    return "from above" if camera.pitch > 85 else f"from the {_SIDES[round(camera.heading / 45) % 8]}"
