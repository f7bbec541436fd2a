"""Random cameras, and the paper's rules for keeping their views (section 3, appendix B.1)."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import Any

import numpy as np
import shapely

from opencity.geometry import Box
from opencity.views.camera import Camera, Renderer, Rendering

_GROUND_METRES = 60
_GROUND_PIXELS = 16
_GROUND_PERCENTILE = 10
_GLANCE = 8
"""Most views fail the rules even at this fraction of their width, which costs far less to render."""
_TRIES_A_VIEW = 100
_TRIES_FOR_ANY = 3000


@dataclass(frozen=True)
class CameraRules:
    views_a_square_km: float
    pixels: int
    focal_length: float
    heights: tuple[float, float]
    """They are in metres above the ground."""
    straight_down: float
    nearest_metres: float
    most_empty: float

    def usual_count(self, area: shapely.Geometry) -> int:
        return math.ceil(area.area / 1e6 * self.views_a_square_km)

    def accept(self, picture: Rendering, slack: float = 0) -> bool:
        """Nothing is too near, and not too much is at infinite depth. `slack` loosens both by a share."""
        near = self.nearest_metres * (1 - slack)
        empty = self.most_empty + slack
        return bool(picture.depth.min() >= near and (~picture.shown).mean() <= empty)


@dataclass(frozen=True)
class Viewpoint:
    camera: Camera
    ground: float
    """This is the height of the ground under the camera."""
    sees: Box


def candidates(area: shapely.Geometry, rules: CameraRules, seed: int) -> Iterator[Camera]:
    """Yield endless cameras that aim into `area`, round after round over a grid. Their z is above the ground.

    The grid holds the places aimed at. Over a whole city that equals a grid of cameras, and in a part of one
    it spends no view on the surroundings.
    """
    draw = np.random.default_rng(seed)
    step = 1000 / math.sqrt(rules.views_a_square_km)
    corner = np.array(area.bounds[:2])
    span = np.subtract(area.bounds[2:], area.bounds[:2])
    cells = np.ceil(span / step).astype(int)
    shapely.prepare(area)
    for _ in count():
        order = np.column_stack(np.divmod(draw.permutation(cells.prod()), cells[1]))
        aims = corner + (order + draw.random(order.shape)) * span / cells
        for x, y in aims[shapely.intersects_xy(area, *aims.T)].tolist():
            height = draw.uniform(*rules.heights)
            heading = draw.uniform(0, 360)
            pitch = 90.0 if draw.random() < rules.straight_down else 90 - draw.uniform(0, 90)
            back = height / math.tan(math.radians(pitch))
            turn = math.radians(heading)
            position = x - back * math.sin(turn), y - back * math.cos(turn), height
            yield Camera(position, heading, pitch, rules.pixels, rules.focal_length, perspective=True)


def choose_viewpoints(
    offered: Iterator[Camera],
    wanted: int,
    rules: CameraRules,
    renderer: Renderer,
    mapper: Callable[..., Iterable[Any]] = map,
) -> list[Viewpoint]:
    """Return the first `wanted` cameras that the rules accept, or fewer if they accept hardly any."""
    kept: list[Viewpoint] = []
    tried = 0
    while len(kept) < wanted and tried < _TRIES_FOR_ANY + _TRIES_A_VIEW * len(kept):
        batch = list(islice(offered, 3 * (wanted - len(kept)) + 1))
        nearby = sorted(batch, key=map_order)
        judged = dict(zip(nearby, mapper(lambda it: _judged(it, rules, renderer), nearby), strict=True))
        kept += filter(None, map(judged.get, batch))
        tried += len(batch)
    return kept[:wanted]


def map_order(camera: Camera) -> tuple[float, float]:
    """Return an order in which consecutive cameras need the same parts of the source."""
    return camera.position[1] // 200, camera.position[0]


def _judged(camera: Camera, rules: CameraRules, renderer: Renderer) -> Viewpoint | None:
    x, y, height = camera.position
    above = renderer.render(Camera((x, y, 0), 0, 90, _GROUND_PIXELS, _GROUND_PIXELS / _GROUND_METRES))
    if not above.shown.any():
        return None  # The camera is not over the mesh.
    ground = float(np.percentile(-above.depth[above.shown], _GROUND_PERCENTILE))
    camera = replace(camera, position=(x, y, round(ground + height, 2)))
    glance = replace(camera, pixels=camera.pixels // _GLANCE, scale=camera.scale / _GLANCE)
    if not rules.accept(renderer.render(glance), slack=0.05):
        return None
    picture = renderer.render(camera)
    return Viewpoint(camera, ground, Box.around(positions(picture))) if rules.accept(picture) else None


def positions(picture: Rendering) -> np.ndarray:
    """Return (n, 3): where each pixel that shows something lies, row by row."""
    origins, steps = picture.camera.rays(np.argwhere(picture.shown)[:, ::-1] + 0.5)
    return origins + picture.depth[picture.shown][:, None] * steps
