"""Scene layers: the generated scene in each variant, their looks, levels of detail and refusals."""

import io
import struct
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image
from pyproj import CRS

from opencity import OpenCityError
from opencity.sources.files import Entry
from sources import writers as w
from sources.i3s_writer import Layer, Node
from sources.scene import (
    FACES,
    LOCAL,
    ORIGIN,
    UV,
    WORLD,
    assert_is_scene,
    colour_at,
    face_colours,
    in_crs,
    meshes,
    opened,
    refused,
    texture,
    to_world,
)

VERSIONS = "1.6", "1.7", "1.8"
US_FOOT = 1200 / 3937
IN_FEET = "+proj=utm +zone=33 +ellps=GRS80 +units=us-ft"


def piece(faces=FACES, vertices=WORLD, texel=0.2, **more):
    used, inverse = np.unique(faces, return_inverse=True)
    more = {"images": {"png": texture(texel)}, "error": texel} | more
    return Node(vertices[used], inverse.reshape(-1, 3), UV[used], **more)


def pyramid(vertices=WORLD):
    """Under an empty root, the scene at 1 m a texel, in halves at 0.5 m, and in twelfths at 0.2 m."""
    halves = [
        piece(half, vertices, 0.5, children=[piece(each, vertices) for each in np.split(half, 6)])
        for half in np.split(FACES, 2)
    ]
    return Node(children=[piece(FACES, vertices, 1, children=halves)])


def layer(version="1.8", wkid=25833, **more):
    return Layer(pyramid(in_crs(wkid)), version, wkid, **more)


def single(folder, node, version="1.8", **more):
    return Layer(Node(children=[node]), version, 25833, **more).slpk(folder / "a.slpk")


def encoded(pixels, format="PNG", **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format, **options)
    return stream.getvalue()


def pixels_of(texel=0.25):
    return np.asarray(Image.open(io.BytesIO(texture(texel))))


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("wkid", [4326, 25833])
@pytest.mark.parametrize("form", ["package", "unpacked", "saved service"])
def test_the_scene_lands_in_its_place(folder, version, wkid, form):
    written = layer(version, wkid, plain=version != "1.8")
    if form == "package":
        path = written.slpk(folder / "Köln.SLPK")
    else:
        written.folder(folder / "SceneServer/layers/0", packaged=form == "unpacked")
        path = folder
    source = opened(path, 0.21)
    assert_is_scene(source, tolerance=0.005)
    assert (source.format, len(source.parts), source.warnings) == ("I3S", 12, ())
    assert CRS.from_wkt(source.frame.crs).to_epsg() == (25833 if wkid == 25833 else 32633)
    assert source.texel() == pytest.approx(0.2, rel=0.02)


def test_each_way_to_name_a_layer(folder):
    written = layer()
    unpacked = written.folder(folder / "a.eslpk")
    written.slpk(folder / "delivery/i3s/a.slpk")
    written.slpk(folder / "with a top folder.slpk", prefix="city/")
    for path in (
        unpacked,
        unpacked / "3dSceneLayer.json.gz",
        folder / "delivery",
        folder / "with a top folder.slpk",
        w.zipped(unpacked, folder / "a.zip"),
    ):
        assert_is_scene(opened(path))
    refused(unpacked / "nodepages/0.json.gz", "only a piece of an I3S scene layer")
    twice = w.zipped(folder / "delivery", folder / "b.zip")
    refused(twice, "archive within an archive")
    refused(twice / "i3s/a.slpk", "archive within an archive")


def test_packages_in_one_folder_make_one_city(folder):
    south, north = np.split(FACES, 2)
    Layer(Node(children=[piece(south)]), "1.6", 25833).slpk(folder / "a.slpk")
    Layer(Node(children=[piece(north, in_crs(4326))])).slpk(folder / "b.slpk")
    source = opened(folder)
    assert_is_scene(source)
    assert [file.name for file in source.files] == ["a.slpk", "b.slpk"]


def test_zip64(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 10)
        patch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 10)
        path = layer().slpk(folder / "a.slpk")
    assert b"PK\6\6" in path.read_bytes()
    assert_is_scene(opened(path))


@pytest.mark.parametrize(
    ("stated", "crs", "unit"),
    [
        ({"spatialReference": {"wkid": 102100, "latestWkid": 3857}}, 3857, 1),
        ({"spatialReference": {"wkid": 102329}}, "ESRI:102329", 1),
        ({"spatialReference": {"wkt": CRS(IN_FEET).to_wkt("WKT1_ESRI")}}, IN_FEET, US_FOOT),
        (
            {"spatialReference": {"wkt": CRS(IN_FEET).to_wkt()}, "heightModelInfo": {"heightUnit": "meter"}},
            IN_FEET,
            1,
        ),
        ({"heightModelInfo": {"heightUnit": "foot"}}, 25833, 0.3048),
        ({"spatialReference": {"wkid": 25833, "vcsWkid": 105703, "latestVcsWkid": 6360}}, 25833, US_FOOT),
        ({"ZFactor": 0.3048}, 25833, 1),
    ],
)
def test_crss_and_height_units(folder, stated, crs, unit):
    vertices = in_crs(crs) / [1, 1, unit]
    assert_is_scene(opened(Layer(pyramid(vertices), "1.7", 25833, **stated).slpk(folder / "a.slpk")))


def test_the_layer_s_offset_in_height(folder):
    elevation = {"mode": "relativeToGround", "offset": 100, "unit": "feet"}
    source = opened(single(folder, piece(vertices=WORLD - [0, 0, 30.48]), elevationInfo=elevation))
    assert_is_scene(source)
    assert "read as they stand" in source.warnings[0]


def test_the_options_give_a_place(folder):
    path = single(folder, piece(vertices=LOCAL), spatialReference=None)
    refused(path, "does not say where it is")
    refused(path, "Z is always up", up="y")
    assert_is_scene(opened(path, crs="EPSG:25833", origin=tuple(ORIGIN)))


def test_the_store_s_crs_serves_where_the_layer_has_none(folder):
    written = layer("1.6", spatialReference=None)
    written.json["store"]["vertexCRS"] = "http://www.opengis.net/def/crs/EPSG/0/25833"
    assert_is_scene(opened(written.slpk(folder / "a.slpk")))


@pytest.mark.parametrize("version", ["1.6", "1.8"])
@pytest.mark.parametrize(
    ("format", "options"), [("JPEG", {"quality": 95}), ("DDS", {"pixel_format": "DXT1"})]
)
def test_image_formats(folder, version, format, options):
    images = {"jpg" if format == "JPEG" else "dds": encoded(pixels_of(), format, **options)}
    assert_is_scene(opened(single(folder, piece(images=images), version)), colour_tolerance=8)


def test_another_format_stands_in_for_a_missing_image(folder):
    dds = encoded(pixels_of(), "DDS", pixel_format="DXT5")
    written = Layer(Node(children=[piece(images={"dds": dds, "png": texture()})]), wkid=25833)
    assert_is_scene(opened(written.slpk(folder / "both.slpk")), colour_tolerance=1)
    del written.resources["nodes/101/textures/0"], written.resources["nodes/101/geometries/1"]
    assert_is_scene(opened(written.slpk(folder / "rest.slpk")), colour_tolerance=8)


@pytest.mark.parametrize("version", ["1.6", "1.8"])
@pytest.mark.parametrize("alpha", [False, True])
def test_the_alpha_channel_after_a_jpeg(folder, version, alpha):
    jpeg = texture(format="JPEG")
    plane = np.full((160, 240), 255, np.uint8)
    plane[:, :120] = 0
    plane[0, -1] = 0xDA  # Stored as it is, this looks like the start of a scan that is cut off.
    image = jpeg + zlib.compress(plane.tobytes(), 0) + struct.pack("<I", len(jpeg))
    (mesh,) = meshes(opened(single(folder, piece(images={"jpg": image}, alpha=alpha), version)))
    hidden = (face_colours(mesh)[:, 3:] < 128).any(axis=1)
    assert (hidden == alpha & (mesh.vertices[mesh.faces].mean(axis=1)[:, 0] < ORIGIN[0] + 30)).all()


def shown(source):
    """The places, in the scene's metres, and the colours of a few points of each face."""
    places = []
    colours = []
    weights = np.random.default_rng(0).dirichlet((1, 1, 1), 5)
    for mesh in meshes(source):
        places.append((weights @ to_world(source, mesh.vertices)[mesh.faces]).reshape(-1, 3) - ORIGIN)
        uv = (weights @ mesh.uv[mesh.faces]).reshape(-1, 2) % 1
        column, row = (uv * mesh.texture.shape[1::-1]).astype(int).T
        colours.append(mesh.texture[row, column].astype(int))
    return np.concatenate(places), np.concatenate(colours)


def soup(**more):
    """The scene with three vertices to each face, which can so have a region and a colour of its own."""
    corners = FACES.ravel()
    return Node(WORLD[corners], np.arange(len(corners)).reshape(-1, 3), UV[corners], **more)


@pytest.mark.parametrize("version", VERSIONS)
def test_images_repeat_within_their_regions(folder, version):
    """The southern half shows the scene once, and the northern half a ramp every 7 m, from one atlas."""
    atlas = np.zeros((256, 512, 3), np.uint8)
    atlas[16:176, 256:496] = pixels_of()
    atlas[64:92, 32:60] = np.stack(np.broadcast_arrays(np.arange(28) * 9, np.arange(28)[:, None] * 9, 50), -1)
    node = soup(images={"png": encoded(atlas)})
    north = np.arange(FACES.size) >= FACES.size / 2
    node.uv[north] = (node.vertices - ORIGIN)[north, :2] / 7 - 3
    node.regions = np.where(north[:, None], [32, 64, 60, 92], [256, 16, 496, 176]) / [512, 256, 512, 256]
    places, colours = shown(opened(single(folder, node, version)))
    ramp = np.column_stack([places[:, :2] % 7 // 0.25 * 9, np.full(len(places), 50)])
    errors = np.abs(colours - np.where(places[:, 1:2] > 20, ramp, colour_at(places))).max(axis=1)
    assert len(places) == 5 * len(FACES)
    assert np.quantile(errors, 0.98) <= 2


@pytest.mark.parametrize("version", VERSIONS)
def test_vertex_and_material_colours_multiply_the_image(folder, version):
    north = np.arange(FACES.size) >= FACES.size / 2
    tints = np.where(north[:, None], [255, 51, 102], 255)
    node = soup(images={"png": texture()}, colours=tints, factor=(0.5, 1, 1))
    places, colours = shown(opened(single(folder, node, version)))
    expected = colour_at(places) * np.where(places[:, 1:2] > 20, [0.5, 0.2, 0.4], [0.5, 1, 1])
    assert np.abs(colours - expected).max() <= 2


def test_many_tints_are_merged(folder, monkeypatch):
    monkeypatch.setattr("opencity.sources.i3s.atlas.MOST_TINTS", 8)
    white = encoded(np.full((8, 8, 3), 255, np.uint8))
    node = soup(images={"png": white}, colours=colour_at(LOCAL[FACES.ravel()]))
    source = opened(single(folder, node))
    assert 1 < len(meshes(source)) <= 8
    assert_is_scene(source, colour_tolerance=64)


@pytest.mark.parametrize("version", VERSIONS)
def test_vertex_colours_alone(folder, version):
    assert_is_scene(opened(single(folder, piece(images={}, colours=colour_at(LOCAL)), version)))


def test_plain_objects_beside_textured_ones(folder):
    """A colour is shown, and grey is NoData."""
    first, second, third = np.split(FACES, 3)
    nodes = [piece(first), piece(second, images={}, factor=(255, 0, 51)), piece(third, images={})]
    source = opened(Layer(Node(children=nodes), wkid=25833, kind="3DObject").slpk(folder / "a.slpk"))
    _, red, grey = meshes(source)
    assert (red.colours == [255, 0, 51]).all()
    assert not grey.texture.any()
    assert "no terrain" in source.warnings[0]


@pytest.mark.parametrize("version", ["1.6", "1.8"])
@pytest.mark.parametrize(("resolution", "parts", "unread"), [(1.1, 1, 2), (0.6, 2, 4), (0.01, 12, 16)])
def test_the_level_is_chosen_without_reading_below_it(
    folder, monkeypatch, version, resolution, parts, unread
):
    """`unread` is the first node of the next level, from which on nothing may be read."""
    path = layer(version).slpk(folder / "a.slpk")
    read = []
    original = Entry.read
    monkeypatch.setattr(
        Entry, "read", lambda file: read.append(file.path.relative_to(path)) or original(file)
    )
    source = opened(path, resolution)
    assert len(source.parts) == parts
    assert_is_scene(source)
    nodes = {
        int(name.parts[1]) % 100 for name in read if name.parts[0] == "nodes" and name.parts[1] != "root"
    }
    pages = {int(name.name.split(".")[0]) for name in read if name.parts[0] == "nodepages"}
    assert max(nodes) == unread - 1
    assert max(pages, default=0) <= (unread - 1) // 4


@pytest.mark.parametrize(("resolution", "triangles"), [(0.21, 48), (2.5, 24)])
def test_a_coarse_node_of_objects_counts_only_where_viewers_show_it(folder, resolution, triangles):
    """It has a fine image, and half of the objects."""
    thinned = piece(FACES[:24], error=2, children=[piece(each) for each in np.split(FACES, 2)])
    assert opened(single(folder, thinned, kind="3DObject"), resolution).triangles == triangles


@pytest.mark.parametrize("wkid", [4326, 25833])
@pytest.mark.parametrize("size", [0.5, 1, 10])
def test_stated_boxes_serve_only_if_they_are_true_and_tight(folder, monkeypatch, wkid, size):
    written = layer("1.7", wkid)
    for volume in written.volumes:
        volume["halfSize"] = [half * size for half in volume["halfSize"]]
    path = written.slpk(folder / "a.slpk")
    if size == 1:
        monkeypatch.setattr("opencity.sources.i3s.survey.measured", None)
    source = opened(path)
    assert_is_scene(source)
    assert 2400 < source.bounds.area < 2700


@pytest.mark.parametrize(
    ("version", "name", "triangles"),
    [
        ("1.7", "nodes/115/geometries/0", 44),
        ("1.7", "nodes/115/textures/0", 48),
        ("1.7", "nodepages/3", 32),
        ("1.6", "nodes/15", 44),
    ],
)
def test_missing_files(folder, version, name, triangles):
    written = layer(version)
    del written.resources[name]
    path = written.slpk(folder / "a.slpk")
    refused(path, "files that are missing.*--skip-missing|files that are missing.*skip_missing")
    source = opened(path, skip_missing=True)
    assert source.missing == (str(path / name),)
    assert source.triangles == triangles
    assert sum(not mesh.texture.any() for mesh in meshes(source)) == ("textures" in name)


def test_finer_nodes_stand_in_for_a_missing_coarse_one(folder):
    written = layer("1.7")
    del written.resources["nodes/102/textures/0"]
    source = opened(written.slpk(folder / "a.slpk"), 0.6)
    assert_is_scene(source)
    assert (len(source.parts), source.missing) == (7, ())


def test_a_changed_node_changes_the_fingerprint(folder):
    written = layer()
    first = opened(written.slpk(folder / "a.slpk")).fingerprint
    assert opened(written.slpk(folder / "copy/b.slpk")).fingerprint == first
    written.volumes[-1]["center"][0] += 0.1
    moved = opened(written.slpk(folder / "moved.slpk")).fingerprint
    written.resources["nodes/115/textures/0"] = ".bin", texture(0.25)
    assert len({first, moved, opened(written.slpk(folder / "painted.slpk")).fingerprint}) == 3


def test_every_level_s_files_are_the_source_s(folder):
    layer().folder(folder)
    assert set(opened(folder, 5).files) == {path for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("overview", [False, True])
def test_building_scene_layers(folder, overview):
    """The overview is read if there is one, and else the visible 3D objects."""
    objects = [{"id": number, "layerType": "3DObject"} for number in range(5)]
    full = [
        objects[0],
        objects[1],
        objects[2] | {"visibility": False},
        objects[3] | {"isEmpty": True},
        {"id": 9, "layerType": "Point"},
    ]
    sublayers = [{"id": 8, "layerType": "group", "sublayers": full}]
    sublayers += [objects[4] | {"modelName": "Overview"}] if overview else []
    building = layer(kind="Building", sublayers=sublayers)
    building.resources.clear()
    path = building.slpk(folder / "a.slpk")
    for number, faces in ((0, FACES[:24]), (1, FACES[24:]), (2, FACES), (4, FACES)):
        Layer(Node(children=[piece(faces)]), wkid=25833, kind="3DObject").slpk(path, f"sublayers/{number}/")
    source = opened(path)
    assert_is_scene(source)
    assert len(source.parts) == (1 if overview else 2)


def _node(written, name="nodes/15"):
    return written.resources[name][1]


@pytest.mark.parametrize(
    ("version", "change", "reason"),
    [
        ("1.8", lambda it: it.json.update(layerType="Point"), "of points with symbols"),
        ("1.8", lambda it: it.json.update(layerType="PointCloud"), "of a point cloud"),
        ("1.8", lambda it: it.json.update(layerType="Building"), "building scene layer with no 3D objects"),
        ("1.8", lambda it: it.json.update(materialDefinitions=[{}]), "no textures and no vertex colours"),
        ("1.8", lambda it: it.json.update(spatialReference={"wkid": 999999}), "'EPSG:999999' is unknown"),
        ("1.8", lambda it: it.json.update(spatialReference={"wkid": 4326}), "far outside the area of use"),
        (
            "1.8",
            lambda it: it.json.update(heightModelInfo={"heightUnit": "ell"}),
            "'heightUnit' is not one of",
        ),
        ("1.8", lambda it: it.resources.clear(), "nodepages.0. Restore them, as no node is left"),
        ("1.8", lambda it: _node(it, "nodepages/0")["nodes"][0].update(children=[]), "holds no triangles"),
        ("1.8", lambda it: _node(it, "nodepages/3")["nodes"][3].update(children=[0]), "do not form a tree"),
        ("1.6", lambda it: _node(it).update(children=[{"href": "../root"}]), "do not form a tree"),
        ("1.6", lambda it: _node(it).update(textureData=[{"href": "../../../a"}]), "outside the layer"),
        ("1.6", lambda it: _node(it).update(transform=[2] * 16), "nodes with a transform"),
        ("1.6", lambda it: _node(it)["geometryData"].append({"href": "a"}), "several geometries"),
        ("1.6", lambda it: it.json["store"]["defaultGeometrySchema"].update(topology="Indexed"), "'Indexed'"),
        ("1.6", lambda it: it.resources.update({"nodes/15/geometries/0": (".bin", b"\3" * 99)}), "cut off"),
        (
            "1.7",
            lambda it: it.resources.update({"nodes/115/textures/0": (".bin", texture()[:99])}),
            "cut off",
        ),
        ("1.7", lambda it: it.resources.update({"nodes/115/textures/0": (".bin", b"sB\0")}), "is not JPEG"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(folder, version, change, reason):
    written = layer(version)
    change(written)
    refused(written.slpk(folder / "a.slpk"), reason)


def test_a_tree_without_end(folder):
    node = piece(texel=2)
    for _ in range(101):
        node = Node(children=[node])
    refused(Layer(node, "1.7", 25833).slpk(folder / "a.slpk"), "100 levels of nesting")


def test_a_package_without_its_layer(folder):
    w.put(folder / "a/metadata.json", "{}")
    with pytest.raises(OpenCityError, match=r"lacks 3dSceneLayer\.json\.gz"):
        opened(w.zipped(folder / "a", folder / "a.slpk"))
