"""The headline figures: quality, build time, size and query time with default settings, on the real scenes.

Run it with `make bench`, or name some of its sections: `python -m benchmarks.headline meshes orthophotos`.
"""

import csv
import shutil
import statistics
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from benchmarks import truth
from benchmarks.measure import (
    DATA,
    SCENES,
    WORK,
    cloud_path,
    megabytes,
    plain_pass,
    run,
    run_sections,
    scene_cloud,
    scratch,
    table,
)
from PIL import Image
from scipy.stats import spearmanr

import opencity
from opencity.encoders.image import open_encoder
from opencity.encoders.models import default_model, find_model
from opencity.encoders.text import embed_prompts
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.scoring.query import Query

MESHES = "wuhan", "quito"


def speed() -> None:
    """Build both meshes afresh, then ask each for prompts that were never embedded."""
    opencity.prepare(reporter=Reporter())
    unit = plain_pass(fresh=True)
    print(f"A plain pass takes {unit:.3f} s.\n")
    rows: list[list[Any]] = [
        ["Scene", "km²", "Build, s", "Passes a km²", "GB", "MB a km²", "New prompt, s", "Passes"],
        ["Target", "", "", "≤ 2,000", "≤ 4", "≤ 200", "", "≤ 25"],
    ]
    for scene in MESHES:
        with scratch() as folder:
            cloud = Path(folder, "new.opencity")
            built = run(["build", *SCENES[scene], "-o", cloud])
            asked = statistics.median(
                run(
                    ["score", cloud, "-p", f"shed {uuid.uuid4().hex[:6]}", "-o", Path(folder, "a.tif")]
                ).seconds
                for _ in range(3)
            )
            area = built.result["square_km"]
            size = megabytes(cloud)
            if not cloud_path(scene).exists():
                shutil.copytree(cloud, cloud_path(scene))
        figures = f"{built.seconds:.0f}", f"{built.seconds / unit / area:,.0f}", f"{built.peak_gb:.1f}"
        rows.append([scene, area, *figures, f"{size / area:.0f}", f"{asked:.1f}", f"{asked / unit:.0f}"])
    table(rows)


def meshes() -> None:
    """ROC-AUC at the model-labelled points."""
    rows: list[list[Any]] = [["Query", "Labels", "Target", *MESHES]]
    for query, labels, target in [
        ({"preset": "building"}, ["building"], "0.985, 0.98"),
        ({"positive": "building"}, ["building"], "0.95"),
        ({"positive": "tree"}, ["tree"], "0.90"),
        ({"positive": "road"}, ["road"], "0.97"),
        ({"positive": "vegetation"}, ["tree", "grass"], "0.97"),
    ]:
        found = [truth.at_points(_scored(scene_cloud(it), **query), it, labels) for it in MESHES]
        rows.append([_named(query), ", ".join(labels), target, *found])
    table(rows)


def orthophotos() -> None:
    """ROC-AUC on every pixel, against people's labels."""
    rows: list[list[Any]] = [
        ["Query", *truth.building_sets(), "Mean (target 0.92)", "FLAIR with heights (0.97)"]
    ]
    for query in {"preset": "building"}, {"positive": "building"}:
        found = [pixel_auc(pictures, "building", query) for pictures in truth.building_sets().values()]
        draped = pixel_auc(truth.flair_patches(built_up=True), "building", query, heights=True)
        rows.append([_named(query), *found, statistics.mean(found), draped])
    table(rows)
    asked = {"tree": "tree", "water": "water", "impervious": "road"}
    found = [pixel_auc(truth.flair_patches(False), name, {"positive": word}) for name, word in asked.items()]
    table([["FLAIR class", "Prompt", "All 16 patches"], *zip(asked, asked.values(), found, strict=True)])


def drafts() -> None:
    """ROC-AUC of the preset `building` from a draft, beside that from the full cloud."""
    query = {"preset": "building"}
    rows: list[list[Any]] = [["Scene", "Full", "Draft", "Loss (target 0.02)"]]
    for name, pictures in truth.building_sets().items():
        clouds = (_draft(truth.picture_cloud(picture), [picture]) for picture in pictures)
        values = [
            truth.on_pixels(_scored(cloud, **query), it) for cloud, it in zip(clouds, pictures, strict=True)
        ]
        rows.append(
            [name, pixel_auc(pictures, "building", query), truth.pooled_auc(values, pictures, "building")]
        )
    for name in MESHES:
        both = scene_cloud(name), _draft(scene_cloud(name), SCENES[name])
        rows.append([name, *(truth.at_points(_scored(cloud, **query), name, ["building"]) for cloud in both)])
    table([rows[0], *([*row, row[1] - row[2]] for row in rows[1:])])


def facades() -> None:
    """Whether the int8 encoder still has a sense of age, on 15 street photos in the order of their epochs."""
    model = find_model(default_model(), Reporter())[0]
    paper = packaged("presets")["building-age"]["paper"]
    query = Query.of(paper["positive"], paper["negative"], language="en")
    encoder = open_encoder(model, True, "cpu", 1, Reporter())
    with (DATA / "facades/labels.csv").open(encoding="utf-8") as file:
        photos = [Image.open(DATA / "facades" / row["file"]).convert("RGB") for row in csv.DictReader(file)]
    features = np.stack([encoder.encode(np.asarray(it.resize((model.pixels,) * 2))) for it in photos])
    vectors = embed_prompts(model, [*query.positive, *query.negative])
    rows: list[list[Any]] = [["Feature", "Spearman with the epoch"]]
    for name, own in {
        "Whole picture": features[:, 0],
        "Mean of tokens": features[:, 1:].mean(axis=1),
    }.items():
        scores = query.scores(own / np.linalg.norm(own, axis=1, keepdims=True) @ vectors.T)
        rows.append([name, float(spearmanr(scores, np.arange(len(scores))).statistic)])
    table(rows)


def pixel_auc(pictures: Sequence[Path], label: str, query: dict[str, Any], heights: bool = False) -> float:
    values = [truth.on_pixels(_scored(truth.picture_cloud(it, heights), **query), it) for it in pictures]
    return truth.pooled_auc(values, pictures, label)


def _draft(full: Path, source: Sequence[Any]) -> Path:
    return scene_cloud(f"{full.stem}-draft", [*source, "--draft"])


def _scored(cloud: Path, **query: Any) -> Path:
    return opencity.score(cloud, WORK / "score.tif", **query, reporter=Reporter()).raster


def _named(query: dict[str, str]) -> str:
    return f"Preset `{query['preset']}`" if "preset" in query else f'"{query["positive"]}"'


if __name__ == "__main__":
    run_sections(speed, meshes, orthophotos, drafts, facades)
