"""Scene layers that ArcGIS and loaders.gl wrote. Only Frankfurt's is whole and textured."""

import json
import shutil

import numpy as np
import pytest
from pyproj import CRS, Transformer
from scipy.spatial import KDTree

from opencity.sources.delivery import find_delivery
from opencity.sources.files import Entry
from opencity.sources.i3s.geometry import draco_geometry, schema_geometry
from opencity.sources.i3s.layer import mesh_layers
from opencity.sources.i3s.nodes import root_node
from opencity.sources.i3s.position import Position
from opencity.sources.model import SourceOptions
from opencity.sources.parts import holds
from opencity.sources.textures import Texture
from opencity.sources.typed_json import Json
from sources.scene import face_colours, meshes, opened, refused

FRANKFURT = "real/i3s-server/Frankfurt-md-2"
MONTREAL = "i3s/Montreal_3DObjects_subset_1_v17_ktx2"
SAN_FRANCISCO = "i3s/SanFrancisco_3DObjects_1_7"
LAYER = "SceneServer/layers/0"
DEGREE = np.array([80_000, 111_000, 1])


@pytest.fixture
def samples(data, own_cache):
    return data / "formats/loaders-gl"


def centres(mesh):
    return mesh.vertices[mesh.faces].mean(axis=1)


def furthest(points, others):
    return max(KDTree(points).query(others)[0].max(), KDTree(others).query(points)[0].max())


def test_frankfurt_has_its_park_railway_and_towers_in_their_places(samples):
    source = opened(samples / FRANKFURT)
    (mesh,) = meshes(source)
    assert len(mesh.faces) == source.triangles == 5104
    to_frame = Transformer.from_crs(4326, CRS.from_wkt(source.frame.crs), always_xy=True)

    def near(longitude, latitude, metres):
        return np.hypot(*(centres(mesh)[:, :2] - to_frame.transform(longitude, latitude)).T) < metres

    park = face_colours(mesh)[near(8.6665, 50.1245, 120)].mean(axis=0)
    rails = face_colours(mesh)[near(8.655, 50.1035, 150)].mean(axis=0)
    assert (park.argmax(), rails.argmax()) == (1, 0)  # Green, and the red of rust.
    heights = mesh.vertices[mesh.faces, 2].max(axis=1)
    assert heights[near(8.672, 50.111, 400)].max() > np.median(heights) + 50


@pytest.mark.parametrize(
    ("removed", "tolerance"), [("nodes/1/geometries/1", 1), ("nodes/1/textures/0", 12), ("nodePages", 1)]
)
def test_frankfurt_is_the_same_in_its_other_encodings(samples, folder, removed, tolerance):
    """Those are the plain geometry, the KTX2 image, and the node documents of 1.6."""
    copy = shutil.copytree(samples / FRANKFURT / LAYER, folder / "layer", copy_function=shutil.copyfile)
    if removed == "nodePages":
        document = json.loads((copy / "index.json").read_text())
        (copy / "index.json").write_text(json.dumps(document | {"nodePages": None}))
    else:
        (copy / removed).chmod(0o700)
        next((copy / removed).iterdir()).unlink()
    (first,), (other,) = meshes(opened(samples / FRANKFURT, 10)), meshes(opened(copy, 10))
    distances, rows = KDTree(centres(first)).query(centres(other))
    assert distances.max() < 0.01
    assert np.abs(face_colours(first)[rows] - face_colours(other)).mean() < tolerance


def test_new_york_is_bare_and_fills_its_boxes_in_both_encodings(samples):
    """Its `ZFactor` says feet, but its highest tower is One World Trade Center, of 541 m."""
    path = samples / "i3s/DA12_subset.slpk"
    refused(path, "no textures and no vertex colours")
    (layer,) = mesh_layers(find_delivery(path).files[0], [])
    root = root_node(layer, [])
    position = Position(layer, root.volume.centre, SourceOptions(), None)
    tops = []
    for node in root.children():
        vertices = position.placement.to_frame(node.mesh.surface().vertices)
        assert holds(position.placement.bounds(position.corners(node.volume)), vertices)
        draco, plain = (
            decode(Entry.find(layer.file, f"{name}.bin.gz").read())
            for name, decode in node.mesh.buffers.items()
        )
        assert furthest(draco.offsets * DEGREE, plain.offsets * DEGREE) < 0.05
        tops.append(vertices[:, 2].max())
    assert len(tops) == 31
    assert max(tops) == pytest.approx(541, abs=10)


def test_montreal_s_building_decodes_alike_in_each_encoding(samples):
    """Its Draco geometry has another scale east than north, and its schema names regions that it lacks."""
    refused(samples / MONTREAL, "lacks the I3S layer's own document")
    node = samples / MONTREAL / LAYER / "nodes/1"
    options = json.loads((samples / MONTREAL / "i3s-content-loader-options.json").read_text())
    schema = Json(options)["_tilesetOptions"]["store"]["defaultGeometrySchema"]
    plain = schema_geometry(Entry(node / "geometries/0").read(), schema)
    draco = draco_geometry(Entry(node / "geometries/1").read())
    assert (len(plain.faces), len(draco.faces), plain.regions) == (56, 56, None)
    assert furthest(*(np.hstack([each.offsets * DEGREE, each.uv * 10]) for each in (plain, draco))) < 0.05
    jpeg, ktx2 = (Texture(Entry(node / "textures" / name), opaque=True).pixels(4) for name in "02")
    assert np.abs(jpeg.astype(int) - ktx2).mean() < 6 < jpeg.std()


def test_san_francisco_s_regions_and_dds(samples):
    refused(samples / SAN_FRANCISCO, "lacks the I3S layer's own document")
    node = samples / SAN_FRANCISCO / LAYER / "nodes/1"
    draco = draco_geometry(Entry(node / "geometries/1").read())
    assert len(draco.faces) == 206
    assert (draco.regions == [0, 0, 1, 1]).all()
    assert np.ptp(draco.offsets, axis=0) * [111_320, 111_320, 1] == pytest.approx([64.1, 31.7, 8.6], abs=0.1)
    dds = Texture(Entry(node / "textures/0_0_1"), opaque=True).pixels(2)
    jpeg = Texture(Entry(node / "textures/0")).pixels(1)
    assert dds.shape == (8, 2048, 3)
    assert np.abs(dds.mean(axis=(0, 1)) - jpeg.mean(axis=(0, 1))).max() < 10
