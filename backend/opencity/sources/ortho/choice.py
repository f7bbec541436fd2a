"""Which of a delivery's rasters are the photo."""

from dataclasses import replace

import numpy as np

from opencity.errors import OpenCityError
from opencity.sources.delivery import Delivery
from opencity.sources.ortho.grid import SheetGrid
from opencity.sources.ortho.placing import PLACE_IT
from opencity.sources.ortho.sheets import Sheet


def photo_sheets(delivery: Delivery, placed: list[Sheet], bands: tuple[int, ...] | None) -> list[Sheet]:
    """Return the sheets of the photo, the finest first. `bands` are those that the user chose."""
    if not placed:
        alone = delivery.files == [delivery.subject]
        cause = "is not georeferenced" if alone else "holds no mesh and no georeferenced raster"
        raise OpenCityError(delivery.subject, cause, PLACE_IT)
    if bands:
        pictures = [replace(sheet, bands=bands) for sheet in placed if _has(sheet, bands)]
    else:
        pictures = [sheet for sheet in placed if sheet.bands]
    if not pictures:
        raise _no_picture(delivery, max(placed, key=lambda sheet: len(sheet.colours)), bands)
    best = min(map(_rank, pictures))
    sheets = [sheet for sheet in pictures if _rank(sheet) == best]
    grid = SheetGrid.of(sheets[0])
    return sorted(sheets, key=lambda sheet: round(np.log(grid.pixel_area(sheet)), 1))


def _has(sheet: Sheet, bands: tuple[int, ...]) -> bool:
    return max(bands) <= len(sheet.colours) and not sheet.dtype.startswith("complex")


def _rank(sheet: Sheet) -> tuple[bool, bool]:
    """Beside a colour photo, floats and single bands are something else, such as scores, masks or heights."""
    if len(sheet.bands) == 3 or sheet.colours[sheet.bands[0] - 1] == "palette":
        return False, sheet.dtype.startswith("float")
    return True, sheet.dtype != "uint8"


def _no_picture(delivery: Delivery, sheet: Sheet, bands: tuple[int, ...] | None) -> OpenCityError:
    listed = ", ".join(
        f"{number} {description or colour}"
        for number, (description, colour) in enumerate(zip(sheet.descriptions, sheet.colours, strict=True), 1)
    )
    cause = f"has no band {max(bands)}" if bands else "has no red, green and blue bands"
    return OpenCityError(
        delivery.subject,
        f"{cause} (it has {listed[:200]})",
        "Choose red, green and blue with --bands, such as 3,2,1, or one band for a grey photo. "
        "A surface model goes with a photo, as --surface.",
    )
