"""Score rasters against the real scenes' labels."""

from collections.abc import Collection, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyproj
import rasterio
from benchmarks.measure import DATA, SCENES, WORK, labelled_points, scene_cloud
from rasterio.features import rasterize
from rasterio.warp import Resampling, reproject
from sklearn.metrics import roc_auc_score

FLAIR = DATA / "orthos/flair"
FLAIR_CLASSES = {"building": [1], "tree": [6, 7], "water": [5], "impervious": [3]}
_FLAIR_COVERS = [1], [3], [6, 7], [8, 9, 10, 11], [2, 4, 12], [5, 13]
_FLAIR_HEIGHT_STEP = 0.2


def flair_patches(built_up: bool) -> list[Path]:
    """All 16 pictures, or the seven with over 3% building."""
    pictures = sorted((FLAIR / "img").glob("*.tif"))
    return [picture for picture in pictures if not built_up or (labels_of(picture) == 1).mean() > 0.03]


def building_sets() -> dict[str, list[Path]]:
    """The orthophotos whose buildings people have labelled."""
    single = {name: SCENES[name] for name in ("kampala-a", "kampala-b", "austin")}
    return single | {"FLAIR": flair_patches(built_up=True)}


def flair_surface(picture: Path) -> Path:
    """A patch's fifth band as a surface model in metres."""
    path = WORK / "flair-heights" / picture.name
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(picture) as source:
        profile = {name: source.profile[name] for name in ("crs", "transform", "width", "height")}
        with rasterio.open(path, "w", "GTiff", count=1, dtype="float32", **profile) as heights:
            heights.write(source.read(5) * np.float32(_FLAIR_HEIGHT_STEP), 1)
    return path


def labels_of(picture: Path) -> np.ndarray:
    """People's label for every pixel of an orthophoto. Buildings are 1."""
    if picture.parent.name == "kampala":
        with rasterio.open(picture) as source:
            outlines = gpd.read_file(picture.with_name(f"buildings_{picture.stem[-1]}.gpkg")).to_crs(
                source.crs
            )
            return rasterize(outlines.geometry, source.shape, transform=source.transform)
    if picture.parent.name == "austin":
        with rasterio.open(picture.with_name("buildings_mask.tif")) as mask:
            return (mask.read(1) > 0).astype(np.uint8)
    with rasterio.open(FLAIR / "msk" / picture.name.replace("IMG", "MSK")) as mask:
        return mask.read(1)


def cover_labels(picture: Path) -> np.ndarray:
    """A FLAIR patch's land cover, counted from 0 in the preset's order, and -1 for anything else."""
    labels = labels_of(picture)
    return np.select([np.isin(labels, codes) for codes in _FLAIR_COVERS], range(len(_FLAIR_COVERS)), -1)


def street_tree_pictures(to_fit: bool) -> list[Path]:
    """Eight squares of Santa Monica that weights are fitted to, or eight others."""
    return sorted((DATA / "census/santa_monica").glob("*.tif"))[0 if to_fit else 6 :: 12][:8]


def street_trees_on(picture: Path) -> np.ndarray:
    """The coordinates (n, 2) of people's points on trees, in a square's CRS."""
    trees = gpd.read_file(DATA / "census/santa_monica_trees.gpkg")
    with rasterio.open(picture) as source:
        return trees.to_crs(source.crs).clip(tuple(source.bounds)).get_coordinates().to_numpy()


def on_pixels(raster: Path, picture: Path) -> np.ndarray:
    """The score of the cell that each pixel of `picture` lies in."""
    with rasterio.open(raster) as scores, rasterio.open(picture) as target:
        values = np.full(target.shape, np.nan, np.float32)
        place = {"dst_crs": target.crs, "dst_transform": target.transform, "dst_nodata": np.nan}
        reproject(rasterio.band(scores, 1), values, resampling=Resampling.nearest, **place)
    return values


def at_points(raster: Path, scene: str, classes: Collection[str]) -> float:
    """ROC-AUC at a mesh's labelled points."""
    places, labels = labelled_points(scene)
    with rasterio.open(raster) as scores:
        xy = pyproj.Transformer.from_crs(4326, scores.crs, always_xy=True).transform(*places.T)
        values = np.array([cell[0] for cell in scores.sample(zip(*xy, strict=True), 1)])
    return auc(values, np.isin(labels, list(classes)))


def pooled_auc(values: Sequence[np.ndarray], pictures: Sequence[Path], label: str) -> float:
    """One ROC-AUC over the pixels of all the pictures, for a class of `FLAIR_CLASSES`."""
    wanted = [np.isin(labels_of(picture), FLAIR_CLASSES[label]) for picture in pictures]
    return auc(*(np.concatenate([it.ravel() for it in arrays]) for arrays in (values, wanted)))


def auc(values: np.ndarray, truth: np.ndarray) -> float:
    """ROC-AUC over every label. A place with no score gets the median, so leaving it out cannot help."""
    return float(roc_auc_score(truth.ravel(), np.nan_to_num(values, nan=np.nanmedian(values)).ravel()))


def picture_cloud(picture: Path, heights: bool = False) -> Path:
    """An orthophoto's cloud, kept for later runs. With `heights` a FLAIR patch is draped."""
    name = next((name for name, arguments in SCENES.items() if arguments[0] == picture), picture.stem)
    surface = ["--surface", flair_surface(picture)] if heights else []
    return scene_cloud(name + "-heights" * heights, [picture, *surface])
