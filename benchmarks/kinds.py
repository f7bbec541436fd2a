"""Maps that compare two kinds of a thing, beside plain equation 2.

The settings were chosen on the sample town, Wuhan and FLAIR's first four built-up patches. These figures come
from Quito and the other three. Only the first two pairs and the presets took part in the choice.
"""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from benchmarks.measure import labelled_points, scene_cloud, scratch, table
from benchmarks.truth import FLAIR_CLASSES, flair_patches, labels_of, on_pixels, picture_cloud
from scipy.stats import spearmanr

import opencity
from opencity.reporting import Reporter

PAIRS = [
    ("building", "flat roof", "pitched roof", "en"),
    ("building", "modern building", "old building", "en"),
    ("building", "metal roof", "tiled roof", "en"),
    ("building", "hangar", "bungalow", "en"),
    ("building", "toit plat", "toit en pente", "fr"),
    ("building", "edificio moderno", "edificio antiguo", "es"),
    ("building", "Neubau", "Altbau", "de"),
    ("tree", "palm tree", "pine tree", "en"),
    ("tree", "loofboom", "naaldboom", "nl"),
    ("road", "busy street", "quiet street", "en"),
    ("road", "cobbled street", "tarmac road", "en"),
]
QUITO_LABELS = {"building": ["building"], "tree": ["tree"], "road": ["road", "paved"]}
FLAIR_LABELS = FLAIR_CLASSES | {"road": FLAIR_CLASSES["impervious"]}
Sample = tuple[np.ndarray, np.ndarray, np.ndarray]
"""At each labelled place: the default score, the plain one, and whether the thing is there."""


def both_maps(cloud: Path, query: dict[str, Any], folder: Path) -> Iterator[Path]:
    for among in "auto", "all":
        yield opencity.score(cloud, folder / f"{among}.tif", among=among, reporter=Reporter(), **query).raster


def on_quito(wanted: Collection[str], query: dict[str, Any], folder: Path) -> Sample:
    places, labels = labelled_points("quito")
    values = []
    for raster in both_maps(scene_cloud("quito"), query, folder):
        with rasterio.open(raster) as scores:
            xy = pyproj.Transformer.from_crs(4326, scores.crs, always_xy=True).transform(*places.T)
            values.append(np.array([cell[0] for cell in scores.sample(zip(*xy, strict=True), 1)]))
    return values[0], values[1], np.isin(labels, list(wanted))


def on_flair(wanted: Collection[int], query: dict[str, Any], folder: Path) -> Iterator[Sample]:
    for picture in flair_patches(built_up=True)[4:]:
        truth = np.isin(labels_of(picture), list(wanted)).ravel()
        if truth.mean() > 0.03:
            found, plain = (on_pixels(it, picture) for it in both_maps(picture_cloud(picture), query, folder))
            yield found.ravel(), plain.ravel(), truth


def figures(found: np.ndarray, plain: np.ndarray, truth: np.ndarray) -> list[float]:
    """The best places are a fifth as many as those that show the thing."""
    count = max(int(truth.sum()) // 5, 3)
    best = [truth[np.argsort(-values)[:count]].mean() for values in (plain, found)]
    kept = np.isfinite(found)
    order = spearmanr(found[kept & truth], plain[kept & truth]).statistic
    return [*best, kept[truth].mean(), kept[~truth].mean(), order]


def main() -> None:
    header = ["Best are the thing: plain", "Default", "Thing kept", "Rest kept", "Spearman on the thing"]
    queries = [(thing, {"positive": p, "negative": n, "language": code}) for thing, p, n, code in PAIRS]
    queries += [("building", {"preset": name}) for name in ("building-age", "property-value")]
    quito: list[list[Any]] = [["Quito", *header]]
    flair: list[list[Any]] = [["FLAIR", *header]]
    with scratch() as folder:
        for thing, query in queries:
            name = ", ".join(query.values())
            quito.append([name, *figures(*on_quito(QUITO_LABELS[thing], query, Path(folder)))])
            patches = [figures(*sample) for sample in on_flair(FLAIR_LABELS[thing], query, Path(folder))]
            flair.append([name, *np.mean(patches, axis=0)])
    table(quito)
    table(flair)


if __name__ == "__main__":
    main()
