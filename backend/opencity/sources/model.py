"""What every reader delivers: georeferenced, textured triangles, in parts that load on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

import numpy as np

from opencity.geometry import Box, Frame

if TYPE_CHECKING:
    import shapely

    from opencity.sources.files import Entry
    from opencity.sources.remote.site import Site

AreaInFrame = Callable[[Frame], "shapely.Geometry | None"]
"""It draws an area in the metres of any frame. None stands for everything."""


@dataclass(frozen=True)
class SourceOptions:
    """What the user says about a source, where its files are silent or wrong."""

    crs: str | None = None
    origin: tuple[float, float, float] | None = None
    up: Literal["y", "z"] | None = None
    surface: str | None = None
    output_crs: str | Frame | None = None
    """This is a CRS for the results, or the frame of the cloud for which the source is opened again."""
    skip_missing: bool = False
    bands: tuple[int, ...] | None = None
    """These are an orthophoto's red, green and blue bands, or its one grey band, counted from 1."""
    encoding: str | None = None
    """The encoding of file names that a mesh or zip does not store as UTF-8."""
    ground: str | None = None
    """This is the orthophoto that a city model stands on."""
    theme: str | None = None
    """This is the appearance of a city model that is meant."""
    near: AreaInFrame | None = None
    """This is the area of interest. Of a source at a URL nothing else is fetched."""

    @property
    def rasters(self) -> dict[str, str]:
        """Return the names of the further rasters that belong to the source, by their options."""
        named = {"surface": self.surface, "ground": self.ground}
        return {option: name for option, name in named.items() if name}


@dataclass(frozen=True)
class Mesh:
    """Triangles that share one texture, or that have vertex colours."""

    vertices: np.ndarray
    """It holds (n, 3) float64, finite, in the frame's metres."""
    faces: np.ndarray
    """It holds (m, 3) int32 indices into `vertices`; at least one."""
    uv: np.ndarray | None = None
    """It holds (n, 2) float32. (0, 0) is the texture's top left and (1, 1) its bottom right; beyond, it
    repeats.
    """
    texture: np.ndarray | None = None
    """It holds (height, width, 3 or 4) uint8 sRGB. Where a fourth channel is below 128 there is no data."""
    colours: np.ndarray | None = None
    """It holds (n, 3) uint8 sRGB, for a mesh with no texture."""


class Part(Protocol):
    """A piece of a source small enough to hold in memory, such as a tile."""

    @property
    def key(self) -> str:
        """It is unique in its source, and the same in every run."""

    @property
    def bounds(self) -> Box:
        """It is finite, and sure to hold every vertex."""

    def load(self) -> list[Mesh]:
        """Decode the part. Safe to call from several threads; may be empty."""


@dataclass(frozen=True, eq=False)
class Branch:
    """A piece of a mesh at a URL that is known only by its place, until a view can show it."""

    key: str
    bounds: Box
    unfold: Callable[[], Sequence["Part | Branch"]]
    """It fetches the piece, and returns its parts and the branches below it."""
    corners: np.ndarray | None = None
    """It holds (8, 3) corners of a box that may be tilted, where that is tighter than `bounds`."""


@dataclass(frozen=True)
class Source:
    """A city, opened at one level of detail.

    On disk its parts do not depend on the area that is read later. At a URL they are those that meet the
    area of `SourceOptions.near`.
    """

    path: Path | str
    """It is text for a URL."""
    format: str
    frame: Frame
    crs_origin: str
    """It says where the place came from, in words."""
    parts: Sequence[Part]
    fingerprint: str
    """It changes when the source's files do, but not when they are merely moved or copied."""
    flat: bool = False
    """It marks an orthophoto. Even draped it has no true sides, so oblique views only mislead."""
    missing: tuple[str, ...] = ()
    """These are the tiles and textures that were left out."""
    warnings: tuple[str, ...] = ()
    """It says what the user should know about the reading, in whole sentences."""
    triangles: int = 0
    """It is in all parts together; 0 for an orthophoto."""
    texel: Callable[[], float] = lambda: inf
    """It measures the usual size of a texel as stored, in metres."""
    files: tuple[Path, ...] = ()
    """It lists every file on disk that the source is read from, with textures, sidecars and companions."""
    content: tuple["Entry", ...] = ()
    """This holds the files that `fingerprint` only samples if they are large. A cloud records all their
    bytes.
    """
    outline: Callable[[], "shapely.Geometry"] | None = None
    """It draws the ground that it covers, where that is known better than by the boxes of its parts."""
    has_height: Callable[[np.ndarray], np.ndarray] = lambda xy: np.ones(len(xy), bool)
    """It tells at which positions (n, 2) the height was measured, and not filled in."""
    grows: bool = False
    """It marks a source whose outline a later build may find larger."""
    beyond: Sequence[Branch] = ()
    """This is the rest of a mesh at a URL, outside the area of interest."""
    sites: tuple["Site", ...] = ()
    """These are the servers that it is fetched from."""

    @property
    def bounds(self) -> Box:
        return Box.union(part.bounds for part in self.parts)
