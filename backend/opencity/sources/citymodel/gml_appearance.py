"""The textures and materials of CityGML, whether they stand in an object or apply to the whole model."""

from array import array
from collections.abc import Callable
from functools import partial

import numpy as np

from opencity.sources.citymodel.city import WRAPS, City, Style, append_rows, table
from opencity.sources.citymodel.gml_links import Names, Surfaces, key_of
from opencity.sources.citymodel.streams import Attributes, Closer, Opener, Scanner, numbers
from opencity.sources.limits import DamageError

_NO_KEY = 0


class Appearances:
    """Collects them by the ids that they name, since the surfaces may come later in the file."""

    def __init__(self, city: City, scanner: Scanner, surfaces: Surfaces) -> None:
        self.member = 0
        self.is_open = False
        """The scanner is within a texture or material."""
        self._city = city
        self._scanner = scanner
        self._surfaces = surfaces
        self._theme = ""
        self._style = Style("")
        self._is_mapped = False
        self._target = _NO_KEY
        self._target_start = 0
        self._rings_named = 0
        self._lists = array("q")
        """It holds for each list of texture coordinates: the ring's key, the target's, the member, the list's
        number in the target, and the three last columns of `City.mapped_rings`.
        """
        self._targets = array("q")
        """It holds a target's key, the member, and the two last columns of `City.styled_polygons`."""
        texts: dict[str, Callable[[str], None]] = {
            "imageURI": self._take_image,
            "textureMap": self._take_image,
            "wrapMode": self._take_wrap,
            "diffuseColor": self._take_colour,
            "isFront": self._take_side,
            "orientation": self._take_orientation,
            "worldToTexture": self._take_projection,
            "ring": self._take_ring,
        }
        self.openers: dict[str, Opener] = {
            "Appearance": lambda _: self._take_theme(""),
            "theme": lambda _: scanner.text(self._take_theme),
            "X3DMaterial": partial(self._open_style, False),
            "GeoreferencedTexture": partial(self._open_style, False),
            "ParameterizedTexture": partial(self._open_style, True),
            "SimpleTexture": self._open_simple_texture,
            "target": self._open_target,
            "textureCoordinates": self._open_list,
            **{name: partial(self._open_text, take) for name, take in texts.items()},
        }

    def take_reference_point(self, coordinates: list[float]) -> None:
        if len(coordinates) < 2:
            raise DamageError("a texture's reference point has no two coordinates")
        self._style.reference_point = coordinates[:2]

    def resolve(self, rings: Names) -> None:
        """Give the city what was collected, by the numbers of its rings and polygons."""
        surfaces = self._surfaces
        lists = table(self._lists, 7)
        ring = rings.find(lists[:, 0], lists[:, 2])[0]
        # Where a list names no ring that exists, its place in the target's polygon tells.
        unnamed = np.flatnonzero(ring < 0)
        owners, polygons = surfaces.polygons(*surfaces.names.find(lists[unnamed, 1], lists[unnamed, 2]))
        starts = table(self._city.polygon_starts)
        counted = starts[polygons] + lists[unnamed[owners], 3]
        fits = (counted < starts[polygons + 1]) & (np.bincount(owners)[owners] == 1)
        ring[unnamed[owners[fits]]] = counted[fits]
        append_rows(self._city.mapped_rings, ring[ring >= 0], lists[ring >= 0, 4:])
        targets = table(self._targets, 4)
        owners, polygons = surfaces.polygons(*surfaces.names.find(targets[:, 0], targets[:, 1]))
        # What is said of one polygon goes before what is said of the whole surface that it is in.
        order = np.argsort(-np.bincount(owners)[owners], kind="stable")
        append_rows(self._city.styled_polygons, polygons[order], targets[owners[order], 2:])

    def _open_style(self, is_mapped: bool, _attributes: Attributes) -> Closer:
        self._style = Style(self._theme)
        self._city.add_style(self._style)
        self._is_mapped = is_mapped
        self._start_target(_NO_KEY)
        self.is_open = True
        return partial(setattr, self, "is_open", False)

    def _open_simple_texture(self, attributes: Attributes) -> Closer:
        """A TexturedSurface, which version 1.0 deprecates, has its texture just after its polygon."""
        close = self._open_style(True, attributes)
        name = f" texture {len(self._city.styles)}"
        end = len(self._surfaces.entries)
        self._surfaces.names.add(name, self.member, max(end - 1, 0), end)
        self._start_target(hash(name))
        return close

    def _open_text(self, take: Callable[[str], None], _attributes: Attributes) -> Closer | None:
        return self._scanner.text(take) if self.is_open else None

    def _open_target(self, attributes: Attributes) -> Closer | None:
        """Before version 3.0 a parameterized texture has its target in an attribute, and not as text."""
        if self.is_open and "uri" in attributes:
            self._take_target(attributes["uri"])
            return None
        return self._open_text(self._take_target, attributes)

    def _take_target(self, reference: str) -> None:
        self._start_target(key_of(reference))
        if not self._is_mapped:
            self._add_target(-1)

    def _start_target(self, key: int) -> None:
        self._target = key
        self._target_start = len(self._lists)
        self._rings_named = 0

    def _add_target(self, projection: int) -> None:
        self._targets.extend((self._target, self.member, len(self._city.styles) - 1, projection))

    def _open_list(self, attributes: Attributes) -> Closer | None:
        ring = key_of(attributes["ring"]) if "ring" in attributes else _NO_KEY
        return self._open_text(partial(self._take_list, ring), attributes)

    def _take_list(self, ring: int, text: str) -> None:
        city = self._city
        values = numbers(text)
        count = len(values) // 2
        number = (len(self._lists) - self._target_start) // 7
        style = len(city.styles) - 1
        self._lists.extend((ring, self._target, self.member, number, style, len(city.uv) // 2, count))
        city.uv.fromlist(values[: 2 * count])

    def _take_ring(self, reference: str) -> None:
        """Version 3.0 names the rings after their lists, in the same order."""
        at = self._target_start + 7 * self._rings_named
        self._rings_named += 1
        if at < len(self._lists):
            self._lists[at] = key_of(reference)

    def _take_projection(self, text: str) -> None:
        self._add_target(len(self._city.projections) // 12)
        self._city.projections.extend(numbers(text, 12))

    def _take_theme(self, text: str) -> None:
        self._theme = text.strip()

    def _take_image(self, text: str) -> None:
        self._style.image = text.strip() or None

    def _take_wrap(self, text: str) -> None:
        self._style.wrap = WRAPS.get(text.strip().lower(), "repeat")

    def _take_colour(self, text: str) -> None:
        self._style.colour = numbers(text, 3)

    def _take_side(self, text: str) -> None:
        self._style.is_front = text.strip() not in ("false", "0")

    def _take_orientation(self, text: str) -> None:
        self._style.orientation = numbers(text, 4)
