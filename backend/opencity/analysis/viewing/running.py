"""`estimate-area` while the points are still being labelled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import pyproj

from opencity.analysis.checking.class_map import Census
from opencity.analysis.checking.estimates import estimate
from opencity.analysis.checking.opening import open_map
from opencity.analysis.checking.page import in_words
from opencity.analysis.checking.points import LABEL, read_points
from opencity.analysis.checking.screening import LEAST_POINTS
from opencity.errors import OpenCityError
from opencity.io.names import VectorFile, on_disk
from opencity.reporting import Reporter


class RunningEstimate:
    """It counts a map's cells once, and not after each label."""

    def __init__(self) -> None:
        self._counted: tuple[object, Census] | None = None

    def figures(
        self, raster: str, columns: Mapping[str, Any], crs: str | None, reporter: Reporter
    ) -> dict[str, Any]:
        """Return the `labels` to choose from, a `summary`, and the `figures` once enough points have a label.

        `columns` holds the sample's fields and its `geometry`, in `crs` or else in the raster's own.
        """
        with open_map(raster, None, reporter) as class_map:
            names = class_map.spellings()
            if (labelled := sum(map(bool, columns[LABEL]))) < LEAST_POINTS:
                summary = f"An estimate takes {LEAST_POINTS} labelled points. So far there are {labelled}."
                return {"labels": names.choices, "summary": summary, "figures": None}
            status = on_disk(raster).stat()
            stamp = raster, status.st_mtime_ns, status.st_size
            if not self._counted or self._counted[0] != stamp:
                self._counted = stamp, class_map.census(None, reporter)
            try:
                table = gpd.GeoDataFrame(columns, crs=crs or class_map.cells.grid.frame.crs)
            except pyproj.exceptions.CRSError as error:
                raise OpenCityError("The sample", "its CRS is unknown", "Give the layer a CRS.") from error
            points = read_points(VectorFile(Path("The sample"), frame=table), class_map, LABEL)
            labels = names.labels(points.layer, LABEL)
            try:
                figures = estimate(class_map, self._counted[1], points, labels, {}, {}, None, reporter)
            except OpenCityError as error:  # More labels mend it, as when most of the first ones were unsure.
                return {"labels": names.choices, "summary": error.message, "figures": None}
        figures |= in_words(figures)
        return {"labels": names.choices, "summary": figures["summary"], "figures": figures}
