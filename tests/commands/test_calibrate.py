import numpy as np
import pytest
import rasterio
import shapely

from opencity import OpenCityError, calibrate, evaluate
from opencity.cli import main

CENTRES = [shapely.Point(x + 0.5, 0.5) for x in range(10)]
YEARS = [1900, 1920, 1910, 1930, 1940, 1950, 1960, 1970, 1980, 1990]


@pytest.fixture
def scores(tmp_path, write_raster):
    rows = [[np.nan, -7, 99, *[4.2] * 7], range(10)]
    return write_raster(
        tmp_path / "score.tif", rows, TITLE="modern", CAVEAT="Mind.", corner=(550000.25, 5800000)
    )


def test_every_cell_gets_its_quantiles_mean_on_the_same_grid(tmp_path, scores, write_layer, log):
    layer = write_layer(tmp_path / "in.gpkg", [*CENTRES, "POINT(50 50)"], "EPSG:4326", year=[*YEARS, 1500])
    assert (
        main(["calibrate", str(scores), str(layer), "--field", "year", "-o", str(tmp_path / "year.tif")]) == 0
    )
    with rasterio.open(tmp_path / "year.tif") as years, rasterio.open(scores) as original:
        expected = [[np.nan, 1905, 1985, *[1945] * 7], np.repeat([1905, 1925, 1945, 1965, 1985], 2)]
        np.testing.assert_array_equal(years.read(1), expected)
        assert (years.transform, years.crs) == (original.transform, original.crs)
        assert (years.tags()["TITLE"], years.tags()["CAVEAT"]) == ("year, from modern", "Mind.")
    assert 'maximumLabel="1985"' in (tmp_path / "year.qml").read_text()
    other = write_layer(tmp_path / "other.gpkg", CENTRES[::2], year=[2005, 2025, 2045, 2065, 2085])
    checked = evaluate(tmp_path / "year.tif", other, tmp_path / "r.json", field="year", reporter=log)
    assert checked.metrics["mae"] == 100


def test_a_weak_link_is_written_into_the_raster(tmp_path, scores, write_layer, log):
    layer = write_layer(tmp_path / "in.gpkg", CENTRES, value=[5, 9, 1, 3, 7, 2, 8, 4, 10, 6])
    result = calibrate(scores, layer, tmp_path / "out.tif", field="value", bins=2, reporter=log)
    assert (result.edges, result.values) == ([4.5], [3, 8])
    with rasterio.open(result.raster) as raster:
        assert "hardly follow" in raster.tags()["CAVEAT"] and "hardly follow" in log.warnings[0]


@pytest.mark.parametrize(
    ("years", "output", "message"),
    [
        (YEARS[::-1], "out.tif", "the result would be reversed"),
        (YEARS[:4] + [None] * 6, "out.tif", "only 4 reference values"),
        (list("abcdefghij"), "out.tif", "'a' in row 1.* is not a number"),
        (YEARS, "score.tif", "would replace an input"),
    ],
)
def test_bad_input_is_explained(tmp_path, scores, write_layer, log, years, output, message):
    layer = write_layer(tmp_path / "in.gpkg", CENTRES, year=years)
    with pytest.raises(OpenCityError, match=message):
        calibrate(scores, layer, tmp_path / output, field="year", reporter=log)
