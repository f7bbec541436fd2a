"""Drawing shapes into the windows of a grid."""

from collections.abc import Callable

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window


def burn(shapes: np.ndarray, values: np.ndarray, elsewhere: float) -> Callable[[Window], np.ndarray]:
    """Return the function that gives a window's cells, for single parts in cell space.

    A value goes into the cells whose centre its polygon holds, or that its line or point hits. Where polygons
    overlap, the smallest wins.
    """
    tree = shapely.STRtree(shapes)

    def read(window: Window) -> np.ndarray:
        near = np.sort(tree.query(outline(window)))
        near = near[np.argsort(-shapely.area(shapes[near]), kind="stable")]
        cells = np.full((window.height, window.width), elsewhere, float)
        if len(near):
            corner = Affine.translation(window.col_off, window.row_off)
            rasterize(zip(shapes[near], values[near], strict=True), out=cells, transform=corner)
        return cells

    return read


def outline(window: Window) -> shapely.Polygon:
    """Return a window's edge in cell space."""
    return shapely.box(
        window.col_off, window.row_off, window.col_off + window.width, window.row_off + window.height
    )
