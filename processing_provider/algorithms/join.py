"""A raster's values as columns of a vector layer."""

import re
from pathlib import Path
from typing import Any

from qgis.core import QgsVectorLayer
from qgis.PyQt import sip

from ...opencity_plugin.handover import Handover
from ...opencity_plugin.leftovers import open_raster
from ...opencity_plugin.notes import layer_notes
from ...opencity_plugin.shared.io.field_names import shapefile_names
from ...opencity_plugin.styles import Graduated, categories_like, worded_like
from ...opencity_plugin.translation import tr
from ..arguments import taken_names
from ..base import Algorithm
from ..job import Job
from ..run_files import destination


class Join(Algorithm):
    step = "measure"
    command = "join"

    def displayName(self) -> str:
        return tr("Join a raster to a layer")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to give each parcel, street or zone the values or the class shares of a raster. Next, "
            "print the new layer with “Export a map”, or save it as a spreadsheet.\n"
            "Scores give five columns: the mean, least and greatest score of each feature, its standard "
            "deviation, and the share of the feature that has a score. Classes give the commonest one, and "
            "each class's m² and percent of what was seen, with the part that was not seen beside them.\n"
            "Cells count by how much of them a feature covers. The layers may differ in CRS. Every row and "
            "attribute stays as it is, and a feature on no valid cell gets NULL."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        features = job.hand_over("INPUT", taken_names(job) + share_fields(job, "INPUT"))
        answer = job.scratch("joined.gpkg")
        result = job.run(vector=features.path, output=answer)
        raster = open_raster(self.parameterAsRasterLayer(job.parameters, "RASTER", job.context).source())
        notes = layer_notes(raster)
        column = fit_names(job, "OUTPUT", features, answer, result["columns"])[0]
        if result["classes"]:
            style = categories_like(raster)
        else:
            style = worded_like(raster) if job.value("BAND") == 1 else Graduated()
        title = f"{features.source.sourceName()}: {notes.get('TITLE', Path(raster.source()).stem)}"
        return {"OUTPUT": job.write_back("OUTPUT", features, answer, title, style, column, notes)}


def share_fields(job: Job, name: str) -> list[str]:
    """Return the fields of a parameter's layer whose names the classes' columns might take."""
    return [it for it in job.value(name).fields().names() if re.search(r"(?i)_(m2|pct)(_\d+)?$", it)]


def fit_names(job: Job, sink: str, features: Handover, answer: Path, columns: list[str]) -> list[str]:
    """Shorten the new `columns` of `answer` where `sink` is a shapefile, and return their names.

    QGIS would cut both `low_vegetation_m2` and `low_vegetation_pct` to `low_vegeta`, and number one.
    """
    output = destination(job, sink)
    if output is None or output.path.suffix.lower() != ".shp":
        return columns
    short = shapefile_names([*features.source.fields().names(), *columns])[-len(columns) :]
    layer = QgsVectorLayer(str(answer), "", "ogr", QgsVectorLayer.LayerOptions(loadDefaultStyle=False))
    renamed = {layer.fields().indexOf(old): new for old, new in zip(columns, short) if old != new}
    layer.dataProvider().renameAttributes(renamed)
    sip.delete(layer)
    return short
