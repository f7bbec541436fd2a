"""CityGML and CityJSON as their makers write them, from lists of corners."""

import json

import numpy as np

from sources.scene import CRS_CODE, FACES, ORIGIN, UV, WORLD, texture
from sources.writers import put

UV_UP = np.column_stack([UV[:, 0], 1 - UV[:, 1]])
"""From the bottom left, as both formats count."""


def numbers(values):
    return " ".join(map(repr, np.ravel(values).tolist()))


def closed(ring):
    return np.vstack([ring, ring[:1]])


def tag(name, *content, **attributes):
    written = "".join(f' {key.replace("_", ":")}="{value}"' for key, value in attributes.items())
    return f"<{name}{written}>{''.join(content)}</{name}>"


def polygon(name, outline, *holes):
    rings = [
        tag(
            "gml:interior" if n else "gml:exterior",
            tag("gml:LinearRing", tag("gml:posList", numbers(closed(ring))), gml_id=f"{name}_{n}"),
        )
        for n, ring in enumerate([outline, *holes])
    ]
    return tag("gml:surfaceMember", tag("gml:Polygon", *rings, gml_id=name))


def link(name):
    return f'<gml:surfaceMember xlink:href="#{name}"/>'


def surfaces(level, *members, **attributes):
    return tag(f"bldg:lod{level}MultiSurface", tag("gml:MultiSurface", *members, **attributes))


def solid(level, *members):
    shell = tag("gml:exterior", tag("gml:CompositeSurface", *members))
    return tag(f"bldg:lod{level}Solid", tag("gml:Solid", shell))


def bounded(kind, *geometries):
    return tag("bldg:boundedBy", tag(f"bldg:{kind}", *geometries))


def member(*content, kind="bldg:Building"):
    return tag("core:cityObjectMember", tag(kind, *content))


def target(name, *lists):
    rings = [
        tag("app:textureCoordinates", numbers(closed(uv)), ring=f"#{name}_{n}") for n, uv in enumerate(lists)
    ]
    return tag("app:target", tag("app:TexCoordList", *rings), uri=f"#{name}")


def textured(*targets, image="appearance/scene.png", kind="ParameterizedTexture"):
    return tag("app:surfaceDataMember", tag(f"app:{kind}", tag("app:imageURI", image), *targets))


def material(colour, *names):
    targets = [tag("app:target", f"#{name}") for name in names]
    return tag("app:surfaceDataMember", tag("app:X3DMaterial", tag("app:diffuseColor", colour), *targets))


def appearance(*data, theme="rgbTexture", holder="app:appearanceMember"):
    return tag(holder, tag("app:Appearance", tag("app:theme", theme), *data))


def model(*members, srs=CRS_CODE, version="2.0"):
    envelope = tag("gml:boundedBy", tag("gml:Envelope", srsName=srs, srsDimension=3)) if srs else ""
    spaces = {
        "xmlns_core": f"http://www.opengis.net/citygml/{version}",
        "xmlns_bldg": f"http://www.opengis.net/citygml/building/{version}",
        "xmlns_app": f"http://www.opengis.net/citygml/appearance/{version}",
        "xmlns_gml": "http://www.opengis.net/gml" + "/3.2" * (version == "3.0"),
        "xmlns_xlink": "http://www.w3.org/1999/xlink",
    }
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + tag("core:CityModel", envelope, *members, **spaces)


def scene_polygons(points=WORLD, faces=FACES, prefix="p"):
    return [polygon(f"{prefix}{n}", points[face]) for n, face in enumerate(faces)]


def scene_texture(faces=FACES, uv=UV_UP, prefix="p", more="", **options):
    return textured(more, *(target(f"{prefix}{n}", uv[face]) for n, face in enumerate(faces)), **options)


def scene_gml(points=WORLD, faces=FACES, **options):
    building = member(surfaces(2, *scene_polygons(points, faces)))
    return model(building, appearance(scene_texture(faces)), **options)


def save(folder, content, name="city.gml"):
    """Write a document, or a list of JSON lines, and the scene's texture beside it."""
    put((folder / name).parent / "appearance/scene.png", texture())
    if isinstance(content, list):
        content = "".join(f"{json.dumps(line)}\n" for line in content)
    return put(folder / name, json.dumps(content) if isinstance(content, dict) else content)


def box(west, south, width, bottom, top):
    """Return the roof, the four walls and the floor of a cube, in metres from the scene's corner."""
    plan = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * width + ORIGIN[:2] + (west, south)
    low, high = (np.column_stack([plan, np.full(4, z)]) for z in (bottom, top))
    walls = [np.array([low[n - 1], low[n], high[n], high[n - 1]]) for n in range(4)]
    return [high, *walls, low[::-1]]


def box_polygons(prefix, *size):
    return [polygon(f"{prefix}{n}", ring) for n, ring in enumerate(box(*size))]


def json_geometry(faces=FACES, lod="2.2", kind="MultiSurface"):
    boundaries = [[face] for face in np.asarray(faces).tolist()]
    values = [[[0, *face]] for face in np.asarray(faces).tolist()]
    for _ in range({"MultiSurface": 0, "Solid": 1, "MultiSolid": 2}[kind]):
        boundaries = [boundaries]
        values = [values]
    return {"type": kind, "lod": lod, "boundaries": boundaries, "texture": {"photo": {"values": values}}}


def scene_json(*geometries, faces=FACES):
    return {
        "type": "CityJSON",
        "version": "2.0",
        "metadata": {"referenceSystem": "https://www.opengis.net/def/crs/EPSG/0/25833"},
        "transform": {"scale": [0.001] * 3, "translate": ORIGIN.tolist()},
        "CityObjects": {"a": {"type": "Building", "geometry": list(geometries or [json_geometry(faces)])}},
        "vertices": ((WORLD - ORIGIN) * 1000).round().astype(int).tolist(),
        "appearance": {
            "textures": [{"type": "PNG", "image": "appearance/scene.png"}],
            "vertices-texture": UV_UP.tolist(),
        },
    }
