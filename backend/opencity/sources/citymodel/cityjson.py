"""CityJSON 1.0 to 2.0, and CityJSONSeq, which has one feature on each line."""

from array import array
from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np

from opencity.errors import OpenCityError
from opencity.reporting import Reporter
from opencity.sources import limits
from opencity.sources.citymodel.city import ROLES, UNSEEN_SURFACES, WRAPS, City, Role, Style, table
from opencity.sources.citymodel.streams import lines
from opencity.sources.files import Entry, head_and_tail
from opencity.sources.limits import DamageError
from opencity.sources.typed_json import Json, parse_json

_DEPTHS = {"MultiSurface": 0, "CompositeSurface": 0, "Solid": 1, "MultiSolid": 2, "CompositeSolid": 2}
"""It says how many lists lie between a geometry's boundaries and its polygons."""
WHOLE_BYTES = limits.Limit(
    limits.JSON_BYTES.most, "bytes of JSON", "Convert it to CityJSONSeq, for example with cjseq or cjio."
)


def read_cityjson(file: Entry, reporter: Reporter) -> City:
    if ".jsonl" not in file.path.name.lower() and b'"CityJSONFeature"' not in head_and_tail(file, unzip=True):
        content = file.read()
        WHOLE_BYTES.check(len(content), file)
        return _Reader(file, parse_json(content, file)).city
    texts = lines(file, reporter)
    reader = _Reader(file, parse_json(memoryview(next(texts, b"{}")), file))
    for number, text in enumerate(texts, 1):
        try:
            feature = parse_json(memoryview(text), file)
            feature["type"].choice({"CityJSONFeature": True})
            reader.add(feature)
        except DamageError as error:
            raise DamageError(f"in feature {number:,}, {error}") from error
    return reader.city


class _Reader:
    def __init__(self, file: Entry, head: Json) -> None:
        if head["type"].text("") != "CityJSON":
            raise OpenCityError(
                file,
                "does not begin with an object of the type CityJSON",
                "Export it again. CityJSONSeq needs its first line, which has the scale of its coordinates.",
            )
        self._file = file
        self.city = City()
        if name := head["metadata"]["referenceSystem"].text(""):
            self.city.crs_names = [name]
        self._scale = head["transform"]["scale"].numbers(3, (1, 1, 1))
        self._shift = head["transform"]["translate"].numbers(3, (0, 0, 0))
        self._head = head
        self._head_looks = _Looks(self.city, head["appearance"])
        self._indices = array("q")
        templates = head["geometry-templates"]
        self._templates = [
            (self._add_polygons(template, self._head_looks), _level(template))
            for template in templates["templates"]
        ]
        self._add_corners(_rows(templates["vertices-templates"], 3))
        self.add(head)

    def add(self, document: Json) -> None:
        """Add a whole model, or one feature. Each has its own vertices and appearance."""
        has_own = document is not self._head and document["appearance"]
        looks = _Looks(self.city, document["appearance"]) if has_own else self._head_looks
        vertices = _rows(document["vertices"], 3) * self._scale + self._shift
        for owner, geometries in self._objects(document["CityObjects"].members()):
            for geometry in geometries:
                if geometry["type"].text() == "GeometryInstance":
                    polygons, number = self._add_instance(owner, geometry, vertices)
                else:
                    polygons = self._add_polygons(geometry, looks)
                    number = self.city.add_geometry(owner, _level(geometry))
                limits.TRIANGLES.check(len(self.city.members) // 2 + len(polygons), self._file)
                self.city.members.extend(chain.from_iterable(zip(repeat(number), polygons)))
        self._add_corners(vertices)

    def _objects(self, objects: dict[str, Json]) -> Iterator[tuple[int, Json]]:
        """Yield each object's number and geometries, after those of its parent."""
        numbers: dict[str, int] = {}
        for name in objects:
            line: dict[str, None] = {}
            while name in objects and name not in numbers and name not in line:
                line[name] = None
                name = next((parent.text() for parent in objects[name]["parents"]), "")
            parent = numbers.get(name, -1)
            for child in reversed(line):
                parent = self.city.add_object(ROLES.get(objects[child]["type"].text(), Role.COVER), parent)
                numbers[child] = parent
                yield parent, objects[child]["geometry"]

    def _add_instance(self, owner: int, geometry: Json, vertices: np.ndarray) -> tuple[range, int]:
        template = geometry["template"].integer()
        point = geometry["boundaries"].at(0).integer()
        if template >= len(self._templates) or point >= len(vertices):
            raise DamageError("an instance names a template or vertex that does not exist")
        polygons, level = self._templates[template]
        matrix = geometry["transformationMatrix"].numbers(16, np.eye(4).ravel().tolist())
        return polygons, self.city.add_geometry(owner, level, [*matrix[:12], *vertices[point]])

    def _add_polygons(self, geometry: Json, looks: "_Looks") -> range:
        city = self.city
        first = city.polygon_count
        depth = _DEPTHS.get(geometry["type"].text())
        if depth is None:
            return range(0)
        boundaries = geometry["boundaries"].required().value
        for polygon, _ in _per_polygon(boundaries, None, depth):
            for ring in _listed(polygon):
                _extend(self._indices, ring)
                city.ring_starts.append(len(city.corners) // 3 + len(self._indices))
            city.polygon_starts.append(city.ring_count)
        semantics = geometry["semantics"]
        unseen = [n for n, it in enumerate(semantics["surfaces"]) if it["type"].text("") in UNSEEN_SURFACES]
        for number, (_, value) in enumerate(
            _per_polygon(boundaries, semantics["values"].value, depth), first
        ):
            if value in unseen:
                city.unseen.append(number)
        for theme, material in geometry["material"].members().items():
            for number, (_, value) in enumerate(
                _per_polygon(boundaries, material["values"].value, depth), first
            ):
                looks.add_material(theme, number, material["value"].value if value is None else value)
        for theme, texture in geometry["texture"].members().items():
            for number, (_, rings) in enumerate(
                _per_polygon(boundaries, texture["values"].value, depth), first
            ):
                looks.add_texture(theme, number, rings)
        looks.add_coordinates()
        return range(first, city.polygon_count)

    def _add_corners(self, vertices: np.ndarray) -> None:
        self.city.corners.frombytes(_picked(vertices, self._indices, "vertex"))
        self._indices = array("q")


class _Looks:
    """The textures and materials of one document. Each becomes a style when a theme first uses it."""

    def __init__(self, city: City, appearance: Json) -> None:
        self._city = city
        self._appearance = appearance
        self._uv = _rows(appearance["vertices-texture"], 2)
        self._indices = array("q")
        self._styles: dict[tuple[str, str, int], int] = {}

    def add_material(self, theme: str, polygon: int, value: object) -> None:
        if value is not None:
            self._city.styled_polygons.extend((polygon, self._style("materials", theme, value), -1))

    def add_texture(self, theme: str, polygon: int, rings: object) -> None:
        city = self._city
        numbers = range(city.polygon_starts[polygon], city.polygon_starts[polygon + 1])
        for ring, values in zip(numbers, _listed(rings), strict=False):
            if _listed(values) and values[0] is not None:
                start = len(city.uv) // 2 + len(self._indices)
                city.mapped_rings.extend(
                    (ring, self._style("textures", theme, values[0]), start, len(values) - 1)
                )
                _extend(self._indices, values[1:])

    def add_coordinates(self) -> None:
        """Look up the texture coordinates of the rings that were added since the last call."""
        if self._indices:
            self._city.uv.frombytes(_picked(self._uv, self._indices, "texture vertex"))
            self._indices = array("q")

    def _style(self, kind: str, theme: str, value: object) -> int:
        key = kind, theme, value if isinstance(value, int) and value >= 0 else Json(value, kind).integer()
        if key not in self._styles:
            entry = self._appearance[kind].at(key[2])
            if kind == "textures":
                style = Style(theme, entry["image"].text(), WRAPS.get(entry["wrapMode"].text(""), "repeat"))
            else:
                style = Style(theme, colour=entry["diffuseColor"].numbers(3, (0.8, 0.8, 0.8)).tolist())
            self._styles[key] = self._city.add_style(style)
        return self._styles[key]


def _level(geometry: Json) -> float:
    """Version 1.0 writes a level of detail as a number, and later ones as text, such as "2.2"."""
    level = geometry["lod"]
    if not isinstance(level.value, str):
        return level.number(1)
    if not level.value.replace(".", "", 1).isdecimal():
        raise DamageError(f"its 'lod' {level.value[:20]!r} is no level of detail")
    return float(level.value[:20])


def _per_polygon(boundaries: object, values: object, depth: int) -> Iterator[tuple[object, object]]:
    """Yield each polygon with its entry of `values`, which are nested alike. Null stands for all below it."""
    pairs = zip(_listed(boundaries), chain(_listed(values), repeat(None)), strict=False)
    if depth == 0:
        return pairs
    return chain.from_iterable(_per_polygon(inner, its, depth - 1) for inner, its in pairs)


def _listed(value: object) -> list:
    if value is None:
        return []
    if not isinstance(value, list):
        raise DamageError("a geometry's lists are not nested as its type says")
    return value


def _extend(indices: array, values: object) -> None:
    try:
        indices.fromlist(_listed(values))
    except (TypeError, OverflowError):
        indices.fromlist([each.integer() for each in Json(values, "index")])  # JSON may spell 1 as 1.0.


def _rows(values: Json, columns: int) -> np.ndarray:
    with limits.decoding(f"its {values.name!r}", TypeError, ValueError, OverflowError):
        rows = np.array(values.value or np.empty((0, columns)), np.float64)
    if rows.shape[1:] != (columns,):
        raise DamageError(f"its {values.name!r} do not have {columns} numbers each")
    return rows


def _picked(rows: np.ndarray, indices: array, what: str) -> bytes:
    picks = table(indices)
    if len(picks) and not 0 <= picks.min() <= picks.max() < len(rows):
        raise DamageError(f"a ring names a {what} that does not exist")
    return rows[picks].tobytes()
