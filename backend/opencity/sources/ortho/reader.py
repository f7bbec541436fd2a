"""An orthophoto as a source: its sheets, their common grid and any surface model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from opencity.errors import OpenCityError
from opencity.geometry import Box, apply_affine
from opencity.io.addresses import Address
from opencity.io.datum import check_datum_shift
from opencity.io.names import RasterFile
from opencity.reporting import Reporter
from opencity.sources.delivery import Delivery, find_rasters
from opencity.sources.drawn import as_drawn
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest, files_digest
from opencity.sources.gaps import check_complete, some_of
from opencity.sources.model import Source, SourceOptions
from opencity.sources.ortho.bands import picture_bands
from opencity.sources.ortho.choice import photo_sheets
from opencity.sources.ortho.colours import Stretch
from opencity.sources.ortho.companions import companions
from opencity.sources.ortho.grid import SIDE, SheetGrid, Square
from opencity.sources.ortho.heights import HeightModel
from opencity.sources.ortho.mosaic import Mosaic, on_map, square_part
from opencity.sources.ortho.overlap import check_one_picture, check_one_surface
from opencity.sources.ortho.placing import Sheets
from opencity.sources.ortho.sheets import Sheet, outline
from opencity.sources.place.georeference import Georeference, horizontal
from opencity.sources.place.placement import Placement
from opencity.sources.primitive import translation
from opencity.sources.remote.area import misses
from opencity.sources.sharpness import is_too_coarse

FLAT_SPACING = 128
"""This many pixels lie between vertices with no surface: enough to follow a change of projection."""
FINEST_MESH = 4
"""A draped mesh has a vertex at most every so many pixels of a view."""
REACH_METRES = 300
"""No view of a place shows more than this of its surroundings."""


def open_ortho(delivery: Delivery, options: SourceOptions, resolution: float, reporter: Reporter) -> Source:
    """Open the rasters of `delivery`."""
    subject = delivery.subject
    found = Sheets(reporter.track(delivery.files, "Reading rasters"), options.crs, delivery.table)
    check_complete(subject, found.missing, options.skip_missing)
    sheets = photo_sheets(delivery, found.placed, options.bands)
    models = _height_sheets(options.surface, sheets[0], options) if options.surface else []
    missing = found.missing + [name for sheet in sheets + models for name in sheet.missing]
    check_complete(subject, missing, options.skip_missing)
    _check_datums(sheets + models)
    first = sheets[0]
    place = Georeference(horizontal(first.crs), translation([*(options.origin or (0, 0))[:2], 0]), first.said)
    centre = np.array([[first.width, first.height]]) / 2
    placement = Placement(first.file, place, np.append(apply_affine(first.transform, centre), 0), options)
    start, *ends = on_map(placement, first.transform, centre + np.array([[0, 0], [1, 0], [0, 1]]), 0)
    pixel = np.linalg.norm(np.array(ends) - start, axis=1)
    step = np.maximum(np.floor(resolution / pixel + 1e-3), 1)
    grid = SheetGrid.of(first, step)
    coarse = [sheet for sheet in sheets if is_too_coarse(_pixel_metres(sheet, grid, pixel * step))]
    shown = sheets[: len(sheets) - len(coarse)] or sheets
    area = options.near(placement.frame) if options.near else None
    squares = _squares(subject, grid, placement, shown, area)
    surface = None
    spacing = FLAT_SPACING
    if models:
        spacing = _spacing(grid, models[0], FINEST_MESH * resolution / max(pixel * step))
        surface = HeightModel(models, grid, spacing, sorted(squares), reporter)
        check_one_surface(options.surface, grid, surface, models)
    mosaic = Mosaic(grid, placement, Stretch.of(shown), spacing, surface)
    check_one_picture(subject, mosaic, shown)
    parts = [square_part(mosaic, square, squares) for square in sorted(squares)]
    used = {sheet.file for sheet in sheets + models} | set(found.documents)
    candidates = dict.fromkeys([*delivery.files, *(sheet.file for sheet in found.placed)])
    unused = [file.path.name for file in candidates if file not in used]
    warnings = [f"Not georeferenced or not a colour photo, so left out: {some_of(unused)}."] if unused else []
    warnings += _not_optimized(sheets + models, grid)
    if too_coarse := [sheet.file.path.name for sheet in sheets[len(shown) :]]:
        warnings.append(f"Too coarse, so left out: {some_of(too_coarse)}.")
    if surface and surface.uncovered:
        warnings.append(
            f"The surface model leaves out about {surface.uncovered:.0%} of the orthophoto, which stays flat."
        )
    content = [file for sheet in sheets + models for file in sheet.files]
    inner = [file for sheet in sheets + models if sheet.vrt for file in sheet.vrt.inner]
    files = [*content, *inner, *companions(content + inner), *found.documents]
    source = placement.source("Orthophoto", parts, _digest(content, sheets, models), missing, warnings, files)
    source = replace(
        source,
        flat=True,
        has_height=mosaic.has_height,
        texel=lambda: float(pixel.mean()),
        content=tuple(content),
        outline=partial(_outline, mosaic, shown),
    )
    return source if subject.is_remote else as_drawn(source, delivery, options)


def _squares(
    subject: Entry, grid: SheetGrid, placement: Placement, sheets: list[Sheet], area: shapely.Geometry | None
) -> dict[Square, list[tuple[Sheet, np.ndarray]]]:
    """Return the squares that views of `area` can show. A raster at a URL may cover a whole country."""
    if area is None:
        return grid.squares(sheets)
    boxes = [Box.around(on_map(placement, grid.transform, grid.outline(sheet), 0)) for sheet in sheets]
    if not shapely.intersects(area, [shapely.box(*box.edges) for box in boxes]).any():
        raise misses("--extent", subject, boxes, placement.frame)
    reach = Box(*area.bounds).grown(REACH_METRES).clipped(Box.union(boxes))
    points = (
        placement.frame.to_crs(outline(*reach.edges), horizontal(grid.crs)) - placement.place.matrix[:2, 3]
    )
    pixels = grid.from_crs(points)
    squares = grid.squares(sheets, np.array([pixels.min(axis=0), pixels.max(axis=0)]))
    if not squares:
        raise misses("--extent", subject, boxes, placement.frame)
    return squares


def _not_optimized(sheets: list[Sheet], grid: SheetGrid) -> Iterator[str]:
    """Yield a warning for each raster at a URL of which far more must be fetched than is used."""
    for sheet in (sheet for sheet in sheets if sheet.file.is_remote and sheet.width > SIDE):
        with sheet.open() as dataset:
            is_striped = dataset.block_shapes[0][1] >= dataset.width
            if is_striped or (min(grid.step(sheet)) > 1 and not dataset.overviews(1)):
                lack = "tiles" if is_striped else "overviews"
                yield f"{sheet.file} has no {lack}, so far more of it is fetched than is used."


def _digest(content: list[Entry], sheets: list[Sheet], models: list[Sheet]) -> str:
    """Format 1 holds this digest. Tables and bands count only where they are not the file's plain ones."""
    places = [(sheet.transform[:6], sheet.crs.srs) for sheet in sheets + models]
    tables = [sheet.table for sheet in sheets + models if sheet.table]
    bands = [
        sheet.bands
        for sheet in sheets
        if sheet.bands != picture_bands(sheet.colours, [None] * len(sheet.colours), sheet.dtype)
    ]
    return digest([files_digest(content), places, *tables, *bands])


def _height_sheets(surface: str, photo: Sheet, options: SourceOptions) -> list[Sheet]:
    """A model with no CRS of its own takes the one that the user gave."""
    if isinstance(surface, Address):
        from opencity.sources.remote.delivery import remote_raster

        subject: object = surface
        placed = Sheets([remote_raster(surface)], None, None).placed
    else:
        name = RasterFile.of(surface)
        subject = name.path
        placed = Sheets(find_rasters(name.path, options.encoding), name.crs, name.table).placed
    sheets = [sheet for sheet in placed if len(sheet.colours) < 3 and sheet.colours[0] != "palette"]
    if not sheets:
        raise OpenCityError(
            subject, "is not a georeferenced raster of heights", "Choose a surface model with one band."
        )
    return [
        replace(sheet, stated_crs=photo.crs) if options.crs and not sheet.stated_crs else sheet
        for sheet in sheets
    ]


def _check_datums(sheets: list[Sheet]) -> None:
    """Every sheet is brought onto the grid of the first."""
    for sheet in {sheet.crs.srs: sheet for sheet in sheets}.values():
        corner = (sheet.transform.c, sheet.transform.f)
        check_datum_shift(sheet.file, horizontal(sheet.crs), horizontal(sheets[0].crs), corner, "--crs")


def _pixel_metres(sheet: Sheet, grid: SheetGrid, cell: np.ndarray) -> float:
    """`cell` is the width and height of a pixel of the grid, in metres."""
    return float(np.sqrt(grid.pixel_area(sheet) * cell.prod()))


def _outline(mosaic: Mosaic, sheets: list[Sheet]) -> shapely.Geometry:
    edges = [mosaic.to_frame(mosaic.grid.outline(sheet), 0)[:, :2] for sheet in sheets]
    return shapely.union_all(shapely.convex_hull(shapely.multipoints(edges)))


def _spacing(grid: SheetGrid, model: Sheet, finest: float) -> int:
    """Return a spacing of about the model's cell, but no finer than the views need.

    A power of two, to divide a square.
    """
    cell = np.ptp(grid.span(model), axis=0)[0] / model.width
    return int(
        2 ** np.clip(max(np.floor(np.log2(cell) + 1e-3), np.round(np.log2(finest))), 1, np.log2(FLAT_SPACING))
    )
