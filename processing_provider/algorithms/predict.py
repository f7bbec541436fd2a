"""A few labels to a prediction for every feature."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingException,
    QgsProcessingUtils,
    QgsRasterLayer,
)

from ...opencity_plugin.styles import Graduated, categories, categories_like
from ...opencity_plugin.translation import tr
from ..arguments import known_fields, label_arguments, taken_names
from ..base import Algorithm
from ..job import Job


class Predict(Algorithm):
    step = "learn"
    command = "predict"

    def displayName(self) -> str:
        return tr("Predict from a few labels")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to fill in a field, such as the year of construction, that only some features have. "
            "Next, read the report: it says what error to expect in new districts and between labels, and "
            "whether the images add anything.\n"
            "Numbers and categories both work. Fifty labels or more, spread over the city, are best. Each "
            "feature gets a 90% interval or a probability, and a flag if it looks unlike all that was "
            "learnt from.\n"
            "Besides each feature's own image, it tries its surroundings, its shares of land cover, its "
            "height and its size, and keeps those that help in held-out districts. With few labels, give "
            "helpful phrases to start from.\n"
            "With no field, the polygons are taken for footprints that were mapped in part of the area, "
            "and the result is a raster of their probability in all of it."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        options = self._options(job)
        if options["field"] or job.value("SAVED_MODEL"):
            result, outputs = self._by_feature(job, options)
        else:
            result, outputs = self._by_cell(job, options)
        files = {name: job.value(name) for name in ("FIGURES", "SAVE_MODEL")}
        return {**outputs, **files, "REPORT": result["html"]}

    def _by_feature(self, job: Job, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        fields = [] if options["labels"] else known_fields(job)
        features = job.hand_over("INPUT", [*taken_names(job), *fields])
        answer = job.scratch("predicted.gpkg")
        raster = job.value("RASTER")
        result = job.run(vector=features.path, output=answer, **options)
        outputs = {"RASTER": raster and job.show(raster, result["title"])}
        if job.parameters.get("OUTPUT"):
            classes = categories_like(QgsRasterLayer(str(raster))) if raster else categories
            style = classes if result["categorical"] else Graduated()
            title = result["title"]
            notes = {"TITLE": title, "CAVEAT": result["caveat"] or ""}
            outputs["OUTPUT"] = job.write_back(
                "OUTPUT", features, answer, title, style, result["columns"][0], notes
            )
        return result, outputs

    def _by_cell(self, job: Job, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        asked = job.value("RASTER")
        raster = asked or QgsProcessingUtils.generateTempFilename("predicted.tif", job.context)
        result = job.run(output=raster, raster=None, **options)
        title = result["title"]
        return result, {"RASTER": job.show(raster, title) if asked else job.load("RASTER", raster, title)}

    def _options(self, job: Job) -> dict[str, Any]:
        other = bool(job.value("LABELS"))
        field = "LABELS_FIELD" if other else "FIELD"
        labels = label_arguments(job, field)
        if other and not labels["field"]:
            raise QgsProcessingException(tr("Choose the field of the layer with the labels."))
        return {
            **labels,
            "labels": job.hand_over("LABELS", known_fields(job, field)).path if other else None,
            "report": job.value("FIGURES") or job.scratch("report.json"),
        }
