"""`predict` on real scenes: accuracy, honesty, interval coverage and speed.

Name parts to run only those: accuracy, noise, coverage, speed, lightgbm.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from benchmarks.cities import tiled_cloud
from benchmarks.measure import labelled_points, plain_pass, run, scene_cloud, scratch, table
from benchmarks.truth import flair_patches, flair_surface, picture_cloud

import opencity
from opencity.reporting import Reporter

SEEDS = range(5)
CLASSES = "building", "road", "grass", "paved"
CORRELATION_METRES = 45
FLAIR_CELL_PIXELS = 50
CITY_KM2 = 5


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


def flair_cells(picture: Path) -> gpd.GeoDataFrame:
    """Squares of 10 m with their mean height."""
    size = FLAIR_CELL_PIXELS
    with rasterio.open(flair_surface(picture)) as surface:
        heights = surface.read(1)
        corners = range(0, surface.width - size + 1, size)
        windows = [rasterio.windows.Window(column, row, size, size) for row in corners for column in corners]
        boxes = [shapely.box(*surface.window_bounds(window)) for window in windows]
        means = [float(heights[window.toslices()].mean()) for window in windows]
        return gpd.GeoDataFrame({"value": means}, geometry=boxes, crs=surface.crs)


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


def write_squares(folder: Path, cloud: Path) -> None:
    """20,000 squares of 14 m on the cloud, 2,000 of them labelled from a score with noise added."""
    opened = opencity.open_cloud(cloud)
    rng = np.random.default_rng(0)
    box = opened.box
    centres = shapely.points(rng.uniform((box.west, box.south), (box.east, box.north), (40_000, 2)))
    gpd.GeoDataFrame(geometry=centres, crs=opened.frame.crs).to_file(folder / "centres.gpkg")
    run(["score", cloud, "--positive", "building", "-o", folder / "score.tif"])
    run(["join", folder / "score.tif", folder / "centres.gpkg", "-o", folder / "joined.gpkg"])
    covered = gpd.read_file(folder / "joined.gpkg").dropna().sample(20_000, random_state=0)
    squares = gpd.GeoDataFrame(geometry=covered.buffer(7, cap_style="square"))
    scores = covered["score_mean"].head(2000)
    squares["number"] = scores.rank(pct=True) + rng.normal(0, 0.1, len(scores))
    squares["category"] = pd.qcut(squares["number"], 4, list("abcd")).astype(object)
    squares.to_file(folder / "squares.gpkg")


def time_models(folder: Path, cloud: Path, jobs: list[tuple[str, str]]) -> None:
    """Whole processes, report included, on the squares in `folder`."""
    area = sum(chunk.square_metres for chunk in opencity.open_cloud(cloud).manifest.chunks)
    rows = [[f"20,000 polygons on {area / 1e6:.1f} km²", "Seconds", "Plain passes", "GB"]]
    for model, field in jobs:
        options = ["--field", field, "--model", model, "-o", folder / "out.gpkg"]
        done = run(["predict", cloud, folder / "squares.gpkg", *options])
        figures = f"{done.seconds:.1f}", f"{done.seconds / plain_pass():.0f}", f"{done.peak_gb:.2f}"
        rows.append([f"{model}, a {field}", *figures])
    table(rows)


def speed(folder: Path) -> None:
    """The target is 500 plain passes and 2 GB. The cloud is about as large as 20,000 buildings need."""
    cloud = folder / "city.opencity"
    tiled_cloud(scene_cloud("wuhan"), cloud, CITY_KM2)
    write_squares(folder, cloud)
    time_models(folder, cloud, [("auto", "number"), ("auto", "category")])


def lightgbm(folder: Path) -> None:
    write_squares(folder, scene_cloud("wuhan"))
    time_models(folder, scene_cloud("wuhan"), [("lightgbm", "number")])


def main(names: list[str]) -> None:
    parts: list[Callable[[Path], None]] = [accuracy, noise, coverage, speed, lightgbm]
    for part in parts:
        if part.__name__ in names or not names:
            with scratch() as folder:
                part(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
