"""One file of a city model in flat arrays, which the readers of CityGML and of CityJSON fill alike."""

from array import array
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from opencity.sources.textures import Wrap


class Role(IntEnum):
    """What becomes of a kind of city object."""

    BUILDING = 0
    PART = 1
    """Where it has the finer geometry, it replaces that of the object that it is a part of."""
    OBJECT = 2
    RELIEF = 3
    COVER = 4
    """It is read only where it has textures. Land use, zones and flood levels would hide the city."""
    INTERIOR = 5


ROLES = {
    name: role
    for role, names in {
        Role.BUILDING: "Building",
        Role.PART: "BuildingPart BuildingConstructiveElement BridgePart",
        Role.OBJECT: "Bridge BridgeConstructionElement BridgeConstructiveElement BridgeInstallation "
        "BuildingInstallation CityFurniture GenericCityObject GenericOccupiedSpace OtherConstruction "
        "SolitaryVegetationObject",
        Role.RELIEF: "TINRelief",
        Role.INTERIOR: "BridgeFurniture BridgeRoom BuildingFurniture BuildingRoom BuildingStorey "
        "BuildingUnit IntBridgeInstallation IntBuildingInstallation Room Storey",
    }.items()
    for name in names.split()
}
UNSEEN_SURFACES = "GroundSurface", "ClosureSurface"
"""The one lies under a building, and the other is not really there."""
WRAPS: dict[str, Wrap] = {
    "wrap": "repeat",
    "mirror": "mirror",
    "clamp": "clamp",
    "none": "none",
    "border": "none",
}


@dataclass(slots=True)
class Style:
    """A texture or a material."""

    theme: str
    image: str | None = None
    wrap: Wrap = "repeat"
    colour: Sequence[float] | None = None
    is_front: bool = True
    reference_point: Sequence[float] | None = None
    orientation: Sequence[float] | None = None
    """With the reference point it places a georeferenced texture, as a world file does."""


class City:
    """Corners make up rings, rings polygons, and polygons the geometries of objects. Each has a number."""

    def __init__(self) -> None:
        self.crs_names: list[str] = []
        self.corners = array("d")
        """It holds three numbers for each corner, in the file's order. No ring repeats its first corner."""
        self.ring_starts = array("q", [0])
        self.polygon_starts = array("q", [0])
        """A polygon's first ring is its outline, and the others are holes."""
        self.unseen = array("q")
        """These polygons are never shown."""
        self.objects = array("q")
        """It holds each object's role, its parent or -1, and the whole building or bridge that it is in."""
        self.geometries = array("d")
        """It holds each geometry's object, its level of detail, and its row of `instances` or -1."""
        self.instances = array("d")
        """It holds the first three rows of each implicit geometry's matrix, and its reference point."""
        self.members = array("q")
        """It holds pairs of a geometry and a polygon."""
        self.contacts = array("d")
        """It holds a whole building and three coordinates, for each point where it meets the terrain."""
        self.styles: list[Style] = []
        self.uv = array("d")
        self.mapped_rings = array("q")
        """It holds a ring, its texture's style, and the first and the count of its pairs in `uv`."""
        self.styled_polygons = array("q")
        """It holds a polygon, its style, and its row of `projections` or -1. Later rows go first."""
        self.projections = array("d")
        """It holds matrices of 3 × 4, from a position to texture coordinates and their divisor."""
        self.left_out: Counter[str] = Counter()
        """It counts what could not be read, under the words that a warning puts before the count."""

    @property
    def ring_count(self) -> int:
        return len(self.ring_starts) - 1

    @property
    def polygon_count(self) -> int:
        return len(self.polygon_starts) - 1

    def add_object(self, role: Role, parent: int = -1) -> int:
        number = len(self.objects) // 3
        stands_alone = parent < 0 or role == Role.BUILDING or self.objects[3 * parent] == Role.COVER
        self.objects.extend((role, parent, number if stands_alone else self.whole(parent)))
        return number

    def whole(self, number: int) -> int:
        return self.objects[3 * number + 2]

    def add_geometry(self, owner: int, level: float, instance: Sequence[float] = ()) -> int:
        """`instance` is a row of `instances`, for a geometry whose polygons are those of a template."""
        self.geometries.extend((owner, level, len(self.instances) // 15 if instance else -1))
        self.instances.extend(instance)
        return len(self.geometries) // 3 - 1

    def add_style(self, style: Style) -> int:
        self.styles.append(style)
        return len(self.styles) - 1


def table(values: array, columns: int = 1) -> np.ndarray:
    """Return a view of `values` in rows, or a flat one for one column."""
    flat = np.frombuffer(values, values.typecode)
    return flat.reshape(-1, columns) if columns > 1 else flat


def append_rows(values: array, *columns: np.ndarray) -> None:
    values.frombytes(np.column_stack(columns).astype(values.typecode).tobytes())


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every number from each start up to its end, and for each of them which span it is in."""
    counts = ends - starts
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owners)) + (ends - np.cumsum(counts))[owners], owners


def firsts(keys: Sequence[np.ndarray], order: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Return one row for each combination of `keys`: that which is least in `order`, or else the first."""
    rows = np.lexsort([*order[::-1], *keys[::-1]])
    is_first = np.arange(len(rows)) == 0
    for key in keys:
        ordered = key[rows]
        is_first[1:] |= ordered[1:] != ordered[:-1]
    return rows[is_first]


def positions(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return where each of `wanted` first stands in `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    order = np.argsort(known, kind="stable")
    found = order[np.searchsorted(known, wanted, sorter=order).clip(max=len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)
