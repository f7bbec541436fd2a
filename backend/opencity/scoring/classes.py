"""Classes."""

import json
from collections.abc import Sequence

import numpy as np
from rasterio.windows import Window

from opencity.cloud.embeddings import unit_length
from opencity.cloud.reader import StoredCloud
from opencity.io.qml import class_style
from opencity.io.raster import CLASSES_TAG, Raster
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.cells import CellMeans
from opencity.scoring.contest import aerial_vectors
from opencity.scoring.rasters import best_class


def land_cover_raster(cloud: StoredCloud, cell_size: float, surfaces: str, reporter: Reporter) -> Raster:
    covers = packaged("land_cover")["classes"]
    vectors = np.stack(
        [aerial_vectors(cloud, it["phrases"], "en", reporter).mean(0) for it in covers.values()]
    )
    vectors = 100 * unit_length(vectors)
    means = CellMeans(cloud, lambda chunk: chunk.similarities(vectors), len(covers), cell_size, surfaces)

    def read(window: Window, bands: Sequence[int]) -> list[np.ndarray]:
        values, views = means.read(window)
        confidence = 1 / np.exp(values - values.max(axis=0)).sum(axis=0)
        return [(best_class(values), confidence, views)[band] for band in bands]

    colours = [it["colour"] for it in covers.values()]
    tags = {
        "TITLE": "Land cover",
        CLASSES_TAG: json.dumps(list(covers)),
        "COLOURS": json.dumps(colours),
        "HOW": "Each square metre got the class whose phrases it looks most like to a vision-language model.",
    }
    return means.raster(
        ["class", "confidence", "views"], read, tags, lambda: class_style(list(covers), colours), reporter
    )
