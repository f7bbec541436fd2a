"""`classify` for a screen, with examples that come one click at a time."""

import json
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from rasterio.windows import Window, subdivide

from opencity.analysis.viewing.screen import Screen
from opencity.analysis.viewing.search import warn_of_unseen
from opencity.analysis.viewing.wide import growing, overview_note
from opencity.cloud.overview import CELL_METRES, Overview
from opencity.cloud.pooling import Pooling
from opencity.cloud.reader import StoredCloud
from opencity.cloud.tiles import TiledCloud
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.raster import Raster
from opencity.options.table.asking import CELL_SIZE
from opencity.reporting import Reporter
from opencity.scoring.cells import window_of
from opencity.scoring.choices import Choices
from opencity.scoring.classes import Legend
from opencity.scoring.classifier import Classifier
from opencity.scoring.evidence import EXAMPLE_RADIUS
from opencity.scoring.places import Places

_SIDE = 500
"""Cells are read in blocks of this size, between which a newer question may stop the work."""
_QUICK_M2 = 100_000
"""A smaller view has its exact map too soon for a preview to help."""


@dataclass(frozen=True)
class ClassesMap:
    """The classes in view."""

    numbers: np.ndarray
    """It holds each pixel's class from 1, or 0 where it is unseen."""
    classes: list[dict[str, Any]]
    """Each has its `name`, `colour`, `area_m2`, and `pct` of what is seen in view."""
    doubt: str
    """It says why this is not what `classify` writes, unless it is."""
    is_last: bool

    @property
    def summary(self) -> str:
        shares = ", ".join(f"{it['name']} {it['pct']:.0f}%" for it in self.classes if it["area_m2"])
        return f"In view: {shares or 'nothing that the cloud has seen'}. {self.doubt}".strip()


class LandCoverSearch:
    """One open cloud. It keeps the last classes and the last map."""

    def __init__(self, cloud: StoredCloud) -> None:
        self._cloud = cloud
        self._has_lattice = bool(cloud.manifest.properties.point_spacing)
        self._points = TiledCloud.of(cloud) if self._has_lattice else cloud
        self._plain: tuple[Legend, Classifier] | None = None
        self._last: tuple[object, Classifier, Raster] | None = None
        self._mapped: Box | None = None

    def maps(
        self, legend: Legend, shapes: np.ndarray, labels: Sequence[str], screen: Screen, reporter: Reporter
    ) -> Iterator[ClassesMap]:
        """Yield a quick map and then better ones, after examples at `shapes` of the classes `labels`."""
        classifier, raster = self._taught(legend, shapes, labels, reporter)
        if self._has_lattice:
            overview = Overview.of(self._cloud)
            coarse = classifier.on
            if screen.is_wide:
                for part, share in growing(overview, screen, reporter):
                    wide = coarse(part).raster(CELL_METRES, Reporter())
                    yield _mapped(wide, screen, overview_note(share), share == 1, reporter)
                return
            is_new = not (self._mapped and self._mapped.overlaps(screen.box))
            if is_new and screen.box.area > _QUICK_M2 and overview.covers(screen.box):
                quick = coarse(overview).raster(CELL_METRES, Reporter())
                yield _mapped(quick, screen, "The details are being drawn.", False, reporter)
        exact = _mapped(raster, screen, "", True, reporter)
        self._mapped = screen.box
        yield exact

    def _taught(
        self, legend: Legend, shapes: np.ndarray, labels: Sequence[str], reporter: Reporter
    ) -> tuple[Classifier, Raster]:
        if unknown := sorted(set(labels) - set(legend.names)):
            remedy = f"Choose among {', '.join(legend.names)}."
            raise OpenCityError("--examples", f"{unknown[0]!r} is none of the classes", remedy)
        if not self._plain or self._plain[0] != legend:
            self._plain = legend, Classifier(self._cloud, legend, None, "top", reporter).on(self._points)
        key = legend, list(shapely.to_wkb(shapes)), list(labels)
        if not self._last or self._last[0] != key:
            pooling = Pooling(self._cloud.levels(None), EXAMPLE_RADIUS, "top")
            seen = (
                pooling.sums(self._points, shapes, lambda chunk: np.ones((len(chunk), 1)), 1, Reporter())[
                    :, 0
                ]
                > 0
            )
            warn_of_unseen(seen, reporter)
            classifier = copy(self._plain[1])
            if seen.any():
                numbers = np.array(list(map(legend.names.index, labels)))
                classifier.learn(
                    Choices(Places("--examples", "Examples", shapes[seen], ()), numbers[seen]), reporter
                )
            self._last = key, classifier, classifier.raster(CELL_SIZE.default, Reporter())
            self._mapped = None
        return self._last[1:]


def _mapped(raster: Raster, screen: Screen, doubt: str, is_last: bool, reporter: Reporter) -> ClassesMap:
    numbers = screen.blank()
    counts = np.zeros(len(raster.classes) + 1, np.int64)
    window = window_of(raster.grid, screen.box)
    blocks: list[Window] = subdivide(window, _SIDE, _SIDE) if window else []
    for block in reporter.track(blocks, "Scoring"):
        cells = np.nan_to_num(raster.read(1, block)).astype(np.uint8)
        screen.paint(numbers, cells, raster.grid, block, highest=False)
        counts += np.bincount(cells.ravel(), minlength=len(counts))
    areas = counts[1:] * raster.grid.cell_size**2
    classes = [
        {"name": name, "colour": colour, "area_m2": area, "pct": round(100 * area / (areas.sum() or 1), 1)}
        for name, colour, area in zip(
            raster.classes, json.loads(raster.tags["COLOURS"]), areas.tolist(), strict=True
        )
    ]
    return ClassesMap(numbers, classes, doubt, is_last)
