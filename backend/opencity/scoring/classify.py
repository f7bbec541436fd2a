"""`classify`: each cell gets the phrase that it looks most like."""

import json
from collections.abc import Sequence

import numpy as np

from opencity.cloud.reader import open_cloud
from opencity.errors import OpenCityError
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.geotiff import check_raster_output, write_raster
from opencity.scoring.grid import Grid
from opencity.scoring.phrases import Phrases, check_different, prompt_list
from opencity.scoring.qml import class_style
from opencity.scoring.ranking import RasterResult, cloud_tags
from opencity.scoring.surface import Block, surface

MOST_CLASSES = 32
_SHARPNESS = 100
"""About the factor by which SigLIP and CLIP multiply similarities in training."""


def classify(
    cloud: PathLike,
    output: PathLike,
    classes: Sequence[str],
    *,
    language: str | None = None,
    levels: Sequence[int] | None = None,
    cell_size: float | None = None,
    surfaces: str | None = None,
    reporter: Reporter | None = None,
) -> RasterResult:
    """Write a GeoTIFF with the bands class (from 1, in the order given), confidence and views.

    Confidence is the best class's share of a softmax. It shows how clear the choice is, not that it is right.
    The classes are read in `language`, by default the system's.
    """
    reporter = reporter or TerminalReporter()
    names = prompt_list(classes)
    phrases = Phrases.of(names, language)
    for number, name in enumerate(names):
        check_different("--classes", names[:number], [name], phrases.language)
    opened = open_cloud(cloud)
    if not 2 <= len(names) <= MOST_CLASSES:
        raise OpenCityError(
            "--classes", f"{len(names)} were given", f"Give 2 to {MOST_CLASSES} different phrases."
        )
    chosen, grid = opened.levels(levels), Grid.over(opened, cell_size, surfaces)
    path = check_raster_output(output)
    vectors = phrases.vectors(opened, chosen, reporter)
    title = f"Classes: {', '.join(names)}"
    tags = {"TITLE": title, "CLASSES": json.dumps(names, ensure_ascii=False), "LEVELS": str(chosen)}
    tags["LANGUAGE"] = phrases.language
    with surface(
        opened, grid, lambda chunk: chunk.similarities(vectors, chosen), len(names), path, reporter
    ) as means:
        blocks = ((block.window, _decide(block)) for block in means)
        bands, tags = ["class", "confidence", "views"], cloud_tags(opened, grid) | tags
        style = write_raster(path, grid, blocks, bands, tags, class_style(names), "nearest")
    reporter.progress("Writing", 1)
    return RasterResult(path, style, title)


def _decide(block: Block) -> np.ndarray:
    confidence = 1 / np.exp(_SHARPNESS * (block.means - block.means.max(axis=0))).sum(axis=0)
    return np.stack(
        [np.where(np.isnan(confidence), np.nan, block.means.argmax(axis=0) + 1), confidence, block.views]
    )
