"""`predict` on the sample town's real cloud. Its accuracy there proves plumbing only."""

import json
import re
import shlex
import shutil
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely

from opencity import OpenCityError, Predictor, evaluate, join, predict
from opencity.cli import main

COLUMNS = [f"predicted{end}" for end in ("", "_low", "_high", "_training", "_unfamiliar", "_points")]
LAKE = shapely.box(248, 248, 268, 268)


@pytest.fixture
def run(tmp_path, town_cloud, log):
    def run(vector, output="out.gpkg", cloud=town_cloud, **options):
        result = predict(cloud, vector, output=tmp_path / output, reporter=log, **options)
        rows = gpd.read_file(result.output) if result.output else None
        return rows, json.loads(result.report.read_text(encoding="utf-8"))

    return run


@pytest.fixture
def altered_cloud(tmp_path, town_cloud):
    """A copy of the town's cloud whose manifest says something else."""

    def alter(change):
        folder = shutil.copytree(town_cloud, tmp_path / "other.opencity", dirs_exist_ok=True)
        manifest = json.loads((folder / "cloud.json").read_text())
        change(manifest)
        (folder / "cloud.json").write_text(json.dumps(manifest))
        return folder

    return alter


def test_the_manuals_walk_throughs(tmp_path, town, town_cloud, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(town.mesh.parent, "town")
    shutil.copytree(town_cloud, "town.opencity")
    manual = (Path(__file__).parents[2] / "docs" / "predict.md").read_text(encoding="utf-8")
    commands = re.findall(r"^opencity (predict town\.opencity .*)", manual.replace("\\\n", " "), re.M)
    assert [main(shlex.split(command)) for command in commands] == [0] * 5

    age, report = gpd.read_file("age.gpkg"), json.loads(Path("age.json").read_text(encoding="utf-8"))
    pd.testing.assert_frame_equal(age.drop(columns=COLUMNS), gpd.read_file(town.buildings))
    assert (age["predicted_training"] == age["year"].notna()).all()
    assert (age["predicted_low"] < age["predicted"]).all() and (
        age["predicted"] < age["predicted_high"]
    ).all()
    new = age[age["year"].isna()].groupby("style")["predicted"].mean()
    assert new["old"] < new["suburban"] < new["modern"]
    assert report["spatial"]["mae"] < report["spatial"]["dummy"]["mae"] and report["random"]["spearman"] > 0.3
    assert np.sum(report["confusion"]["counts"]) == report["labels"] == age["year"].count()
    assert Path("age.html").read_text(encoding="utf-8").count("<img") == 4

    prices = gpd.read_file("prices.gpkg")
    assert (prices["predicted_training"] == prices.intersects(gpd.read_file(town.sales).union_all())).all()
    assert prices.groupby("style")["predicted"].mean().sort_values().index[-1] == "modern"
    assert prices["predicted_unfamiliar"].mean() < 0.1

    density = gpd.read_file("density.gpkg", columns=["area_id", "district", *COLUMNS])
    assert set(density["area_id"][density["predicted_training"]]) == set(
        pd.read_csv(town.population, dtype=str)["area_id"]
    )
    by_district = density.groupby("district")["predicted"].mean()
    assert 10_000 < by_district["old"] < 50_000 and by_district["park"] < 10_000

    assert gpd.read_file("again.gpkg")["predicted"].tolist() == pytest.approx(age["predicted"].tolist())
    assert json.loads(Path("again.report.json").read_text(encoding="utf-8"))["saved_model"]
    assert evaluate("footprints.tif", town.buildings, "check.json").metrics["roc_auc"] > 0.95


def test_categories_with_a_raster_and_rows_that_cannot_be_answered(tmp_path, town, run, write_layer, log):
    buildings = gpd.read_file(town.buildings)
    shapes = [*buildings.translate(-550000, -5800000), LAKE, shapely.box(900, 900, 910, 910), None]
    known = [*buildings["style"].where(buildings.index % 2 == 0), None, "castle", "old"]
    layer = write_layer(tmp_path / "in.gpkg", shapes, "EPSG:4326", style=known, predicted="mine")
    rows, report = run(layer, field="style", raster=tmp_path / "style.tif")
    assert (rows["predicted2"][:-3] == buildings["style"]).mean() > 0.9
    assert rows["predicted2_probability"][:-2].between(1 / 3, 1).all() and set(rows["predicted"]) == {"mine"}
    assert rows["predicted2_unfamiliar"].iloc[-3] and rows["predicted2_unfamiliar"][:-3].mean() < 0.1
    assert rows.filter(like="predicted2")[-2:].isna().all(axis=None)
    assert list(report["classes"]) == ["modern", "old", "suburban"]
    assert "2 labels lie off the cloud and are left out." in log.notes
    joined = gpd.read_file(
        join(tmp_path / "style.tif", town.buildings, tmp_path / "j.gpkg", reporter=log).output
    )
    assert (joined["score_class"] == buildings["style"]).mean() > 0.9


def test_facades_count_and_whole_number_classes_stay_numbers(tmp_path, town, run):
    buildings = gpd.read_file(town.buildings)
    buildings.assign(tall=(buildings["floors"] > 2).astype(int)).to_file(tmp_path / "in.gpkg")
    rows, report = run(tmp_path / "in.gpkg", field="tall", model="knn")
    assert (rows["predicted"] == rows["tall"]).mean() > 0.9 and report["spatial"]["roc_auc"] > 0.9
    towers = rows[rows["floors"] >= 5]
    assert (towers["predicted_points"] > 1.5 * towers.buffer(1).area).all()


def test_footprints_of_one_half_find_the_buildings_of_the_other(tmp_path, town, run, write_layer, log):
    gpd.read_file(town.buildings).cx[:, :5800150].to_file(tmp_path / "south.gpkg")
    south = write_layer(tmp_path / "area.gpkg", [shapely.box(0, 0, 300, 150)])
    north = write_layer(tmp_path / "north.gpkg", [shapely.box(0, 150, 300, 300)])
    _, report = run(tmp_path / "south.gpkg", "out.tif", area=south, cell_size=5, model="knn")
    assert report["labels"] <= 60 * 30
    with rasterio.open(tmp_path / "out.tif") as raster:
        assert raster.descriptions == ("probability",) and raster.res == (5, 5)
    checked = evaluate(tmp_path / "out.tif", town.buildings, tmp_path / "r.json", area=north, reporter=log)
    assert checked.metrics["roc_auc"] > 0.85


def test_two_clouds_train_one_model_that_applies_to_either(tmp_path, town, run, altered_cloud):
    elsewhere = altered_cloud(lambda manifest: manifest["frame"].update(crs="EPSG:25833"))
    here = gpd.read_file(town.buildings)
    there = here.set_crs("EPSG:25833", allow_override=True)
    pd.concat([here.to_crs(4326), there.to_crs(4326)]).to_file(tmp_path / "both.gpkg")
    there.to_file(tmp_path / "there.gpkg")
    rows, report = run(
        tmp_path / "both.gpkg", field="year", more_clouds=[elsewhere], save_model=tmp_path / "m.npz"
    )
    assert report["labels"] == 2 * here["year"].count()
    again, _ = run(
        tmp_path / "there.gpkg", cloud=elsewhere, saved_model=tmp_path / "m.npz", raster=tmp_path / "y.tif"
    )
    np.testing.assert_allclose(again["predicted"], rows["predicted"][len(here) :], atol=0.5)
    assert not again["predicted_training"].any()
    with rasterio.open(tmp_path / "y.tif") as raster:
        predicted, low, high = raster.read(masked=True)
        assert raster.crs == "EPSG:25833" and raster.tags()["UNITS"] == "year"
    assert (
        (low < predicted).all()
        and (predicted < high).all()
        and 1870 <= predicted.min() < predicted.max() <= 2022
    )


def test_a_layer_too_large_to_keep_is_read_twice_with_the_same_result(town, run, monkeypatch):
    kept, _ = run(town.buildings, field="year", model="knn")
    monkeypatch.setattr("opencity.cloud.placed.MAX_KEPT", 0)
    pd.testing.assert_frame_equal(run(town.buildings, field="year", model="knn")[0], kept)


def test_another_encoder_or_method_is_refused(tmp_path, town, run, altered_cloud):
    run(town.sales, field="price_m2", model="dummy", save_model=tmp_path / "m.npz")
    for change, message in (
        (lambda manifest: manifest["model"].update(id="0123456789abcdef"), r"encoder .*\(012345\)"),
        (lambda manifest: manifest.update(method="paper"), "the method paper"),
    ):
        with pytest.raises(OpenCityError, match=message):
            run(town.sales, cloud=altered_cloud(change), saved_model=tmp_path / "m.npz")
        with pytest.raises(OpenCityError, match=message):
            run(town.sales, field="price_m2", more_clouds=[altered_cloud(change)])
    with pytest.raises(OpenCityError, match="has no level 3"):
        run(
            town.sales,
            cloud=altered_cloud(lambda one: one.update(levels=[0, 1, 2])),
            saved_model=tmp_path / "m.npz",
        )


def test_lightgbm_from_labels_to_a_saved_model(tmp_path, town, run):
    buildings = gpd.read_file(town.buildings)
    buildings.assign(old=buildings["style"] == "old").to_file(tmp_path / "in.gpkg")
    rows, report = run(tmp_path / "in.gpkg", field="old", model="lightgbm", save_model=tmp_path / "m.npz")
    again, _ = run(town.buildings, saved_model=tmp_path / "m.npz")
    assert report["model"] == "LightGBM" and (rows["predicted"] == rows["old"]).mean() > 0.95
    assert again["predicted_probability"].tolist() == rows["predicted_probability"].tolist()


def test_the_fewest_labels_on_lines_with_prompts(tmp_path, run, write_layer):
    streets = [shapely.LineString([(20 + 25 * step, 6), (35 + 25 * step, 6)]) for step in range(5)]
    gardens = [shapely.LineString([(20 + 25 * step, 114), (35 + 25 * step, 114)]) for step in range(5)]
    layer = write_layer(
        tmp_path / "in.gpkg", streets + gardens, noise=[70, 72, 71, 69, 73, 40, 42, 41, 39, 43]
    )
    rows, report = run(layer, field="noise", prompts=["road", "grass"])
    assert rows["predicted"][:5].min() > rows["predicted"][5:].max()
    assert "With 10 labels, every figure is itself uncertain." in report["cautions"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 2, 3] + [None] * 9, {}, "it has only 3 labels. At least 10"),
        (["brick"] * 12, {}, "every label is 'brick'"),
        ([*range(1900, 1911), 9999], {}, "'9999' in row 12 stands out"),
        (range(12), {"field": None}, "no field is named"),
        (range(12), {"field": None, "output": "out.tif"}, "holds no polygon"),
        (range(12), {"radius": 0}, "`radius`: 0 is out of range"),
        (range(12), {"levels": [7]}, "`levels`: 7 is unknown"),
        (range(12), {"model": "forest"}, "'forest' is unknown"),
        (range(12), {"saved_model": "m.npz"}, "learns nothing more"),
        (range(12), {"output": "in.gpkg"}, "would replace an input"),
    ],
)
def test_bad_input_is_explained(tmp_path, run, write_layer, values, options, message):
    layer = write_layer(tmp_path / "in.gpkg", shapely.points(np.arange(12) * 20 + 9, 50), value=list(values))
    with pytest.raises(OpenCityError, match=message):
        run(layer, **{"field": "value"} | options)
    assert [file.name for file in tmp_path.iterdir()] == ["in.gpkg"]


def test_labels_at_one_place_or_off_the_cloud(tmp_path, run, write_layer):
    with pytest.raises(OpenCityError, match="lie at only 2 places"):
        run(
            write_layer(tmp_path / "a.gpkg", ["POINT(9 9)", "POINT(90 9)"] * 6, value=range(12)),
            field="value",
        )
    with pytest.raises(OpenCityError, match="only 4 labels on the cloud"):
        places = ["POINT(9 9)", "POINT(350 9)", "POINT(9000 9)"] * 4
        run(write_layer(tmp_path / "c.gpkg", places, value=range(12)), field="value")
    with pytest.raises(OpenCityError, match=r"no feature overlaps.*559000, 5809000.*550000, 5800000"):
        run(write_layer(tmp_path / "b.gpkg", ["POINT(9000 9000)"] * 12, value=range(12)), field="value")


def test_a_prompt_with_no_word_is_refused(town, run):
    with pytest.raises(OpenCityError, match="holds no word"):
        run(town.buildings, field="style", prompts=["?!"])


def test_counts_by_area_are_not_given_to_smaller_places_and_means_are(tmp_path, town, run):
    table = {"table": town.population, "key": "area_id", "field": "population", "model": "knn"}
    run(town.census, save_model=tmp_path / "m.npz", **table)
    for vector, options in (
        (town.buildings, {"labels": town.census, **table}),
        (town.sales, {"labels": town.census, **table}),
        (town.census, {"raster": tmp_path / "r.tif", **table}),
        (town.buildings, {"saved_model": tmp_path / "m.npz"}),
        (None, {"saved_model": tmp_path / "m.npz", "output": "r.tif"}),
    ):
        with pytest.raises(OpenCityError, match=r"count or total for polygons of about 1,801 m².*`per_km2`"):
            run(vector, **options)
    assert not (tmp_path / "r.tif").exists()
    assert run(town.census, saved_model=tmp_path / "m.npz")[0]["predicted"].notna().all()
    assert len(run(town.buildings, saved_model=tmp_path / "m.npz", quantity="mean")[0]) == 108

    census = gpd.read_file(town.census)
    census["price"] = census["district"].map({"old": 4301, "suburban": 3001, "modern": 5501}) + census.index
    census.to_file(tmp_path / "means.gpkg")
    rows, _ = run(town.buildings, labels=tmp_path / "means.gpkg", field="price", raster=tmp_path / "r.tif")
    assert rows.groupby("style")["predicted"].mean().sort_values().index.tolist() == [
        "suburban",
        "old",
        "modern",
    ]


def test_a_model_of_points_knows_buildings_and_not_a_lake(tmp_path, town, run, write_layer):
    run(town.sales, field="price_m2", save_model=tmp_path / "m.npz")
    others = [LAKE, shapely.box(20, 3, 60, 9)]
    layer = write_layer(
        tmp_path / "in.gpkg", [*gpd.read_file(town.buildings).translate(-550000, -5800000), *others]
    )
    flags = run(layer, saved_model=tmp_path / "m.npz")[0]["predicted_unfamiliar"]
    assert flags[:-2].mean() < 0.1 and flags[-2:].all()


def test_a_jagged_polygon_is_answered_as_its_smooth_twin_is(tmp_path, town, run, write_layer):
    run(town.buildings, field="year", model="linear", save_model=tmp_path / "m.npz")
    angles = np.linspace(0, 2 * np.pi, 100_000, endpoint=False)
    radii = np.random.default_rng(0).uniform(99, 101, len(angles))
    jagged = shapely.Polygon(150 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)]))
    layer = write_layer(tmp_path / "in.gpkg", [jagged, shapely.Point(150, 150).buffer(101, quad_segs=64)])
    rows, _ = run(layer, saved_model=tmp_path / "m.npz")
    assert rows["predicted_points"][0] == pytest.approx(rows["predicted_points"][1], rel=0.01)
    assert rows["predicted"][0] == pytest.approx(rows["predicted"][1], abs=0.5)


def test_prompts_are_recorded_with_their_language(town, run):
    _, report = run(town.buildings, field="year", model="linear", prompts=["oud gebouw"], language="nl")
    assert (report["prompts"], report["language"]) == (["oud gebouw"], "nl")


def test_a_model_of_floors_takes_height_keeps_to_buildings_and_needs_heights(
    tmp_path, town, town_cloud, altered_cloud, log
):
    def flatten(manifest):
        for chunk in manifest["chunks"]:
            chunk["box"].update(bottom=0, top=0)

    buildings = gpd.read_file(town.buildings)
    model = Predictor(without=["surroundings"], reporter=log).fit(town_cloud, buildings, "floors")
    assert "height" in model.validation["inputs"] and model.validation["spatial"]["mae"] < 0.5
    roof = buildings.geometry[buildings.area.idxmax()].centroid
    for everywhere in (False, True):
        cells = model.predict_raster(everywhere=everywhere).to_xarray().sel(band="predicted")
        assert np.isfinite(cells.sel(x=roof.x, y=roof.y, method="nearest"))
        assert np.isfinite(cells.sel(x=550040, y=5800006, method="nearest")) == everywhere
    with pytest.raises(OpenCityError, match="no heights of buildings or trees"):
        Predictor.load(model.save(tmp_path / "m.npz")).predict(altered_cloud(flatten), buildings)
