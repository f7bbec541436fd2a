"""`render`: heights at the labelled points, and its time. `python -m benchmarks.rendering [heights] …`."""

from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import rasterio
from benchmarks.cities import tiled_mesh
from benchmarks.measure import SCENES, labelled_points, run, run_sections, scratch, table

MESHES = "wuhan", "quito"
GROUND_LABELS = "road", "paved", "grass"
COPIES = 11


def heights() -> None:
    """The model-labelled points on the right side of 2.5 m and 1.5 m. A point with no height is a miss."""
    rows: list[list[Any]] = [["Scene", "Buildings over 2.5 m", "Road, paved and grass under 1.5 m"]]
    for scene in MESHES:
        places, labels = labelled_points(scene)
        with scratch() as folder:
            path = Path(folder, "heights.tif")
            run(["render", *SCENES[scene], "-o", Path(folder, "photo.tif"), "--heights", path])
            with rasterio.open(path) as file:
                xy = pyproj.Transformer.from_crs(4326, file.crs, always_xy=True).transform(*places.T)
                metres = np.array([cell[0] for cell in file.sample(zip(*xy, strict=True), 1)])
        right = metres[labels == "building"] > 2.5, metres[np.isin(labels, GROUND_LABELS)] < 1.5
        rows.append([scene, *(f"{hits.mean():.1%} of {len(hits)}" for hits in right)])
    table(rows)


def speed() -> None:
    """Both meshes at 0.2 m."""
    _timed({scene: SCENES[scene] for scene in MESHES}, (False, True))


def large() -> None:
    """Copies of Wuhan at 0.2 m, to show that memory is bounded."""
    with scratch() as folder:
        _timed({f"{COPIES} copies of wuhan": [tiled_mesh(Path(folder), COPIES)]}, (True,))


def _timed(scenes: dict[str, list[Any]], with_heights: tuple[bool, ...]) -> None:
    """The area is that of the pixels that show something."""
    rows: list[list[Any]] = [["Scene", "Heights", "km²", "Seconds", "Seconds a km²", "GB", "Photo, MB"]]
    for name, source in scenes.items():
        for wanted in with_heights:
            with scratch() as folder:
                photo = Path(folder, "photo.tif")
                more = ["--heights", Path(folder, "heights.tif")] if wanted else []
                done = run(["render", *source, "--cell-size", 0.2, "-o", photo, *more])
                with rasterio.open(photo) as file:
                    shown = sum(np.count_nonzero(file.read(4, window=it)) for _, it in file.block_windows())
                area = shown * 0.2**2 / 1e6
                figures = f"{done.seconds:.1f}", f"{done.seconds / area:.0f}", f"{done.peak_gb:.2f}"
                rows.append([name, wanted, area, *figures, f"{photo.stat().st_size / 1e6:.0f}"])
    table(rows)


if __name__ == "__main__":
    run_sections(heights, speed, large)
