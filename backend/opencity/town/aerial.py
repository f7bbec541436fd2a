"""The town seen from above: one image that textures the ground, the roofs and the trees."""

import numpy as np
import shapely
from PIL import Image

from opencity.geometry import Box
from opencity.town.canvas import Canvas, Colour, pick, shade, weathered
from opencity.town.draws import Draws
from opencity.town.plan import PITCH, SIDE, STREET, Block, Building, Lot, Plan, Tree, street_lines

_PIXELS_A_METRE = 7
_SHADOW = np.array([0.3, 0.42])
_SHADE = (8, 14, 28, 105)
_ASPHALT = (88, 89, 93)
_PAVEMENT = (166, 162, 155)
_PAINT = (228, 228, 222)
_GRASS = [(98, 126, 62), (110, 132, 68), (88, 118, 60)]
_LEAVES = [(62, 98, 44), (74, 108, 46), (52, 88, 48), (88, 114, 50)]
_CARS = [(232, 232, 234), (36, 38, 44), (160, 164, 170), (168, 34, 32), (38, 66, 134)]
_ROOFS = {
    "old": [(176, 92, 62), (158, 78, 56), (188, 110, 76), (136, 76, 60)],
    "suburban": [(96, 96, 104), (124, 84, 68), (78, 80, 88), (164, 96, 72)],
    "modern": [(196, 196, 194), (170, 173, 176), (214, 212, 206)],
}


def paint_from_above(plan: Plan, draws: Draws, shadow: np.ndarray = _SHADOW) -> Image.Image:
    """`shadow` is the metres east and north that a shadow reaches for each metre of height."""
    canvas = Canvas(SIDE, SIDE, _PIXELS_A_METRE, _ASPHALT)
    _streets(canvas, draws.rng)
    for block in plan.blocks:
        canvas.box(block.area.grown(2.2), shade(_PAVEMENT, 1.15))
        canvas.box(block.area.grown(2), _PAVEMENT)
    for lot in plan.lots:
        _yard(canvas, lot, draws.of(lot.area))
    for block in plan.blocks:
        if block.kind == "lake":
            _lake(canvas, block, draws.of(block))
    _shadows(canvas, plan, shadow)
    for tree in plan.trees:
        _crown(canvas, tree, draws.of(tree))
    for building in plan.buildings:
        (_pitched_roof if building.pitched else _flat_roof)(canvas, building, draws.of(building.footprint))
    return weathered(canvas.image, draws.rng)


def _streets(canvas: Canvas, rng: np.random.Generator) -> None:
    for line in street_lines():
        for crossing in street_lines()[:-1]:
            for east_west in (True, False):
                _street(canvas, line, crossing + STREET / 2, east_west, rng)


def _street(canvas: Canvas, line: float, start: float, east_west: bool, rng: np.random.Generator) -> None:
    """Paint the markings and cars from one crossing to the next."""

    def strip(along: float, across: float, length: float, width: float) -> Box:
        a = start + along
        b = line + across - width / 2
        return Box(a, b, a + length, b + width) if east_west else Box(b, a, b + width, a + length)

    length = PITCH - STREET
    for lane in (-1.9, 1.9):
        canvas.box(strip(-STREET, lane, PITCH, 1.6), (0, 0, 0, 14))
    for along in np.arange(5, length - 5, 6).tolist():
        canvas.box(strip(along, 0, 3, 0.12), _PAINT)
    for across in np.arange(-3, 3.5, 1).tolist():
        canvas.box(strip(-1, across, 3, 0.4), _PAINT)
    for along in np.arange(5, length - 6, 6.5).tolist():
        if rng.random() < 0.3:
            _car(canvas, strip(along, rng.choice([-2.4, 2.4]), 4.3, 1.7), rng)


def _car(canvas: Canvas, body: Box, rng: np.random.Generator) -> None:
    colour = pick(_CARS, rng)
    canvas.box(body.grown(0.2), _SHADE)
    canvas.box(body, colour)
    east_west = body.east - body.west > body.north - body.south
    for inset, ink in ((0.9, (30, 38, 48)), (1.5, colour)):
        x, y = (inset, 0.15) if east_west else (0.15, inset)
        canvas.box(Box(body.west + x, body.south + y, body.east - x, body.north - y), ink)


def _yard(canvas: Canvas, lot: Lot, rng: np.random.Generator) -> None:
    area = lot.area
    grass = pick(_GRASS, rng)
    canvas.box(area, (54, 80, 44))
    canvas.box(area.grown(-0.5), grass)
    for x, y in rng.uniform(
        (area.west + 1, area.south + 1), (area.east - 1, area.north - 1), (int(area.area / 3), 2)
    ):
        canvas.disc(x, y, rng.uniform(0.2, 0.9), [*pick([grass, (128, 134, 78)], rng), 90])
    if lot.building:
        house = lot.building.footprint
        canvas.box(house.grown(3 if lot.kind == "modern" else 1.2).clipped(area), pick([_PAVEMENT], rng))
        kerb = area.south if house.south - area.south < area.north - house.north else area.north
        canvas.line([(house.west + 2, kerb), (house.west + 2, house.south + 1)], 3, _PAVEMENT)
    elif lot.kind == "park":
        x = np.linspace(area.west, area.east, 30)
        canvas.line(
            zip(x, (area.south + area.north) / 2 + 6 * np.sin(x / 11), strict=True), 2, (190, 176, 146)
        )


def _lake(canvas: Canvas, block: Block, rng: np.random.Generator) -> None:
    angle = np.linspace(0, 2 * np.pi, 90)
    radius = 25.5 + 1.8 * np.sin(3 * angle + rng.uniform(0, 6)) + 0.9 * np.sin(5 * angle)
    shore = radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    canvas.polygon(block.centre + shore * 1.04, (158, 146, 112))
    for depth in np.linspace(0, 1, 12):
        colour = np.array([84, 126, 128]) * (1 - depth) + np.array([40, 88, 122]) * depth
        canvas.polygon(block.centre + shore * (1 - 0.3 * depth), colour.tolist())
    for x, y in block.centre + shore[rng.integers(90, size=900)] * 0.92 * np.sqrt(rng.random((900, 1))):
        canvas.line(
            [(x, y), (x + rng.uniform(0.5, 1.8), y + 0.15)], 0.1, (190, 215, 230, rng.uniform(15, 70))
        )


def _shadows(canvas: Canvas, plan: Plan, shadow: np.ndarray) -> None:
    for building in plan.buildings:
        corners = building.footprint.corners()[::2, :2]
        swept = shapely.MultiPoint([*corners, *(corners + shadow * building.eaves)]).convex_hull
        canvas.polygon(shapely.get_coordinates(swept).tolist(), _SHADE)
    for tree in plan.trees:
        east, north = shadow * tree.radius * 1.3
        canvas.disc(tree.x + east, tree.y + north, tree.radius, _SHADE)


def _crown(canvas: Canvas, tree: Tree, rng: np.random.Generator) -> None:
    """Boughs of leaves, each lit on its sunny side."""
    colour = pick(_LEAVES, rng)
    canvas.disc(tree.x, tree.y, tree.radius, shade(colour, 0.45))
    count = int(2.2 * tree.radius**2)
    angle = rng.uniform(0, 2 * np.pi, count)
    reach = np.sort(np.sqrt(rng.random(count)))[::-1] * 0.88
    for bough in reach[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]):
        x, y = bough * tree.radius + (tree.x, tree.y)
        canvas.disc(x + 0.2, y + 0.25, 0.9, (12, 26, 14, 110))
        leaves = rng.normal(0, 0.42, (14, 2))
        lights = 1.05 - (0.55 * bough + 0.8 * leaves) @ _SHADOW + rng.normal(0, 0.12, len(leaves))
        for (east, north), light in zip(leaves.tolist(), lights.clip(0.3).tolist(), strict=True):
            canvas.disc(x + east, y + north, 0.2, shade(colour, light))


def _pitched_roof(canvas: Canvas, building: Building, rng: np.random.Generator) -> None:
    roof = building.footprint
    colour = pick(_ROOFS[building.style], rng)
    ridge = (roof.south + roof.north) / 2
    canvas.box(roof, shade(colour, 0.55))
    for y in np.arange(roof.south + 0.15, roof.north - 0.4, 0.45).tolist():
        for x in np.arange(roof.west + 0.15, roof.east - 0.3, 0.6).tolist():
            light = (1.12 if y < ridge - 0.2 else 0.8) * rng.uniform(0.93, 1.07)
            canvas.box(Box(x, y, min(x + 0.6, roof.east - 0.15), y + 0.2), shade(colour, light))
            canvas.box(Box(x, y + 0.3, min(x + 0.6, roof.east - 0.15), y + 0.35), shade(colour, light * 0.8))
    canvas.line([(roof.west, ridge), (roof.east, ridge)], 0.3, shade(colour, 1.3))
    for x in np.arange(roof.west + 1.5, roof.east - 2, 2.8).tolist():
        if rng.random() < 0.55:
            y = ridge + rng.choice([-3.2, 2.0])
            canvas.box(Box(x, y, x + 0.9, y + 1.2), (205, 205, 205))
            canvas.box(Box(x + 0.15, y + 0.15, x + 0.75, y + 1.05), (62, 82, 106))
    x = rng.uniform(roof.west + 1, roof.east - 2)
    _fixture(canvas, Box(x, ridge + 0.3, x + 0.8, ridge + 1), (150, 130, 118))


def _flat_roof(canvas: Canvas, building: Building, rng: np.random.Generator) -> None:
    roof = building.footprint
    colour = pick(_ROOFS[building.style], rng)
    for inset, light in ((0, 1.12), (0.45, 0.6), (0.8, 0.95)):
        canvas.box(roof.grown(-inset), shade(colour, light))
    for x in np.arange(roof.west + 2, roof.west + rng.uniform(6, 13), 1.2).tolist():
        for y in np.arange(roof.south + 2, roof.north - 3, 2.6).tolist():
            canvas.box(Box(x, y, x + 0.95, y + 1.7), pick([(40, 54, 92)], rng))
    for size in (3.4, 1.6, 1.2, 1.2, 0.8):
        x, y = rng.uniform((roof.west + 14, roof.south + 1.5), (roof.east - 5, roof.north - 5))
        _fixture(canvas, Box(x, y, x + size, y + size), pick([(225, 225, 225), (140, 144, 148)], rng))


def _fixture(canvas: Canvas, box: Box, colour: Colour) -> None:
    """Paint a chimney or a piece of plant, with its shadow."""
    canvas.box(Box(box.west + 0.3, box.south + 0.4, box.east + 0.4, box.north + 0.55), _SHADE)
    canvas.box(box, colour)
