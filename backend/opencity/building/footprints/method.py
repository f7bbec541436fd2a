"""`build --footprints`: the paper's highlighted crops, with a cadastre's outlines in place of SAM's masks.

The buildings of one block of the map are stored as one view: a plan whose patches are their outlines. Each
has the mean embedding of its crops, at level 4.
"""

from dataclasses import dataclass
from math import inf

import numpy as np
import shapely

from opencity.building.footprints import outlines as layer
from opencity.building.footprints.portraits import Portraits
from opencity.building.method import BuildContext
from opencity.building.paper.segments import embed_crop
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.links import Links, Points, link
from opencity.cloud.manifest import PROPERTIES
from opencity.cloud.view import FOOTPRINT_KEY, Regions, ViewGeometry
from opencity.encoders.image import open_encoder
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.io.outputs import PathLike
from opencity.options import packaged
from opencity.sources.model import Source
from opencity.views.raycast import RayCaster

LEVEL = 4
store = layer.store_outlines


def read(path: PathLike, source: Source, method: str) -> np.ndarray:
    if not PROPERTIES[method].takes_footprints:
        cause = "the paper's method takes its outlines from SAM"
        raise OpenCityError("--footprints", cause, "Leave it out, or choose the default method.")
    return layer.read_outlines(path, source)


class FootprintStage:
    def __init__(self, context: BuildContext) -> None:
        self._model = context.manifest.model
        self._outlines = layer.load_outlines(context.folder / str(context.manifest.footprints))
        self._blocks = list(layer.blocks(self._outlines))
        self._reaches = shapely.STRtree([layer.reach(self._outlines[own]) for own in self._blocks])
        self._index = shapely.STRtree(self._outlines)
        settings = packaged("footprints")["portraits"]
        self._portraits = Portraits(RayCaster(context.scene), context.scene.source.flat, **settings)
        self._encoder = open_encoder(self._model, False, context.device, context.threads, context.reporter)
        wanted = len(
            self._outlines if context.area is None else self._index.query(context.area, "intersects")
        )
        context.reporter.info(
            f"Each of {wanted:,} buildings is also encoded by itself, which takes extra time."
        )

    def views(self, points: Points) -> list["_Block"]:
        box = Box.around(points.xyz)
        found = []
        for number in sorted(self._reaches.query(shapely.box(*box.edges))):
            reach = self._reaches.geometries[number]
            own = self._blocks[number]
            near = np.sort(self._index.query(reach))
            found.append(_Block(self, Box(*reach.bounds), self._outlines[near], np.searchsorted(near, own)))
        return found

    def encode(self, block: "_Block") -> tuple[ViewGeometry, Regions]:
        camera, numbers = layer.plan_of(block.near, block.reach)
        plan = ViewGeometry(camera, numbers, np.zeros(numbers.shape))
        patches = np.full(len(block.near) + 1, -1)
        embeddings: list[np.ndarray] = []
        for number in np.intersect1d(block.own, numbers):
            if crops := self._crops(block.near[number], number, plan):
                patches[number] = len(embeddings)
                embeddings.append(
                    np.mean([embed_crop(it, self._encoder, self._model.pixels) for it in crops], 0)
                )
        rows = np.full((LEVEL + 1, len(embeddings)), -1)
        rows[LEVEL] = range(len(embeddings))
        stored = Embeddings.of(np.reshape(embeddings, (-1, self._model.dimensions)))
        return ViewGeometry(camera, patches[numbers], plan.depth), Regions(rows, stored)

    def _crops(self, outline: shapely.Polygon, number: int, plan: ViewGeometry) -> list[np.ndarray]:
        def inside(xyz: np.ndarray) -> np.ndarray:
            found = link("", plan, xyz, np.arange(len(xyz)), inf)
            own = np.zeros(len(xyz), bool)
            own[found.points] = found.patches == number
            return own

        return self._portraits.of(shapely.get_coordinates(outline.convex_hull), inside)


@dataclass(frozen=True)
class _Block:
    stage: FootprintStage
    reach: Box
    near: np.ndarray
    """These are the block's outlines, and the neighbours that border on them."""
    own: np.ndarray
    """This holds the indices of the block's own among `near`."""
    draft: bool = False

    @property
    def key(self) -> str:
        return f"{FOOTPRINT_KEY}_{layer.name_of(self.near, self.near[self.own])}"

    def encode(self) -> tuple[ViewGeometry, Regions]:
        return self.stage.encode(self)

    def link(self, geometry: ViewGeometry, xyz: np.ndarray) -> Links:
        return link(self.key, geometry, xyz, np.flatnonzero(self.reach.holds(xyz)), inf)


STAGE = FootprintStage
