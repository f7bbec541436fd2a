"""A raster's values as columns of a vector layer."""

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterBand,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterString,
)

from ...opencity_plugin.files import defaults
from ...opencity_plugin.leftovers import open_raster
from ...opencity_plugin.notes import layer_notes
from ...opencity_plugin.styles import Graduated, categories_like, worded_like
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..values import RasterParameter


class Join(Algorithm):
    step = "analyse"

    def displayName(self) -> str:
        return tr("Join scores to a layer")

    def shortHelpString(self) -> str:
        return tr(
            "Copies parcels, streets or addresses and adds five columns: the mean, least and greatest score "
            "of each, its standard deviation, and the share of the feature that has a score. A raster of "
            "classes gives the commonest class and its share instead.\n"
            "Cells count by how much of them a feature covers. The layers may differ in CRS. Every row and "
            "attribute stays as it is, and a feature with no score gets NULL."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        join = defaults("join")
        self.add(
            RasterParameter("RASTER", tr("Score raster")),
            tr("The result of “Score a phrase”, or any other raster file."),
        )
        self.add(
            QgsProcessingParameterFeatureSource(
                "INPUT", tr("Parcels or other features"), [Qgis.ProcessingSourceType.VectorAnyGeometry]
            ),
            tr("Polygons, lines or points, from a file, a database or a service."),
        )
        self.add(
            QgsProcessingParameterString("PREFIX", tr("Start of the new columns' names"), join["prefix"]),
            tr(
                "With “tree” the columns are tree_mean, tree_min and so on. Existing columns are never "
                "replaced."
            ),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterBand("BAND", tr("Band"), join["band"], "RASTER"),
            tr("In a score raster, 1 is the score, 2 its percentile and 3 the number of views."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Joined layer")),
            tr("A copy with the new columns."),
        )

    def execute(self, job: Job) -> dict[str, Any]:
        # The backend has to see the names that are taken, to number its own past them.
        prefix = (job.value("PREFIX") or "").lower()
        taken = [name for name in job.value("INPUT").fields().names() if name.lower().startswith(prefix)]
        features, answer = job.hand_over("INPUT", taken), job.scratch("joined.gpkg")
        result = job.backend(
            "join", job.value("RASTER"), features.path, output=answer, **job.options("PREFIX", "BAND")
        )
        raster = open_raster(self.parameterAsRasterLayer(job.parameters, "RASTER", job.context).source())
        notes, column = layer_notes(raster), result["columns"][0]
        if column.endswith("_class"):
            style = categories_like(raster)
        else:
            style = worded_like(raster) if job.value("BAND") == 1 else Graduated()
        title = f"{features.source.sourceName()}: {notes.get('TITLE', Path(raster.source()).stem)}"
        return {"OUTPUT": job.write_back("OUTPUT", features, answer, title, style, column, notes)}
