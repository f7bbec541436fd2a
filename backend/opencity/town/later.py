"""The town some years later, as an orthophoto and a surface model from another flight.

That flight has another sun, a drier season and a colour cast. It lies a little to one side, and its heights
are in another vertical datum. None of that is change.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image

from opencity.geometry import Box
from opencity.town.aerial import paint_from_above
from opencity.town.draws import Draws
from opencity.town.plan import SIDE, Building, Lot, Plan
from opencity.town.registers import CRS, ORIGIN

SHIFT = 1.2, -0.8, 43.0
"""The later flight puts everything this many metres further east, north and up."""
_SHADOW = np.array([-0.38, 0.3])
_CAST = np.array([1.0, 0.95, 0.86])
_DRYNESS = 0.55
_PHOTO_PIXELS = 1200
_SURFACE_PIXELS = 600
_YEAR = 2026
_MORE_FLOORS = 2


def rebuilt(plan: Plan) -> Plan:
    """Return the plan with two houses pulled down, one building raised, and two new ones in the parks."""
    houses = [lot for lot in plan.lots if lot.kind == "suburban"]
    raised = next(lot for lot in plan.lots if lot.kind == "modern")
    lots = [replace(lot, building=None) if lot in (houses[1], houses[-3]) else lot for lot in plan.lots]
    if raised.building:
        higher = replace(raised.building, floors=raised.building.floors + _MORE_FLOORS)
        lots[lots.index(raised)] = replace(raised, building=higher)
    first, second = (block.centre for block in plan.blocks if block.kind == "park")
    sites = [_site(first, 26, 15, "modern", 3), _site(second, 13, 10, "suburban", 1)]
    trees = [
        tree
        for tree in plan.trees
        if not any(site.area.overlaps(Box(tree.x, tree.y, tree.x, tree.y).grown(2)) for site in sites)
    ]
    return Plan(plan.blocks, lots + sites, trees)


def write_flight(plan: Plan, photo: Path, surface: Path, draws: Draws) -> None:
    """Write the orthophoto and the surface model. What `draws` has painted before keeps its look."""
    image = paint_from_above(plan, draws, _SHADOW).resize((_PHOTO_PIXELS,) * 2, Image.Resampling.BOX)
    rgb = np.asarray(image, np.float32).transpose(2, 0, 1)
    rgb[0] += _DRYNESS * (rgb[1] - np.maximum(rgb[0], rgb[2])).clip(min=0)
    rgb = 255 * (rgb / 255) ** 0.9 * _CAST[:, None, None]
    _write(photo, rgb.astype(np.uint8), photometric="RGB")
    _write(surface, _heights(plan)[None] + ORIGIN[2] + SHIFT[2])


def _site(centre: tuple[float, float], width: float, depth: float, style: str, floors: int) -> Lot:
    x, y = centre
    footprint = Box(x - width / 2, y - depth / 2, x + width / 2, y + depth / 2)
    return Lot(footprint.grown(4), style, Building(footprint, style, floors, _YEAR))


def _heights(plan: Plan) -> np.ndarray:
    """Return the metres above the ground (rows, columns), with the north first."""
    x = (np.arange(_SURFACE_PIXELS) + 0.5) * SIDE / _SURFACE_PIXELS
    y = x[::-1]
    heights = np.zeros((len(y), len(x)), np.float32)

    def under(box: Box) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        rows, columns = np.ix_((box.south <= y) & (y < box.north), (box.west <= x) & (x < box.east))
        return (rows, columns), x[columns], y[rows]

    for tree in plan.trees:
        cells, east, north = under(Box(tree.x, tree.y, tree.x, tree.y).grown(tree.radius))
        inside = (0.93 * tree.radius) ** 2 - (east - tree.x) ** 2 - (north - tree.y) ** 2
        crown = (1.25 * tree.radius + np.sqrt(inside.clip(min=0))) * (inside > 0)
        heights[cells] = np.maximum(heights[cells], crown)
    for building in plan.buildings:
        box = building.footprint
        cells, _, north = under(box)
        profile = building.eaves, building.ridge, building.eaves
        roof = np.interp(north, np.linspace(box.south, box.north, 3), profile)
        heights[cells] = np.maximum(heights[cells], roof)
    return heights


def _write(path: Path, bands: np.ndarray, **options: str) -> None:
    count, height, width = bands.shape
    size = SIDE / width
    place = Affine(size, 0, ORIGIN[0] + SHIFT[0], 0, -size, ORIGIN[1] + SHIFT[1] + SIDE)
    with rasterio.MemoryFile() as memory:
        with memory.open(
            "GTiff", width, height, count, CRS, place, bands.dtype, compress="deflate", **options
        ) as file:
            file.write(bands)
        path.write_bytes(memory.read())
