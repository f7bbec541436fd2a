"""Land cover against people's labels: `python -m benchmarks.cover [SECTION…]`.

Each half of the FLAIR patches is mapped with the weights that the other half gave. Patches of one zone lie in
one half.
"""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
import shapely
from benchmarks.cover_weights import fitted
from benchmarks.measure import SCENES, labelled_points, run, scene_cloud, scratch, table
from benchmarks.truth import (
    cover_labels,
    flair_patches,
    labels_of,
    picture_cloud,
    street_tree_pictures,
    street_trees_on,
)
from rasterio.warp import reproject
from scipy import ndimage

import opencity
from opencity.io.raster import Raster
from opencity.reporting import Reporter
from opencity.scoring.choices import Choices
from opencity.scoring.classes import LAND_COVER, Legend
from opencity.scoring.classifier import Classifier
from opencity.scoring.covers import Cover, land_covers
from opencity.scoring.places import Places

_FIRST_HALF = "003388 004142 004753 000883 000734 001981 004991 000717"
_NAMES = [cover.name for cover in land_covers()]
_AWAY_PIXELS = 25
"""Pixels within these 5 m of an example are not scored."""
_MESH_COVERS = {"building": 0, "road": 1, "paved": 1, "car": 1, "sport": 1, "tree": 2, "grass": 3, "bare": 4}
_LISTS = {
    "building, road, tree, grass, water": [0, 1, 2, 3, 5],
    "roof, asphalt, concrete, forest, lawn, soil, swimming pool": [0, 1, 1, 2, 3, 4, 5],
    "house, street, parking lot, sidewalk, trees, meadow, bushes, sand, river": [0, 1, 1, 1, 2, 3, 3, 4, 5],
}
"""These are lists as users write them, with the cover that each class stands for."""


def held_out(picture: Path, heights: bool = False, legend: Legend | None = None) -> Classifier:
    """A patch's classifier, with weights that have not seen its half."""
    cloud = opencity.open_cloud(picture_cloud(picture, heights))
    legend = legend or Legend.of(None, LAND_COVER, "en")
    return Classifier(cloud, legend, None, "top", Reporter(), _covers_from(not _is_first(picture)))


def _is_first(picture: Path) -> bool:
    return picture.stem[-6:] in _FIRST_HALF


@cache
def _covers_from(first: bool) -> list[Cover]:
    return land_covers(fitted([it for it in flair_patches(built_up=False) if _is_first(it) == first]))


def classes_on(raster: Raster, picture: Path) -> np.ndarray:
    """The class of each pixel of `picture`, counted from 0, and -1 where the map has none."""
    with rasterio.open(picture) as target:
        cells = np.zeros(target.shape, np.float32)
        place = {"dst_crs": target.crs, "dst_transform": target.transform}
    reproject(
        np.nan_to_num(raster.read(1)), cells, src_crs=raster.crs, src_transform=raster.transform, **place
    )
    return cells.astype(int) - 1


def _mapped(classifier: Classifier, picture: Path) -> np.ndarray:
    return classes_on(classifier.raster(1, Reporter()), picture)


def _confusion(truth: np.ndarray, mapped: np.ndarray) -> np.ndarray:
    """Pixels by true and mapped class. The last column holds those that the map left out."""
    count = len(_NAMES)
    pairs = truth[truth >= 0] * (count + 1) + mapped[truth >= 0] % (count + 1)
    return np.bincount(pairs, minlength=count * (count + 1)).reshape(count, -1)


def _ious(confusion: np.ndarray) -> np.ndarray:
    right = confusion.diagonal()
    return right / (confusion.sum(axis=1) + confusion.sum(axis=0)[:-1] - right)


def _row(name: str, maps: dict[Path, np.ndarray]) -> list[str]:
    confusions = {picture: _confusion(cover_labels(picture), cells) for picture, cells in maps.items()}
    ious = _ious(sum(confusions.values()))
    halves = [sum(it for key, it in confusions.items() if _is_first(key) == first) for first in (True, False)]
    quarters = [
        _confusion(cover_labels(picture)[rows, columns], cells[rows, columns])
        for picture, cells in maps.items()
        for rows in (np.s_[:256], np.s_[256:])
        for columns in (np.s_[:256], np.s_[256:])
    ]
    errors = np.mean([np.abs(it.sum(axis=1) - it.sum(axis=0)[:-1]) / it.sum() for it in quarters], axis=0)
    figures = [ious.mean()], [_ious(half).mean() for half in halves], ious
    return [name, *(" ".join(f"{it:.3f}" for it in own) for own in figures), str((100 * errors[:3]).round(2))]


def flair() -> None:
    """Mean IoU over the pixels of all patches, and the mean error of a quarter patch's shares."""
    pictures = flair_patches(built_up=False)
    rows = [["", "Mean IoU", "By half", f"IoU of {', '.join(_NAMES)}", "Error: building, sealed, tree"]]
    for heights, name in enumerate(("Colour", "Heights")):
        rows.append(_row(f"{name}, held out", {it: _mapped(held_out(it, heights), it) for it in pictures}))
        rows.append(_row(f"{name}, as shipped", {it: _shipped(it, heights) for it in pictures}))
    table(rows)


def _shipped(picture: Path, heights: bool = False) -> np.ndarray:
    cloud = opencity.open_cloud(picture_cloud(picture, heights))
    return classes_on(cloud.classify(preset=LAND_COVER, reporter=Reporter()), picture)


def examples() -> None:
    """Mean IoU away from the examples, before and after, with held-out weights and colour alone."""
    rows = [["Examples a patch", "At mistakes", "Before", "After"]]
    for count, wrong in (2, 1), (10, 5), (30, 15), (30, 0):
        random = np.random.default_rng(1)
        both = sum(_taught(picture, count, wrong, random) for picture in flair_patches(built_up=False))
        rows.append([count, wrong, *(f"{_ious(confusion).mean():.3f}" for confusion in both)])
    table(rows)


def _taught(picture: Path, count: int, wrong: int, random: np.random.Generator) -> np.ndarray:
    classifier = held_out(picture)
    truth = cover_labels(picture)
    before = _mapped(classifier, picture)
    mistakes = random.permutation(np.flatnonzero((truth >= 0) & (before != truth)))[:wrong]
    pixels = np.append(mistakes, random.choice(np.flatnonzero(truth >= 0), count - len(mistakes)))
    rows, columns = np.unravel_index(pixels, truth.shape)
    with rasterio.open(picture) as source:
        points = shapely.points(*source.xy(rows, columns))
    classifier.learn(Choices(Places("", "", points, ()), truth[rows, columns]), Reporter())
    is_free = np.ones(truth.shape, bool)
    is_free[rows, columns] = False
    away = np.where(ndimage.distance_transform_edt(is_free) > _AWAY_PIXELS, truth, -1)
    return np.array([_confusion(away, before), _confusion(away, _mapped(classifier, picture))])


def lists() -> None:
    """The share of building and sealed on the seven built-up patches, from users' own lists of classes."""
    pictures = flair_patches(built_up=True)

    def row(name: str, cells_of: Callable[[Path], np.ndarray]) -> list[str]:
        cells = np.concatenate([cells_of(picture).ravel() for picture in pictures])
        return [name, *(f"{100 * (cells == cover).mean():.1f}" for cover in range(3))]

    def of_list(text: str, covers: Sequence[int], picture: Path) -> np.ndarray:
        legend = Legend.of(text.split(", "), None, "en")
        return np.array([*covers, -1])[_mapped(held_out(picture, legend=legend), picture)]

    rows = [["Classes", "% building", "% sealed", "% tree"], row("People's labels", cover_labels)]
    rows.append(row("The preset", lambda picture: _mapped(held_out(picture), picture)))
    rows += [row(it[0], lambda picture, it=it: of_list(*it, picture)) for it in _LISTS.items()]
    table(rows)


def others() -> None:
    """Scenes that set no weight: the meshes' model-labelled points, and people's buildings."""
    rows = [["Scene", "Measure", "Value"]]
    for name in "wuhan", "quito":
        raster = opencity.open_cloud(scene_cloud(name)).classify(preset=LAND_COVER, reporter=Reporter())
        places, labels = labelled_points(name)
        cells = raster.read(1)[raster.grid.cells(raster.grid.frame.from_crs(places, "OGC:CRS84"))]
        right = cells == [_MESH_COVERS[label] + 1 for label in labels]
        rows.append([name, f"Accuracy at {len(right)} points", f"{right.mean():.3f}"])
    for name in "austin", "kampala-a", "kampala-b":
        mapped = _shipped(SCENES[name][0]) == 0
        truth = labels_of(SCENES[name][0]) == 1
        shares = f"{100 * mapped.mean():.1f}% for {100 * truth.mean():.1f}%"
        rows.append(
            [name, "Building IoU; share", f"{(mapped & truth).sum() / (mapped | truth).sum():.3f}; {shares}"]
        )
    table(rows)


def street_trees() -> None:
    """The share of people's points on Santa Monica's trees that are mapped as tree, at 0.6 m a pixel."""
    found = []
    for picture in street_tree_pictures(to_fit=False):
        with rasterio.open(picture) as source:
            rows, columns = rasterio.transform.rowcol(source.transform, *street_trees_on(picture).T)
        found += _shipped(picture)[rows, columns].tolist()
    table(
        [["Trees", *_NAMES], [len(found), *(np.bincount(found, minlength=len(_NAMES)) / len(found)).round(2)]]
    )


def speed() -> None:
    """Whole processes on the command line."""
    with scratch() as folder:
        for name in "austin", "wuhan", "land_use":
            words = ["classify", scene_cloud(name), "--preset", LAND_COVER, "-o", Path(folder, "cover.tif")]
            print(name, run(words))


if __name__ == "__main__":
    for section in sys.argv[1:] or ("flair", "examples", "lists", "others", "street_trees", "speed"):
        globals()[section]()
