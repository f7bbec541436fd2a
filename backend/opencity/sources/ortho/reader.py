"""An orthophoto as a source: its sheets, their common grid and any surface model."""

from dataclasses import replace

import numpy as np
from affine import Affine

from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest, files_digest
from opencity.sources.gaps import check_complete, some_of
from opencity.sources.model import Source, SourceOptions
from opencity.sources.ortho.colours import Stretch
from opencity.sources.ortho.grid import Grid
from opencity.sources.ortho.mosaic import Mosaic, on_map, square_part
from opencity.sources.ortho.sheets import Sheet, applied, placed_sheets
from opencity.sources.ortho.surface import Surface
from opencity.sources.patch import translation
from opencity.sources.place.georeference import Georeference, horizontal
from opencity.sources.place.placement import Placement

FLAT_SPACING = 128
"""Pixels between vertices with no surface: enough to follow a change of projection."""
FINEST_MESH = 4
"""A draped mesh has a vertex at most every so many pixels of a view."""


def open_ortho(
    subject: Entry,
    files: list[Entry],
    surface_files: list[Entry],
    options: SourceOptions,
    resolution: float,
    reporter: Reporter,
) -> Source:
    """`files` are the rasters found in `subject`, and `surface_files` those of its surface model."""
    sheets = _colour_sheets(subject, files, options, reporter)
    models = _height_sheets(surface_files, sheets[0], options) if surface_files else []
    missing = [name for sheet in sheets + models for name in sheet.missing]
    check_complete(subject, missing, options.skip_missing)
    first = sheets[0]
    place = Georeference(horizontal(first.crs), translation([*(options.origin or (0, 0))[:2], 0]), first.said)
    centre = np.array([[first.width, first.height]]) / 2
    placement = Placement(first.file, place, np.append(applied(first.transform, centre), 0), options)
    start, *ends = on_map(placement, first.transform, centre + np.array([[0, 0], [1, 0], [0, 1]]), 0)
    pixel = np.linalg.norm(np.array(ends) - start, axis=1)
    step = np.maximum(np.floor(resolution / pixel + 1e-3), 1)
    grid = Grid(first.crs, first.transform @ Affine.scale(*step))
    squares = grid.squares(sheets)
    surface, spacing = None, FLAT_SPACING
    if models:
        spacing = _spacing(grid, models[0], FINEST_MESH * resolution / max(pixel * step))
        surface = Surface(models, grid, spacing, sorted(squares), reporter)
    mosaic = Mosaic(grid, placement, Stretch.of(sheets), spacing, surface)
    parts = [square_part(mosaic, square, squares) for square in sorted(squares)]
    used = {sheet.file for sheet in sheets + models}
    unused = [file.path.name for file in files if file not in used]
    warnings = [f"Not georeferenced or not a colour photo, so left out: {some_of(unused)}."] if unused else []
    if surface and surface.uncovered:
        warnings.append(
            f"The surface model leaves out about {surface.uncovered:.0%} of the orthophoto, which stays flat."
        )
    source = placement.source("Orthophoto", parts, _digest(sheets + models), missing, warnings)
    return replace(source, flat=True, texel=lambda: float(pixel.mean()))


def _digest(sheets: list[Sheet]) -> str:
    files = [file for sheet in sheets for file in sheet.files]
    return digest([files_digest(files), [(sheet.transform[:6], sheet.crs.srs) for sheet in sheets]])


def _colour_sheets(
    subject: Entry, files: list[Entry], options: SourceOptions, reporter: Reporter
) -> list[Sheet]:
    """The finest first."""
    placed = list(placed_sheets(reporter.track(files, "Reading rasters"), options.crs))
    if not placed:
        raise OpenCityError(
            subject,
            "is not georeferenced" if files == [subject] else "holds no mesh and no georeferenced raster",
            "Put each picture's world file beside it, or georeference it in QGIS.",
        )
    sheets = [sheet for sheet in placed if sheet.bands]
    # Three bands of floats beside a photo are something else, such as a score raster.
    sheets = [sheet for sheet in sheets if not sheet.dtype.startswith("float")] or sheets
    if not sheets:
        raise OpenCityError(
            subject,
            "has no red, green and blue bands",
            "Choose a colour orthophoto. A surface model goes with one, as --surface.",
        )
    grid = Grid(sheets[0].crs, sheets[0].transform)
    return sorted(
        sheets,
        key=lambda sheet: round(
            np.log(np.ptp(grid.box(sheet), axis=0).prod() / sheet.width / sheet.height), 1
        ),
    )


def _height_sheets(files: list[Entry], photo: Sheet, options: SourceOptions) -> list[Sheet]:
    """A model with no CRS of its own takes the one that the user gave."""
    sheets = [sheet for sheet in placed_sheets(files, None) if len(sheet.bands) < 3]
    if not sheets:
        raise OpenCityError(
            options.surface,
            "is not a georeferenced raster of heights",
            "Choose a surface model with one band.",
        )
    return [
        replace(sheet, stated_crs=photo.crs) if options.crs and not sheet.stated_crs else sheet
        for sheet in sheets
    ]


def _spacing(grid: Grid, model: Sheet, finest: float) -> int:
    """About the model's cell, but no finer than the views need. A power of two, to divide a square."""
    cell = np.ptp(grid.box(model), axis=0)[0] / model.width
    return int(
        2 ** np.clip(max(np.floor(np.log2(cell) + 1e-3), np.round(np.log2(finest))), 1, np.log2(FLAT_SPACING))
    )
