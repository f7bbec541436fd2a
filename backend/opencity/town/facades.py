"""Images of the walls, packed into one atlas."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from opencity.geometry import Box
from opencity.town.canvas import Canvas, Colour, pick, shade, weathered
from opencity.town.plan import STOREY, Building

_PIXELS_A_METRE = 7
_ATLAS_WIDTH = 2048
_SUNLIGHT = (1.0, 0.8, 0.68, 0.9)  # South, east, north, west.
_GLASS = [(48, 60, 76), (66, 84, 104), (36, 42, 52), (104, 128, 150)]
_WALLS = {
    "old": [(158, 84, 62), (206, 176, 124), (138, 80, 64), (196, 150, 120), (188, 178, 156)],
    "suburban": [(232, 226, 208), (222, 208, 176), (214, 214, 210)],
    "modern": [(236, 238, 240), (120, 128, 138), (204, 208, 212)],
}


def paint_walls(buildings: Sequence[Building], rng: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """Return the atlas, and each wall's left, bottom, right and top in it as fractions from its bottom left.

    The second is (buildings, 4, 4), with walls in the order south, east, north, west. Each reaches the ridge.
    """
    pictures = []
    for building in buildings:
        colour = pick(_WALLS[building.style], rng)
        box = building.footprint
        for width, light in zip([box.east - box.west, box.north - box.south] * 2, _SUNLIGHT, strict=True):
            pictures.append(_wall(building, width, shade(colour, light), rng))
    atlas, places = _pack(pictures)
    return weathered(atlas, rng, 0.6), places.reshape(-1, 4, 4)


def _wall(building: Building, width: float, colour: Colour, rng: np.random.Generator) -> Image.Image:
    canvas = Canvas(width, building.ridge, _PIXELS_A_METRE, colour)
    for floor in range(building.floors):
        (_window_row if building.pitched else _glazed_band)(canvas, building, width, floor * STOREY, rng)
    canvas.box(Box(0, 0, width, 0.5), shade(colour, 0.6))
    canvas.box(Box(0, building.eaves - 0.3, width, building.eaves), shade(colour, 0.65))
    return canvas.image


def _window_row(
    canvas: Canvas, building: Building, width: float, floor: float, rng: np.random.Generator
) -> None:
    old = building.style == "old"
    trim = (226, 220, 206)
    bays = round(width / (2.4 if old else 3.4))
    if old:
        canvas.line([(0, floor + 0.3), (width, floor + 0.3)], 0.2, trim)
    for bay in range(bays):
        x = (bay + 0.5) * width / bays
        half = 0.45 if old else 0.7
        door = floor == 0 and bay == bays // 2
        pane = Box(x - half, floor + (0.2 if door else 1), x + half, floor + (2.6 if old else 2.3))
        if old:
            canvas.disc(x, pane.north - 0.15, 0.6, trim)
        canvas.box(pane.grown(0.15), trim)
        canvas.box(pane, (84, 54, 38) if door else pick(_GLASS, rng))
        canvas.line([(x, pane.south), (x, pane.north)], 0.1, trim)


def _glazed_band(canvas: Canvas, _: Building, width: float, floor: float, rng: np.random.Generator) -> None:
    for x in np.arange(0.4, width - 1.5, 1.5).tolist():
        canvas.box(
            Box(x, floor + 0.9, x + 1.25, floor + 2.9),
            pick([(70, 110, 144), (92, 134, 166), (52, 80, 108)], rng),
        )


def _pack(pictures: Sequence[Image.Image]) -> tuple[Image.Image, np.ndarray]:
    """Pack shelves of images, tallest first."""
    pixels = np.zeros((len(pictures), 4), int)
    left = top = bottom = 0
    for index in sorted(range(len(pictures)), key=lambda index: -pictures[index].height):
        width, height = pictures[index].size
        if left + width > _ATLAS_WIDTH:
            left = 0
            top = bottom
        pixels[index] = left, top + height, left + width, top
        left = left + width
        bottom = max(bottom, top + height)
    atlas = Image.new("RGB", (_ATLAS_WIDTH, bottom), (150, 140, 130))
    for picture, place in zip(pictures, pixels.tolist(), strict=True):
        atlas.paste(picture, (place[0], place[3]))
    inside = pixels + np.array([0.5, -0.5, -0.5, 0.5])
    return atlas, inside / [_ATLAS_WIDTH, -bottom, _ATLAS_WIDTH, -bottom] + [0, 1, 0, 1]
