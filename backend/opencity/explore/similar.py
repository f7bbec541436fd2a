"""`similar`: examples become a raster of the places that look alike."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from threadpoolctl import threadpool_limits

from opencity.cloud.chunk import Chunk
from opencity.cloud.reader import Cloud, open_cloud
from opencity.errors import OpenCityError
from opencity.explore.likeness import Examples, Likeness
from opencity.explore.options import checked
from opencity.explore.ordinary import sample_features
from opencity.explore.photos import encode_photos, read_photo
from opencity.explore.places import Places, Positions, all_shapes, check_seen, find_places, pooling_for
from opencity.outputs import PathLike
from opencity.reporting import Reporter, TerminalReporter
from opencity.scoring.geotiff import check_raster_output
from opencity.scoring.grid import Grid
from opencity.scoring.ranking import RasterResult, write_ranking
from opencity.space import Box

Photos = Sequence[PathLike] | PathLike | None

MOST_FEATURES = 50_000
MOST_PHOTOS = 100
_NAMED_IN_TITLE = 3


def similar(
    cloud: PathLike,
    output: PathLike,
    *,
    at: Positions = None,
    features: PathLike | None = None,
    photo: Photos = None,
    not_at: Positions = None,
    not_features: PathLike | None = None,
    not_photo: Photos = None,
    at_crs: str | None = None,
    radius: float | None = None,
    levels: Sequence[int] | None = None,
    cell_size: float | None = None,
    surfaces: str | None = None,
    reporter: Reporter | None = None,
) -> RasterResult:
    """Write a GeoTIFF of how much each place looks like any example, and not like a counter-example.

    Examples are positions (x, y) in `at_crs` or the results' CRS, the features of a vector layer, and photos.
    `radius` is the metres that count round a point or a line. The bands are those of `score`.
    """
    reporter, opened, radius = reporter or TerminalReporter(), open_cloud(cloud), checked("radius", radius)
    chosen, grid = opened.levels(levels), Grid.over(opened, cell_size, surfaces)
    places = [find_places(opened, at, at_crs, features), find_places(opened, not_at, at_crs, not_features)]
    files = [_listed(photo), _listed(not_photo)]
    like, unlike = map(_names, places, files)
    if not like:
        raise OpenCityError("similar", "no example was given", "Give a place, some features or a photo.")
    path = check_raster_output(output)
    photos = [read_photo(file, opened.manifest.model.pixels) for side in files for file in side]

    reporter.progress("Reading the examples", 0)
    of_places = [_features(side, opened, grid, chosen, radius, reporter) for side in places]
    of_photos = np.split(encode_photos(photos, opened.manifest, chosen, reporter), [len(files[0])])
    wanted, unwanted = map(Examples, of_places, of_photos)
    with threadpool_limits(1, "blas"):  # On a busy machine its threads wait for each other ten times as long.
        likeness = Likeness.of(wanted, unwanted, sample_features(opened, grid, chosen))
    return write_ranking(
        opened,
        grid,
        lambda chunk: likeness.scores(_mean_products(opened, chunk, likeness.vectors, chosen)),
        path,
        _tags(like, unlike) | {"LEVELS": str(chosen)},
        reporter,
    )


def _listed(photos: Photos) -> list[Path]:
    files = [Path(photos)] if isinstance(photos, str | os.PathLike) else [Path(it) for it in photos or ()]
    if len(files) > MOST_PHOTOS:
        raise OpenCityError("--photo", f"there are {len(files):,} photos", f"Give at most {MOST_PHOTOS}.")
    return files


def _features(
    side: Sequence[Places], cloud: Cloud, grid: Grid, levels: list[int], radius: float, reporter: Reporter
) -> np.ndarray:
    """(places that the cloud has seen, dimensions)."""
    shapes = all_shapes(side)
    if len(shapes) > MOST_FEATURES:
        remedy = f"Choose at most {MOST_FEATURES:,}, or give them to predict as labels."
        raise OpenCityError(side[-1].subject, f"there are {len(shapes):,} examples", remedy)
    features = np.full((len(shapes), cloud.manifest.model.dimensions), np.nan, np.float32)
    if not shapely.is_missing(shapes).all():
        chunks = cloud.chunks(Box(*shapely.total_bounds(shapes)).grown(radius))
        for found in pooling_for(grid, levels, radius).pool(shapes, chunks):
            features[found.rows] = found.features
    seen = np.isfinite(features[:, 0])
    check_seen(side, seen, cloud, grid, reporter)
    return features[seen]


def _mean_products(cloud: Cloud, chunk: Chunk, vectors: np.ndarray, levels: list[int]) -> np.ndarray:
    """Averaged over the levels, as the examples are. The paper's maximum has a meaning only for prompts."""
    if cloud.manifest.combine == "mean":
        return chunk.similarities(vectors, levels)
    by_level = np.ma.masked_invalid([chunk.similarities(vectors, [level]) for level in levels])
    return by_level.mean(axis=0).filled(np.nan)


def _names(side: Sequence[Places], photos: Sequence[Path]) -> list[str]:
    counted = [it.title if len(it.shapes) == 1 else f"{len(it.shapes):,} of {it.title}" for it in side]
    return [*counted, *(photo.name for photo in photos)]


def _tags(like: Sequence[str], unlike: Sequence[str]) -> dict[str, str]:
    def brief(names: Sequence[str]) -> str:
        return "; ".join(names) if len(names) <= _NAMED_IN_TITLE else f"{names[0]} and {len(names) - 1} more"

    title = f"Like {brief(like)}" + (f" (not {brief(unlike)})" if unlike else "")
    examples = {"POSITIVE": like, "NEGATIVE": unlike}
    return {"TITLE": title} | {tag: json.dumps(names, ensure_ascii=False) for tag, names in examples.items()}
