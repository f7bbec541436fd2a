"""An orthophoto under a city model: on a terrain model or on the model's own footing, and on its roofs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely

from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.reporting import Reporter
from opencity.sources.citymodel.footing import Footing
from opencity.sources.model import Mesh, Part, Source, SourceOptions
from opencity.sources.opening import read_source
from opencity.sources.ortho.mosaic import OrthoPart
from opencity.sources.ortho.sheets import outline
from opencity.sources.primitive import Primitive, area_vectors
from opencity.sources.sharpness import check_sharpness
from opencity.sources.textures import MARGIN

MARGIN_METRES = 50
"""The ground ends this far round the model's box. Beyond it, the photo's buildings would lie flat."""
STEEPEST_ROOF = 70
"""It is in degrees. A photo from above shows too little of a steeper face."""
WIDEST_ROOF_METRES = 500
FOOTING_SPACING = 16
"""This many pixels lie between the vertices of a ground that follows the footing."""
MISFIT_METRES = 4
_SAMPLED_SQUARES = 9


class Ground:
    """The part of `options.ground` that lies round the model's `box`.

    `footing` holds (n, 3) points in the frame where the model meets the terrain.
    """

    def __init__(
        self,
        options: SourceOptions,
        frame: Frame,
        box: Box,
        footing: np.ndarray,
        resolution: float,
        reporter: Reporter,
    ) -> None:
        area = box.grown(MARGIN_METRES)
        self.photo = _read_photo(options, frame, area, resolution, reporter)
        self._frame = frame
        squares = [part for part in self.photo.parts if isinstance(part, OrthoPart)]
        self._mosaic = squares[0].mosaic
        pixels = self._pixels(outline(*area.edges))
        window = np.array([np.floor(pixels.min(axis=0)), np.ceil(pixels.max(axis=0))])
        self._squares = [_clipped(part, window) for part in squares if _meets(part.box, window)]
        if not self._squares:
            raise OpenCityError(
                self.photo.path, "lies nowhere near the city model", "Choose an orthophoto of the same area."
            )
        self._boxes = np.array([part.box for part in self._squares])
        self.warnings = list(self.photo.warnings)
        self.parts: list[Part] = [replace(part, key=f"ground {part.key}") for part in self._squares]
        if options.surface:
            self._check_fit(footing)
        else:
            self._lift(footing[area.holds(footing)], box)

    def draped(self, primitive: Primitive, resolution: float) -> list[Mesh]:
        """Return the meshes of a primitive with no texture. Its roofs take the photo, and its walls stay."""
        normals = area_vectors(primitive.vertices, primitive.faces)
        is_level = np.abs(normals[:, 2]) >= np.cos(np.radians(STEEPEST_ROOF)) * np.linalg.norm(
            normals, axis=1
        )
        widths = np.ptp(primitive.vertices[primitive.faces], axis=1).max(axis=1)
        is_roof = is_level & (widths <= WIDEST_ROOF_METRES)
        meshes = [] if is_roof.all() else [primitive.only(~is_roof).mesh(resolution)]
        if is_roof.any():
            roofs = primitive.only(is_roof)
            pixels = self._pixels(roofs.vertices[:, :2])
            low = np.floor(pixels.min(axis=0)).astype(int) - MARGIN
            high = np.ceil(pixels.max(axis=0)).astype(int) + MARGIN
            uv = ((pixels - low) / (high - low)).astype(np.float32)
            meshes.append(Mesh(roofs.vertices, roofs.faces, uv, self._picture(low, high)))
        return meshes

    def _pixels(self, xy: np.ndarray) -> np.ndarray:
        grid = self._mosaic.grid
        return grid.from_crs(self._frame.to_crs(xy, grid.crs))

    def _picture(self, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """Return (rows, columns, 4) between two corners of the photo's grid."""
        picture = np.zeros((*(high - low)[::-1], 4), np.uint8)
        for number in np.flatnonzero(_meets(self._boxes, np.array([low, high]))).tolist():
            part = self._squares[number]
            start = np.maximum(np.floor(part.box[0]).astype(int), low)
            end = np.minimum(np.ceil(part.box[1]).astype(int), high)
            (left, top), (right, bottom) = np.array([start, end]) - low
            picture[top:bottom, left:right] = self._mosaic.picture(part.sheets, start, end).transpose(1, 2, 0)
        return picture

    def _lift(self, points: np.ndarray, box: Box) -> None:
        """A model with no buildings and no relief stands on level ground."""
        level = np.array([[box.west, box.south, box.bottom]])
        footing = Footing(points if len(points) else level, box.grown(MARGIN_METRES))
        mosaic = replace(self._mosaic, spacing=FOOTING_SPACING)
        self.parts = [
            _LiftedPart(
                f"ground {part.key}",
                replace(part.bounds, bottom=footing.bottom, top=footing.top),
                replace(part, mosaic=mosaic),
                footing.heights,
            )
            for part in self._squares
        ]

    def _check_fit(self, points: np.ndarray) -> None:
        """Warn of a terrain on another datum, or with the roofs in it, which buries or lifts the model."""
        surface = self._mosaic.surface
        if surface is None or not len(points):
            return
        pixels = self._pixels(points[:, :2])
        gaps = []
        for low, high in self._boxes[:: len(self._boxes) // _SAMPLED_SQUARES + 1]:
            inside = ((pixels >= low) & (pixels < high)).all(axis=1)
            if inside.any():
                gaps += (surface.heights(pixels[inside]) - points[inside, 2]).tolist()
        gap = float(np.median(gaps)) if gaps else 0
        if abs(gap) > MISFIT_METRES:
            self.warnings.append(
                f"The terrain model lies about {abs(gap):,.0f} m {'above' if gap > 0 else 'below'} the "
                "feet of the buildings. Check that it holds no roofs and has the model's height datum, or "
                "leave out --surface."
            )


@dataclass(frozen=True)
class _LiftedPart:
    key: str
    bounds: Box
    flat: OrthoPart
    heights: Callable[[np.ndarray], np.ndarray]

    def load(self) -> list[Mesh]:
        meshes = self.flat.load()
        for mesh in meshes:
            mesh.vertices[:, 2] = self.heights(mesh.vertices[:, :2])
        return meshes


def _read_photo(
    options: SourceOptions, frame: Frame, area: Box, resolution: float, reporter: Reporter
) -> Source:
    """The user's CRS and offset are the model's, and not the photo's."""

    def near(_frame: Frame) -> shapely.Geometry:
        return shapely.box(*area.edges)

    own = replace(
        options,
        ground=None,
        theme=None,
        crs=None,
        origin=None,
        up=None,
        output_crs=frame,
        near=options.near or near,
    )
    try:
        photo = read_source(options.ground or "", own, resolution, reporter)
    except OpenCityError as error:
        if "--crs" not in error.remedy:
            raise
        remedy = (
            f'Give the ground its CRS, as in --ground "{options.ground}|crs=EPSG:25832", or set it in QGIS.'
        )
        raise OpenCityError(error.subject, error.cause, remedy) from error
    if not isinstance(photo.parts[0], OrthoPart):
        raise OpenCityError(photo.path, "is a mesh, and no ground", "Choose an orthophoto for --ground.")
    check_sharpness(photo, photo.texel())
    return photo


def _meets(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    """Each is the lowest and the highest column and row."""
    return ((boxes[..., 0, :] < window[1]) & (boxes[..., 1, :] > window[0])).all(axis=-1)


def _clipped(part: OrthoPart, window: np.ndarray) -> OrthoPart:
    box = part.box.clip(*window)
    if np.array_equal(box, part.box):
        return part
    around = Box.around(part.mosaic.to_frame(outline(*box.ravel()), 0)).grown(0.01)
    return replace(part, box=box, bounds=replace(around, bottom=part.bounds.bottom, top=part.bounds.top))
