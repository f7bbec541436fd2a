"""What is shown of a city model, what it is refused for, and the real samples."""

import gzip
import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyproj import Transformer

from opencity.sources import limits
from opencity.sources.citymodel import shape, streams
from opencity.sources.citymodel.triangles import triangulate
from opencity.sources.model import SourceOptions
from opencity.sources.opening import read_source
from opencity.sources.primitive import area_vectors
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene
from sources import city_writers as c
from sources import test_city_dialects as dialects
from sources import writers as w
from sources.scene import (
    CRS_CODE,
    FACES,
    LOCAL,
    ORIGIN,
    WORLD,
    assert_is_scene,
    colour_at,
    meshes,
    opened,
    refused,
)
from sources.test_samples import centre


def from_above(source, points):
    """Return the colours and heights at (n, 2) metres from the scene's corner. NoData has the height NaN."""
    picture = RayCaster(Scene(source)).render(Camera((*ORIGIN[:2] + 30, 500), 0, 90, 301, 5))
    columns, rows = (150 + (np.array(points) - 30) * (5, -5)).round().astype(int).T
    depths = picture.depth[rows, columns]
    return picture.rgb[rows, columns].astype(int), np.where(np.isfinite(depths), 500 - depths, np.nan)


def assert_shows_the_scene(source, points):
    assert np.abs(from_above(source, points)[0] - colour_at(np.array(points))).max() <= 2


@given(st.integers(0, 2**32), st.booleans())
def test_triangles_cover_their_polygons_exactly_and_face_as_they_do(seed, with_holes):
    random = np.random.default_rng(seed)
    rings = []
    expected = []
    for _ in range(4):
        count = random.integers(6, 15)
        angles = (np.arange(count) + random.uniform(0, 0.5, count)) * 2 * np.pi / count
        circle = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
        outline = circle * random.uniform(random.choice([4, 10]), 10, (count, 1))
        flat = [np.repeat(outline, random.integers(1, 3, count) if seed % 2 else 1, axis=0), circle][
            : 1 + with_holes
        ]
        turn = np.linalg.qr(random.normal(size=(3, 3)))[0]
        rings += [ring @ turn.T + ORIGIN for ring in flat]
        area = shapely.Polygon(flat[0], flat[1:]).area
        expected.append(area * np.cross(turn[:, 0], turn[:, 1]))
    points = np.concatenate(rings)
    starts = np.cumsum([0, *map(len, rings)])
    faces, owners = triangulate(points, starts, np.arange(5) * (1 + with_holes))
    for number, vector in enumerate(expected):
        own = area_vectors(points, faces[owners == number])
        assert own.sum(axis=0) == pytest.approx(vector, abs=1e-4)
        assert np.linalg.norm(own, axis=1).sum() == pytest.approx(np.linalg.norm(vector), abs=1e-4)


@pytest.mark.parametrize("lists", [1, 2], ids=["hole without texture coordinates", "with"])
def test_a_concave_roof_with_a_courtyard(folder, lists):
    outline = np.array([[0, 0], [60, 0], [60, 10], [30, 10], [30, 40], [0, 40]])
    yard = np.array([[5, 5], [5, 20], [20, 20], [20, 5]])
    rings = [np.column_stack([ring, ring[:, 0] / 10]) + ORIGIN for ring in (outline, yard, yard + 900)]
    looks = c.appearance(c.textured(c.target("roof", *[outline / (60, 40), yard / (60, 40)][:lists])))
    source = opened(c.save(folder, c.model(c.member(c.surfaces(2, c.polygon("roof", *rings))), looks)))
    assert_shows_the_scene(source, [(2, 2), (4, 12), (21, 19), (55, 8), (25, 38)])
    assert np.isnan(from_above(source, [(10, 10), (45, 20)])[1]).all()
    assert source.bounds.east - ORIGIN[0] < 61


@pytest.mark.parametrize(("mode", "red"), [("clamp", 239), ("wrap", 120), ("none", 0), ("border", 0)])
def test_beyond_the_edge_of_a_texture(folder, mode, red):
    source = opened(dialects.wrapped(mode, c.UV_UP * (2, 1))(folder))
    colours, heights = from_above(source, [(15, 30), (45, 30)])
    assert colours[:, 0] == pytest.approx([120, red], abs=2)
    assert np.isnan(heights).tolist() == [False, red == 0]


def test_materials_colour_what_has_no_texture_and_grey_is_no_data(folder):
    cubes = [
        c.member(c.surfaces(2, *c.box_polygons(name, x, 42, 8, 40, 50), gml_id=name))
        for name, x in zip("abcd", (0, 10, 20, 30), strict=True)
    ]
    paints = c.material("0 0 1", "b0"), c.material("1 0.2 0", "a", "b"), c.material("0.8 0.8 0.8", "c")
    content = c.model(
        dialects.GROUND, *cubes, c.appearance(c.scene_texture()), c.appearance(*paints, theme="x")
    )
    colours, heights = from_above(opened(c.save(folder, content)), [(4, 46), (14, 46), (24, 46), (34, 46)])
    assert colours[:2].tolist() == [[255, 51, 0], [0, 0, 255]]
    assert np.isnan(heights).tolist() == [False, False, True, True]


def test_a_part_or_a_dormer_of_another_level_is_kept(folder):
    annex = c.tag("bldg:BuildingPart", c.solid(1, *c.box_polygons("a", 0, 45, 5, 40, 50)))
    dormer = c.tag("bldg:BuildingInstallation", c.surfaces(3, *c.box_polygons("d", 9, 45, 5, 40, 50)))
    building = c.member(c.surfaces(2, *c.scene_polygons()), annex, dormer)
    assert (
        opened(c.save(folder, c.model(building, c.appearance(c.scene_texture())))).triangles
        == len(FACES) + 24
    )


def test_themes_are_named_and_can_be_chosen(folder):
    path = dialects.themes(folder)
    assert "'summer', 'winter', 'Thermal', of which the first" in opened(path).warnings[0]
    thermal = opened(path, theme="thermal")
    assert from_above(thermal, [(10, 30)])[0][0] == pytest.approx([200, 40, 200], abs=2)
    assert thermal.fingerprint != opened(path).fingerprint
    assert "'Thermal', 'summer', 'winter'" in refused(path, "no theme called 'spring'", theme="spring")


def test_small_textures_share_an_atlas_and_keep_their_pixels(folder):
    source = opened(dialects.a_texture_for_each_polygon(folder))
    assert len(meshes(source)) == 1
    assert_shows_the_scene(source, np.random.default_rng(0).integers(1, (60, 40), (200, 2)))


def test_buildings_far_apart_are_in_parts_of_their_own(folder):
    cubes = [c.member(c.solid(1, *c.box_polygons(f"b{x}", x, 0, 9, 40, 50))) for x in (900, 2500, 2520)]
    source = opened(c.save(folder, c.model(dialects.GROUND, *cubes, c.appearance(c.scene_texture()))))
    assert [round(part.bounds.east - part.bounds.west) for part in source.parts] == [60, 9, 29]


def test_a_template_among_degrees_is_in_metres(folder):
    template = c.tag(
        "core:relativeGMLGeometry", c.tag("gml:MultiSurface", *c.scene_polygons(dialects.TEMPLATE))
    )
    tree = c.member(dialects.implicit(template, [60, 15, 0]), kind="frn:CityFurniture")
    content = c.model(tree, c.appearance(c.scene_texture()), srs="urn:ogc:def:crs:EPSG::4979")
    (mesh,) = meshes(opened(c.save(folder, content)))
    assert np.ptp(mesh.vertices, axis=0) == pytest.approx(np.ptp(LOCAL, axis=0), abs=0.25)


@pytest.mark.parametrize(
    ("name", "code"),
    [("JGD2011, TP / (B, L), H", 6668), ("JGD2011 / 9 (X, Y)", 6677), ("urn:ogc:def:crs:EPSG::6677", 6677)],
)
def test_japanese_crss_are_north_first(folder, name, code):
    world = Transformer.from_crs(32654, code).transform(*(LOCAL[:, :2] + (389000, 3933500)).T)
    path = c.save(folder, c.scene_gml(np.column_stack([*world, LOCAL[:, 2]]), srs=name))
    (mesh,) = meshes(opened(path, output_crs="EPSG:32654"))
    assert mesh.vertices.min(axis=0) == pytest.approx([389000, 3933500, 0], abs=0.02)


def test_the_place_is_never_guessed_and_the_user_goes_first(folder):
    local = c.save(folder, c.scene_gml(LOCAL, srs=None))
    refused(local, "does not say where it is")
    refused(local, "offset is probably missing", crs=CRS_CODE)
    assert_is_scene(opened(local, crs=CRS_CODE, origin=tuple(ORIGIN)))
    wrong = c.save(folder, c.scene_gml(srs="urn:adv:crs:DE_Stadtnetz"), "wrong.gml")
    refused(wrong, "the CRS 'urn:adv:crs:DE_Stadtnetz' is unknown")
    assert_is_scene(opened(wrong, crs="urn:adv:crs:ETRS89_UTM33"))
    mixed = (
        c.scene_gml()
        .replace('gml:id="p1"', 'srsName="EPSG:25832"')
        .replace('gml:id="p2"', f'srsName="{CRS_CODE}"')
    )
    refused(c.save(folder, mixed, "mixed.gml"), "mixes the CRSs EPSG:25832 and EPSG:25833")


def test_another_order_of_axes_is_not_taken_from_the_cache(folder):
    path = c.save(folder, c.scene_gml(dialects.north_first(dialects.in_crs(4326)), srs="EPSG:4326"))
    assert centre(opened(path)) == pytest.approx((52.52, 13.41), abs=0.01)
    assert_is_scene(opened(path, crs="urn:ogc:def:crs:EPSG::4326"))


def test_missing_textures_stop_the_run_or_become_no_data(folder):
    path = dialects.a_texture_for_each_polygon(folder)
    whole = opened(path).fingerprint
    (folder / "Bilder/Straße p0.png").unlink()
    refused(path, "needs files that are missing: .*p0.PNG")
    source = opened(path, skip_missing=True)
    assert np.isnan(from_above(source, [(8, 2), (2, 8)])[1]).tolist() == [True, False]
    assert (len(source.missing), len(source.files)) == (1, len(FACES))
    assert source.fingerprint != whole


def test_a_changed_world_file_is_noticed(folder):
    path = dialects.relief_of_triangles(folder)
    before = opened(path)
    world_file = folder / "appearance/scene.pgw"
    assert world_file in before.files
    w.put(world_file, world_file.read_text().replace("392000.", "391990.") + "\n")
    assert from_above(opened(path), [(20, 30)])[0][0, 0] == pytest.approx(120, abs=2)
    world_file.unlink()
    refused(path, "georeferenced texture, and nothing says where it lies")


def test_what_is_left_out_is_counted(folder):
    library = dialects.implicit(c.tag("core:libraryObject", "tree.3ds"), ORIGIN)
    others = c.member(c.solid(2, c.link("nowhere"), '<gml:surfaceMember xlink:href="b.gml#p0"/>'), library)
    looks = c.scene_texture(FACES[:-1]), c.textured(c.target("p47", c.UV_UP[:1]))
    warnings = opened(c.save(folder, c.model(dialects.GROUND, others, c.appearance(*looks)))).warnings
    assert sorted((text.split()[0], text[-2]) for text in warnings[:3]) == [
        ("Links", "2"),
        ("Objects", "1"),
        ("Polygons", "1"),
    ]
    assert "ground between the buildings is NoData" in warnings[3]


def nested(levels):
    return c.model(c.member("<a>" * levels + "</a>" * levels))


def doubling(levels):
    """Each surface links twice to the one before."""
    chain = [
        c.tag("gml:CompositeSurface", c.link(f"s{n}"), c.link(f"s{n}"), gml_id=f"s{n + 1}")
        for n in range(levels)
    ]
    return c.model(
        c.member(c.surfaces(2, *c.scene_polygons(), gml_id="s0"), c.surfaces(3, *chain)),
        c.appearance(c.scene_texture()),
    )


def test_links_that_double_cost_nothing(folder):
    assert_is_scene(opened(c.save(folder, doubling(60))))


ENTITY = '?><!DOCTYPE a [<!ENTITY e SYSTEM "appearance/scene.png">]>'
FLAT = c.surfaces(1, c.polygon("flat", WORLD[[0, 6, 34, 28, 14], :2]))


@pytest.mark.parametrize(
    ("content", "match"),
    [
        (c.scene_gml()[:-900], "damaged .its XML is cut off"),
        (c.scene_gml().replace("?>", ENTITY), "declares XML entities"),
        (c.scene_gml().replace("UTF-8", "hex"), "its encoding"),
        (c.scene_gml().replace("392010.3", "392010,3"), "line 2: '392000.3 .* is not a list of numbers"),
        (c.scene_gml().replace("392010.3", "nan"), "not a number"),
        (c.scene_gml().replace("392010.3", ""), "a ring has 10 numbers"),
        (c.scene_gml().replace("appearance/scene", "http://127.0.0.1/a"), "no URL is ever fetched"),
        (c.model(dialects.GROUND), "has no textures, .*`ground`"),
        (c.model(c.member(FLAT)), "no CityGML buildings or other objects with surfaces in 3D"),
        ("<gml:FeatureCollection/>", "no CityGML buildings"),
        (nested(100), "100 levels of nesting"),
        (c.model(c.member(c.surfaces(2, c.link("loop"), gml_id="loop"))), "100 levels of nesting"),
        (gzip.compress(b" " * 20_000_000, 1), "unpacked bytes for each packed one"),
    ],
    ids=lambda value: value if len(value) < 70 else "",
)
def test_bad_files_are_refused(folder, content, match):
    refused(c.save(folder, content), match)


@pytest.mark.parametrize(
    ("module", "name", "write"),
    [
        (shape, "CORNERS", dialects.version_2),
        (streams, "VALUE_BYTES", lambda folder: c.save(folder, c.model(c.tag("a", "1" * 3_000_000)))),
        (limits, "TRIANGLES", dialects.version_2),
        (limits, "TRIANGLES", dialects.json_template),
        (limits, "JSON_BYTES", dialects.json_sequence),
    ],
)
def test_limits(folder, monkeypatch, module, name, write):
    monkeypatch.setattr(module, name, limits.Limit(2, "of them"))
    refused(write(folder), "beyond the limit of 2 of them")


def test_options_that_do_not_apply(folder):
    path = dialects.version_2(folder)
    refused(path, "are for the orthophoto under it", surface="dtm.tif")
    refused(path, "heights are always its z", up="y")
    refused(w.obj(folder / "a.obj"), "not a CityGML or CityJSON model", ground="photo.tif")


def test_a_sequence_needs_its_first_line_and_its_last(folder):
    path = dialects.json_sequence(folder)
    sound = path.read_text()
    refused(w.put(path, sound.partition("\n")[2]), "does not begin with an object of the type CityJSON")
    refused(w.put(path, sound[:-20]), "in feature 3, its JSON does not decode")


def test_small_blocks_and_batches_change_nothing(folder, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 101)
    monkeypatch.setattr(shape, "_CORNERS_AT_ONCE", 10)
    for write in (dialects.shift_jis, dialects.json_sequence, dialects.implicit_geometry):
        assert_is_scene(opened(write(folder / write.__name__)))


def test_plateau_stands_at_haneda_with_its_solar_panels(data, own_cache):
    source = opened(data / "formats/plateau-citygml")
    assert centre(source) == pytest.approx((139.7771, 35.5401), abs=2e-4)
    assert (len(source.files), source.missing, len(source.warnings)) == (9, (), 1)
    assert (source.bounds.bottom, source.bounds.top) == pytest.approx((2.47, 19.66), abs=0.5)
    assert source.texel() == pytest.approx(0.17, abs=0.03)
    assert sum(len(mesh.faces) for mesh in meshes(source)) == source.triangles == 1807
    # From south to north the three halls have dark panels, a white roof and a beige one.
    places = (389219, 3933605), (389162, 3933711), (389100, 3933777)
    caster = RayCaster(Scene(source))
    seen = [caster.render(Camera((*place, 99), 0, 90, 8, 5)).rgb.mean() for place in places]
    assert seen == pytest.approx([60, 238, 200], abs=15)


def test_rotterdam_lacks_its_textures_but_for_one(data, own_cache):
    folder = data / "formats/cityjson/cjio-rotterdam"
    refused(folder / "rotterdam_one.json", r"files that are missing: .*0320_4_16.jpg")
    refused(folder / "rotterdam_subset.json", "does not say where it is", skip_missing=True)
    one = read_source(folder / "rotterdam_one.json", SourceOptions(skip_missing=True), 0.01)
    assert one.bounds.edges == pytest.approx((90932.977, 435641.598, 90944.079, 435653.128), abs=0.1)
    document = json.loads((folder / "rotterdam_one.json").read_bytes())
    (building,) = document["CityObjects"].values()
    geometry = building["geometry"][0]
    image, *uv = next(iter(geometry["texture"].values()))["values"][0][0]
    assert document["appearance"]["textures"][image]["image"] == "appearances/0320_4_15.jpg"
    roof = np.array(document["vertices"])[geometry["boundaries"][0][0]] / 1000 + (90409.32, 435440.44, 0)
    weights = np.random.default_rng(0).dirichlet(np.ones(len(roof)), 30)
    pixels = np.asarray(Image.open(folder / "appearances/0320_4_15.jpg"))
    places = (weights @ np.array(document["appearance"]["vertices-texture"])[uv] * (1, -1)) % 1
    columns, rows = (places * pixels.shape[1::-1]).astype(int).T
    caster = RayCaster(Scene(one))
    seen = [caster.render(Camera((x, y, 99), 0, 90, 1, 100)).rgb[0, 0] for x, y, _ in weights @ roof]
    assert np.median(np.abs(seen - pixels[rows, columns].astype(int))) <= 2
    subset = opened(folder / "rotterdam_subset.json", crs="EPSG:7415", skip_missing=True)
    assert (subset.triangles, len(subset.missing)) == (534, 72)  # No surface that is shown needs the 73rd.
    refused(folder / "rotterdam_subset_cjio_test.json", "has no textures", crs="EPSG:7415")
