"""The operations of the protocol."""

import threading
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from rasterio.windows import Window

from opencity.api.cloud import Cloud
from opencity.geometry import Grid
from opencity.io.burning import burn
from opencity.live import requests
from opencity.live.maps import with_rims, write_map
from opencity.live.server import Job, bad_request
from opencity.options import packaged
from opencity.options.table.asking import USUAL_THRESHOLD


class Operations:
    def __init__(self) -> None:
        self._last: Any = None, None

    def prepare(self, is_wanted: threading.Event) -> None:
        pass

    def answer(self, job: Job) -> dict[str, Any]:
        if job.op == "cancel":
            return {}
        if job.op not in ("open", "find", "review", "save", "classify"):
            raise bad_request(f"the operation {job.op!r} is unknown")
        request = requests.read_request(getattr(requests, job.op.title()), job.content)
        return getattr(self, job.op)(request, Cloud.open(request.cloud), job)

    def open(self, request: Any, cloud: Cloud, job: Job) -> dict[str, Any]:
        classes = packaged("land_cover")["classes"]
        return {
            "crs": cloud.frame.crs,
            "bounds": cloud.bounds,
            "square_km": sum(it.square_metres for it in cloud.manifest.chunks) / 1e6,
            "has_heights": cloud.box.top > cloud.box.bottom,
            "source": cloud.manifest.source.path,
            "can_find": bool(cloud.manifest.properties.pooled_levels),
            "classes": [{"name": name, "colour": it["colour"]} for name, it in classes.items()],
            "threshold": USUAL_THRESHOLD,
        }

    def _options(self, asked: Any, cloud: Cloud) -> dict[str, Any]:
        shapes = gpd.GeoSeries(requests.shapes_of(asked.examples), crs=cloud.crs)
        is_yes = np.array([it.yes for it in asked.examples], bool)
        return asked.options() | {"yes": shapes[is_yes], "no": shapes[~is_yes]}

    def _table(self, asked: Any, cloud: Cloud, job: Job) -> Any:
        if self._last[0] != (cloud, asked):
            self._last = (
                (cloud, asked),
                cloud.find(**self._options(asked, cloud) | {"threshold": 0.05}, reporter=job),
            )
        return self._last[1]

    def find(self, request: Any, cloud: Cloud, job: Job) -> dict[str, Any]:
        table = self._table(request.question, cloud, job)
        table = table[table.intersects(shapely.box(*request.view.bounds))]
        grid = Grid.snapped(
            cloud.frame, request.view.box(cloud.frame), request.view.pixel_metres(cloud.frame)
        )
        shapes = shapely.transform(table.geometry.to_numpy(), grid.from_crs)
        percents = (table.confidence.to_numpy() * 100).astype(np.uint8)
        cells = burn(shapes, percents, 0)(Window(0, 0, grid.width, grid.height)).astype(np.uint8)
        counts = [int((percents >= it).sum()) for it in range(100)]
        areas = [float(table.area_m2[percents >= it].sum()) for it in range(100)]
        at = round(100 * (request.question.threshold or USUAL_THRESHOLD))
        return {
            "raster": write_map(request.folder, grid, with_rims(cells, np.ones(cells.shape, bool))),
            "title": ", ".join(request.question.positive),
            "summary": f"{counts[at]} found",
            "exact": True,
            "count": counts[at],
            "area_m2": areas[at],
            "counts": counts,
            "areas_m2": areas,
        }

    def review(self, request: Any, cloud: Cloud, job: Job) -> dict[str, Any]:
        table = self._table(request.question, cloud, job)
        table = table[table.confidence >= (request.question.threshold or USUAL_THRESHOLD)]
        finds = [
            {
                "confidence": row.confidence,
                "area_m2": row.area_m2,
                "bounds": row.geometry.bounds,
                "wkt": row.geometry.wkt,
                "example": row.geometry.point_on_surface().wkt,
                "verdict": None,
            }
            for row in table[::-1][:500].itertuples()
        ]
        return {"count": len(table), "finds": finds}

    def save(self, request: Any, cloud: Cloud, job: Job) -> dict[str, Any]:
        return {
            "path": cloud.question(**self._options(request.question, cloud), reporter=job).save(request.path)
        }

    def classify(self, request: Any, cloud: Cloud, job: Job) -> dict[str, Any]:
        raster = cloud.classify(preset="land-cover", reporter=job)
        cells = np.nan_to_num(raster.read(1), nan=255).astype(np.uint8)
        counts = np.bincount(cells.ravel(), minlength=256)[1:255]
        classes = [
            it | {"area_m2": int(count), "pct": 100 * count / counts.sum()}
            for it, count in zip(self.open(request, cloud, job)["classes"], counts, strict=False)
        ]
        path = write_map(request.folder, raster.grid, cells)
        return {"raster": path, "title": "Land cover", "summary": "", "exact": True, "classes": classes}
