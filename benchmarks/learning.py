"""`predict` on real scenes: accuracy, honesty, interval coverage and speed.

Name parts to run only those: accuracy, census, noise, coverage, speed, lightgbm, trees.
"""

import json
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from benchmarks.census import CITIES, blocks, city_cloud, squares
from benchmarks.cities import tiled_cloud
from benchmarks.measure import labelled_points, plain_pass, run, scene_cloud, scratch, table
from benchmarks.truth import cover_labels, flair_patches, flair_surface, picture_cloud

import opencity
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.trees import fit_trees, tree_settings
from opencity.options.table.learning import WITHOUT
from opencity.reporting import Reporter

SEEDS = range(5)
CLASSES = "building", "road", "grass", "paved"
CORRELATION_METRES = 45
SQUARE_METRES = 10
CITY_KM2 = 5
LABELS = 2000


def predict(
    clouds: list[Path], layer: gpd.GeoDataFrame, folder: Path, **options: Any
) -> tuple[gpd.GeoDataFrame, dict[str, Any]]:
    """The predicted rows and the report, for the field `value`."""
    layer.to_file(folder / "labels.gpkg")
    options |= {
        "field": "value",
        "more_clouds": clouds[1:],
        "output": folder / "out.gpkg",
        "reporter": Reporter(),
    }
    result = opencity.predict(clouds[0], folder / "labels.gpkg", **options)
    return gpd.read_file(result.output), json.loads(result.report.read_bytes())


def scene_points(scene: str) -> gpd.GeoDataFrame:
    places, labels = labelled_points(scene)
    points = gpd.GeoDataFrame({"label": labels}, geometry=shapely.points(places), crs=4326)
    return points.to_crs(points.estimate_utm_crs())


def accuracy(folder: Path) -> None:
    """A point with no prediction counts as wrong."""
    rows: list[list[Any]] = [
        ["30% as labels, five draws", "Points", "Accuracy on the rest", "Worst draw", "Its headline"]
    ]
    for scene in ("wuhan", "quito"):
        points = scene_points(scene).query("label in @CLASSES").reset_index()
        found = []
        for seed in SEEDS:
            known = points["label"].sample(frac=0.3, random_state=seed)
            answers, report = predict([scene_cloud(scene)], points.assign(value=known), folder)
            rest = answers.drop(known.index)
            found.append(((rest["predicted"] == rest["label"]).mean(), report["spatial"]["accuracy"]))
        means = np.mean(found, axis=0)
        rows.append(
            [f"{scene.title()} (target on Wuhan: 0.85)", len(points), means[0], min(found)[0], means[1]]
        )
    table(rows)


def census(folder: Path) -> None:
    """The report's `spatial` Spearman. The target for Santa Monica's density by block is 0.75."""
    fields = "pop_per_km2", "med_home_value", "pct_built_before_1940", "trees"
    tasks = [
        (CITIES[0], "squares", squares(CITIES[0]), "block_pop_per_km2"),
        (CITIES[0], "blocks", blocks(), "pop_per_km2"),
        *((city, "squares", squares(city), field) for city in CITIES for field in fields),
    ]
    rows: list[list[Any]] = [["City", "Rows", "Field", "Default", "Own image alone", "Coordinates", "Inputs"]]
    for city, kind, layer, field in tasks:
        known = layer.assign(value=layer[field])[["value", "geometry"]]
        default, plain = (
            predict([city_cloud(city)], known, folder, without=without, genuine=["0"])[1]
            for without in ((), list(WITHOUT.choices))
        )
        figures = default["spatial"], plain["spatial"], default["spatial"]["coordinates"]
        spearmans = (it["spearman"] for it in figures)
        rows.append([city, f"{default['labels']} {kind}", field, *spearmans, ", ".join(default["inputs"])])
    table(rows)


def noise(folder: Path) -> None:
    """A Gaussian process with covariance exp(−d² / 2ℓ²), which has no link to the pictures."""
    points = scene_points("wuhan")
    found = []
    xy = points.get_coordinates().to_numpy()
    covariance = np.exp(-((xy[:, None] - xy) ** 2).sum(axis=2) / (2 * CORRELATION_METRES**2))
    for seed in SEEDS:
        values = np.random.default_rng(seed).multivariate_normal(np.zeros(len(xy)), covariance, method="eigh")
        report = predict([scene_cloud("wuhan")], points.assign(value=values), folder)[1]
        found.append(
            [report[split][name] for name in ("spearman", "pictures_help") for split in ("spatial", "random")]
        )
    header = ["Headline Spearman (target: 0.2)", "Random split", "Said to help: spatial", "random"]
    table([["Smooth noise on Wuhan", *header], ["Mean of five seeds", *np.mean(found, axis=0).tolist()]])


def squares_on(picture: Path, values: np.ndarray) -> gpd.GeoDataFrame:
    """Squares of 10 m, each with the mean of its pixels' `values`."""
    with rasterio.open(picture) as raster:
        size = round(SQUARE_METRES / raster.res[0])
        corners = (range(0, length - size + 1, size) for length in raster.shape)
        windows = [rasterio.windows.Window(column, row, size, size) for row, column in product(*corners)]
        boxes = [shapely.box(*raster.window_bounds(window)) for window in windows]
        means = [float(values[window.toslices()].mean()) for window in windows]
        return gpd.GeoDataFrame({"value": means}, geometry=boxes, crs=raster.crs)


def flair_cells(picture: Path) -> gpd.GeoDataFrame:
    """Squares with their mean height."""
    with rasterio.open(flair_surface(picture)) as surface:
        return squares_on(picture, surface.read(1))


def coverage(folder: Path) -> None:
    """The report's own figure, and beside it that of patches which `predict` was never given labels of."""
    pictures = flair_patches(built_up=False)
    clouds = list(map(picture_cloud, pictures))
    cells = pd.concat(
        [flair_cells(one).assign(patch=place) for place, one in enumerate(pictures)], ignore_index=True
    )
    report = predict(clouds, cells, folder)[1]
    inside = []
    for part in range(4):
        held = cells["patch"] % 4 == part
        answers = predict(clouds, cells.assign(value=cells["value"].mask(held)), folder)[0][held]
        inside += cells["value"][held].between(answers["predicted_low"], answers["predicted_high"]).tolist()
    spatial = report["spatial"]
    header = [
        "Coverage (target: 0.85 to 0.95)",
        "On withheld patches",
        "Width",
        "Spearman",
        "MAE",
        "Dummy's MAE",
    ]
    figures = [
        spatial["coverage"],
        np.mean(inside),
        *(spatial[name] for name in ("interval_width", "spearman", "mae")),
    ]
    table(
        [
            ["FLAIR height in metres", *header],
            [f"{report['labels']} cells", *figures, spatial["dummy"]["mae"]],
        ]
    )


def write_squares(folder: Path, cloud: Path, count: int) -> None:
    """Squares of 14 m on the cloud, 2,000 of them labelled from a score with noise added."""
    opened = opencity.open_cloud(cloud)
    rng = np.random.default_rng(0)
    box = opened.box
    centres = shapely.points(rng.uniform((box.west, box.south), (box.east, box.north), (3 * count, 2)))
    gpd.GeoDataFrame(geometry=centres, crs=opened.frame.crs).to_file(folder / "centres.gpkg")
    run(["score", cloud, "--positive", "building", "-o", folder / "score.tif"])
    run(["join", folder / "score.tif", folder / "centres.gpkg", "-o", folder / "joined.gpkg"])
    covered = gpd.read_file(folder / "joined.gpkg").dropna().sample(count, random_state=0)
    plots = gpd.GeoDataFrame(geometry=covered.buffer(7, cap_style="square"))
    scores = covered["score_mean"].head(LABELS)
    plots["number"] = scores.rank(pct=True) + rng.normal(0, 0.1, len(scores))
    plots["category"] = pd.qcut(plots["number"], 4, list("abcd")).astype(object)
    plots.to_file(folder / "squares.gpkg")


def time_models(folder: Path, cloud: Path, count: int, model: str) -> None:
    """Whole processes, with validation and the report."""
    write_squares(folder, cloud, count)
    area = sum(chunk.square_metres for chunk in opencity.open_cloud(cloud).manifest.chunks)
    title = f"{count:,} polygons on {area / 1e6:.1f} km², {LABELS:,} labels"
    rows = [[title, "Seconds", "Plain passes", "GB"]]
    for field in ("number", "category"):
        options = ["--field", field, "--model", model, "-o", folder / "out.gpkg"]
        done = run(["predict", cloud, folder / "squares.gpkg", *options])
        figures = f"{done.seconds:.1f}", f"{done.seconds / plain_pass():.0f}", f"{done.peak_gb:.2f}"
        rows.append([f"{model}, a {field}", *figures])
    table(rows)


def speed(folder: Path) -> None:
    """The target is 500 plain passes and 2 GB. The cloud is about as large as 20,000 buildings need."""
    cloud = folder / "city.opencity"
    tiled_cloud(scene_cloud("wuhan"), cloud, CITY_KM2)
    time_models(folder, cloud, 20_000, "auto")


def lightgbm(folder: Path) -> None:
    """The target is 120 seconds."""
    time_models(folder, scene_cloud("wuhan"), LABELS, "lightgbm")


def trees(folder: Path) -> None:
    """Our settings beside LightGBM's defaults, on FLAIR. Half the patches are held out in turn."""
    pictures = flair_patches(built_up=False)
    cells = list(map(flair_cells, pictures))
    embeddings = np.vstack(
        [
            opencity.open_cloud(picture_cloud(picture)).embed(own, reporter=Reporter())
            for picture, own in zip(pictures, cells, strict=True)
        ]
    )
    are_trees = [squares_on(it, cover_labels(it) == 2)["value"] > 0.5 for it in pictures]
    odd = np.repeat(np.arange(len(pictures)) % 2 == 1, list(map(len, cells)))
    tasks = {
        "Height: mean error in m": Labels(pd.concat(cells)["value"].to_numpy()),
        "Mostly trees: share wrong": Labels(np.concatenate(are_trees, dtype=float), ("no", "yes")),
    }
    rows: list[list[Any]] = [[f"{len(odd):,} squares", "Ours", "LightGBM's defaults"]]
    for title, labels in tasks.items():
        rows.append([title])
        for settings in (tree_settings, lambda _: {}):
            with mock.patch("opencity.analysis.learning.trees.tree_settings", settings):
                rows[-1].append(np.mean([_tree_error(embeddings, labels, held) for held in (odd, ~odd)]))
    table(rows)


def _tree_error(embeddings: np.ndarray, labels: Labels, held: np.ndarray) -> float:
    estimates = fit_trees(embeddings[~held], labels.take(~held))(embeddings[held])
    found = estimates.argmax(axis=1) if labels.classes else estimates[:, 0]
    return float(np.abs(found - labels.values[held]).mean())


def main(names: list[str]) -> None:
    parts: list[Callable[[Path], None]] = [accuracy, census, noise, coverage, speed, lightgbm, trees]
    for part in parts:
        if part.__name__ in names or not names:
            with scratch() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
