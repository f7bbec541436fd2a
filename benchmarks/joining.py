"""`join` and `evaluate` on a generated city: 200,000 parcels on a raster of 25 km²."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine
from benchmarks.measure import WORK, plain_pass, run, table

CRS = "EPSG:25832"
WEST = 550_000
SOUTH = 5_800_000
SIDE = 5000
PARCELS = 200_000


def write_raster(path: Path) -> None:
    """Three bands of noise in 1 m cells, stored as `score` stores its own."""
    values = np.random.default_rng(0).normal(0.2, 0.01, (SIDE, SIDE)).astype(np.float32)
    transform = Affine(1, 0, WEST, 0, -1, SOUTH + SIDE)
    with rasterio.open(
        path, "w", "COG", SIDE, SIDE, 3, CRS, transform, "float32", np.nan, compress="deflate"
    ) as file:
        for band in (1, 2, 3):
            file.write(values, band)


def write_parcels(path: Path) -> None:
    """Irregular parcels that fill the square, in no order and in another CRS."""
    rng = np.random.default_rng(0)
    square = shapely.box(WEST, SOUTH, WEST + SIDE, SOUTH + SIDE)
    seeds = shapely.multipoints(rng.uniform(square.bounds[:2], square.bounds[2:], (PARCELS, 2)))
    shapes = shapely.clip_by_rect(
        rng.permutation(shapely.get_parts(shapely.voronoi_polygons(seeds))), *square.bounds
    )
    columns = {
        "parcel_id": [f"{number:08}" for number in range(PARCELS)],
        "value": rng.lognormal(12, 1, PARCELS),
    }
    gpd.GeoDataFrame(columns, geometry=shapes, crs=CRS).to_crs("EPSG:4326").to_file(path)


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
