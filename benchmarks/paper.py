"""The paper's method beside the default, on the same ground and encoder: `paper.py [accuracy] [speed]`.

The first run builds two clouds with SAM, for about 25 minutes on two cores. It resumes, and keeps them.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from benchmarks import measure
from benchmarks.truth import auc
from scipy.spatial import KDTree

import opencity
from opencity.building.paper import segments as crops
from opencity.building.paper.checkpoint import load_sam
from opencity.cloud.reader import StoredCloud
from opencity.cloud.source import reopen_source
from opencity.cloud.view import load_regions
from opencity.encoders.image import open_encoder
from opencity.encoders.models import default_model
from opencity.geometry import Box
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.resources import Resources
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

GROUND = {"wuhan": (223650, 3373430, 223900, 3373680), "quito": (773300, 9970520, 773550, 9970770)}
"""A square of 250 m round the median of each scene's labelled points."""
REDUCED = "--views 40 --sam-model facebook/sam-vit-base --sam-points 12 --sam-crop-layers 0 --sam-half"
CLASSES: dict[str, tuple[dict[str, Any], list[str]]] = {
    "building": ({"preset": "building"}, ["building"]),
    "road": ({"preset": "road"}, ["road"]),
    "vegetation": ({"positive": ["tree", "grass"]}, ["tree", "grass"]),
}
_PAPER = packaged("paper")
_VIEWS_A_SQUARE_KM = _PAPER["fixed"]["cameras"]["views_a_square_km"]
_TIMED_POINTS = 8


def paper_cloud(scene: str) -> StoredCloud:
    path = measure.WORK / "paper" / f"{scene}.opencity"
    if not (path / "outline.geojson").exists():
        method = "--method", "paper", "--model", default_model(), *REDUCED.split()
        extent = ",".join(map(str, GROUND[scene]))
        measure.run(["build", *measure.SCENES[scene], "-o", path, "--extent", extent, *method])
    return opencity.open_cloud(path)


def scores_at(cloud: Path, xy: np.ndarray, levels: list[int] | None) -> np.ndarray:
    """(classes, places), from the rasters that a user would get."""
    found = []
    with measure.scratch() as folder:
        for query, _ in CLASSES.values():
            scored = opencity.score(cloud, Path(folder, "s.tif"), levels=levels, reporter=Reporter(), **query)
            with rasterio.open(scored.raster) as raster:
                found.append([cell[0] for cell in raster.sample(xy, 1)])
    return np.array(found)


def well_covered(cloud: StoredCloud, xy: np.ndarray) -> np.ndarray:
    """The places within 1.5 m of a point that has a SAM segment and that at least two views see."""
    good = [it.xyz[it.top & (it.view_count >= 2) & it.has_embedding([1, 2, 3]), :2] for it in cloud.chunks()]
    return KDTree(np.vstack(good)).query(xy)[0] <= 1.5


def compare(scores: dict[str, np.ndarray], truth: np.ndarray, used: np.ndarray) -> None:
    """Print each method's ROC-AUC at the places `used`, and the default's error over the paper's lower."""

    def aucs(places: np.ndarray) -> np.ndarray:
        return np.array([list(map(auc, own[:, places], truth[:, places])) for own in scores.values()])

    def ratio(places: np.ndarray) -> float:
        default, *papers = 1 - aucs(places).mean(axis=1)
        return default / max(min(papers), 1e-9)

    rows = [[name, *own, 1 - own.mean()] for name, own in zip(scores, aucs(used), strict=True)]
    measure.table([["Method", *CLASSES, "Mean error"], *rows])
    draws = np.random.default_rng(0).choice(used, (300, len(used)))
    low, high = np.percentile([ratio(it) for it in draws if truth[:, it].any(axis=1).all()], [5, 95])
    print(f"Ratio of errors: {ratio(used):.2f} (90% paired bootstrap interval {low:.2f} to {high:.2f})\n")


def accuracy(scene: str) -> None:
    paper = paper_cloud(scene)
    default = measure.scene_cloud(scene)
    places, labels = measure.labelled_points(scene)
    xy = np.column_stack(
        pyproj.Transformer.from_crs(4326, paper.frame.crs, always_xy=True).transform(*places.T)
    )
    inside = Box(*GROUND[scene]).holds(xy)
    xy = xy[inside]
    truth = np.array([np.isin(labels[inside], names) for _, names in CLASSES.values()])
    scores = {
        "Default": scores_at(default, xy, None),
        "Paper": scores_at(paper.path, xy, None),
        "Paper without level 0": scores_at(paper.path, xy, [1, 2, 3]),
    }
    for name, used in {"all": np.ones(len(xy), bool), "well covered": well_covered(paper, xy)}.items():
        print(f"{scene}, {name}: {used.sum()} points, of which {truth[:, used].sum(axis=1)} in the classes\n")
        compare(scores, truth, np.flatnonzero(used))
    sizes(paper, opencity.open_cloud(default), Box(*GROUND[scene]).area / 1e6)


def sizes(paper: StoredCloud, default: StoredCloud, square_km: float) -> None:
    total = measure.megabytes(paper.path)
    views = measure.megabytes(paper.path / paper.manifest.data / "views")
    extrapolated = (total - views) / square_km + views / paper.manifest.views * _VIEWS_A_SQUARE_KM
    own = measure.megabytes(default.path) / sum(it.square_metres for it in default.manifest.chunks) * 1e6
    header = "MB a km²: default", "Paper as built", "Paper with all its views (extrapolated)"
    measure.table([header, [round(own), round(total / square_km), round(extrapolated)]])


def _seconds(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def time_parts(cloud: StoredCloud, cameras: list[Camera]) -> np.ndarray:
    """Seconds for a rendering, a picture and a prompt of SAM's, and a crop, with every core at work."""
    import torch

    from opencity.building.paper.segmenter import MaskRules, Segmenter

    torch.set_num_threads(1)
    sam = load_sam(_PAPER["options"]["sam_model"], Reporter())
    model = cloud.manifest.model
    segmenter = Segmenter(sam, _TIMED_POINTS, 0, MaskRules(**_PAPER["fixed"]["masks"]), "cpu")
    encoder = open_encoder(model, False, "cpu", len(cameras), Reporter())
    renderer = RayCaster(Scene(reopen_source(cloud.manifest.source)))
    encoded = []
    sam.image_encoder.register_forward_hook(lambda *_: encoded.append(time.perf_counter()))

    def one(camera: Camera) -> list[float]:
        renderer.render(camera)
        rendering, picture = _seconds(renderer.render, camera)
        start = time.perf_counter()
        masks = np.concatenate(segmenter.segment(picture.rgb))
        end = time.perf_counter()
        halfway = np.mean(encoded)
        cropping = [
            _seconds(
                lambda it: crops.embed_crop(crops.highlighted(picture.rgb, it), encoder, model.pixels), it
            )[0]
            for it in masks[:10]
        ]
        return [rendering, halfway - start, (end - halfway) / _TIMED_POINTS**2, np.median(cropping)]

    with ThreadPoolExecutor(len(cameras)) as pool:
        return np.mean(list(pool.map(one, cameras)), axis=0) / len(cameras)


def paper_seconds_a_square_km() -> float:
    """A view at full settings takes a core many minutes, so its parts are timed and counted."""
    cloud = paper_cloud("wuhan")
    options = _PAPER["options"]
    keys = sorted({key for chunk in cloud.chunks() for key in chunk.views})
    segments = np.mean(
        [len(load_regions(cloud.manifest.view_path(cloud.path, it)).embeddings) for it in keys]
    )
    pictures = sum(4**layer for layer in range(options["sam_crop_layers"] + 1))
    counts = [1, pictures, pictures * options["sam_points"] ** 2, round(segments)]
    seconds = time_parts(
        cloud, [cloud.geometry(key).camera for key in keys[: Resources.of_this_machine().cores]]
    )
    names = "Rendering", "SAM ViT-H picture", "SAM prompt", "Crop (as many as at reduced settings)"
    measure.table([["Part", "A view", "Seconds each"], *zip(names, counts, seconds, strict=True)])
    return seconds @ counts * _VIEWS_A_SQUARE_KM


def speed() -> None:
    with measure.scratch() as folder:
        built = measure.run(["build", *measure.SCENES["wuhan"], "-o", Path(folder, "wuhan.opencity")])
    default = built.seconds / built.result["square_km"]
    paper = paper_seconds_a_square_km()
    header = "Seconds a km²: default", "Paper at full settings (extrapolated)", "Ratio"
    measure.table([header, [f"{it:,.0f}" for it in (default, paper, paper / default)]])


if __name__ == "__main__":
    asked = sys.argv[1:] or ["accuracy", "speed"]
    for name in GROUND if "accuracy" in asked else ():
        accuracy(name)
    if "speed" in asked:
        speed()
