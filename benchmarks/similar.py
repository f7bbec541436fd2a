"""How well `similar` finds an example's class, and how long it, `explain` and `export-points` take.

python -m benchmarks.similar [points] [photos] [speed] [large]
"""

import sys
import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from benchmarks.cities import tiled_cloud
from benchmarks.measure import labelled_points, plain_pass, run, scene_cloud, scratch, table
from benchmarks.truth import at_points, auc, flair_patches, labels_of, picture_cloud
from PIL import Image
from scipy import ndimage
from tests.qgis_side.session import Qgis

import opencity
from opencity.cloud.source import reopen_source
from opencity.reporting import Reporter
from opencity.views.camera import Camera
from opencity.views.raycast import RayCaster
from opencity.views.scene import Scene

MESHES = "wuhan", "quito"
CLASSES = {"building": 1, "road": 3, "grass": 10}
"""With FLAIR's nearest class; its 3 is any sealed surface."""
EXAMPLES = 20
PHOTOS = 4
PHOTO_PIXELS = 48


def similar(scene: str, folder: Path, **examples: Any) -> Path:
    return opencity.similar(scene_cloud(scene), folder / "like.tif", **examples, reporter=Reporter()).raster


def labelled(scene: str, kind: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All labelled points in the cloud's CRS, which are of the class, and those in a random order."""
    places, labels = labelled_points(scene)
    crs = opencity.open_cloud(scene_cloud(scene)).frame.crs
    xy = np.column_stack(pyproj.Transformer.from_crs(4326, crs, always_xy=True).transform(*places.T))
    return xy, labels == kind, np.random.default_rng(0).permutation(np.flatnonzero(labels == kind))


def from_points(scene: str, kind: str, folder: Path) -> Iterator[float]:
    """Each example is left out of its own ROC-AUC."""
    xy, truth, examples = labelled(scene, kind)
    for example in examples[:EXAMPLES]:
        with rasterio.open(similar(scene, folder, at=xy[example])) as raster:
            values = raster.read(1)[rasterio.transform.rowcol(raster.transform, *xy.T)]
        yield auc(np.delete(values, example), np.delete(truth, example))


def from_photos(
    photos: Callable[[str, str], list[np.ndarray]], scene: str, kind: str, folder: Path
) -> Iterator[float]:
    for rgb in photos(scene, kind):
        Image.fromarray(rgb).save(folder / "photo.png")
        yield at_points(similar(scene, folder, photo=folder / "photo.png"), scene, [kind])


def of_the_other_mesh(scene: str, kind: str) -> list[np.ndarray]:
    """Squares of 16 m round its labelled points, from above."""
    (other,) = set(MESHES) - {scene}
    source = reopen_source(opencity.open_cloud(scene_cloud(other)).manifest.source)
    renderer = RayCaster(Scene(source))
    (xy, _, examples) = labelled(other, kind)
    return [renderer.render(Camera((x, y, 0), 0, 90, 112, 7)).rgb for x, y in xy[examples[:PHOTOS]]]


def of_flair(scene: str, kind: str) -> list[np.ndarray]:
    """The squares of 10 m that hold most of the class, each from another patch."""
    crops = []
    for picture in flair_patches(built_up=True):
        truth = 1.0 * (labels_of(picture) == CLASSES[kind])
        share = ndimage.uniform_filter(truth, PHOTO_PIXELS, mode="constant")
        row, column = np.subtract(np.unravel_index(share.argmax(), share.shape), PHOTO_PIXELS // 2).clip(0)
        with rasterio.open(picture) as source:
            window = rasterio.windows.Window(column, row, PHOTO_PIXELS, PHOTO_PIXELS)
            crops.append((share.max(), source.read([1, 2, 3], window=window).transpose(1, 2, 0)))
    return [rgb for _, rgb in sorted(crops, key=lambda crop: -crop[0])[:PHOTOS]]


def accuracy(title: str, found: Callable[[str, str, Path], Iterator[float]], folder: Path) -> None:
    rows = [[title, *CLASSES]]
    for scene in MESHES:
        results = [list(found(scene, kind, folder)) for kind in CLASSES]
        rows.append([scene.title(), *(f"{np.median(it):.3f} ({min(it):.2f})" for it in results)])
    table(rows)


def three_ways(qgis: Qgis, command: str, cloud: Path, output: Path, **options: Any) -> list[float]:
    """Seconds through the command line, the toolbox and Python. An option may be a function of nothing."""

    def values() -> dict[str, Any]:
        return {name: value() if callable(value) else value for name, value in options.items()}

    def texts() -> dict[str, str]:
        return {name: ",".join(map(str, np.atleast_1d(value))) for name, value in values().items()}

    def seconds(function: Callable[..., object], *arguments: Any, **keywords: Any) -> float:
        start = time.perf_counter()
        function(*arguments, **keywords)
        return time.perf_counter() - start

    words = [f"--{name}={text}" for name, text in texts().items()]
    parameters = {name.upper(): text for name, text in texts().items()}
    function = getattr(opencity, command.replace("-", "_"))
    return [
        run([command, cloud, *words, "-o", output]).seconds,
        seconds(function, cloud, output, **values(), reporter=Reporter()),
        seconds(qgis.run, f"opencity:{command.replace('-', '')}", CLOUD=cloud, **parameters),
    ]


def speed(folder: Path) -> None:
    rows = [["Seconds (plain passes)", "Scene", "Command line", "Python", "Toolbox"]]
    small = flair_patches(built_up=True)[0]
    with rasterio.open(small) as source:
        Image.fromarray(source.read([1, 2, 3]).transpose(1, 2, 0)).save(folder / "photo.jpg")
    clouds = {"1 ha": picture_cloud(small), "Wuhan": scene_cloud("wuhan")}
    with Qgis(folder / "profile") as qgis:
        qgis.call(_settle)
        for scene, cloud in clouds.items():
            middle = opencity.open_cloud(cloud).box.corners().mean(axis=0)[:2]
            jobs: dict[str, tuple[str, str, dict[str, Any]]] = {
                "`score`, a new prompt": ("score", "tif", {"positive": lambda: f"roof {uuid.uuid4().hex}"}),
                "`similar`, a point (target: 25)": ("similar", "tif", {"at": middle}),
                "`similar`, a photo": ("similar", "tif", {"photo": folder / "photo.jpg"}),
                "`explain`, ten places": ("explain", "html", {"positive": "building"}),
                "`export-points`, with a score": ("export-points", "laz", {"positive": "building"}),
            }
            for name, (command, suffix, options) in jobs.items():
                times = three_ways(qgis, command, cloud, folder / f"result-{suffix}.{suffix}", **options)
                qgis.call(_settle)
                rows.append([name, scene, *(f"{it:.1f} ({it / plain_pass():.0f})" for it in times)])
    table(rows)


def large(folder: Path) -> None:
    """On copies of Wuhan's cloud, of which only the first has a mesh to show."""
    wuhan = scene_cloud("wuhan")
    city = folder / "city.opencity"
    rows = [[f"{tiled_cloud(wuhan, city, 3):.1f} km², command line", "Seconds", "GB"]]
    at = "--at={},{}".format(*opencity.open_cloud(wuhan).box.corners().mean(axis=0))
    for command, *words, output in (
        ("score", "-p", "building", "score.tif"),
        ("similar", at, "like.tif"),
        ("explain", "-p", "building", at, "sheet.html"),
        ("export-points", "-p", "building", "points.laz"),
    ):
        done = run([command, city, *words, "-o", folder / output])
        rows.append([f"`{command}`", f"{done.seconds:.1f}", f"{done.peak_gb:.2f}"])
    table(rows)


def _settle() -> None:
    """Inside QGIS: let its own work end, such as indexing points."""
    from qgis.core import QgsApplication
    from qgis.PyQt.QtCore import QThread

    while QgsApplication.taskManager().countActiveTasks():
        QgsApplication.processEvents()
        QThread.msleep(20)


def main() -> None:
    parts = sys.argv[1:] or ["points", "photos", "speed", "large"]
    with scratch() as folder:
        if "points" in parts:
            accuracy("One point: median ROC-AUC (lowest); target 0.90", from_points, Path(folder))
        if "photos" in parts:
            for kind, photos in ("sharp", of_the_other_mesh), ("blurred", of_flair):
                accuracy(f"One {kind} photo", partial(from_photos, photos), Path(folder))
        if "speed" in parts:
            speed(Path(folder))
        if "large" in parts:
            large(Path(folder))


if __name__ == "__main__":
    main()
