"""The objects and geometry of CityGML 1.0, 2.0 and 3.0, read in one pass."""

import re
from array import array
from collections.abc import Callable
from functools import partial

import numpy as np

from opencity.reporting import Reporter
from opencity.sources.citymodel.city import ROLES, UNSEEN_SURFACES, City, Role, append_rows, table
from opencity.sources.citymodel.gml_appearance import Appearances
from opencity.sources.citymodel.gml_links import Names, Surfaces
from opencity.sources.citymodel.streams import Attributes, Closer, Opener, Scanner, numbers
from opencity.sources.files import Entry
from opencity.sources.limits import DamageError

_MEMBERS = "cityObjectMember featureMember member appearanceMember"
_AGGREGATES = (
    "CompositeSolid CompositeSurface GeometricComplex MultiGeometry MultiSolid MultiSurface "
    "OrientableSurface PolyhedralSurface Shell Solid Surface TexturedSurface Tin TriangulatedSurface"
)
_LINKS = "baseSurface element exterior geometryMember solidMember surfaceMember"
_IDENTITY = np.eye(4).ravel().tolist()


def read_citygml(file: Entry, reporter: Reporter) -> City:
    reader = _Reader(file)
    reader.scanner.scan(reader.opener_of, reporter)
    return reader.finished()


class _Reader:
    def __init__(self, file: Entry) -> None:
        self.scanner = Scanner(file)
        self._city = City()
        self._surfaces = Surfaces(file)
        self._rings = Names()
        self._appearances = Appearances(self._city, self.scanner, self._surfaces)
        self._spans = array("q")
        """It holds where each geometry starts and ends among the surfaces."""
        self._member = 0
        self._object = self._city.add_object(Role.COVER)
        self._is_unseen = False
        self._matrix: list[float] | None = None
        """It is set within an implicit geometry."""
        self._point: list[float] = []
        self._coordinates: list[float] | None = None
        """It takes the coordinates, within a ring, reference point or terrain intersection."""
        self._crs_names: dict[str, None] = {}
        self._envelope_names: list[str] = []
        openers: dict[str, Opener] = {
            _MEMBERS: self._open_member,
            _AGGREGATES: self._open_aggregate,
            _LINKS: self._open_link,
            " ".join(UNSEEN_SURFACES): self._open_unseen,
            "Polygon PolygonPatch Rectangle Triangle": self._open_polygon,
            "LinearRing Ring": self._open_ring,
            "pos posList": partial(self._open_coordinates, self._take_positions),
            "coordinates": partial(self._open_coordinates, self._take_tuples),
            "Envelope": self._open_envelope,
            "tin": partial(self._open_geometry, 1),
            "ImplicitGeometry": self._open_implicit,
            "relativeGMLGeometry relativeGeometry": self._open_link,
            "transformationMatrix": lambda _: self.scanner.text(self._take_matrix),
            "referencePoint": lambda _: self._collect(self._take_point),
            "libraryObject": self._open_library_object,
        }
        self._openers = {name: opener for names, opener in openers.items() for name in names.split()}

    def opener_of(self, name: str) -> Opener | None:
        if name in ROLES:
            return partial(self._open_object, ROLES[name])
        if re.fullmatch(r"lod\dTerrainIntersection(Curve)?", name):
            return lambda _: self._collect(self._take_contacts)
        if re.fullmatch(r"lod\d[A-Z]\w+", name, re.ASCII):
            return partial(self._open_geometry, int(name[3]))
        return self._openers.get(name) or self._appearances.openers.get(name)

    def finished(self) -> City:
        city = self._city
        city.crs_names = list(self._crs_names) or self._envelope_names
        append_rows(city.members, *self._surfaces.polygons(*table(self._spans, 2).T))
        city.left_out["Links to surfaces that are not in their file, so left out"] += (
            self._surfaces.broken_links()
        )
        self._appearances.resolve(self._rings)
        return city

    def _open_member(self, attributes: Attributes) -> Closer:
        """An object of a kind that has no role is its member's."""
        self._member += 1
        self._appearances.member = self._member
        return self._open_object(Role.COVER, attributes)

    def _open_object(self, role: Role, _attributes: Attributes) -> Closer:
        close = partial(setattr, self, "_object", self._object)
        self._object = self._city.add_object(role, self._object)
        return close

    def _open_unseen(self, _attributes: Attributes) -> Closer:
        self._is_unseen = True
        return partial(setattr, self, "_is_unseen", False)

    def _open_geometry(self, level: int, attributes: Attributes) -> Closer:
        start = len(self._surfaces.entries)
        self._open_link(attributes)

        def close() -> None:
            if self._matrix and len(self._point) != 3:
                raise DamageError("an implicit geometry has no reference point of three coordinates")
            self._city.add_geometry(
                self._object, level, self._matrix[:12] + self._point if self._matrix else ()
            )
            self._spans.extend((start, len(self._surfaces.entries)))
            self._matrix = None

        return close

    def _open_implicit(self, _attributes: Attributes) -> None:
        self._matrix = _IDENTITY
        self._point = []

    def _open_library_object(self, _attributes: Attributes) -> None:
        self._city.left_out["Objects whose shape is in another file (libraryObject), so left out"] += 1

    def _open_link(self, attributes: Attributes) -> None:
        if "href" in attributes:
            self._surfaces.add_link(attributes["href"], self._member)

    def _open_envelope(self, attributes: Attributes) -> None:
        if attributes.get("srsName") and not self._envelope_names:
            self._envelope_names = [attributes["srsName"]]

    def _note_crs(self, attributes: Attributes) -> None:
        """A template has coordinates of its own, whatever it says."""
        if attributes.get("srsName") and not self._matrix:
            self._crs_names[attributes["srsName"]] = None

    def _open_aggregate(self, attributes: Attributes) -> Closer | None:
        self._note_crs(attributes)
        if "id" not in attributes:
            return None
        entries = self._surfaces.entries
        start = len(entries)
        return lambda: self._surfaces.names.add(attributes["id"], self._member, start, len(entries))

    def _open_polygon(self, attributes: Attributes) -> Closer:
        name = self._open_aggregate(attributes)

        def close() -> None:
            city = self._city
            number = city.polygon_count
            city.polygon_starts.append(city.ring_count)
            self._surfaces.entries.append(number)
            if self._is_unseen:
                city.unseen.append(number)
            if name:
                name()

        return close

    def _open_ring(self, attributes: Attributes) -> Closer:
        return self._collect(partial(self._take_ring, attributes.get("id")))

    def _take_ring(self, name: str | None, coordinates: list[float]) -> None:
        """How a ring closes tells its dimension more surely than `srsDimension`. A flat one is dropped."""
        city = self._city
        count = len(coordinates)
        if count % 3 == 0 and coordinates[:3] == coordinates[-3:]:
            del coordinates[-3:]
        elif count % 2 == 0 and coordinates[:2] == coordinates[-2:]:
            coordinates = []
        elif count % 3:
            raise DamageError(f"a ring has {count:,} numbers, and not three for each corner")
        if name:
            self._rings.add(name, self._member, city.ring_count, city.ring_count + 1)
        city.corners.fromlist(coordinates)
        city.ring_starts.append(len(city.corners) // 3)

    def _collect(self, take: Callable[[list[float]], None]) -> Closer:
        coordinates: list[float] = []
        self._coordinates = coordinates

        def close() -> None:
            self._coordinates = None
            take(coordinates)

        return close

    def _open_coordinates(self, take: Callable[[str], None], attributes: Attributes) -> Closer | None:
        if self._coordinates is None:
            return None
        if not self._appearances.is_open:
            self._note_crs(attributes)
        return self.scanner.text(take)

    def _take_positions(self, text: str) -> None:
        if self._coordinates is not None:
            self._coordinates += numbers(text)

    def _take_tuples(self, text: str) -> None:
        self._take_positions(text.replace(",", " "))

    def _take_matrix(self, text: str) -> None:
        if self._matrix:
            self._matrix = numbers(text, 16)

    def _take_point(self, coordinates: list[float]) -> None:
        if self._appearances.is_open:
            self._appearances.take_reference_point(coordinates)
        else:
            self._point = coordinates

    def _take_contacts(self, coordinates: list[float]) -> None:
        whole = self._city.whole(self._object)
        if len(coordinates) % 3 == 0:
            for start in range(0, len(coordinates), 3):
                self._city.contacts.extend((whole, *coordinates[start : start + 3]))
