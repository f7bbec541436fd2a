"""`join` and `evaluate` on a generated city: 200,000 parcels on a raster of 25 km²."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pyproj
import shapely
from affine import Affine
from benchmarks.measure import WORK, plain_pass, run, table
from rasterio.windows import Window

from opencity.geometry import Frame, Grid
from opencity.io.geotiff import write_geotiff
from opencity.io.qml import ramp_style

CRS = "EPSG:25832"
WEST = 550_000
SOUTH = 5_800_000
SIDE = 5000
PARCELS = 200_000


def write_raster(path: Path) -> None:
    """Three bands of noise in 1 m cells, stored as `score` stores its own."""
    values = np.random.default_rng(0).normal(0.2, 0.01, (SIDE, SIDE)).astype(np.float32)
    transform = Affine(1, 0, WEST, 0, -1, SOUTH + SIDE)
    grid = Grid(Frame(pyproj.CRS(CRS).to_wkt()), transform, values.shape)
    blocks = [(Window(0, 0, SIDE, SIDE), np.stack([values] * 3))]
    write_geotiff(
        path,
        grid,
        blocks,
        ["score", "percentile", "views"],
        {},
        lambda: ramp_style(0.18, 0.22, ["", ""]),
        "average",
    )


def irregular_plots(bounds: Sequence[float], count: int, crs: Any) -> gpd.GeoDataFrame:
    """Plots that fill `bounds`, in no order."""
    rng = np.random.default_rng(0)
    seeds = shapely.multipoints(rng.uniform(bounds[:2], bounds[2:], (count, 2)))
    shapes = shapely.clip_by_rect(
        rng.permutation(shapely.get_parts(shapely.voronoi_polygons(seeds))), *bounds
    )
    return gpd.GeoDataFrame(geometry=shapes, crs=crs)


def write_parcels(path: Path) -> None:
    """Parcels that fill the square, in another CRS."""
    parcels = irregular_plots((WEST, SOUTH, WEST + SIDE, SOUTH + SIDE), PARCELS, CRS)
    parcels["parcel_id"] = [f"{number:08}" for number in range(PARCELS)]
    parcels["value"] = np.random.default_rng(0).lognormal(12, 1, PARCELS)
    parcels.to_crs("EPSG:4326").to_file(path)


def main() -> None:
    folder = WORK / "joining"
    folder.mkdir(parents=True, exist_ok=True)
    raster = folder / "score.tif"
    parcels = folder / "parcels.gpkg"
    if not parcels.exists():
        write_raster(raster)
        write_parcels(parcels)
    jobs = {
        "join (target: 500 plain passes)": ["join", raster, parcels, "-o", folder / "joined.gpkg"],
        "evaluate by feature": [
            "evaluate",
            raster,
            parcels,
            "--field",
            "value",
            "-o",
            folder / "report.json",
        ],
    }
    rows = []
    for name, arguments in jobs.items():
        done = run(arguments)
        rows.append(
            [name, f"{done.seconds:.1f}", f"{done.seconds / plain_pass():.0f}", f"{done.peak_gb:.2f}"]
        )
    table([["200,000 parcels on 25 km²", "Seconds", "Plain passes", "GB"], *rows])


if __name__ == "__main__":
    main()
