"""The generated scene in each way that CityGML and CityJSON can spell it."""

import gzip
import json
import re
from itertools import pairwise

import numpy as np
import pytest
from affine import Affine

from sources import city_writers as c
from sources import writers as w
from sources.scene import (
    CRS_CODE,
    FACES,
    LOCAL,
    ORIGIN,
    QUADS,
    WORLD,
    assert_is_scene,
    earth_centred,
    in_crs,
    opened,
    texture,
)
from sources.test_ortho import raster

NAMES = [f"p{n}" for n in range(len(FACES))]
GROUND = c.member(c.surfaces(2, *c.scene_polygons(), gml_id="all"))


def version_1_with_an_appearance_in_the_object(folder):
    looks = c.appearance(c.scene_texture(), holder="app:appearance")
    return c.save(
        folder, c.model(c.member(looks, c.surfaces(2, *c.scene_polygons())), version="1.0"), "a.xml"
    )


def version_1_with_textured_surfaces(folder):
    def surface(polygon, face):
        lists = c.tag("tex:textureCoordinates", c.numbers(c.closed(c.UV_UP[face])))
        looks = c.tag("tex:SimpleTexture", c.tag("tex:textureMap", "appearance/scene.png"), lists)
        base = polygon.replace("surfaceMember", "baseSurface")
        return c.tag("tex:TexturedSurface", base, c.tag("tex:appearance", looks))

    building = c.member(c.surfaces(2, *map(surface, c.scene_polygons(), FACES)))
    return c.save(folder, c.model(building, version="1.0"))


def version_2(folder):
    return c.save(folder, c.scene_gml())


def version_3(folder):
    def association(name, face):
        lists = c.tag("app:textureCoordinates", c.numbers(c.UV_UP[face])), c.tag("app:ring", f"#{name}_0")
        inner = c.tag("app:textureParameterization", c.tag("app:TexCoordList", *lists))
        both = c.tag("app:TextureAssociation", c.tag("app:target", "#all"), inner)
        return c.tag("app:textureParameterization", both)

    roof = c.tag(
        "con:RoofSurface", c.surfaces(2, *c.scene_polygons(), gml_id="all").replace("bldg:", "core:")
    )
    looks = c.appearance(c.textured(*map(association, NAMES, FACES)), holder="core:appearanceMember")
    content = c.model(c.member(c.tag("core:boundary", roof)), looks, version="3.0")
    return c.save(folder, content.replace("surfaceDataMember", "surfaceData"))


def other_prefixes_and_an_undeclared_one(folder):
    content = c.scene_gml().replace("gml:", "ns2:").replace("xmlns:gml", "xmlns:ns2")
    return c.save(folder, content.replace("<bldg:Building>", "<bldg:Building><energy:isHeated/>"))


def solid_of_links_to_later_walls(folder):
    walls = c.bounded("WallSurface", c.surfaces(2, *c.scene_polygons()))
    building = c.member(c.solid(2, *map(c.link, NAMES)), walls)
    return c.save(folder, c.model(c.appearance(c.scene_texture()), building))


def solid_and_walls_that_both_spell_their_polygons(folder):
    twins = c.scene_polygons(faces=FACES[:, [1, 2, 0]], prefix="twin")
    building = c.member(c.solid(2, *twins), c.bounded("RoofSurface", c.surfaces(2, *c.scene_polygons())))
    return c.save(folder, c.model(building, c.appearance(c.scene_texture())))


def finer_level_that_links_to_the_coarser(folder):
    polygons = c.scene_polygons()
    coarse = c.surfaces(2, *polygons[:20], gml_id="shared"), c.solid(2, *c.box_polygons("b", 0, 0, 9, 40, 70))
    fine = c.surfaces(
        3, c.tag("gml:OrientableSurface", '<gml:baseSurface xlink:href="#shared"/>'), *polygons[20:]
    )
    return c.save(folder, c.model(c.member(*coarse, fine), c.appearance(c.scene_texture())))


def levels_and_things_that_are_not_shown(folder):
    def cube(prefix):
        return c.box_polygons(prefix, len(prefix), 0, 9, 40, 70)

    part = c.tag(
        "bldg:BuildingPart",
        c.solid(1, *cube("a")),
        c.surfaces(2, *c.scene_polygons()),
        c.surfaces(3, *cube("bb")),
        c.bounded("GroundSurface", c.surfaces(2, *cube("ccc"))),
        c.bounded("ClosureSurface", c.surfaces(2, *cube("dddd"))),
        c.tag("bldg:interiorRoom", c.tag("bldg:Room", c.solid(4, *cube("eeeee")))),
    )
    building = c.member(c.solid(1, *cube("ffffff")), c.tag("bldg:consistsOfBuildingPart", part))
    outline = c.member(c.surfaces(0, *cube("ggggggg")))
    flood = c.member(c.surfaces(1, *cube("hhhhhhhh")), kind="wtr:WaterBody")
    return c.save(folder, c.model(building, outline, flood, c.appearance(c.scene_texture())))


def joined_files_that_repeat_their_ids(folder):
    halves = [
        c.member(
            c.surfaces(2, *c.scene_polygons(faces=faces)),
            c.appearance(c.scene_texture(faces), holder="app:appearance"),
        )
        for faces in (FACES[:24], FACES[24:])
    ]
    return c.save(folder, c.model(*halves))


def corners_one_by_one(folder):
    def positions(match):
        return "".join(
            c.tag("gml:pos", c.numbers(row)) for row in np.array(match[1].split(), float).reshape(-1, 3)
        )

    return c.save(folder, re.sub("<gml:posList>(.*?)</gml:posList>", positions, c.scene_gml()))


def old_coordinates_and_rings_with_no_ids(folder):
    content = re.sub(r' (gml:id|ring)="#?p\d+_0"', "", c.scene_gml())
    tuples = re.sub(r"(\S+) (\S+) (4\d\.\d+[ <])", r"\1,\2,\3", content.partition("<app:appear")[0])
    return c.save(folder, tuples.replace("posList", "coordinates") + content[len(tuples) :])


def relief_of_triangles(folder):
    patches = "".join(c.scene_polygons()).replace("Polygon", "Triangle")
    tin = c.tag("dem:tin", c.tag("gml:TriangulatedSurface", patches, gml_id="all"))
    put_world_file(folder)
    return c.save(folder, c.model(c.member(tin, kind="dem:TINRelief"), georeferenced()))


def georeferenced(*place, image="appearance/scene.png"):
    data = c.textured(*place, c.tag("app:target", "#all"), image=image, kind="GeoreferencedTexture")
    return c.appearance(data)


def put_world_file(folder):
    w.put(folder / "appearance/scene.pgw", f"0.25\n0\n0\n-0.25\n{ORIGIN[0] + 0.125}\n{ORIGIN[1] + 39.875}\n")


def georeferenced_inline(folder):
    point = c.tag("gml:Point", c.tag("gml:pos", c.numbers(ORIGIN[:2] + np.array([0.125, 39.875]))))
    place = c.tag("app:referencePoint", point), c.tag("app:orientation", "0.25 0 0 -0.25")
    return c.save(folder, c.model(GROUND, georeferenced(*place)))


def georeferenced_by_its_tags(folder):
    raster(folder / "above.tif")
    return c.save(folder, c.model(GROUND, georeferenced(image="above.tif")))


def projected_by_a_matrix(folder):
    place = Affine.scale(1 / 60, 1 / 40) @ Affine.translation(*-ORIGIN[:2])
    matrix = 2 * np.array([[place.a, 0, 0, place.c], [0, place.e, 0, place.f], [0, 0, 0, 1]])
    generated = c.tag("app:TexCoordGen", c.tag("app:worldToTexture", c.numbers(matrix)))
    return c.save(
        folder, c.model(GROUND, c.appearance(c.textured(c.tag("app:target", generated, uri="#all"))))
    )


def wrapped(mode, uv):
    def write(folder):
        looks = c.scene_texture(uv=uv, more=c.tag("app:wrapMode", mode))
        return c.save(folder, c.model(GROUND, c.appearance(looks)))

    write.__name__ = mode
    return write


def themes(folder):
    """The thermal theme has the most polygons, and the back's texture comes first."""
    wrong = c.UV_UP[::-1]
    back = c.scene_texture(uv=wrong, more=c.tag("app:isFront", "false"))
    looks = [
        c.appearance(*[c.scene_texture(uv=wrong)] * 3, theme="Thermal"),
        c.appearance(c.scene_texture(FACES[:5], wrong), theme="winter"),
        c.appearance(c.material("1 0 0", "all"), back, c.scene_texture(), theme="summer"),
    ]
    return c.save(folder, c.model(GROUND, *looks))


TURN = np.array([[0, -2.0, 0, 5], [2, 0, 0, 0], [0, 0, 2, 1], [0, 0, 0, 1]])
TEMPLATE = (LOCAL - TURN[:3, 3]) @ np.linalg.inv(TURN[:3, :3]).T


def implicit(relative, point, level=2):
    parts = [
        c.tag("core:transformationMatrix", c.numbers(TURN)),
        relative,
        c.tag("core:referencePoint", c.tag("gml:Point", c.tag("gml:pos", c.numbers(point)))),
    ]
    return c.tag(f"veg:lod{level}ImplicitRepresentation", c.tag("core:ImplicitGeometry", *parts))


def implicit_geometry(folder):
    """The template stands in a level that is not shown, at another place."""
    template = c.tag("gml:MultiSurface", *c.scene_polygons(TEMPLATE), gml_id="all", srsName="local")
    first = implicit(c.tag("core:relativeGMLGeometry", template), ORIGIN + 500, level=1)
    second = implicit('<core:relativeGMLGeometry xlink:href="#all"/>', ORIGIN)
    tree = c.member(first, second, kind="veg:SolitaryVegetationObject")
    return c.save(folder, c.model(tree, c.appearance(c.scene_texture())))


def a_texture_for_each_polygon(folder):
    data = []
    for name, face in zip(NAMES, FACES, strict=True):
        w.put(folder / f"Bilder/Straße {name}.png", texture(texel=0.5))
        data.append(c.textured(c.target(name, c.UV_UP[face]), image=f"bilder\\STRAßE%20{name}.PNG"))
    return c.save(folder, c.model(GROUND, c.appearance(*data)))


def shift_jis(folder):
    w.put(folder / "写真.png", texture())
    content = c.scene_gml().replace("appearance/scene", "写真").replace("UTF-8", "Shift_JIS")
    return c.save(folder, content.encode("shift_jis"))


def utf_16(folder):
    return c.save(folder, c.scene_gml().replace("UTF-8", "UTF-16").encode("utf-16"))


def gzipped(folder):
    return c.save(folder, gzip.compress(c.scene_gml().encode()), "city.gml.gz")


def folder_of_tiles_and_levels(folder):
    for tile, faces in enumerate((FACES[:10], FACES[10:])):
        c.save(folder, c.scene_gml(faces=faces), f"udx/LoD2/LoD2_33_{tile}.gml")
        c.save(
            folder,
            c.model(c.member(c.solid(1, *c.box_polygons("b", 0, 0, 9, 40, 70)))),
            f"udx/LoD1/LoD1_33_{tile}.gml",
        )
    c.save(folder, c.model(), "udx/empty.gml")
    w.put(folder / "codelists/a.xml", '<gml:Dictionary xmlns:c="http://www.opengis.net/citygml/2.0"/>')
    return folder


def zip_of_tiles(folder):
    return w.zipped(folder_of_tiles_and_levels(folder / "inner"), folder / "city.zip")


def crs_in_a_prj(folder):
    w.put(folder / "city.prj", CRS_CODE)
    return c.save(folder, c.scene_gml(srs=None))


def json_2(folder):
    return c.save(folder, c.scene_json(), "a.city.json")


def json_1_with_no_transform(folder):
    document = c.scene_json(c.json_geometry(lod=2, kind="Solid"))
    del document["transform"]
    document |= {"version": "1.0", "vertices": WORLD.tolist()}
    document["metadata"]["referenceSystem"] = "urn:ogc:def:crs:EPSG::25833"
    return c.save(folder, document, "a.json")


def json_parts_levels_and_semantics(folder):
    best = c.json_geometry([*FACES, [0, 6, 34]], kind="MultiSolid")
    best["semantics"] = {"surfaces": [{"type": "GroundSurface"}], "values": [[[None] * len(FACES) + [0]]]}
    best["material"] = {"paint": {"value": 0}}
    document = c.scene_json(c.json_geometry(QUADS[:3], lod="1.2"))
    document["appearance"]["materials"] = [{"name": "red", "diffuseColor": [1, 0, 0]}]
    geometries = [c.json_geometry(QUADS[:2], lod="2.1"), best, {"type": "MultiPoint", "boundaries": [0]}]
    part = {"type": "BuildingPart", "parents": ["a"], "geometry": geometries}
    document["CityObjects"] = {"b": part} | document["CityObjects"]
    return c.save(folder, document, "a.cityjson")


def json_template(folder):
    instance = {"type": "GeometryInstance", "template": 0, "boundaries": [0]}
    document = c.scene_json(instance | {"transformationMatrix": TURN.ravel().tolist()})
    document["geometry-templates"] = {
        "templates": [c.json_geometry()],
        "vertices-templates": TEMPLATE.tolist(),
    }
    return c.save(folder, document, "a.json")


def json_sequence(folder):
    """Each feature numbers its own vertices."""
    head = c.scene_json() | {"CityObjects": {}, "vertices": []}
    looks = head.pop("appearance")
    lines = [head]
    for start, end in pairwise((0, 7, 30, len(FACES))):
        used, faces = np.unique(FACES[start:end], return_inverse=True)
        feature = {"type": "CityJSONFeature", "id": "a"}
        feature["CityObjects"] = c.scene_json(faces=faces.reshape(-1, 3))["CityObjects"]
        feature["vertices"] = np.array(c.scene_json()["vertices"])[used].tolist()
        lines.append(feature | {"appearance": looks | {"vertices-texture": c.UV_UP[used].tolist()}})
    return c.save(folder, lines, "a.city.jsonl")


def json_gzipped_with_indices_as_decimals(folder):
    document = c.scene_json(faces=FACES.astype(float))
    return c.save(folder, gzip.compress(json.dumps(document).encode()), "a.city.json.gz")


@pytest.mark.parametrize(
    "write",
    [
        version_1_with_an_appearance_in_the_object,
        version_1_with_textured_surfaces,
        version_2,
        version_3,
        other_prefixes_and_an_undeclared_one,
        solid_of_links_to_later_walls,
        solid_and_walls_that_both_spell_their_polygons,
        finer_level_that_links_to_the_coarser,
        levels_and_things_that_are_not_shown,
        joined_files_that_repeat_their_ids,
        corners_one_by_one,
        old_coordinates_and_rings_with_no_ids,
        relief_of_triangles,
        georeferenced_inline,
        georeferenced_by_its_tags,
        projected_by_a_matrix,
        wrapped("wrap", c.UV_UP + 3),
        wrapped("mirror", 2 - c.UV_UP),
        wrapped("none", c.UV_UP),
        themes,
        implicit_geometry,
        a_texture_for_each_polygon,
        shift_jis,
        utf_16,
        gzipped,
        folder_of_tiles_and_levels,
        zip_of_tiles,
        crs_in_a_prj,
        json_2,
        json_1_with_no_transform,
        json_parts_levels_and_semantics,
        json_template,
        json_sequence,
        json_gzipped_with_indices_as_decimals,
    ],
)
def test_the_scene_lands_in_its_place(folder, write):
    path = write(folder)
    assert_is_scene(opened(path))
    assert opened(path).format == ("CityJSON" if write.__name__.startswith("json") else "CityGML")


def north_first(points):
    return points[:, [1, 0, 2]]


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("urn:ogc:def:crs,crs:EPSG:6.12:25833,crs:EPSG:6.12:5783", WORLD),
        ("urn:ogc:def:crs,crs:EPSG::25833,crs:EPSG::7837", WORLD),
        ("http://www.opengis.net/gml/srs/epsg.xml#25833", WORLD),
        ("EPSG:25833+5783", WORLD),
        ("urn:adv:crs:ETRS89_UTM33*DE_DHHN2016_NH", WORLD),
        ("urn:adv:crs:ETRS89_UTM33*DE_DHHN92_NH", WORLD + np.array([33e6, 0, 0])),
        ("urn:adv:crs:DE_DHDN_3GK4_BY120*DE_DHHN92_NH", in_crs(31468)),
        ("urn:ogc:def:crs:EPSG::31468", in_crs(31468)),
        ("urn:ogc:def:crs:EPSG::31468", north_first(in_crs(31468))),
        ("http://www.opengis.net/def/crs/EPSG/0/4979", north_first(in_crs(4326))),
        ("EPSG:4326", in_crs(4326)),
        ("EPSG:4258", north_first(in_crs(4258))),
        ("urn:ogc:def:crs:OGC:1.3:CRS84", in_crs(4326)),
        ("urn:x-ogc:def:crs:EPSG:4978", earth_centred()),
        (
            "http://www.opengis.net/def/crs-compound?1=http://www.opengis.net/def/crs/EPSG/0/25833&amp;"
            "2=http://www.opengis.net/def/crs/EPSG/0/8228",
            WORLD / (1, 1, 0.3048),
        ),
    ],
    ids=lambda value: value[-30:] if isinstance(value, str) else "",
)
def test_spellings_of_the_crs_and_orders_of_its_axes(folder, name, points):
    assert_is_scene(opened(c.save(folder, c.scene_gml(points, srs=name))))
