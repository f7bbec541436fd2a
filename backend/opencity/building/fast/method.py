"""The default method: parallel views on fixed lattices, and pooled tokens in place of one pass a segment."""

from dataclasses import dataclass

import numpy as np

from opencity.building.estimate import estimate
from opencity.building.fast.points import spread_points
from opencity.building.fast.regions import RegionPooling
from opencity.building.fast.settings import settings_for
from opencity.building.fast.superpixels import find_superpixels
from opencity.building.fast.tokens import encode_view
from opencity.building.method import BuildContext, Recipe
from opencity.cloud.embeddings import Embeddings
from opencity.cloud.links import Links, Points, link
from opencity.cloud.view import Regions, ViewGeometry
from opencity.encoders.image import open_encoder
from opencity.encoders.models import default_model
from opencity.errors import OpenCityError
from opencity.geometry import Box
from opencity.options import packaged
from opencity.views.camera import Camera
from opencity.views.lattice import Lattice, lattices
from opencity.views.pieces import Pieces
from opencity.views.raycast import RayCaster

_FADE = 0.15


def recipe(model: str | None, **options: object) -> Recipe:
    for name in options:
        raise OpenCityError(
            f"--{name.replace('_', '-')}",
            "the default method has no such option",
            "Leave it out, or choose --method paper.",
        )
    settings = packaged("fast")
    return Recipe(
        model=model or default_model(),
        resolution=settings["resolution"],
        settings=settings,
        levels=[0, 1, 2, 3],
        default_levels=[1, 2, 3],
        combine="mean",
        gap_metres=3,
        estimate=estimate,
        settle=settings_for,
    )


class FastMethod:
    def __init__(self, context: BuildContext) -> None:
        model = context.manifest.model
        settings = context.manifest.settings
        self._context = context
        self._lattices: list[Lattice] = lattices(settings, context.scene.source.flat, model.pixels)
        self._pieces = Pieces(context.scene.source)
        self._renderer = RayCaster(context.scene)
        self._pooling = RegionPooling(**settings["regions"])
        self._encoder = open_encoder(model, True, context.device, context.threads, context.reporter)
        self.tolerance = settings["depth_tolerance"]

    def points(self, box: Box) -> Points:
        return spread_points(self._context.scene, box, self._context.map)

    def views(self, points: Points) -> list["_View"]:
        pieces = self._pieces.near(Box.around(points.xyz).grown(1))
        views = [
            _View(self, *view, lattice.draft)
            for lattice in self._lattices
            for view in lattice.views(points.xyz, self._context.scene.bounds, pieces)
        ]
        return sorted(
            views, key=lambda view: _along_a_snake(points.xyz[view.members[len(view.members) // 2]])
        )

    def encode(self, camera: Camera) -> tuple[ViewGeometry, Regions]:
        picture = self._renderer.render(camera)
        if not picture.shown.any():
            nothing = Embeddings.of(np.empty((0, self._context.manifest.model.dimensions)))
            return ViewGeometry(camera, np.full((1, 1), -1), np.zeros((1, 1))), Regions(
                np.empty((0, 0)), nothing
            )
        patches = find_superpixels(picture, self._pooling.patch_metres)
        manifest = self._context.manifest
        tiles = camera.pixels // manifest.model.pixels
        whole, tokens = encode_view(picture, tiles, self._encoder, **manifest.settings["tokens"])
        return ViewGeometry(camera, patches.labels, patches.depth), self._pooling.regions(
            patches, whole, tokens
        )


@dataclass(frozen=True)
class _View:
    method: FastMethod
    key: str
    camera: Camera
    members: np.ndarray
    draft: bool

    def encode(self) -> tuple[ViewGeometry, Regions]:
        return self.method.encode(self.camera)

    def link(self, geometry: ViewGeometry, xyz: np.ndarray) -> Links:
        return link(self.key, geometry, xyz, self.members, self.method.tolerance, _FADE)


def _along_a_snake(position: np.ndarray) -> tuple[float, float]:
    """Return an order in which consecutive views need the same parts of the source."""
    strip = position[1] // 125
    return strip, position[0] if strip % 2 else -position[0]


METHOD = FastMethod
