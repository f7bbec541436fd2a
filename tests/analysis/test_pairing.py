"""Which clouds a trained model applies to, with the stand-in encoder."""

import json
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

import opencity
from opencity import OpenCityError, Predictor
from opencity.building.fast import method as fast
from opencity.cloud.manifest import read_manifest
from opencity.reporting import Reporter
from support import stand_in
from support.project import STORED_CLOUD
from support.stand_in import SIDE, SOUTH, WEST

QUIET = {"reporter": Reporter()}
PLACES = np.mgrid[20:SIDE:43, 20:SIDE:43].reshape(2, -1)


@pytest.fixture(scope="module")
def clouds(tmp_path_factory):
    """One photo's `draft` and `full` cloud, and an `old` one with the views of 0.1.0."""
    folder = tmp_path_factory.mktemp("kinds")
    with pytest.MonkeyPatch.context() as monkeypatch:
        stand_in.install(monkeypatch, tmp_path_factory.mktemp("model"))
        photo = stand_in.write_photo(folder / "photo.tif")
        paths = {kind: folder / f"{kind}.opencity" for kind in ("draft", "full", "old")}
        opencity.build(photo, paths["draft"], draft=True, device="cpu", **QUIET)
        opencity.build(photo, shutil.copytree(paths["draft"], paths["full"]), device="cpu", **QUIET)
        monkeypatch.setattr(fast, "settings_for", lambda _: read_manifest(STORED_CLOUD).settings)
        opencity.build(photo, paths["old"], device="cpu", **QUIET)
        yield paths


def points():
    x, y = PLACES
    return gpd.GeoDataFrame({"value": x + y}, geometry=shapely.points(WEST + x, SOUTH + y), crs=2263)


def learnt(cloud, layer, **options):
    return Predictor(model="knn", **QUIET).fit(cloud, layer, "value", **options)


def moved(cloud, folder):
    """Return a copy of `cloud` that lies in another state, and its points."""
    copy = shutil.copytree(cloud, folder / "moved.opencity")
    manifest = json.loads((copy / "cloud.json").read_text())
    manifest["frame"]["crs"] = "EPSG:2227"
    (copy / "cloud.json").write_text(json.dumps(manifest))
    return copy, points().set_crs(2227, allow_override=True).to_crs(2263)


def test_a_model_of_release_0_1_gives_its_old_predictions_on_its_cloud():
    """That release trained the stored model, and gave these values. Never write the file again."""
    model = Predictor.load(Path(__file__).with_name("stored") / "format1-year.npz")
    places = shapely.points([(550037, 5800028.5), (550039, 5800030.5), (550041, 5800032.5)])
    rows = model.predict(STORED_CLOUD, gpd.GeoDataFrame(geometry=places, crs=32632))
    np.testing.assert_allclose(rows.predicted, [1900.626, 1941.008, 1964.191], atol=0.01)
    np.testing.assert_allclose(rows.predicted_low, [1867.105, 1907.487, 1930.670], atol=0.01)
    cells = model.predict_raster(STORED_CLOUD, cell_size=3).to_xarray().sel(band="predicted")
    expected = [[1956.579, 1971.375, 1977], [1929.575, 1944.062, 1944.570], [1900, 1907.009, 1915.442]]
    np.testing.assert_allclose(cells, expected, atol=0.01)


@pytest.mark.parametrize(
    ("trained_on", "refusals"),
    [
        ("full", {"draft": "the draft views of an orthophoto.*Finish it", "old": "0.1.0.*Learn again"}),
        ("draft", {"full": "learnt from the draft views.*Learn again", "old": "Learn again"}),
        ("old", {"full": "learnt from the views of OpenCity 0.1.0.*Learn again", "draft": "Learn again"}),
    ],
)
def test_a_saved_model_applies_only_to_clouds_of_its_views(clouds, tmp_path, trained_on, refusals):
    model = learnt(clouds[trained_on], points())
    saved = Predictor.load(model.save(tmp_path / "model.npz"))
    np.testing.assert_allclose(
        saved.predict(*moved(clouds[trained_on], tmp_path)).predicted, model.predict().predicted
    )
    for kind, message in refusals.items():
        with pytest.raises(OpenCityError, match=message):
            saved.predict_raster(clouds[kind])
        with pytest.raises(OpenCityError, match=message):
            opencity.predict(
                clouds[kind], points(), saved_model=tmp_path / "model.npz", output=tmp_path / "out.gpkg"
            )
    assert not (tmp_path / "out.gpkg").exists()


def test_clouds_of_other_views_share_a_model_if_each_has_labels(clouds, tmp_path):
    old, there = moved(clouds["old"], tmp_path)
    both = pd.concat([points(), there], ignore_index=True)
    model = Predictor.load(learnt(clouds["full"], both, more_clouds=[old]).save(tmp_path / "model.npz"))
    for kind in ("full", "old"):
        assert model.predict(clouds[kind], points()).predicted.notna().all()
    with pytest.raises(OpenCityError, match="Finish it"):
        model.predict(clouds["draft"], points())
    with pytest.raises(OpenCityError, match=r"moved.*0\.1\.0, on which only 4 labels lie.*label 10 features"):
        learnt(clouds["full"], both.head(len(there) + 4), more_clouds=[old])


def test_a_saved_question_with_examples_goes_to_a_cloud_of_any_views(clouds, tmp_path):
    red = gpd.GeoDataFrame(geometry=shapely.points([(WEST + 60, SOUTH + 200)]), crs=2263)
    question = opencity.open_cloud(clouds["old"]).question("red", yes=red, language="en", **QUIET)
    saved = question.save(tmp_path / "red.json")
    own, *others = (
        opencity.open_cloud(clouds[kind]).find(question=saved, **QUIET).union_all()
        for kind in ("old", "full", "draft")
    )
    assert all((own & other).area > 0.8 * (own | other).area for other in others)
