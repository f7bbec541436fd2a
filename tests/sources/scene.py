"""One small scene in Berlin whose texture says where each texel lies, and the check that it landed there."""

import io

import numpy as np
import pytest
from PIL import Image
from pyproj import CRS, Transformer
from scipy.spatial import KDTree

from opencity import OpenCityError
from opencity.geometry import Box
from opencity.sources.model import SourceOptions
from opencity.views.blanks import open_source

CRS_CODE = "EPSG:25833"
ORIGIN = np.array([392000.3, 5820000.3, 40.0])
SIZE = np.array([60.0, 40.0])
RESOLUTION = 0.2

_X, _Y = np.meshgrid(np.linspace(0, 60, 7), np.linspace(0, 40, 5))
LOCAL = np.column_stack([_X.ravel(), _Y.ravel(), 9.0 * ((_X == 20) & (_Y == 10)).ravel() + _X.ravel() / 30])
"""Sloping ground with one peak, so that no turn or mirror maps it onto itself."""
_CORNERS = np.arange(35).reshape(5, 7)[:-1, :-1].reshape(-1, 1)
QUADS = _CORNERS + np.array([0, 1, 8, 7])
FACES = QUADS[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
WORLD = LOCAL + ORIGIN
UV = np.column_stack([LOCAL[:, 0] / 60, 1 - LOCAL[:, 1] / 40])
"""From the top left, as glTF counts."""


def colour_at(local):
    return np.column_stack([local[:, :2] * 4, np.full(len(local), 200)]).round().astype(np.uint8)


def texture(texel=0.25, format="PNG"):
    columns, rows = (SIZE / texel).round().astype(int)
    x, y = np.meshgrid((np.arange(columns) + 0.5) * texel, 40 - (np.arange(rows) + 0.5) * texel)
    pixels = colour_at(np.column_stack([x.ravel(), y.ravel()])).reshape(rows, columns, 3)
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format, **({"quality": 95} if format in ("JPEG", "WEBP") else {}))
    return stream.getvalue()


def in_crs(crs, points=WORLD):
    """East and north in `crs`; heights stay as they are."""
    return np.column_stack(
        [*Transformer.from_crs(CRS_CODE, crs, always_xy=True).transform(*points.T[:2]), points[:, 2]]
    )


def earth_centred(points=WORLD):
    return np.column_stack(
        Transformer.from_crs(4979, 4978, always_xy=True).transform(*in_crs(4326, points).T)
    )


def east_north_up(latitude, longitude, points=WORLD):
    """By PROJ's own topocentric conversion."""
    pipeline = f"+proj=topocentric +ellps=WGS84 +lat_0={latitude} +lon_0={longitude} +h_0=0"
    return np.column_stack(Transformer.from_pipeline(pipeline).transform(*earth_centred(points).T))


def y_up(points):
    return points[:, [0, 2, 1]] * [1, 1, -1]


def opened(path, resolution=RESOLUTION, **options):
    return open_source(path, SourceOptions(**options), resolution)


def meshes(source):
    """Every mesh, once each part has kept the contract."""
    assert len({part.key for part in source.parts}) == len(source.parts)
    found = []
    for part in source.parts:
        for mesh in part.load():
            box = Box.around(mesh.vertices)
            assert box.clipped(part.bounds) == box
            assert (mesh.vertices.dtype, mesh.faces.dtype) == (np.float64, np.int32)
            assert 0 <= mesh.faces.min() <= mesh.faces.max() < len(mesh.vertices)
            if mesh.texture is None:
                assert (mesh.colours.shape, mesh.colours.dtype) == (mesh.vertices.shape, np.uint8)
            else:
                assert (mesh.uv.shape, mesh.uv.dtype) == ((len(mesh.vertices), 2), np.float32)
                assert (
                    mesh.texture.dtype == np.uint8 and mesh.texture.shape[2] in (3, 4) and mesh.texture.size
                )
            found.append(mesh)
    return found


def face_colours(mesh):
    """At each face's centre."""
    if mesh.texture is None:
        return mesh.colours[mesh.faces].mean(axis=1)
    column, row = (mesh.uv[mesh.faces].mean(axis=1) % 1 * mesh.texture.shape[1::-1]).astype(int).T
    return mesh.texture[row, column].astype(float)


def to_world(source, vertices):
    transformer = Transformer.from_crs(CRS.from_wkt(source.frame.crs), CRS_CODE, always_xy=True)
    return np.column_stack(
        [*transformer.transform(*vertices.T[:2] / source.frame.metres_per_unit), vertices[:, 2]]
    )


def assert_is_scene(source, tolerance=0.02, colour_tolerance=4):
    """Every triangle is there once, in its place, facing up and in its colour."""
    found = meshes(source)
    corners = np.concatenate([to_world(source, mesh.vertices)[mesh.faces] for mesh in found])
    assert len(corners) == len(FACES) == source.triangles
    assert KDTree(WORLD).query(corners.reshape(-1, 3))[0].max() < tolerance
    assert KDTree(corners.reshape(-1, 3)).query(WORLD)[0].max() < tolerance
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] / 2
    assert areas == pytest.approx(50, rel=0.02)
    colours = np.concatenate([face_colours(mesh)[:, :3] for mesh in found])
    assert np.abs(colours - colour_at(corners.mean(axis=1) - ORIGIN)).max() <= colour_tolerance


def refused(path, match, **options):
    with pytest.raises(OpenCityError, match=match) as caught:
        opened(path, **options)
    return str(caught.value)
