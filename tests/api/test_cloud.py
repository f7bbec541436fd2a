"""The library in memory: loose input in, rasters, arrays and GeoDataFrames out."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
import shapely
from hypothesis import given
from hypothesis import strategies as st
from rasterio.windows import Window

import opencity
from opencity import OpenCityError
from opencity.cloud.chunk import Chunk
from support.stand_in import COLOURS, SIDE, SOUTH, WEST


def test_coordinates_are_in_the_crs_of_the_results(cloud):
    photo = pytest.approx((WEST, SOUTH, WEST + SIDE, SOUTH + SIDE), abs=4)
    xy = np.concatenate([chunk.xyz[:, :2] for chunk in cloud.chunks()])
    assert cloud.crs.to_epsg() == cloud.coverage().crs.to_epsg() == 2263
    assert cloud.bounds == photo
    assert cloud.score("red").bounds == photo
    assert (*xy.min(axis=0), *xy.max(axis=0)) == photo


def test_a_raster_scores_only_the_chunks_that_are_read_and_each_once(cloud, monkeypatch):
    scored = []
    similarities = Chunk.similarities
    monkeypatch.setattr(Chunk, "similarities", lambda *given: scored.append(1) or similarities(*given))
    red = cloud.score("red")
    assert not scored
    red.read("score", Window(0, 0, 2, 2))
    assert 0 < len(scored) < len(cloud.chunks())
    red.read()
    assert len(scored) == len(cloud.chunks())


@given(st.data())
def test_any_window_is_that_part_of_the_whole(cloud, data):
    cell_size = data.draw(st.sampled_from([0.4, 1, 3]))
    whole = cloud.score("red", cell_size=cell_size).read()
    rows, columns = (
        sorted(data.draw(st.sets(st.integers(0, size), min_size=2, max_size=2))) for size in whole.shape[1:]
    )
    window = Window.from_slices(rows, columns)
    np.testing.assert_array_equal(
        cloud.score("red", cell_size=cell_size).read(window=window), whole[:, *window.toslices()]
    )


def test_a_raster_is_the_same_as_array_xarray_and_file(cloud, tmp_path):
    red = cloud.score("red")
    array = red.to_xarray()
    assert array.sel(band="percentile").sel(x=WEST + 60, y=SOUTH + 200, method="nearest") > 75
    assert pyproj.CRS(array.spatial_ref.crs_wkt) == cloud.crs
    np.testing.assert_array_equal(array, red.read())
    for path in (red.write(tmp_path / "a.tif"), opencity.score(cloud.path, tmp_path / "b.tif", "red").raster):
        with rasterio.open(path) as file:
            np.testing.assert_array_equal(file.read(), red.read())
            assert (file.transform, file.descriptions) == (red.transform, red.bands)


def test_what_is_written_from_memory_is_guarded_too(cloud, plots):
    photo = cloud.path.with_name("photo.tif")
    before = photo.read_bytes()
    for write in (
        lambda: cloud.score("red").write(photo),
        lambda: cloud.coverage().write(cloud.path / "views.tif"),
        lambda: opencity.join(cloud.score("red"), plots, cloud.path / "plots.gpkg"),
        lambda: opencity.Predictor().fit(cloud, plots, "colour").save(cloud.path / "model.npz"),
    ):
        with pytest.raises(OpenCityError, match=r"(replace|inside) an input"):
            write()
    assert photo.read_bytes() == before


def test_join_keeps_a_geodataframe_as_it_is_and_adds_columns(cloud, plots, tmp_path):
    plots["objects"] = [object(), *range(1, len(plots))]
    plots.loc["plot 0", "geometry"] = shapely.box(0, 0, 1, 1)
    before = plots.copy()
    joined = opencity.join(cloud.classify(list(COLOURS)), plots)
    pd.testing.assert_frame_equal(joined[list(plots)], before)
    pd.testing.assert_frame_equal(plots, before)
    assert pd.isna(joined.score_class.iloc[0])
    assert joined.score_class.iloc[1:].tolist() == plots.colour.iloc[1:].tolist()
    with pytest.raises(OpenCityError, match="cannot be written to a file"):
        opencity.join(cloud.score("red"), plots, tmp_path / "plots.gpkg")


def test_join_gives_the_same_from_memory_and_from_files(cloud, plots, tmp_path):
    red = cloud.score("red")
    plots.to_file(tmp_path / "plots.gpkg")
    expected = opencity.join(red, plots).score_mean.to_numpy()
    for joined in (
        opencity.join(red.write(tmp_path / "red.tif"), tmp_path / "plots.gpkg"),
        opencity.join(red, plots.geometry),
        opencity.join(red, plots.set_crs(None, allow_override=True), layer_crs=4326),
        gpd.read_file(opencity.join(red, plots, tmp_path / "joined.gpkg").output),
    ):
        assert joined.crs == plots.crs
        np.testing.assert_allclose(joined.score_mean, expected)


def test_an_embedding_is_nearest_to_the_phrase_for_its_colour(cloud, plots, tmp_path):
    plots.loc["plot 5", "geometry"] = None
    embeddings = cloud.embed(plots)
    seen = plots.geometry.notna().to_numpy()
    assert embeddings.shape == (len(plots), cloud.dimensions)
    assert np.isnan(embeddings[~seen]).all()
    nearest = (embeddings[seen] @ cloud.embed_phrase(list(COLOURS)).T).argmax(axis=1)
    assert np.array(list(COLOURS))[nearest].tolist() == plots.colour[seen].tolist()
    written = opencity.embed(cloud, plots, tmp_path / "plots.parquet")
    stored = gpd.read_parquet(written.output)
    assert (written.covered, stored.crs, stored.colour.tolist()) == (
        seen.sum(),
        plots.crs,
        plots.colour.tolist(),
    )
    assert stored.embedding.notna().tolist() == seen.tolist()
    np.testing.assert_array_equal(np.stack(stored.embedding[seen]), embeddings[seen])


@pytest.mark.parametrize("crs", [4326, "EPSG:4326", pyproj.CRS(4326), rasterio.CRS.from_epsg(4326)], ids=type)
def test_a_crs_may_be_a_number_text_or_an_object(cloud, plots, crs):
    green = plots[plots.colour == "green"].geometry.iloc[5].centroid
    joined = opencity.join(cloud.similar(at=green, at_crs=crs), plots)
    assert set(joined.nlargest(16, "score_mean").colour) == {"green"}


def test_errors_name_keywords_to_python(cloud, plots):
    for call, words in (
        (lambda: cloud.score("red", cell_size=0), "`cell_size`: 0 is out of range"),
        (lambda: cloud.score("red", cell_size="2"), "`cell_size`: '2' is not a number"),
        (lambda: cloud.embed(plots.set_crs(None, allow_override=True)), "with `layer_crs`"),
        (lambda: cloud.embed(pd.DataFrame(plots)), "DataFrame: this is no layer"),
        (lambda: cloud.embed(plots.translate(1, 1)), "no feature overlaps"),
        (lambda: cloud.similar(at=(1, 2), at_crs=-5), "`at_crs`: -5 is not a CRS"),
        (lambda: cloud.score("red").read("green"), "no band 'green'"),
        (lambda: cloud.score("red").read(1, Window(0, 0, 9999, 1)), "does not lie on it"),
    ):
        with pytest.raises(OpenCityError, match=words):
            call()
    with pytest.raises(TypeError, match="per_km"):
        opencity.Predictor().fit(cloud, plots, "colour", per_km=True)


def test_objects_print_briefly_and_text_stays_text(cloud):
    raster = cloud.score("<b>red")
    assert repr(cloud).startswith("<Cloud 'colours.opencity': 0.006 km²")
    assert "cells of 1 m" in repr(raster)
    assert "&lt;b&gt;red" in raster._repr_html_() and "<b>" not in raster._repr_html_()
    assert "New York Long Island" in cloud._repr_html_()
