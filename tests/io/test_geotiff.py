"""Our own Cloud Optimized GeoTIFFs, as GDAL reads them."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.windows import Window, subdivide

from opencity.geometry import Frame, Grid
from opencity.io import spool, tiff
from opencity.io.geotiff import write_geotiff
from opencity.io.outputs import is_free

TRANSFORM = Affine(2, 0, 550000, 0, -2, 5800000)
TAGS = {"TITLE": "Dächer & <屋顶>", "LONG": "x" * 70_000}


def written(path, cells, resampling="average", windows=None):
    grid = Grid(Frame(CRS.from_epsg(25832).to_wkt()), TRANSFORM, cells.shape[1:])
    windows = windows or subdivide(Window(0, 0, grid.width, grid.height), 1024, 1024)
    blocks = ((window, cells[:, *window.toslices()]) for window in windows)
    write_geotiff(path, grid, blocks, ["score", "views"][: len(cells)], TAGS, str, resampling)
    return rasterio.open(path)


def holed(shape):
    cells = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    cells[cells > 0.5] = np.nan
    return cells


@pytest.mark.parametrize("is_big", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 512, 512), (2, 515, 2100)])
def test_cells_and_tags_are_read_back(tmp_path, monkeypatch, shape, is_big):
    if is_big:
        monkeypatch.setattr(tiff, "_MOST_CLASSIC_BYTES", 0)
    with written(tmp_path / "a.tif", cells := holed(shape)) as raster:
        np.testing.assert_array_equal(raster.read(), cells)
        assert (raster.crs.to_epsg(), raster.transform) == (25832, TRANSFORM)
        assert np.isnan(raster.nodata) and raster.descriptions[0] == "score"
        assert raster.tags().items() >= TAGS.items()
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert raster.overviews(1) == ([2, 4, 8] if shape[2] > 512 else [])
    assert (tmp_path / "a.tif").read_bytes()[2] == (43 if is_big else 42)
    assert is_free(tmp_path / "a.tif")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.qml", "a.tif"]


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@pytest.mark.parametrize("resampling", ["average", "nearest"])
def test_each_overview_halves_the_one_before(tmp_path, monkeypatch, resampling):
    monkeypatch.setattr(spool, "_BYTES_IN_MEMORY", 1e6)
    written(tmp_path / "a.tif", cells := holed((2, 601, 1101)), resampling).close()
    for level in range(2):
        cells = np.pad(cells, [(0, 0), *((0, side % 2) for side in cells.shape[1:])], constant_values=np.nan)
        squares = cells.reshape(2, cells.shape[1] // 2, 2, -1, 2)
        cells = np.nanmean(squares, axis=(2, 4)) if resampling == "average" else squares[:, :, 0, :, 0]
        with rasterio.open(tmp_path / "a.tif", overview_level=level) as overview:
            np.testing.assert_allclose(overview.read(), cells, atol=1e-6)
            assert np.isnan(overview.nodata)


def test_blocks_come_in_any_order_and_those_left_out_are_empty(tmp_path):
    cells = holed((1, 1030, 1030))
    windows = [Window(1024, 1024, 6, 6), Window(0, 1024, 1024, 6)]
    with written(tmp_path / "a.tif", cells, windows=windows) as raster:
        cells[:, :1024] = np.nan
        np.testing.assert_array_equal(raster.read(), cells)
