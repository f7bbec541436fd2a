"""What is left out as blank: real picture lost on the scenes, and a FLAIR patch's map inside each collar."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from benchmarks import truth
from benchmarks.measure import DATA, WORK, run_sections, scratch, table
from PIL import Image
from scipy import ndimage

import opencity
from opencity.options import packaged
from opencity.reporting import Reporter
from opencity.sources.model import Source, SourceOptions
from opencity.views.blanks import open_source
from opencity.views.camera import Camera, Rendering
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

RESOLUTION = packaged("fast")["resolution"]
PHOTOS = {
    "FLAIR": "orthos/flair/img/*.tif",
    "Kampala": "orthos/kampala/ortho_?.tif",
    "Austin": "orthos/austin/ortho.tif",
    "Land use": "things/land_use.tif",
    "Solar roofs": "things/solar_roofs.tif",
    "Solar farms": "things/solar_farms.tif",
    "Chico": "census/chico/*.tif",
    "Claremont": "census/claremont*/*.tif",
    "Santa Monica": "census/santa_monica/*.tif",
}
MESHES = {
    "Quito": ("quito/tileset.json", SourceOptions("EPSG:32717", (773410, 9970650, 2900)), 255, 1000),
    "Nanjing": ("nanjing/Production_1.json", SourceOptions(), 128, 1),
    "Wuhan": ("wuhan/tileset.json", SourceOptions(), None, 0),
}
"""Each with the grey of its true blanks, and the square metres that the smallest of those covers."""
FILLS = {
    "0": ("uint8", 0),
    "255": ("uint8", 255),
    "Magenta": ("uint8", (255, 0, 255)),
    "65535": ("uint16", 65535),
    "-9999": ("int16", -9999),
    "NaN": ("float32", np.nan),
}
_CELL = 0.4


def photos() -> None:
    """None of these has a collar, so whatever is left out is lost."""
    rows: list[list[object]] = [["Scene", "Files", "Lost, %", "In the worst file, %"]]
    for name, pattern in PHOTOS.items():
        lost = np.array([_lost_share(path) for path in sorted(DATA.glob(pattern))])
        rows.append([name, len(lost), 100 * lost.mean(), 100 * lost.max()])
    table(rows)


def meshes() -> None:
    """From above and at a slant. Pictures with the blanks in magenta are left in the work folder."""
    rows: list[list[object]] = [
        ["Scene", "Pitch", "True blanks, %", "Of those found, %", "Rendering lost, %"]
    ]
    WORK.mkdir(parents=True, exist_ok=True)
    for name, (path, options, grey, least) in MESHES.items():
        source = open_source(DATA / "meshes" / path, options, RESOLUTION)
        raw = replace(source, parts=[part.part for part in source.parts])  # type: ignore[attr-defined]
        for pitch, before, after in zip((90, 50), _pictures(raw), _pictures(source), strict=True):
            blank = _true_blanks(before, grey, least)
            gone = before.shown & ~after.shown
            # Slivers of paint are too thin to be told by shape, and pixels beside a blank are mixed with it.
            paint = blank | (gone & _is_grey(before, 128))
            real = before.shown & ~ndimage.maximum_filter(paint, 3)
            found = 100 * gone[blank].mean() if blank.any() else ""
            rows.append([name, pitch, 100 * blank[before.shown].mean(), found, 100 * gone[real].mean()])
            marked = np.where(gone[..., None], np.array([255, 0, 255], np.uint8), before.rgb)
            Image.fromarray(marked).save(WORK / f"blanks-{name}-{pitch}.png")
    table(rows)


def collars() -> None:
    """Building ROC-AUC in the rest of a patch, with a slanted collar over a quarter of it."""
    rows: list[list[object]] = [["Patch", "Fill", "Without the collar", "With it", "Collar scored, %"]]
    for picture in truth.flair_patches(built_up=True):
        labels = truth.labels_of(picture)
        down, right = np.indices(labels.shape)
        collar = np.asarray(right < 220 - 0.36 * down)
        plain = [_scores(picture, dtype, 0, np.zeros_like(collar)) for dtype in ("uint16", "uint8")]
        for name, (dtype, fill) in FILLS.items():
            scores = _scores(picture, dtype, fill, collar)
            aucs = [
                truth.auc(each[~collar], labels[~collar] == 1) for each in (plain[dtype == "uint8"], scores)
            ]
            inner = ndimage.binary_erosion(collar, iterations=5, border_value=1)
            rows.append([picture.stem, name, *aucs, 100 * np.isfinite(scores[inner]).mean()])
    table(rows)


def _lost_share(path: Path) -> float:
    source = open_source(path, SourceOptions(), RESOLUTION)
    lost = total = 0
    for part in source.parts:
        (mesh,) = part.load()
        assert mesh.texture is not None and mesh.uv is not None
        size = mesh.texture.shape[1::-1]
        (left, top), (right, bottom) = (np.array([mesh.uv.min(0), mesh.uv.max(0)]) * size).round().astype(int)
        shown = mesh.texture[top:bottom, left:right, 3:].all(axis=2)
        lost += (~shown).sum()
        total += shown.size
    return lost / total


def _pictures(source: Source) -> Iterator[Rendering]:
    box = source.bounds
    pixels = int(max(box.east - box.west, box.north - box.south) / _CELL)
    renderer = RayCaster(Scene(source))
    for pitch in (90, 50):
        yield renderer.render(Camera(tuple(box.corners().mean(axis=0)), 0, pitch, pixels, 1 / _CELL))


def _is_grey(picture: Rendering, grey: int) -> np.ndarray:
    return (np.abs(picture.rgb.astype(int) - grey) <= 1).all(axis=2)


def _true_blanks(picture: Rendering, grey: int | None, least: float) -> np.ndarray:
    if grey is None:
        return np.zeros_like(picture.shown)
    labels, _ = ndimage.label(ndimage.binary_opening(_is_grey(picture, grey)))
    return (labels > 0) & (np.bincount(labels.ravel()) * _CELL**2 >= least)[labels]


def _scores(picture: Path, dtype: str, fill: Any, collar: np.ndarray) -> np.ndarray:
    """Deeper types hold 12 bits, so that they need a stretch."""
    with rasterio.open(picture) as source:
        profile = {name: source.profile[name] for name in ("crs", "transform", "width", "height")}
        values = source.read([1, 2, 3]).astype(dtype) * np.array(1 if dtype == "uint8" else 16, dtype)
    values[:, collar] = np.reshape(fill, (-1, 1))
    with scratch() as name:
        folder = Path(name)
        with rasterio.open(folder / "photo.tif", "w", "GTiff", count=3, dtype=dtype, **profile) as photo:
            photo.write(values)
        opencity.build(folder / "photo.tif", folder / "photo.opencity", reporter=Reporter())
        opencity.score(
            folder / "photo.opencity", folder / "score.tif", preset="building", reporter=Reporter()
        )
        return truth.on_pixels(folder / "score.tif", picture)


if __name__ == "__main__":
    run_sections(photos, meshes, collars)
