"""The sheet of `find`: each find from straight above, as sharp as the source is, to be checked on paper."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import shapely

from opencity.analysis.images import jpeg, on_paper, with_outline, with_scale_bar
from opencity.cloud.reader import StoredCloud
from opencity.cloud.source import reopen_photo
from opencity.io.html import Page
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.sources.model import Source
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

PIXELS = 640
"""An image is about 6 cm wide on A4, so this is 280 dots per inch."""
_LEAST_METRES = 24
_SURROUNDINGS = 1.5
_DETAIL_STEP = 4
"""The source is opened at the build's resolution times a power of this, so that few openings serve all."""
_SCENE_BYTES = 3e8


def finds_page(
    cloud: StoredCloud,
    finds: "GeoDataFrame",
    title: str,
    count: int,
    moved_to: PathLike | None,
    surface: PathLike | None,
    reporter: Reporter,
    ground: PathLike | None = None,
) -> Page:
    """Return a page with the number and area of `finds`, and an image of each of the first `count`.

    `finds` is in the cloud's CRS, in order of rank, with the columns rank, confidence, area_m2, lon and lat.
    `moved_to`, `surface` and `ground` say where the source's files are now. They are read only for images.
    """
    page = Page(f"Finds: {title}")
    shown = finds.head(count)
    page.text(_summary(finds, len(shown)), "verdict")
    if len(shown):
        page.text(
            "Each find is outlined in yellow, and seen from straight above with grid north at the top. "
            f"Positions are in WGS 84. Cloud: {cloud.path.name}.",
            "note",
        )
        areas = shapely.transform(shown.geometry.to_numpy(), cloud.frame.from_crs)
        opened = reopen_photo(cloud.manifest.source, moved_to, surface, reporter, ground)
        images = overhead_images(cloud, list(areas), opened, reporter)
        for find, image in zip(shown.to_dict("records"), images, strict=True):
            page.card(image, f"Find {find['rank']}", card_lines(find), ["Right", "Wrong"])
    return page


def card_lines(row: Mapping[Any, Any]) -> list[str]:
    """Return the confidence, area and position of a row of finds or changes, for its card."""
    return [
        f"Confidence {row['confidence']:.2f}, area {_area(row['area_m2'])}",
        f"Lat {row['lat']:.6f}, lon {row['lon']:.6f}",
    ]


def _summary(finds: "GeoDataFrame", shown: int) -> str:
    if not len(finds):
        return "None was found."
    total = _area(finds["area_m2"].sum())
    if len(finds) == 1:
        return f"1 was found, with an area of {total}."
    cut = f" This sheet shows the first {shown:,}." if shown < len(finds) else ""
    return f"{len(finds):,} were found, with a total area of {total}.{cut}"


def _area(square_metres: float) -> str:
    return f"{square_metres:,.{1 if square_metres < 10 else 0}f} m²"


def overhead_images(
    cloud: StoredCloud,
    areas: Sequence[shapely.Geometry],
    opened: Callable[[float], Source],
    reporter: Reporter,
) -> list[bytes]:
    """Return a JPEG of each area. One level of detail is in memory at a time."""
    built = cloud.manifest.source.resolution
    renderer = lru_cache(1)(lambda resolution: RayCaster(Scene(opened(resolution), _SCENE_BYTES)))
    cameras = [camera_over(area, cloud.box.top) for area in areas]
    resolutions = [_resolution(camera, built) for camera in cameras]
    images = {}
    for index in reporter.track(sorted(range(len(areas)), key=resolutions.__getitem__), "Drawing the sheet"):
        camera = cameras[index]
        rgb = on_paper(renderer(resolutions[index]).render(camera))
        images[index] = annotated(rgb, camera, areas[index])
    return [images[index] for index in range(len(areas))]


def annotated(rgb: np.ndarray, camera: Camera, area: shapely.Geometry) -> bytes:
    """Return a JPEG of a view from above, with the outline of `area` and a scale bar."""
    return jpeg(with_scale_bar(with_outline(rgb, camera, area), camera.scale))


def camera_over(area: shapely.Geometry, height: float) -> Camera:
    """Return the camera that shows `area` and its surroundings from straight above."""
    west, south, east, north = area.bounds
    metres = max(_SURROUNDINGS * max(east - west, north - south), _LEAST_METRES)
    return Camera(((west + east) / 2, (south + north) / 2, height), 0, 90, PIXELS, PIXELS / metres)


def _resolution(camera: Camera, built: float) -> float:
    """Return the coarsest step from the resolution `built` that is as fine as the camera's pixels."""
    return built * _DETAIL_STEP ** math.floor(math.log(1 / camera.scale / built, _DETAIL_STEP))
