"""Simulated checks: how often the 95% intervals hold the true share, and how many points they save.

People's labels of the FLAIR patches stand in for the user who labels the points.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import geopandas as gpd
import numpy as np
import pyproj
import rasterio
import shapely
from affine import Affine
from benchmarks.cover import held_out
from benchmarks.measure import run_sections, table
from benchmarks.truth import cover_labels, flair_patches
from scipy import ndimage, stats

import opencity
from opencity.analysis.checking.class_map import ClassMap
from opencity.analysis.checking.design import Design
from opencity.analysis.checking.drawing import allot, place
from opencity.analysis.checking.intervals import Strata
from opencity.geometry import Frame, Grid
from opencity.io.raster import CLASSES_TAG, Raster
from opencity.options import packaged
from opencity.reporting import Reporter

CHECKS = 500
POINTS = 150
COVERS = list(packaged("land_cover")["classes"])
QUIET = Reporter()
_FINE = 5
"""The truth has this many pixels along a cell."""
_SLOT = 104
_COMMON = 0.02


@dataclass(frozen=True)
class Scene:
    """A map and the truth under it."""

    names: Sequence[str]
    bands: np.ndarray
    """It holds the class, from 1, and the confidence."""
    truth: np.ndarray
    """It holds the class from 0 in finer pixels. The number after the last class is anything else."""

    @cached_property
    def raster(self) -> Raster:
        frame = Frame(pyproj.CRS(2154).to_wkt())
        grid = Grid(frame, Affine(1, 0, 700_000, 0, -1, 6_600_000), self.bands.shape[1:])
        tags = {"TITLE": "Map", CLASSES_TAG: json.dumps(list(self.names))}
        return Raster(
            grid,
            ("class", "confidence"),
            lambda at, bands: self.bands[:, *at.toslices()][list(bands)],
            tags,
            "map",
        )

    def shares(self, columns: slice = slice(None)) -> np.ndarray:
        """Return the true share of each class among the seen cells of some columns."""
        seen = np.zeros(self.bands.shape[1:], bool)
        seen[:, columns] = np.isfinite(self.bands[0][:, columns])
        labels = self.truth[_finer(seen)]
        return np.bincount(labels, minlength=len(self.names) + 1)[:-1] / len(labels)

    def accuracies(self) -> np.ndarray:
        """Return the overall accuracy, and then each class's user's and producer's."""
        mapped = _finer(self.bands[0]) - 1
        truth = self.truth[np.isfinite(mapped)]
        mapped = mapped[np.isfinite(mapped)]
        right = mapped == truth
        by_class = [right[side == it].mean() for side in (mapped, truth) for it in range(len(self.names))]
        return np.array([right.mean(), *by_class])

    def labels_at(self, cells: np.ndarray) -> np.ndarray:
        return self.truth[*(cells * _FINE).astype(int).T[::-1]]

    def labelled(self, points: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        cells = self.raster.grid.from_crs(points.get_coordinates().to_numpy())
        return points.assign(label=np.array([*self.names, "other"])[self.labels_at(cells)])

    def drawn(self, seed: int) -> gpd.GeoDataFrame:
        return self.labelled(opencity.draw_sample(self.raster, count=POINTS, seed=seed, reporter=QUIET))

    def plain(self, seed: int) -> gpd.GeoDataFrame:
        random = np.random.default_rng(seed)
        cells = random.choice(np.argwhere(np.isfinite(self.bands[0].T)), POINTS) + random.random((POINTS, 2))
        points = shapely.points(self.raster.grid.to_crs(cells))
        return self.labelled(gpd.GeoDataFrame(geometry=points, crs=2154))

    def estimate(self, points: gpd.GeoDataFrame, **options: object) -> dict:
        return opencity.estimate_area(self.raster, points, reporter=QUIET, **options)  # type: ignore[call-overload]

    def quick_checks(self) -> np.ndarray:
        """Return (checks, classes, 3) from the same drawing and estimator, with no layers and no reports."""
        class_map = ClassMap.of(self.raster)
        census = class_map.census(None, QUIET)
        classes = allot(census.areas, np.zeros(len(self.names), int), POINTS)
        strata = Strata(census.areas, census.mean_confidence)
        found = []
        for seed in range(CHECKS):
            cells = place(class_map, census, classes, np.random.default_rng(seed), QUIET)
            design = Design(strata, classes, *class_map.at(cells), self.labels_at(cells), True)
            found.append(design.rates(np.eye(len(self.names), len(self.names) + 1)).shares()[:3])
        return np.transpose(found, (0, 2, 1))


def _finer(cells: np.ndarray) -> np.ndarray:
    return cells.repeat(_FINE, axis=0).repeat(_FINE, axis=1)


@cache
def flair_scenes(heights: bool) -> list[Scene]:
    """Return each patch's land cover, by weights that were fitted on the other half of the patches.

    A cell that juts out of the patch has the labels of its edge.
    """
    scenes = []
    for picture in flair_patches(built_up=False):
        raster = held_out(picture, heights).raster(1, QUIET)
        rows, columns = (np.indices(np.multiply(raster.shape, _FINE)) + 0.5) / _FINE
        with rasterio.open(picture) as source:
            x, y = (~source.transform * raster.transform) * (columns, rows)
        labels = cover_labels(picture) % (len(COVERS) + 1)
        pixels = (at.astype(int).clip(0, size - 1) for at, size in zip((y, x), labels.shape, strict=True))
        scenes.append(Scene(COVERS, raster.read()[:2], labels[*pixels]))
    return scenes


def flair_mosaic(heights: bool) -> Scene:
    bands = np.full((2, 4 * _SLOT, 4 * _SLOT), np.nan, np.float32)
    truth = np.zeros((4 * _SLOT * _FINE,) * 2, int)
    for number, scene in enumerate(flair_scenes(heights)):
        top, left = np.multiply(divmod(number, 4), _SLOT)
        rows, columns = scene.bands.shape[1:]
        bands[:, top : top + rows, left : left + columns] = scene.bands
        truth[top * _FINE :, left * _FINE :][: rows * _FINE, : columns * _FINE] = scene.truth
    return Scene(COVERS, bands, truth)


def made_up(shares: Sequence[float], wrong: Sequence[float]) -> Scene:
    """Return a map with these `shares`, on which each class is `wrong` so often, most where it is unsure."""
    random = np.random.default_rng(0)
    mapped = random.choice(len(shares), (200, 200), p=shares)
    confidence = random.random(mapped.shape)
    is_wrong = random.random(mapped.shape) < np.array(wrong)[mapped] * (1.5 - confidence)
    truth = (mapped + is_wrong * random.integers(1, len(shares), mapped.shape)) % len(shares)
    return Scene("abcdef"[: len(shares)], np.stack([mapped + 1, confidence]), _finer(truth))


def _limits(rows: Sequence[dict | None]) -> np.ndarray:
    return np.array([[(row or {}).get(key) for key in ("pct", "low", "high")] for row in rows], float) / 100


def _held(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the percent of the intervals (checks, things, 3) that were given which hold the truth."""
    holds = (found[..., 1] <= truth + 1e-8) & (truth - 1e-8 <= found[..., 2])
    return 100 * holds.sum(axis=0) / np.isfinite(found[..., 0]).sum(axis=0)


def _points_needed(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return `POINTS` over the points that a plain sample takes for Wilson intervals as wide on average."""
    sizes = np.unique(np.geomspace(30, 30_000, 200).astype(int))
    needed = []
    for share, width in zip(truth, (found[..., 2] - found[..., 1]).mean(axis=0), strict=True):
        widths = []
        for size in sizes:
            hits = np.arange(size + 1)
            each = 2 * 1.96 * np.sqrt(hits * (1 - hits / size) + 1.96**2 / 4) / (size + 1.96**2)
            widths.append(each @ stats.binom.pmf(hits, size, share))
        needed.append(np.interp(-width, -np.array(widths), sizes))
    return POINTS / np.array(needed)


def _share_rows(title: str, found: np.ndarray, truth: np.ndarray) -> list[list[str]]:
    figures = {
        "held, %": (_held(found, truth), ".1f"),
        "points needed": (_points_needed(found, truth), ".2f"),
        "bias, points": (100 * (found[..., 0].mean(axis=0) - truth), "+.2f"),
    }
    return [[f"{title}: {name}", *(f"{it:{form}}" for it in row)] for name, (row, form) in figures.items()]


def _checked(scene: Scene, sample: Callable[[int], gpd.GeoDataFrame], **options: object) -> list[dict]:
    return [scene.estimate(sample(seed), **options) for seed in range(CHECKS)]


def _classes(reports: Sequence[dict]) -> np.ndarray:
    return np.array([_limits([report["classes"][name] for name in COVERS]) for report in reports])


def mosaic() -> None:
    """All 16 patches as one map, through `draw_sample` and `estimate_area`."""
    for heights in (False, True):
        scene = flair_mosaic(heights)
        truth = scene.shares()
        reports = _checked(scene, scene.drawn)
        rows = [["With heights" if heights else "From colour", *COVERS]]
        rows.append(["true share, %", *(f"{100 * it:.1f}" for it in truth)])
        rows.append(["the map's share, %", *(f"{reports[0]['classes'][it]['map_pct']:.1f}" for it in COVERS)])
        rows += _share_rows("drawn", _classes(reports), truth)
        table(rows)
        _accuracy_table(scene, reports)


def _accuracy_table(scene: Scene, reports: Sequence[dict]) -> None:
    accuracies = (report["accuracy"] for report in reports)
    found = [_limits([it["overall"], *it["users"].values(), *it["producers"].values()]) for it in accuracies]
    overall, *by_class = (f"{it:.1f}" for it in _held(np.array(found), scene.accuracies()))
    header = [f"Accuracy held, % (overall {overall})", *COVERS]
    table([header, ["user's", *by_class[: len(COVERS)]], ["producer's", *by_class[len(COVERS) :]]])


def brought() -> None:
    """Samples that were not drawn on the map: plain ones, and those of a blurred and shifted map."""
    scene = flair_mosaic(False)
    shifted = ndimage.median_filter(np.roll(np.nan_to_num(scene.bands[0], nan=4), 3, axis=1), 5)
    other = replace(scene, bands=np.where(np.isnan(scene.bands), np.nan, [shifted, scene.bands[1]]))
    for title, sample in (("plain sample", scene.plain), ("drawn on another map", other.drawn)):
        reports = _checked(scene, sample)
        table([["", *COVERS], *_share_rows(title, _classes(reports), scene.shares())])
        _accuracy_table(scene, reports)


def groups() -> None:
    """The mosaic's four columns as groups of zones, and a sample that was extended as the report said."""
    scene = flair_mosaic(False)
    west, south, _, north = scene.raster.bounds
    lefts = np.arange(4) * _SLOT
    zones = gpd.GeoDataFrame(geometry=shapely.box(west + lefts, south, west + lefts + _SLOT, north), crs=2154)
    reports = _checked(scene, scene.drawn, zones=zones)
    rows = [["Held, % (true share, %)", *COVERS]]
    for name, left in zip(reports[0]["groups"], lefts, strict=True):
        truth = scene.shares(slice(left, left + _SLOT))
        held = _held(_classes([report["groups"][name] for report in reports]), truth)
        rows.append(
            [name, *(f"{one:.1f} ({100 * share:.1f})" for one, share in zip(held, truth, strict=True))]
        )
    table(rows)
    margins = []
    for seed, report in enumerate(reports[:100]):
        more = {"count": report["more_points"], "extend": scene.drawn(seed), "seed": seed}
        found = _classes(
            [scene.estimate(scene.labelled(opencity.draw_sample(scene.raster, reporter=QUIET, **more)))]
        )
        margins.append(50 * (found[..., 2] - found[..., 1]).max())
    low, middle, high = np.percentile(margins, [5, 50, 95])
    print(
        f"Widest margin after adding the points for ±3: {middle:.2f} ({low:.2f} to {high:.2f} in 9 of 10)\n"
    )


def patches() -> None:
    """Each patch alone. An interval for a class that is all but absent must hold nearly always."""
    scenes = flair_scenes(False)
    truth = np.array([scene.shares() for scene in scenes])
    found = [scene.quick_checks() for scene in scenes]
    held = np.array([_held(*pair) for pair in zip(found, truth, strict=True)])
    needed = np.array([_points_needed(*pair) for pair in zip(found, truth, strict=True)])
    is_common = (truth >= _COMMON) & (truth <= 1 - _COMMON)
    rows: list[list] = [
        ["Class", "Patches with 2 to 98%", "Held, %", "Within 92 to 98", "Points needed, median"]
    ]
    for name, common, own, ratios in zip(COVERS, is_common.T, held.T, needed.T, strict=True):
        within = int(((own[common] >= 92) & (own[common] <= 98)).sum())
        span = f"{own[common].min():.1f} to {own[common].max():.1f}"
        rows.append([name, int(common.sum()), span, within, f"{np.median(ratios[common]):.2f}"])
    table(rows)
    print(f"{(~is_common).sum()} others: {held[~is_common].min():.1f} to {held[~is_common].max():.1f}%\n")


def skewed() -> None:
    """Made-up maps on which an interval of 1.96 standard errors fails."""
    cases = {
        "A rare find, seldom missed": ([0.01, 0.99], [0.3, 0.003]),
        "A find, often missed": ([0.05, 0.95], [0.2, 0.03]),
        "One class of 90%": ([0.9, 0.05, 0.03, 0.02], [0.03, 0.3, 0.4, 0.5]),
        "A nearly perfect map": ([0.5, 0.3, 0.2], [0.02, 0.02, 0.02]),
        "A class that the map lacks": ([0.6, 0.4, 0], [0.1, 0.1, 0]),
        "A map of chance": ([0.7, 0.2, 0.1], [0.66, 0.66, 0.66]),
    }
    rows = [["Map", "True shares, %", "Held, %"]]
    for title, case in cases.items():
        scene = made_up(*case)
        figures = 100 * scene.shares(), _held(scene.quick_checks(), scene.shares())
        rows.append([title, *(", ".join(f"{it:.1f}" for it in row) for row in figures)])
    table(rows)


if __name__ == "__main__":
    run_sections(mosaic, brought, groups, patches, skewed)
