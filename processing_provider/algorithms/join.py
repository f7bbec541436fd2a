"""A raster's values as columns of a vector layer."""

from pathlib import Path
from typing import Any

from ...opencity_plugin.leftovers import open_raster
from ...opencity_plugin.notes import layer_notes
from ...opencity_plugin.styles import Graduated, categories_like, worded_like
from ...opencity_plugin.translation import tr
from ..arguments import taken_names
from ..base import Algorithm
from ..job import Job


class Join(Algorithm):
    step = "analyse"
    command = "join"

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

    def execute(self, job: Job) -> dict[str, Any]:
        features = job.hand_over("INPUT", taken_names(job))
        answer = job.scratch("joined.gpkg")
        result = job.run(vector=features.path, output=answer)
        raster = open_raster(self.parameterAsRasterLayer(job.parameters, "RASTER", job.context).source())
        notes = layer_notes(raster)
        column = result["columns"][0]
        if column.endswith("_class"):
            style = categories_like(raster)
        else:
            style = worded_like(raster) if job.value("BAND") == 1 else Graduated()
        title = f"{features.source.sourceName()}: {notes.get('TITLE', Path(raster.source()).stem)}"
        return {"OUTPUT": job.write_back("OUTPUT", features, answer, title, style, column, notes)}
