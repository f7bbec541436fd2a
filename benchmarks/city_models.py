"""Time and memory to read large generated city models. Name cases to measure only those.

Each is opened by `inspect` with an empty cache and then again, and parts are loaded as a build does it.
Times are seconds of one core. The files need up to 3 GB of disk, and are deleted afterwards.
"""

import io
import json
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from benchmarks.measure import run, run_sections, scratch, table
from PIL import Image

from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source
from opencity.views.part import LoadedPart

CORNER = np.array([392_000.0, 5_820_000.0, 34.0])
SPACING = 25
ROW = 300
PLAN = np.array([[0, 0], [16, 0], [16, 7], [8, 7], [8, 15], [0, 15]])
"""Each building is an L, so that its roof and floor are concave."""
HEAD = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<core:CityModel xmlns:core="http://www.opengis.net/citygml/2.0">\n'
    '<gml:boundedBy><gml:Envelope srsName="urn:adv:crs:ETRS89_UTM33*DE_DHHN2016_NH"/></gml:boundedBy>\n'
)
SAMPLED_PARTS = 8
HEADER = "Model", "MB", "Triangles", "Textures", "First", "Peak GB", "Again", "Loading a km²"


def buildings() -> None:
    """1 GB of LoD1 and LoD2 with xlinks, a texture for each building, and one global appearance."""
    _measure("CityGML, a texture for each building", partial(_citygml, 1e9, False))


def polygons() -> None:
    """100 MB with a small texture for each polygon."""
    _measure("CityGML, a texture for each polygon", partial(_citygml, 1e8, True))


def relief() -> None:
    """1 GB of tersely written triangles, all in one member under one texture: the worst case for memory."""
    _measure("CityGML, one relief", _relief)


def sequence() -> None:
    """50 MB of CityJSONSeq."""
    _measure("CityJSONSeq", _sequence)


def _measure(name: str, write: Callable[[Path], Path]) -> None:
    with scratch() as folder:
        os.environ["OPENCITY_CACHE"] = str(Path(folder, "cache"))
        path = write(Path(folder))
        first, peak = _inspected(path)
        again, _ = _inspected(path)
        source = open_source(path, SourceOptions(), 0.2)
        parts = source.parts[:: len(source.parts) // SAMPLED_PARTS + 1]
        start = time.process_time()
        for part in parts:
            LoadedPart(part.load())
        loading = (time.process_time() - start) / sum(part.bounds.area for part in parts) * 1e6
        sizes = round(path.stat().st_size / 1e6), source.triangles, len(source.files) - 1
        table([HEADER, [name, *sizes, first, peak, again, round(loading)]])


def _inspected(path: Path) -> tuple[int, float]:
    """Return the seconds of one core, and the peak of memory in GB."""
    before = os.times()
    peak = run(["inspect", path]).peak_gb
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return round(seconds), peak


def _rings(number: int) -> list[np.ndarray]:
    """Return a building's roof, walls and floor."""
    random = np.random.default_rng(number)
    plan = np.column_stack([PLAN + random.uniform(0, 1, PLAN.shape), np.zeros(len(PLAN))])
    low = (plan + CORNER + np.array([number % ROW, number // ROW, 0]) * SPACING).round(3)
    high = low + np.array([0, 0, random.integers(5, 20)])
    walls = [np.array([low[n - 1], low[n], high[n], high[n - 1]]) for n in range(len(PLAN))]
    return [high, *walls, low[::-1]]


def _uv(number: int, alone: bool) -> np.ndarray:
    """Return the texture coordinates of a building's polygon, in an image of its own or in a ninth of one."""
    unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) if 0 < number <= len(PLAN) else PLAN / 16
    return (unit if alone else (unit + divmod(number, 3)) / 3).round(6)


def _jpeg(side: int) -> bytes:
    noise = np.random.default_rng(0).integers(60, 200, (side // 8, side // 8, 3), np.uint8)
    stream = io.BytesIO()
    Image.fromarray(noise).resize((side, side), Image.Resampling.BILINEAR).save(stream, "JPEG", quality=60)
    return stream.getvalue()


def _image(folder: Path, number: int, suffix: str, content: bytes) -> str:
    name = f"appearance/{number // ROW}/{number}{suffix}.jpg"
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(content)
    return name


def _listed(ring: np.ndarray) -> str:
    values = ring.ravel().tolist()
    return " ".join(map(str, values + values[: ring.shape[1]]))


def _polygon(ring: np.ndarray, name: str) -> str:
    return (
        f'<gml:surfaceMember><gml:Polygon gml:id="{name}"><gml:exterior><gml:LinearRing gml:id="{name}_0">\n'
        f"<gml:posList>{_listed(ring)}</gml:posList>\n"
        "</gml:LinearRing></gml:exterior></gml:Polygon></gml:surfaceMember>\n"
    )


def _building(number: int) -> str:
    rings = _rings(number)
    kinds = ["Roof", *["Wall"] * len(PLAN), "Ground"]
    block = "".join(_polygon(ring, f"block_{number}_{n}") for n, ring in enumerate(rings))
    links = "".join(f'<gml:surfaceMember xlink:href="#poly_{number}_{n}"/>\n' for n in range(len(rings)))
    solids = "".join(
        f"<bldg:lod{level}Solid><gml:Solid><gml:exterior><gml:CompositeSurface>\n{members}"
        f"</gml:CompositeSurface></gml:exterior></gml:Solid></bldg:lod{level}Solid>\n"
        for level, members in ((1, block), (2, links))
    )
    bounds = "".join(
        f"<bldg:boundedBy><bldg:{kind}Surface><bldg:lod2MultiSurface><gml:MultiSurface>\n"
        f"{_polygon(ring, f'poly_{number}_{n}')}"
        f"</gml:MultiSurface></bldg:lod2MultiSurface></bldg:{kind}Surface></bldg:boundedBy>\n"
        for n, (kind, ring) in enumerate(zip(kinds, rings, strict=True))
    )
    return (
        f"<core:cityObjectMember><bldg:Building>\n{solids}{bounds}</bldg:Building></core:cityObjectMember>\n"
    )


def _textures(
    folder: Path, number: int, lists: list[str], picture: bytes, each_polygon: bool
) -> Iterator[str]:
    targets = [
        f'<app:target uri="#poly_{number}_{n}"><app:TexCoordList><app:textureCoordinates '
        f'ring="#poly_{number}_{n}_0">{uv}</app:textureCoordinates></app:TexCoordList></app:target>\n'
        for n, uv in enumerate(lists)
    ]
    for n, own in enumerate(targets if each_polygon else ["".join(targets)]):
        image = _image(folder, number, f"_{n}", picture)
        yield f"<app:surfaceDataMember><app:ParameterizedTexture><app:imageURI>{image}</app:imageURI>\n{own}"
        yield "</app:ParameterizedTexture></app:surfaceDataMember>\n"


def _citygml(size: float, each_polygon: bool, folder: Path) -> Path:
    picture = _jpeg(64 if each_polygon else 256)
    lists = [_listed(_uv(n, each_polygon)) for n in range(len(PLAN) + 1)]
    total = (
        int(size / len(_building(9999) + "".join(_textures(folder, 9999, lists, picture, each_polygon)))) + 1
    )
    path = folder / "city.gml"
    with path.open("w", encoding="utf-8") as file:
        file.write(HEAD)
        file.writelines(map(_building, range(total)))
        file.write("<app:appearanceMember><app:Appearance><app:theme>rgbTexture</app:theme>\n")
        for number in range(total):
            file.writelines(_textures(folder, number, lists, picture, each_polygon))
        file.write("</app:Appearance></app:appearanceMember></core:CityModel>\n")
    return path


def _relief(folder: Path) -> Path:
    path = folder / "relief.gml"
    west, south, _ = CORNER.astype(int).tolist()
    with path.open("w", encoding="utf-8") as file:
        file.write(
            f'{HEAD}<core:cityObjectMember><dem:TINRelief><dem:tin><gml:TriangulatedSurface gml:id="t">'
        )
        for y in count(south):
            if file.tell() > 1e9:
                break
            file.writelines(
                f"<gml:Triangle><gml:exterior><gml:LinearRing><gml:posList>{x} {y} 1 {middle} 1 "
                f"{x + 1} {y + 1} 1 {x} {y} 1</gml:posList></gml:LinearRing></gml:exterior></gml:Triangle>\n"
                for x in range(west, west + 2000)
                for middle in (f"{x + 1} {y}", f"{x} {y + 1}")
            )
        file.write(
            "</gml:TriangulatedSurface></dem:tin></dem:TINRelief></core:cityObjectMember>"
            f"<app:Appearance><app:GeoreferencedTexture><app:imageURI>{_image(folder, 0, '', _jpeg(4096))}"
            f"</app:imageURI><app:referencePoint><gml:pos>{west} {south + 2000}</gml:pos>"
            "</app:referencePoint><app:orientation>0.5 0 0 -0.5</app:orientation><app:target>#t</app:target>"
            "</app:GeoreferencedTexture></app:Appearance></core:CityModel>"
        )
    return path


def _sequence(folder: Path) -> Path:
    path = folder / "city.jsonl"
    picture = _jpeg(256)
    head = {
        "type": "CityJSON",
        "metadata": {"referenceSystem": "https://www.opengis.net/def/crs/EPSG/0/25833"},
        "transform": {"scale": [0.001] * 3, "translate": CORNER.tolist()},
    }
    sizes = [len(ring) for ring in _rings(0)]
    rings = [each.tolist() for each in np.split(np.arange(sum(sizes)), np.cumsum(sizes)[:-1])]
    geometry = {"type": "MultiSurface", "lod": "2", "boundaries": [[ring] for ring in rings]}
    geometry["texture"] = {"photo": {"values": [[[0, *ring]] for ring in rings]}}
    uv = np.concatenate([_uv(n, False) for n in range(len(rings))]).tolist()
    with path.open("w", encoding="utf-8") as file:
        print(json.dumps(head), file=file)
        for number in count():
            if file.tell() > 5e7:
                break
            feature = {
                "type": "CityJSONFeature",
                "CityObjects": {str(number): {"type": "Building", "geometry": [geometry]}},
                "vertices": ((np.concatenate(_rings(number)) - CORNER) * 1000).round().astype(int).tolist(),
                "appearance": {
                    "textures": [{"image": _image(folder, number, "", picture)}],
                    "vertices-texture": uv,
                },
            }
            print(json.dumps(feature, separators=(",", ":")), file=file)
    return path


if __name__ == "__main__":
    run_sections(buildings, polygons, relief, sequence)
