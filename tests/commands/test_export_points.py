import json
import struct

import laspy
import numpy as np
import pyproj
import pytest
import rasterio

import opencity
from opencity import OpenCityError
from qgis_side.props import HOSTILE
from support import coded
from support.explore import FEET, FOOT, QUIET
from support.running import command


@pytest.mark.parametrize("name", ["Jörg 東京.laz", "plain.LAS"])
def test_points_lie_where_their_colours_say(feet_cloud, tmp_path, name):
    result = opencity.export_points(feet_cloud, tmp_path / name, **QUIET)
    las = laspy.read(result.output)
    assert las.header.are_points_compressed == name.endswith("z")
    assert len(las) == result.points == sum(map(len, opencity.open_cloud(feet_cloud).chunks()))
    assert las.header.parse_crs().equals(pyproj.CRS(FEET))
    local = np.column_stack([las.x, las.y, las.z]) * FOOT - coded.ORIGIN
    assert np.abs(coded.decoded(np.column_stack([las.red, las.green]) / 257) - local[:, :2]).max() < 1
    np.testing.assert_allclose([local[:, 2].min(), local[:, 2].max()], coded.BLOCK[:, 2], atol=0.02)
    assert "score" not in las.point_format.dimension_names
    assert 'type="rgb"' in result.style.read_text()


def test_the_header_is_that_of_las_1_4(feet_cloud, tmp_path):
    """Read by the specification's offsets, without the library that wrote it."""
    result = opencity.export_points(feet_cloud, tmp_path / "points.las", "roof", **QUIET)
    data = result.output.read_bytes()
    assert (data[:4], data[6] & 16, data[24:26], data[104]) == (b"LASF", 16, b"\1\4", 7)
    (start,), (length,) = struct.unpack_from("<I", data, 96), struct.unpack_from("<H", data, 105)
    end, _, count, first_returns = struct.unpack_from("<QIQQ", data, 235)
    assert (end - start) / length == count == first_returns == result.points
    assert b"PROJCS[" in data[:start]


def test_scores_are_the_rasters(town_cloud, tmp_path):
    words = "-p", "tree", HOSTILE, "--surfaces", "top", "-o", tmp_path / "points.laz"
    done = command("export-points", town_cloud, *words)
    assert (done.returncode, done.stderr) == (0, "")
    las = laspy.read(tmp_path / "points.laz")
    with rasterio.open(
        opencity.score(town_cloud, tmp_path / "s.tif", ["tree", HOSTILE], cell_size=2, **QUIET).raster
    ) as raster:
        cells = np.ravel_multi_index(rasterio.transform.rowcol(raster.transform, las.x, las.y), raster.shape)
        counts, bands = np.bincount(cells), raster.read().reshape(3, -1)
    for band, values in (0, las.score), (2, las.views):
        np.testing.assert_allclose(
            np.bincount(cells, values)[cells] / counts[cells], bands[band, cells], atol=1e-6
        )
    assert json.loads(las.evlrs[0].record_data)["TITLE"] == f"tree, {HOSTILE}"


def test_facades_alone(feet_cloud, tmp_path):
    las = laspy.read(
        opencity.export_points(feet_cloud, tmp_path / "p.laz", surfaces="facades", **QUIET).output
    )
    from_middle = np.abs(np.column_stack([las.x, las.y]) * FOOT - coded.ORIGIN[:2] - [30, 28])
    assert len(las) > 500
    assert np.abs(from_middle - [10, 8]).min(axis=1).max() < 0.05


@pytest.mark.parametrize(
    ("name", "there", "options", "cause"),
    [
        ("p.ply", [], {}, "End the name in .laz"),
        ("p.copc.laz", [], {}, "COPC is not written"),
        ("p.laz", ["p.laz", "p.copc.laz"], {}, "QGIS would show the earlier points in p.copc.laz"),
        ("p.laz", ["p.tif", "p.qml"], {}, "its style would replace that of p.tif"),
        ("p.laz", ["p.laz"], {"negative": "tree"}, "no phrase was given"),
        ("p.laz", ["p.laz"], {"surfaces": "cellars"}, "'cellars' is unknown"),
    ],
)
def test_mistakes_are_named_and_spoil_nothing(feet_cloud, tmp_path, name, there, options, cause):
    for file in there:
        (tmp_path / file).write_text("earlier")
    with pytest.raises(OpenCityError, match=cause):
        opencity.export_points(feet_cloud, tmp_path / name, **options, **QUIET)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == dict.fromkeys(there, "earlier")
