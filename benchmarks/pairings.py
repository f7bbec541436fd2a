"""Trained models and saved questions, carried from one kind of cloud to another.

`python -m benchmarks.pairings [flair] [kampala-a] [wuhan]`. The kinds are the clouds of commit c71e3bf
(`old`), today's (`new`), their `draft`, and those of the same photo made `medium` or `coarse`. In each table
a row is the kind that was learnt on, and a column the kind that is asked, at places that were held out. So
each cell is to be compared with the diagonal of its column, which is what learning again would give.
"""

import operator
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle, product
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from benchmarks import truth
from benchmarks.census import CITIES, city_cloud, squares
from benchmarks.learning import CLASSES, scene_points, squares_on
from benchmarks.measure import BASELINE, SCENES, WORK, cloud_path, run, table
from rasterio.enums import Resampling
from sklearn.metrics import f1_score

import opencity
from opencity.analysis.labels.values import Labels
from opencity.analysis.learning.descriptors import describe
from opencity.analysis.learning.design import Design
from opencity.analysis.learning.inputs import Inputs
from opencity.analysis.learning.learners import NEAREST, Learner
from opencity.analysis.learning.models import FittedModel, fit_logistic, fit_ridge
from opencity.analysis.learning.uncertainty import Interval
from opencity.analysis.learning.validation import FOLDS, Samples
from opencity.cloud.manifest import read_manifest, write_manifest
from opencity.cloud.view import load_geometry
from opencity.reporting import Reporter

QUIET: dict[str, Any] = {"reporter": Reporter()}
PIXEL_METRES = {"medium": 0.2, "coarse": 0.6}
KINDS = {
    "flair": ("old", "new", "draft", "coarse"),
    "kampala-a": ("old", "new", "draft", "medium"),
    "wuhan": ("new", "draft"),
}
MIXED = "old and new", "new and coarse"
"""One model learns from clouds of both kinds, as with `--more-clouds`."""
MODELS = {"penalty 1000": 1000, "penalty 10": 10, "knn": None}
NO_EXAMPLES = "no examples"
PATCHES = 2993, 3022, 4142
EXAMPLES = 20
_SQUARE_METRES = 15
_DISTRICT_METRES = 100
_POINTS_A_PHOTO = 400
Answering = Callable[[str, gpd.GeoDataFrame], pd.DataFrame]
"""It adds `predicted` to some places of one source, from that source's cloud of a kind."""


@dataclass(frozen=True)
class Task:
    """Places with a known `value`, each on the `source` in its row. Each `half` is held out in turn."""

    title: str
    places: gpd.GeoDataFrame
    kinds: Sequence[str]

    def halves(self) -> Iterator[tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]]:
        for half in (False, True):
            yield self.places[self.places.half == half], self.places[self.places.half != half]


@cache
def cloud_of(source: Path, kind: str) -> opencity.Cloud:
    """It is kept for later runs."""
    name = next((name for name, arguments in SCENES.items() if arguments[0] == source), source.stem)
    path = cloud_path(name if kind == "new" else f"{name}-{kind}")
    if kind == "old":
        path = WORK / f"{BASELINE}-clouds" / f"{name}.opencity"
    if (path / "outline.geojson").exists() and read_manifest(path).draft == (kind == "draft"):
        return opencity.open_cloud(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "old":
        run(["build", source, "-o", path], baseline=True)
        return opencity.open_cloud(path)
    if kind == "draft":
        _copy_draft_views(cloud_of(source, "new").path, path)
    if kind in PIXEL_METRES:
        source = _coarsened(source, path.with_suffix(".tif"), PIXEL_METRES[kind])
    return opencity.open_cloud(opencity.build(source, path, draft=kind == "draft", **QUIET).cloud)


def _copy_draft_views(full: Path, draft: Path) -> None:
    """Leave in `draft` what a build would that was stopped after its draft's views."""
    manifest = read_manifest(full)
    (lattices,) = manifest.settings["lattices"].values()
    directions = {(it["heading"], it["pitch"]) for it in lattices if it.get("draft")}
    for view in full.glob("*/views/*/*.npz"):
        camera = load_geometry(view).camera
        if (camera.heading, camera.pitch) in directions:
            copy = draft / view.relative_to(full)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(view, copy)
    write_manifest(draft, replace(manifest, chunks=[], views=0))


def _coarsened(photo: Path, path: Path, metres: float) -> Path:
    with rasterio.open(photo) as fine:
        height, width = (round(length * fine.res[0] / metres) for length in fine.shape)
        pixels = fine.read([1, 2, 3], out_shape=(3, height, width), resampling=Resampling.average)
        transform = fine.transform * rasterio.Affine.scale(fine.width / width, fine.height / height)
        with rasterio.open(path, "w", "GTiff", width, height, 3, fine.crs, transform, "uint8") as coarse:
            coarse.write(pixels)
    return path


def _wuhan(value: Callable[[pd.Series], pd.Series]) -> gpd.GeoDataFrame:
    points = scene_points("wuhan").query("label in @CLASSES", local_dict={"CLASSES": CLASSES})
    return _halved(points.assign(value=value(points.label), source=SCENES["wuhan"][0]))


def _halved(places: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    east = places.centroid.x
    return places.assign(half=east > east.median()).reset_index(drop=True)


def _patches() -> list[Path]:
    return [truth.FLAIR / "img" / f"IMG_{number:06}.tif" for number in PATCHES]


def _flair(places_on: Callable[[Path], gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """Half of each patch is held out."""
    return pd.concat([_halved(places_on(it).assign(source=it)) for it in _patches()], ignore_index=True)


def _points_on(photo: Path, labels: np.ndarray) -> gpd.GeoDataFrame:
    rows, columns = np.random.default_rng(0).integers(0, labels.shape, (_POINTS_A_PHOTO, 2)).T
    with rasterio.open(photo) as raster:
        points = shapely.points(*raster.xy(rows, columns))
        return gpd.GeoDataFrame(
            {"value": labels[rows, columns], "source": photo}, geometry=points, crs=raster.crs
        )


def _building_shares(photo: Path) -> gpd.GeoDataFrame:
    return squares_on(photo, 100.0 * (truth.labels_of(photo) == 1)).assign(source=photo)


def _wuhan_heights() -> gpd.GeoDataFrame:
    """Squares round the labelled points, with their mean height above the ground in the mesh."""
    places = _wuhan(lambda labels: labels)
    cloud = cloud_of(SCENES["wuhan"][0], "new")
    squares = places.buffer(_SQUARE_METRES / 2, cap_style="square").to_crs(cloud.frame.crs)
    heights = describe(cloud, squares.to_numpy(), 0, Reporter()).height
    return places.set_geometry(squares).assign(value=heights).dropna(subset="value", ignore_index=True)


def _covers(patch: Path) -> gpd.GeoDataFrame:
    points = _points_on(patch, truth.cover_labels(patch)).head(_POINTS_A_PHOTO // 4).query("0 <= value < 4")
    return points.assign(value=points.value.map(dict(enumerate(("building", "sealed", "tree", "low")))))


def models(scene: str) -> None:
    """Models of the image that `predict` may choose. Places that a cloud lacks are left out."""
    if scene == "wuhan":
        tasks = {"four classes": _wuhan(lambda labels: labels), "height in m": _wuhan_heights()}
    elif scene == "flair":
        tasks = {"four covers": _flair(_covers), "% building": _flair(_building_shares)}
    else:
        tasks = {"% building": _halved(_building_shares(SCENES[scene][0]))}
    for title, places in tasks.items():
        embeddings = {kind: _embedded(places, kind) for kind in KINDS[scene]}
        seen = np.all([np.isfinite(own[:, 0]) for own in embeddings.values()], axis=0)
        measure = _regression if places.value.dtype.kind == "f" else _accuracy
        learnt = [*KINDS[scene], *MIXED * (scene == "flair")]
        for name in MODELS:
            task = Task(f"{scene}, {title}, {name}", places[seen], KINDS[scene])
            _tables(task, learnt, partial(_trained, name, embeddings), measure)


def districts(scene: str) -> None:
    """Models of Santa Monica's squares, applied to squares of 100 m that have no known value.

    Squares differ less than points do, so their models are more sensitive. A figure is the mean change from
    the prediction on the new cloud, over the model's mean error in its own held-out districts.
    """
    sources = _patches() if scene == "flair" else SCENES[scene]
    places = pd.concat(map(_districts_of, sources), ignore_index=True)
    embeddings = {kind: _embedded(places, kind) for kind in KINDS[scene]}
    others = [kind for kind in KINDS[scene] if kind != "new"]
    rows: list[list[Any]] = [[f"{scene}, {len(places)} squares: change", *others]]
    for field, (model, error) in _district_models().items():
        changes = (model(embeddings[kind]) - model(embeddings["new"]) for kind in others)
        rows.append([field, *(float(np.nanmean(np.abs(it)) / error) for it in changes)])
    table(rows)


def _districts_of(source: Path) -> gpd.GeoDataFrame:
    cloud = cloud_of(source, "new")
    west, south, east, north = cloud.box.edges
    side = _DISTRICT_METRES
    corners = product(np.arange(west, east - side, side), np.arange(south, north - side, side))
    boxes = [shapely.box(x, y, x + side, y + side) for x, y in corners]
    return gpd.GeoDataFrame({"source": source}, range(len(boxes)), geometry=boxes, crs=cloud.frame.crs)


@cache
def _district_models() -> dict[str, tuple[FittedModel, float]]:
    known = squares(CITIES[0]).dropna(subset="block_pop_per_km2")
    cloud = opencity.open_cloud(city_cloud(CITIES[0]))
    rows = cloud.embed(known, **QUIET)
    found = {}
    for field, name in product(("block_pop_per_km2", "med_home_value", "trees"), MODELS):
        used = known[field].notna().to_numpy()
        values = known[field][used].to_numpy(float)
        model, held_out = _fitted(name, rows[used], Labels(values), known[used].to_crs(cloud.frame.crs))
        found[f"{field}, {name}"] = model, float(np.abs(held_out[:, 0] - values).mean())
    return found


def _fitted(
    name: str, rows: np.ndarray, labels: Labels, places: gpd.GeoDataFrame
) -> tuple[FittedModel, np.ndarray]:
    """Return one of `MODELS`, and its estimates in held-out districts."""
    learner = NEAREST
    if penalty := MODELS[name]:
        inputs = Inputs(rows.shape[1])
        fit = partial(fit_logistic if labels.classes else fit_ridge, penalty=penalty)
        learner = Learner(name, fit, Design(rows, inputs).linear(inputs, False, penalty))
    samples = Samples.clustered(rows, labels, places.centroid.get_coordinates().to_numpy(), 0)
    held_out = np.zeros(labels.targets().shape)
    for test in (samples.folds == fold for fold in range(FOLDS)):
        held_out[test] = samples.estimate(learner, np.flatnonzero(~test), np.flatnonzero(test))
    return samples.fit(learner), held_out


def _embedded(places: gpd.GeoDataFrame, kind: str) -> np.ndarray:
    """Return the embeddings in the order of the index, which counts from 0 and goes source by source."""
    sources = places.groupby("source", sort=False)
    return np.vstack([cloud_of(source, kind).embed(own[["geometry"]], **QUIET) for source, own in sources])


def _trained(name: str, embeddings: dict[str, np.ndarray], known: gpd.GeoDataFrame, kinds: str) -> Answering:
    """With several `kinds`, the sources take them in turn."""
    kind_of = dict(zip(known.source.unique(), cycle(kinds.split(" and "))))
    rows = np.array([embeddings[kind_of[source]][row] for row, source in known.source.items()])
    labels = Labels(known.value.to_numpy())
    if known.value.dtype.kind != "f":
        classes, values = np.unique(known.value.to_numpy(str), return_inverse=True)
        labels = Labels(values.astype(float), tuple(classes))
    model, held_out = _fitted(name, rows, labels, known)
    if labels.classes:
        return lambda kind, places: places.assign(
            predicted=classes[model(embeddings[kind][places.index]).argmax(axis=1)]
        )
    interval = Interval.fit(held_out[:, 0], labels.values)

    def answer(kind: str, places: gpd.GeoDataFrame) -> pd.DataFrame:
        predicted = model(embeddings[kind][places.index])[:, 0]
        low, high = interval.ends(predicted)
        return places.assign(predicted=predicted, low=low, high=high)

    return answer


def _accuracy(found: pd.DataFrame) -> dict[str, float]:
    return {"accuracy": (found.predicted == found.value).mean()}


def _regression(found: pd.DataFrame) -> dict[str, float]:
    errors = found.predicted - found.value
    inside = found.value.between(found.low, found.high)
    return {"MAE": errors.abs().mean(), "bias": errors.mean(), "in the 90% interval": inside.mean()}


def questions(scene: str) -> None:
    """`find` with 20 examples, up to half of them where the phrase alone is wrong on the new cloud."""
    if scene == "wuhan":
        tasks = {phrase: _wuhan(partial(operator.eq, phrase)) for phrase in ("building", "road")}
    elif scene == "flair":
        tasks = {phrase: _flair(partial(_points_of, it)) for phrase, it in (("building", 0), ("tree", 2))}
    else:
        (photo,) = SCENES[scene]
        tasks = {"building": _halved(_points_on(photo, truth.labels_of(photo) == 1))}
    for phrase, places in tasks.items():
        task = Task(f"{scene}, “{phrase}”", places, KINDS[scene])
        _tables(task, [NO_EXAMPLES, *task.kinds], partial(_taught, phrase), _f1)


def _points_of(cover: int, patch: Path) -> gpd.GeoDataFrame:
    return _points_on(patch, truth.cover_labels(patch) == cover)


def _taught(phrase: str, known: gpd.GeoDataFrame, kind: str) -> Answering:
    asked = {"positive": phrase, "language": "en"}
    is_wrong = pd.concat(
        own.intersects(_plain_finds(source, phrase).to_crs(own.crs).union_all()) != own.value
        for source, own in known.groupby("source")
    )
    mistakes = known[is_wrong.reindex(known.index)].sample(frac=1, random_state=0).head(EXAMPLES // 2)
    examples = pd.concat(
        [mistakes, known.drop(mistakes.index).sample(EXAMPLES - len(mistakes), random_state=0)]
    )
    for source, own in examples.groupby("source") if kind != NO_EXAMPLES else ():
        yes, no = (own[own.value == side][["geometry"]] for side in (True, False))
        asked = {"question": cloud_of(source, kind).question(**asked, yes=yes, no=no, **QUIET)}

    def found(other: str, places: gpd.GeoDataFrame) -> pd.DataFrame:
        cloud = cloud_of(places.source.iloc[0], other)
        finds = cloud.find(**asked, **QUIET).to_crs(places.crs).union_all()
        return places.assign(predicted=places.intersects(finds))

    return found


@cache
def _plain_finds(source: Path, phrase: str) -> gpd.GeoDataFrame:
    return cloud_of(source, "new").find(phrase, language="en", **QUIET)


def _f1(found: pd.DataFrame) -> dict[str, float]:
    return {"F1": f1_score(found.value, found.predicted)}


def _tables(
    task: Task,
    rows: Sequence[str],
    learn: Callable[..., Answering],
    measure: Callable[[pd.DataFrame], dict[str, float]],
) -> None:
    """Print one table for each figure of `measure`, over both halves together."""
    found: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for known, held_out in task.halves():
        for learnt in rows:
            answer = learn(known, learnt)
            for asked in task.kinds:
                answers = (answer(asked, places) for _, places in held_out.groupby("source"))
                found.setdefault((learnt, asked), []).extend(answers)
    figures = {pair: measure(pd.concat(parts)) for pair, parts in found.items()}
    for name in figures["new", "new"]:
        body = ([learnt, *(float(figures[learnt, it][name]) for it in task.kinds)] for learnt in rows)
        table([[f"{task.title}, {len(task.places)} places: {name}", *task.kinds], *body])


if __name__ == "__main__":
    for name in sys.argv[1:] or KINDS:
        models(name)
        districts(name)
        questions(name)
