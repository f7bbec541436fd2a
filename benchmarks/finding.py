"""How well `find` and `ask` do on the real scenes: `python -m benchmarks.finding [SECTION…]`.

Figures are given for all of a set and for its southern half, to show how much they vary. The settings were
chosen with both in view, so neither is held out.
"""

from functools import cache
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from benchmarks import truth
from benchmarks.measure import DATA, run_sections, table
from rasterio.features import rasterize, shapes
from scipy import ndimage
from sklearn.metrics import f1_score, roc_auc_score

import opencity
from opencity.options.table.finding import CERTAINTY
from opencity.reporting import Reporter

THINGS = DATA / "things"
FARMS = THINGS / "solar_farms.tif"
PRESENT = {
    "tennis court": "tenniscourt",
    "parking lot": "parkinglot",
    "baseball field": "baseballdiamond",
    "storage tanks": "storagetanks",
    "golf course": "golfcourse",
    "river": "river",
}
ABSENT = "volcano", "glacier", "ferris wheel", "cemetery", "wind turbine", "rice terraces"
MORE_ABSENT = "stadium", "lighthouse", "castle", "ski slope", "oil rig", "pyramid", "waterfall", "cruise ship"
QUIET: dict[str, Any] = {"language": "en", "reporter": Reporter()}
_POOL = 13
_EXAMPLES = 10


def land_use() -> None:
    """A square is found with 25 m² of polygons 8 m or more inside it."""
    squares = gpd.read_file(THINGS / "land_use.geojson")
    south = _is_south(squares)
    rows: list[list[Any]] = []
    for phrase, kind in PRESENT.items():
        found = _find(THINGS / "land_use.tif", phrase).union_all()
        is_found = squares.buffer(-8).intersection(found).area >= 25
        rows.append(
            [phrase, *(f1_score(squares.kind[part] == kind, is_found[part]) for part in (slice(None), south))]
        )
    table(
        [["F1 (target 0.90)", "All", "South"], *rows, ["Mean", *np.mean([row[1:] for row in rows], axis=0)]]
    )
    for phrases in (ABSENT, MORE_ABSENT):
        table(
            [["Absent", *phrases], ["Polygons", *(len(_find(THINGS / "land_use.tif", it)) for it in phrases)]]
        )


def outlines() -> None:
    """IoU over every pixel."""
    rows = [[name, *_ious(pictures, "building")] for name, pictures in truth.building_sets().items()]
    mean = ["Mean of the buildings (target 0.65)", *np.mean([row[1:] for row in rows], axis=0)]
    table([["IoU", "All", "South"], *rows, mean, ["Solar farms (0.78)", *_ious([FARMS], "solar panels")]])


def pools() -> None:
    """A pool is found if a find touches it. A find on a smaller pool counts neither way."""
    right = wrong = found = wanted = 0
    for picture in truth.flair_patches(built_up=False):
        finds = _find(picture, "swimming pool")
        known = _polygons(picture, truth.labels_of(picture) == _POOL)
        large = known[known.area >= 13]
        wanted += len(large)
        found += large.intersects(finds.union_all()).sum()
        right += finds.intersects(large.union_all()).sum()
        wrong += (~finds.intersects(known.union_all())).sum()
    table(
        [["Pools of 13 m² or more", "Precision", "Recall"], [wanted, right / (right + wrong), found / wanted]]
    )


def roofs() -> None:
    """`ask` for solar panels, and for the six kinds of land use as options."""
    squares = _roof_answers()
    rows = []
    for name, part in (("All", squares), ("South", squares[_is_south(squares)])):
        answered = part[part.answer.notna()]
        right = ((answered.answer == "yes") == (answered.panels == 1)).mean()
        rows.append([name, roc_auc_score(part.panels, part.confidence), len(answered) / len(part), right])
    table([["Solar roofs", "ROC-AUC (0.94)", "Answered (0.70)", "Right (0.90)"], *rows])
    chosen = _option_answers()
    answered = chosen[chosen.answer.notna()]
    table(
        [
            ["Six options", "Answered", "Right"],
            [len(chosen), len(answered) / len(chosen), answered.right.mean()],
        ]
    )


def examples() -> None:
    """Ten points, each placed in turn in the middle of the largest mistake. All pixels count."""
    water = [it for it in truth.flair_patches(built_up=False) if (truth.labels_of(it) == 5).mean() > 0.002]
    rows = []
    for name, phrase, pictures in (
        ("Solar farms", "solar panels", [FARMS]),
        ("Austin", "building", truth.building_sets()["austin"]),
        ("FLAIR", "water", water),
    ):
        errors = np.sum([_corrected(picture, phrase) for picture in pictures], axis=0)
        against = np.sum([_corrected(picture, phrase, 3, only_no=True) for picture in pictures], axis=0)
        rows.append([name, *(errors[[1, 3, _EXAMPLES]] / errors[0]), *(against[[1, 3]] / against[0])])
    table([["Wrong area left (target 0.6)", "1 example", "3", "10", "1 counter-example", "3"], *rows])


def reliability() -> None:
    """A find is right if half of it lies on the thing. Those of all sets are pooled with `ask`'s answers."""
    cases = pd.concat([_judged_finds(), _judged_answers()])
    bins = pd.cut(cases.confidence, [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1], include_lowest=True)
    rows = []
    for name, group in cases.groupby(bins, observed=True):
        by_kind = (group.right[group.kind == kind] for kind in ("find", "ask"))
        rows.append(
            [
                name,
                len(group),
                group.confidence.mean(),
                group.right.mean(),
                *(f"{it.mean():.2f} ({len(it)})" for it in by_kind),
            ]
        )
    table([["Confidence", "Cases", "Mean", "Right", "Of finds", "Of answers"], *rows])


def _judged_finds() -> pd.DataFrame:
    pictures = [(it, "building") for group in truth.building_sets().values() for it in group]
    pictures += [
        (FARMS, "solar panels"),
        *((it, "swimming pool") for it in truth.flair_patches(built_up=False)),
    ]
    judged = []
    for picture, phrase in pictures:
        finds = _find(picture, phrase, threshold=0.1)
        with rasterio.open(picture) as source:
            numbers = _on_pixels(finds, source)
        shares = ndimage.mean(_wanted(picture, phrase), numbers, finds["rank"]) if len(finds) else []
        judged.append(finds.assign(right=np.greater_equal(shares, 0.5), set=phrase))
    squares = gpd.read_file(THINGS / "land_use.geojson")
    for phrase, kind in (PRESENT | dict.fromkeys(ABSENT)).items():
        finds = _find(THINGS / "land_use.tif", phrase, threshold=0.1)
        inside = finds.intersection(squares[squares.kind == kind].union_all()).area
        judged.append(finds.assign(right=inside >= finds.area / 2, set="land use"))
    return pd.concat([pd.DataFrame(it.drop(columns="geometry")) for it in judged]).assign(kind="find")


def _judged_answers() -> pd.DataFrame:
    roofs = _roof_answers()
    return pd.concat(
        [
            pd.DataFrame(it[["confidence", "right"]])
            for it in (roofs.assign(right=roofs.panels == 1), _option_answers())
        ]
    ).assign(kind="ask")


@cache
def _roof_answers() -> gpd.GeoDataFrame:
    return opencity.ask(
        _cloud(THINGS / "solar_roofs.tif"), THINGS / "solar_roofs.geojson", None, "solar panels", **QUIET
    )


@cache
def _option_answers() -> gpd.GeoDataFrame:
    squares = gpd.read_file(THINGS / "land_use.geojson")
    squares = squares[squares.kind.isin(PRESENT.values())]
    cloud = _cloud(THINGS / "land_use.tif")
    chosen = opencity.ask(cloud, squares, options=list(PRESENT), certainty=0.5, **QUIET)
    chosen["right"] = chosen.answer.map(PRESENT) == chosen.kind
    return chosen.assign(answer=chosen.answer.where(chosen.confidence >= CERTAINTY.default))


def _corrected(picture: Path, phrase: str, count: int = _EXAMPLES, only_no: bool = False) -> list[int]:
    """Return the wrong pixels with no example, and after each."""
    wanted = _wanted(picture, phrase)
    points: dict[bool, list[shapely.Point]] = {True: [], False: []}
    taken = np.zeros(wanted.shape, bool)
    errors = []
    with rasterio.open(picture) as source:
        for _ in range(count + 1):
            yes, no = (gpd.GeoSeries(points[side], crs=source.crs) for side in (True, False))
            wrong = (_on_pixels(_find(picture, phrase, yes=yes, no=no), source) > 0) != wanted
            errors.append(int(wrong.sum()))
            depths = [
                ndimage.distance_transform_edt(np.pad(wrong & ~taken & side, 1))[1:-1, 1:-1]
                for side in (wanted & (not only_no), ~wanted)
            ]
            if not np.any(depths):
                continue
            row, column = np.unravel_index(np.argmax(depths[0] + depths[1]), wanted.shape)
            points[bool(wanted[row, column])].append(shapely.Point(source.xy(row, column)))
            reach = round(3 / source.res[0])
            taken[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach] = True
    return errors


def _ious(pictures: list[Path], phrase: str) -> np.ndarray:
    counts = np.zeros((2, 2))
    for picture in pictures:
        with rasterio.open(picture) as source:
            found = _on_pixels(_find(picture, phrase), source) > 0
        wanted = _wanted(picture, phrase)
        counts += [
            [both[first:].sum() for first in (0, len(found) // 2)]
            for both in (found & wanted, found | wanted)
        ]
    return counts[0] / counts[1]


def _wanted(picture: Path, phrase: str) -> np.ndarray:
    if picture == FARMS:
        with rasterio.open(THINGS / "solar_farms_mask.tif") as mask:
            return mask.read(1) > 0
    return np.isin(
        truth.labels_of(picture), {"building": [1], "swimming pool": [_POOL], "water": [5, _POOL]}[phrase]
    )


def _on_pixels(finds: gpd.GeoDataFrame, source: Any) -> np.ndarray:
    """Return the rank of the find that each pixel lies in, or 0."""
    outlines = zip(finds.to_crs(source.crs).geometry, finds["rank"], strict=True)
    return rasterize(outlines, source.shape, transform=source.transform, dtype="int32")


def _polygons(picture: Path, mask: np.ndarray) -> gpd.GeoSeries:
    with rasterio.open(picture) as source:
        traced = shapes(mask.astype(np.uint8), mask, transform=source.transform)
        return gpd.GeoSeries([shapely.geometry.shape(part) for part, _ in traced], crs=source.crs)


def _is_south(squares: gpd.GeoDataFrame) -> pd.Series:
    return squares.centroid.y <= squares.centroid.y.median()


def _find(picture: Path, phrase: str, **options: Any) -> gpd.GeoDataFrame:
    return _cloud(picture).find(phrase, **options, **QUIET)


def _cloud(picture: Path) -> "opencity.Cloud":
    return opencity.open_cloud(truth.picture_cloud(picture))


if __name__ == "__main__":
    run_sections(land_use, outlines, pools, roofs, examples, reliability)
