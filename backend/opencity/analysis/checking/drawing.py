"""Drawing a sample that is stratified by the map's classes, and of which any first part is one too."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from opencity.analysis.checking.class_map import Census, ClassMap, decoded
from opencity.analysis.checking.points import LABEL, Points, read_points
from opencity.errors import OpenCityError
from opencity.io.columns import with_columns
from opencity.io.outputs import PathLike
from opencity.options.table.measuring import DESIGN_FIELDS
from opencity.reporting import Reporter

_AREA_POWER = 0.75
"""A class gets points by this power of its area, which trades the small classes against the large ones."""
_EDGE = 0.01
"""A point keeps this share of a cell from its edge, so that rounded coordinates stay in the cell."""
_TRIES = 200
_DEGREE_DIGITS = 8


def draw_points(
    class_map: ClassMap,
    count: int,
    seed: int,
    area: PathLike | None,
    extend: PathLike | None,
    reporter: Reporter,
) -> gpd.GeoDataFrame:
    """Return `count` new points with empty labels, after those of the sample `extend`."""
    counting, drawing = reporter.split(2, 1)
    earlier = read_points(extend, class_map, None) if extend else None
    census = class_map.census(class_map.region_of(area), counting)
    had = _earlier_classes(earlier, census) if earlier else np.empty(0, int)
    classes = allot(census.areas, np.bincount(had[had >= 0], minlength=len(class_map.names)), count)
    xy = place(class_map, census, classes, np.random.default_rng([seed, len(had)]), drawing)
    grid = class_map.cells.grid
    points = gpd.GeoSeries(shapely.points(grid.to_crs(xy)), crs=grid.frame.crs)
    degrees = points.to_crs("OGC:CRS84").get_coordinates().round(_DEGREE_DIGITS)
    columns = {
        "id": np.arange(count) + 1,
        LABEL: pd.array([None] * count, "string"),
        "lon": degrees.x,
        "lat": degrees.y,
    }
    sample = gpd.GeoDataFrame(columns | _design(census, classes), geometry=points)
    return _appended(earlier, _design(census, had), sample) if earlier else sample


def allot(areas: np.ndarray, had: np.ndarray, count: int) -> np.ndarray:
    """Return the class of each of `count` further points, where each class `had` some already.

    Points are handed out one by one, as seats are by the method of Sainte-Laguë. Among k classes none has a
    claim under 1/k², so a rare find gets a fifth of the points, and its own accuracy can be told.
    """
    present = np.flatnonzero(areas)
    claims = areas[present] ** _AREA_POWER
    claims = (claims / claims.sum()).clip(min=1 / len(areas) ** 2)
    earlier = had[present, None] + np.arange(count)
    turns = (earlier + 0.5) / claims[:, None]
    is_crowded = earlier >= areas[present, None]  # A second point on a square metre shows nothing new.
    order = np.lexsort([turns.ravel(), is_crowded.ravel()])
    return present[order[:count] // count]


def place(
    class_map: ClassMap,
    census: Census,
    classes: np.ndarray,
    generator: np.random.Generator,
    reporter: Reporter,
) -> np.ndarray:
    """Return a position in cell space for each of `classes`, drawn evenly from that class's ground."""
    blocks = np.empty(len(classes), int)
    for own in np.unique(classes):
        blocks[classes == own] = _choose(census.by_block[:, own], (classes == own).sum(), generator)
    corners = np.empty((len(classes), 2))
    windows = class_map.cells.windows()
    for block in reporter.track(np.unique(blocks), "Drawing points"):
        window = windows[block]
        cells = class_map.cells_in(window, census.region)
        mapped = decoded(cells.values)[0]
        for own in np.unique(classes[blocks == block]):
            points = (blocks == block) & (classes == own)
            chosen = _choose(cells.weights * (mapped == own), points.sum(), generator)
            corners[points, 0] = cells.columns[chosen] + window.col_off
            corners[points, 1] = cells.rows[chosen] + window.row_off
    return _within_cells(corners, census.region, generator)


def _choose(weights: np.ndarray, count: int, generator: np.random.Generator) -> np.ndarray:
    ends = weights.cumsum()
    return np.searchsorted(ends, generator.random(count) * ends[-1], side="right")


def _within_cells(
    corners: np.ndarray, region: shapely.Geometry | None, generator: np.random.Generator
) -> np.ndarray:
    """A cell may show two things, so its centre would not stand for it. Its edge may cross the region's."""
    xy = corners + generator.uniform(_EDGE, 1 - _EDGE, corners.shape)
    if region is None:
        return xy
    shapely.prepare(region)
    outside = np.arange(len(xy))
    for _ in range(_TRIES):
        outside = outside[~shapely.contains_xy(region, *xy[outside].T)]
        xy[outside] = corners[outside] + generator.uniform(_EDGE, 1 - _EDGE, (len(outside), 2))
    slivers = shapely.intersection(region, shapely.box(*corners[outside].T, *(corners[outside] + 1).T))
    xy[outside] = shapely.get_coordinates(shapely.point_on_surface(slivers))
    return xy


def _design(census: Census, classes: np.ndarray) -> dict[str, pd.api.extensions.ExtensionArray]:
    """Return the fields that say how points were drawn. The strata are shuffled, so as to name no class."""
    numbers = np.random.default_rng(int(census.map_digest, 16)).permutation(len(census.areas)) + 1
    values = np.full(len(classes), census.key), numbers[classes], np.ceil(census.areas[classes])
    columns = {}
    for name, column, kind in zip(DESIGN_FIELDS, values, ("string", "Int64", "Int64"), strict=True):
        columns[name] = pd.array(column, kind)
        columns[name][classes < 0] = pd.NA
    return columns


def _earlier_classes(earlier: Points, census: Census) -> np.ndarray:
    """Return the class of each point of a sample that is to be extended, or -1 where it does not count."""
    if earlier.key not in (None, census.key):
        raise OpenCityError(
            earlier.layer.path,
            "these points were drawn on another map, or in another area",
            "Extend them with the map and the --area that they were drawn with, or draw a new sample.",
        )
    return np.where(earlier.is_drawn & earlier.inside(census.region), earlier.classes, -1)


def _appended(earlier: Points, design: dict, new: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Return the earlier points with all their fields, and then the new ones."""
    old = with_columns(earlier.layer, "", {}).reset_index(drop=True).to_crs(new.crs)
    old = old.drop(columns=earlier.layer.stored.key or [])
    spellings = {name: str(name).lower() for name in old.columns if str(name).lower() in new.columns}
    old = old.rename(columns=spellings | {old.geometry.name: "geometry"}).set_geometry("geometry")
    old = old.assign(**design)
    if "id" not in old:
        old.insert(0, "id", np.arange(len(old)) + 1)
    new["id"] += max([len(old), *map(int, pd.to_numeric(old["id"], errors="coerce").dropna())])
    for name in ("id", LABEL, "lon", "lat"):
        if name in old and (name == LABEL or not pd.api.types.is_numeric_dtype(old[name])):
            old[name] = old[name].astype("string")
            new[name] = new[name].astype("string")
    return pd.concat([old, new], ignore_index=True)
