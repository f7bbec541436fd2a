"""How well `change` tells change from none: `python -m benchmarks.change [real pasted register …]`.

`claremont_boxes.json` holds model-labelled boxes, in pixels of Claremont's squares: some houses, some open
ground, which of that is paved, and the buildings that really differ between 2016 and 2020. Choose the
settings of `change` on every second square and on Kampala b, and leave the rest for the report.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from benchmarks.cities import tiled_cloud
from benchmarks.measure import DATA, SCENES, WORK, run, run_sections, scene_cloud, scratch, table
from benchmarks.pairings import cloud_of
from scipy import ndimage
from shapely import affinity

import opencity
from opencity.geometry import apply_affine
from opencity.reporting import Reporter

BOXES = json.loads(Path(__file__).with_name("claremont_boxes.json").read_text(encoding="utf-8"))
HALVES = {"chosen on": list(BOXES)[::2], "held out": list(BOXES)[1::2]}
FOLDERS = {2016: "claremont_2016", 2020: "claremont"}
CRS = "EPSG:26911"
_Cutting = tuple[np.ndarray, bool]
"""These are some pixels, and whether they show a road or a car park."""
_PASTED = 2
"""So many houses are pasted into a square, and so many out of it, where it has room and houses."""
_RIM = 2
"""A pasted box has a rim of so many pixels, across which it fades into the picture."""
_LEAST_COVERED = 0.25
"""A building is found if polygons of the right kind cover so much of it. A polygon is right likewise."""
_BUILDS = ("kampala-a", "old", "new"), ("kampala-a", "old", "draft"), ("wuhan", "draft", "new")
_PHRASES = "building", "tree", "car", None


def real() -> None:
    """Claremont as it was in 2016 and in 2020."""
    found = changes(*map(claremont, FOLDERS), "building")
    rows: list[Sequence[object]] = [
        [
            "Squares",
            "Polygons",
            "Flagged, m²",
            "Of which unchanged, m²",
            "% of the area",
            "Real changes found",
        ]
    ]
    for name, squares in HALVES.items():
        area = shapely.union_all([placed(square, (0, 0, 256, 256)) for square in squares])
        own = found[found.intersects(area)]
        changed = really_changed(squares)
        flagged = own.union_all() & area
        unchanged = (flagged - shapely.union_all(changed).buffer(2)).area
        hits = f"{(covered(changed, flagged) >= _LEAST_COVERED).sum()} of {len(changed)}"
        rows.append(
            [name, len(own), round(flagged.area), round(unchanged), 100 * unchanged / area.area, hits]
        )
    table(rows)


def pasted() -> None:
    """Houses pasted into and out of one date's squares, from the other date's pictures."""
    rows: list[Sequence[object]] = [
        ["Squares", "Pasted date", "Which", "Buildings", "Precision", "Recall", "F1", "F1 by area"]
    ]
    for name, squares in HALVES.items():
        for year in FOLDERS:
            clouds, truth = pasted_pair(name, year)
            found = changes(*clouds, "building")
            is_added = truth.change == ("appeared" if year == max(FOLDERS) else "disappeared")
            parts = {"all": truth.paved | True, "in": is_added, "out": ~is_added, "unpaved": ~truth.paved}
            for part, chosen in parts.items():
                ignored = np.append(really_changed(squares), truth.geometry[~chosen].to_numpy())
                rows.append([name, year, part, chosen.sum(), *agreement(found, truth[chosen], ignored)])
    table(rows)


def register() -> None:
    """Kampala's footprints, with one in ten removed. Ten runs remove each footprint once."""
    rows: list[Sequence[object]] = [
        [
            "Scene",
            "Footprints",
            "Found",
            "Worst run",
            "Of 20 m² or more",
            "Other leads a run",
            "Their m²",
            "Called gone",
            "Made-up rows called gone",
        ]
    ]
    for scene in "ab":
        cloud = opencity.open_cloud(scene_cloud(f"kampala-{scene}"))
        footprints = gpd.read_file(DATA / f"orthos/kampala/buildings_{scene}.gpkg").to_crs(cloud.crs)
        folds = np.random.default_rng(1).permutation(len(footprints)) % 10
        is_found = np.zeros(len(footprints), bool)
        others = []
        for fold in range(10):
            leads = changes(footprints[folds != fold], cloud)
            new = leads[leads.change == "appeared"]
            removed = footprints.geometry[folds == fold].make_valid().to_numpy()
            is_found[folds == fold] = covered(removed, new.union_all()) >= _LEAST_COVERED
            other = new[covered(new.geometry.to_numpy(), shapely.union_all(removed)) < _LEAST_COVERED]
            others.append([len(other), other.area_m2.sum(), len(leads) - len(new)])
        made_up = _on_free_ground(footprints.geometry.make_valid().to_numpy())
        leads = changes(gpd.GeoSeries([*footprints.geometry, *made_up], crs=cloud.crs), cloud)
        gone = f"{(leads.register_id.astype(float) > len(footprints)).sum()} of {len(made_up)}"
        worst = min(is_found[folds == fold].mean() for fold in range(10))
        shares = is_found.mean(), worst, is_found[footprints.area >= 20].mean()
        rows.append([f"Kampala {scene}", len(footprints), *shares, *np.mean(others, axis=0).round(1), gone])
    table(rows)


def builds() -> None:
    """Clouds of one image that were built in different ways. Every polygon is false."""
    rows: list[Sequence[object]] = [["Scene", "Earlier", "Later", *(it or "No phrase" for it in _PHRASES)]]
    for scene, *kinds in _BUILDS:
        clouds = [cloud_of(SCENES[scene][0], kind) for kind in kinds]
        found = (changes(clouds[0], clouds[1], phrase) for phrase in _PHRASES)
        rows.append([scene, *kinds, *(f"{len(it)} ({it.area_m2.sum():.0f} m²)" for it in found)])
    table(rows)


def scale() -> None:
    """Time and memory for copies of Wuhan, each compared with itself."""
    rows: list[Sequence[object]] = [["km²", "Seconds", "Peak GB"]]
    for square_km in 1, 10:
        with scratch() as folder:
            cloud = Path(folder, "city.opencity")
            area = tiled_cloud(scene_cloud("wuhan"), cloud, square_km)
            done = run(["change", cloud, cloud, "-p", "building", "-o", Path(folder, "changes.gpkg")])
            rows.append([area, done.seconds, done.peak_gb])
    table(rows)


def changes(before: object, after: object, phrase: str | None = None) -> gpd.GeoDataFrame:
    with scratch() as folder:
        output = Path(folder, "changes.gpkg")
        return gpd.read_file(opencity.change(before, after, output, phrase, reporter=Reporter()).output)


def agreement(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, ignored: np.ndarray) -> list[float]:
    """Return precision, recall and F1 by building, and F1 by area. Polygons on `ignored` do not count."""
    found = found[covered(found.geometry.to_numpy(), shapely.union_all(ignored)) < _LEAST_COVERED]
    right = recalled = shared = 0.0
    for change in "appeared", "disappeared":
        polygons, boxes = (it.geometry[it.change == change].to_numpy() for it in (found, truth))
        right += (covered(polygons, shapely.union_all(boxes)) >= _LEAST_COVERED).sum()
        recalled += (covered(boxes, shapely.union_all(polygons)) >= _LEAST_COVERED).sum()
        shared += (shapely.union_all(polygons) & shapely.union_all(boxes)).area
    precision = right / max(len(found), 1)
    recall = recalled / len(truth)
    f1 = 2 * precision * recall / max(precision + recall, 1e-9)
    return [precision, recall, f1, 2 * shared / (found.area.sum() + truth.area.sum())]


def covered(shapes: np.ndarray, by: shapely.Geometry) -> np.ndarray:
    return shapely.area(shapely.intersection(shapes, by)) / shapely.area(shapes)


def claremont(year: int) -> Path:
    return scene_cloud(FOLDERS[year], [DATA / "census" / FOLDERS[year]])


def pasted_pair(half: str, year: int) -> tuple[list[Path], gpd.GeoDataFrame]:
    """Return the two clouds, of which that of `year` has pasted squares, and the changes that were made."""
    squares = HALVES[half]
    name = f"pasted-{half.replace(' ', '-')}-{year}"
    folder = WORK / name
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng([year, int(squares[0]), 1])
    (other,) = set(FOLDERS) - {year}
    houses, grounds = (
        [_cut(it, other, box) for it in squares for box in _boxes(it, kind)] for kind in ("houses", "open")
    )
    truth = []
    for square in squares:
        picture = _picture(square, year)
        for box, patch, is_added, is_paved in _edits(square, houses, grounds, rng):
            _paste(picture, box, patch)
            inner = np.add(box, [_RIM, _RIM, -_RIM, -_RIM])
            change = "appeared" if is_added == (year > other) else "disappeared"
            truth.append((change, is_paved, placed(square, inner)))
        with rasterio.open(_file(square, year)) as original:
            place = {"crs": original.crs, "transform": original.transform}
        with rasterio.open(
            folder / f"{square}.tif", "w", "GTiff", 256, 256, 3, dtype="uint8", **place
        ) as file:
            file.write(picture)
    clouds = [scene_cloud(name, [folder]) if it == year else claremont(it) for it in FOLDERS]
    made = gpd.GeoDataFrame(truth, columns=["change", "paved", "geometry"], crs=CRS)
    return clouds, made[~made.intersects(shapely.union_all(really_changed(squares)))]


def really_changed(squares: Sequence[str]) -> np.ndarray:
    return np.array([placed(square, box) for square in squares for box in BOXES[square].get("changed", [])])


def placed(square: str, box: Sequence[float]) -> shapely.Geometry:
    with rasterio.open(_file(square, 2020)) as file:
        return shapely.transform(shapely.box(*box), lambda pixels: apply_affine(file.transform, pixels))


def _on_free_ground(footprints: np.ndarray) -> list[shapely.Geometry]:
    """Return copies of every fifth footprint at random places where there is none, if there is room."""
    rng = np.random.default_rng(0)
    bounds = shapely.total_bounds(footprints)
    copies: list[shapely.Geometry] = []
    for footprint in footprints[::5]:
        for step in rng.uniform(
            bounds[:2] - footprint.bounds[:2], bounds[2:] - footprint.bounds[2:], (100, 2)
        ):
            moved = affinity.translate(footprint, *step)
            if not shapely.dwithin(moved, [*footprints, *copies], 2).any():
                copies.append(moved)
                break
    return copies


def _edits(
    square: str, houses: Sequence[_Cutting], grounds: Sequence[_Cutting], rng: np.random.Generator
) -> Iterator[tuple[Sequence[int], np.ndarray, bool, bool]]:
    """Yield a box, the pixels to put there, whether they show a house, and whether the ground is paved."""
    own = _boxes(square, "houses")
    for left, top, right, bottom in rng.permutation(own)[:_PASTED].tolist():
        fitting = [it for it in grounds if (np.array(it[0].shape[1:]) > (bottom - top, right - left)).all()]
        ground, is_paved = fitting[rng.integers(len(fitting))]
        row, column = rng.integers(np.subtract(ground.shape[1:], (bottom - top, right - left)))
        patch = ground[:, row : row + bottom - top, column : column + right - left]
        yield (left, top, right, bottom), patch, False, is_paved
    taken: list[shapely.Geometry] = []
    sites = _boxes(square, "open")
    for _ in range(100 if sites else 0):
        left, top, right, bottom = site = sites[rng.integers(len(sites))]
        house, _ = houses[rng.integers(len(houses))]
        room = np.subtract((right - left, bottom - top), house.shape[:0:-1])
        if len(taken) < _PASTED and (room > 0).all():
            corner = rng.integers(room) + np.array([left, top])
            box = [*corner.tolist(), *(corner + house.shape[:0:-1]).tolist()]
            if not shapely.dwithin(shapely.box(*box), taken, 8).any():
                taken.append(shapely.box(*box))
                yield box, house, True, site in _boxes(square, "paved")


def _cut(square: str, year: int, box: list[int]) -> _Cutting:
    left, top, right, bottom = box
    return _picture(square, year)[:, top:bottom, left:right], box in _boxes(square, "paved")


def _paste(picture: np.ndarray, box: Sequence[int], patch: np.ndarray) -> None:
    left, top, right, bottom = box
    depth = ndimage.distance_transform_edt(np.pad(np.ones(patch.shape[1:]), 1))[1:-1, 1:-1]
    share = (depth / (_RIM + 1)).clip(max=1)
    picture[:, top:bottom, left:right] = share * patch + (1 - share) * picture[:, top:bottom, left:right]


def _boxes(square: str, kind: str) -> list[list[int]]:
    """Return the boxes of one kind. Those of houses have their rim."""
    rim = np.array([-_RIM, -_RIM, _RIM, _RIM]) * (kind == "houses")
    return [(box + rim).clip(0, 256).tolist() for box in BOXES[square].get(kind, [])]


def _picture(square: str, year: int) -> np.ndarray:
    with rasterio.open(_file(square, year)) as file:
        return file.read([1, 2, 3])


def _file(square: str, year: int) -> Path:
    return DATA / "census" / FOLDERS[year] / f"claremont_{year}_{square}.tif"


if __name__ == "__main__":
    run_sections(real, pasted, register, builds, scale)
