"""The paper's method: random views, SAM's segments at three levels, and one encoder pass a segment."""

from dataclasses import asdict, dataclass
from math import inf
from typing import Any

import numpy as np

from opencity.building import estimate
from opencity.building.method import BuildContext, Recipe
from opencity.building.paper import cost, segments
from opencity.building.paper.cameras import CameraRules, Viewpoint
from opencity.building.paper.checkpoint import load_sam, sam_name
from opencity.building.paper.plan import shared_plan
from opencity.building.paper.segments import stored_view
from opencity.building.paper.vertices import Vertices
from opencity.cloud.links import Links, Points, link
from opencity.cloud.manifest import digest
from opencity.cloud.view import Regions, ViewGeometry
from opencity.encoders.image import open_encoder
from opencity.geometry import Box
from opencity.options import packaged
from opencity.views.camera import Camera, Renderer
from opencity.views.raycast import RayCaster

_GAP_METRES = 10
"""A million vertices lie this far apart in places, in the largest of the paper's scenes."""


def recipe(model: str | None, **options: Any) -> Recipe:
    paper = packaged("paper")
    settings = paper["options"] | options | paper["fixed"]
    settings["sam_model"] = sam_name(str(settings["sam_model"]))
    rules = CameraRules(**settings["cameras"])
    levels = [0] if settings["whole_views"] else [0, 1, 2, 3]
    finest = round(rules.nearest_metres / rules.focal_length, 3)
    return Recipe(
        model=model or paper["model"],
        resolution=finest,
        settings=settings,
        levels=levels,
        default_levels=levels,
        combine="max",
        gap_metres=_GAP_METRES,
    )


class PaperMethod:
    def __init__(self, context: BuildContext) -> None:
        model = context.manifest.model
        settings = context.manifest.settings
        rules = CameraRules(**settings["cameras"])
        wanted = settings["views"] or rules.usual_count(estimate.ground(context.scene.source, context.area))
        seconds = wanted * cost.seconds_a_view(settings, model, context.device, context.threads)
        context.reporter.info(
            f"The paper's method needs about {cost.in_words(seconds)} for {wanted:,} views."
        )
        self._renderer = _renderer(context)
        self._segmenter = _segmenter(context)
        self._encoder = open_encoder(model, False, context.device, context.threads, context.reporter)
        self._pixels = model.pixels
        self._plan = shared_plan(context, rules, wanted, self._renderer)
        self._vertices = Vertices(context.scene, settings["seed"], self._plan.plane, context.map)
        self._crop = segments.STYLES[settings["crops"]]
        self.tolerance = inf if settings["flat_grid"] else settings["depth_tolerance"]

    def points(self, box: Box) -> Points:
        return self._vertices.points(box, self._plan.cut)

    def views(self, points: Points) -> list["_View"]:
        box = Box.around(points.xyz)
        views = (_View(self, viewpoint) for viewpoint in self._plan.viewpoints)
        return [view for view in views if view.reach.overlaps(box)]

    def encode(self, camera: Camera) -> tuple[ViewGeometry, Regions]:
        picture = self._renderer.render(camera)

        def embedding(rgb: np.ndarray) -> np.ndarray:
            return segments.embed_crop(rgb, self._encoder, self._pixels)

        levels = self._segmenter.segment(picture.rgb) if self._segmenter else []
        return stored_view(
            picture, embedding(picture.rgb), levels, lambda mask: embedding(self._crop(picture.rgb, mask))
        )


@dataclass(frozen=True)
class _View:
    method: PaperMethod
    viewpoint: Viewpoint
    draft: bool = False

    @property
    def key(self) -> str:
        return digest(asdict(self.viewpoint.camera))

    @property
    def reach(self) -> Box:
        """With no depth test, a view reaches everything behind what it shows."""
        return self.viewpoint.sees.grown(2 * self.method.tolerance)

    def encode(self) -> tuple[ViewGeometry, Regions]:
        return self.method.encode(self.viewpoint.camera)

    def link(self, geometry: ViewGeometry, xyz: np.ndarray) -> Links:
        return link(self.key, geometry, xyz, np.flatnonzero(self.reach.holds(xyz)), self.method.tolerance)


def _renderer(context: BuildContext) -> Renderer:
    if context.manifest.settings["renderer"] == "embree":
        return RayCaster(context.scene)
    from opencity.views.opengl import OpenGlRenderer

    return OpenGlRenderer(context.scene)


def _segmenter(context: BuildContext) -> Any:
    settings = context.manifest.settings
    if settings["whole_views"]:
        return None
    import torch

    from opencity.building.paper.segmenter import MaskRules, Segmenter

    if context.device == "cpu":
        torch.set_num_threads(1)  # Views run side by side, each on one core.
    sam = load_sam(settings["sam_model"], context.reporter)
    rules = MaskRules(**settings["masks"])
    return Segmenter(
        sam, settings["sam_points"], settings["sam_crop_layers"], rules, context.device, settings["sam_half"]
    )


METHOD = PaperMethod
