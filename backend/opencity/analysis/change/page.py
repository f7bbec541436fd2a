"""The sheet of `change`: each change before and after, from straight above, to be checked on paper."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from PIL import Image, ImageDraw

from opencity.analysis.change.dates import in_frame
from opencity.analysis.change.flight import Flight
from opencity.analysis.change.register import Register
from opencity.analysis.change.table import Changes
from opencity.analysis.finds_page import annotated, camera_over, card_lines, overhead_images
from opencity.analysis.images import NOTHING
from opencity.cloud.reader import StoredCloud
from opencity.cloud.source import reopen_photo
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.html import Page
from opencity.io.outputs import PathLike
from opencity.reporting import Reporter
from opencity.scoring.cells import window_of
from opencity.views.camera import Camera

_FOOTPRINT = (150, 156, 163)
_FOOTPRINT_EDGE = (60, 66, 73)


def change_page(
    before: StoredCloud | Register,
    after: StoredCloud,
    changes: Changes,
    count: int,
    moved_to: Sequence[PathLike | None],
    reporter: Reporter,
) -> Page:
    """Return a page with what was compared, and two images of each of the first `count` changes.

    `moved_to` says for each date where its source is now.
    """
    noun = "Lead" if changes.is_register else "Change"
    page = Page(f"{'Leads for a visit' if changes.is_register else 'Changes'}: {changes.title}")
    shown = changes.table.head(count)
    cut = f" This sheet shows the first {len(shown):,}." if len(shown) < len(changes.table) else ""
    page.text(changes.summary + cut, "verdict")
    page.text(" ".join(changes.notes), "warning" if changes.is_register else "note")
    if not len(shown):
        return page
    areas = shapely.transform(shown.geometry.to_numpy(), after.frame.from_crs)
    earlier, later = reporter.split(1, 1)
    if isinstance(before, Register):
        left = "the register"
        lefts = list(_plans(before, areas))
    else:
        left = before.path.name
        lefts = _pictures(before, in_frame(areas, after.frame, before.frame), moved_to[0], "before", earlier)
    rights = _pictures(after, areas, moved_to[1], "after", later)
    page.text(
        f"On the left is {left}, and on the right {after.path.name}. Each place is outlined in yellow, and "
        "seen from straight above with grid north at the top. Positions are in WGS 84.",
        "note",
    )
    for row, first, second in zip(shown.to_dict("records"), lefts, rights, strict=True):
        heading = f"{noun} {row['rank']}: {_words(row, changes.is_register)}"
        page.card(first, heading, card_lines(row), ["Right", "Wrong"], second)
    return page


def _words(row: dict[Any, Any], is_register: bool) -> str:
    if not is_register:
        return row["change"] + (f", height {row['rise_m']:+.1f} m" if "rise_m" in row else "")
    if row["change"] == "appeared":
        return "not in the register"
    return f"{row['register_id'] or 'a row'} of the register was not seen"


def _pictures(
    cloud: StoredCloud, areas: np.ndarray, moved_to: PathLike | None, date: str, reporter: Reporter
) -> list[bytes]:
    """An earlier flight has often gone to the archive, and its cloud still has a colour for each metre."""
    try:
        opened = reopen_photo(cloud.manifest.source, moved_to, None, reporter)
    except OpenCityError as error:
        if moved_to:
            raise
        reporter.warn(
            f"The source of {cloud.path.name} cannot be opened ({error.cause}), so the sheet shows the "
            f"cloud's coarse colours. If the source has moved, give it as --{date}-source."
        )
        return list(_from_colours(cloud, areas))
    return overhead_images(cloud, list(areas), opened, reporter)


def _from_colours(cloud: StoredCloud, areas: np.ndarray) -> Iterator[bytes]:
    flight = Flight(cloud, lambda chunk: np.empty((len(chunk), 0)), 0, with_heights=False)
    for area in areas:
        camera = camera_over(area, 0)
        box = _field_of(camera)
        rgb = np.full((camera.pixels, camera.pixels, 3), NOTHING, np.uint8)
        if window := window_of(flight.grid, box):
            read = flight.grid.box(window.row_off, window.col_off, window.height, window.width)
            corner = np.array([read.north - box.north, box.west - read.west])[:, None, None]
            places = corner + (np.indices(rgb.shape[:2]) + 0.5) / camera.scale - 0.5
            cells = flight.cells(flight.grid, window).at(places)
            rgb[cells.seen] = cells.colours[:, cells.seen].T.clip(0, 255)
        yield annotated(rgb, camera, area)


def _plans(register: Register, areas: np.ndarray) -> Iterator[bytes]:
    """Yield a plan of the register round each area."""
    tree = shapely.STRtree(register.shapes)
    for area in areas:
        camera = camera_over(area, 0)
        image = Image.new("RGB", (camera.pixels,) * 2, NOTHING)
        pen = ImageDraw.Draw(image)
        parts = shapely.get_parts(register.shapes[tree.query(shapely.box(*_field_of(camera).edges))])
        for part in sorted(parts, key=lambda it: -shapely.Polygon(it.exterior).area):
            for number, ring in enumerate(shapely.get_rings(part)):
                pixels = camera.project(np.insert(shapely.get_coordinates(ring), 2, 0, axis=1))[0]
                pen.polygon(pixels.ravel().tolist(), NOTHING if number else _FOOTPRINT, _FOOTPRINT_EDGE, 2)
        yield annotated(np.asarray(image), camera, area)


def _field_of(camera: Camera) -> Box:
    x, y, _ = camera.position
    return Box(x, y, x, y).grown(camera.pixels / camera.scale / 2)
