"""A few labels to a prediction for every feature."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingException,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsRasterLayer,
)

from ...opencity_plugin.files import defaults
from ...opencity_plugin.styles import Graduated, categories, categories_like
from ...opencity_plugin.translation import tr
from .. import labels
from ..base import Algorithm
from ..job import Job
from ..parameters import add_language, language_options


class Predict(Algorithm):
    step = "analyse"

    def displayName(self) -> str:
        return tr("Predict from a few labels")

    def shortHelpString(self) -> str:
        return tr(
            "Learns a field, such as the year of construction, from the features that have it, and "
            "predicts it for all. Numbers and categories both work. Fifty labels or more, spread over the "
            "city, are best.\n"
            "Each feature gets a 90% interval or a probability, and a flag if it looks unlike all that was "
            "learnt from. Read the report before you use the result: it says what error to expect in new "
            "districts and between labels, and whether the pictures add anything.\n"
            "With no field, the polygons are taken for footprints that were mapped in part of the area, "
            "and the result is a raster of their probability in all of it."
        )

    def initAlgorithm(self, config: Any = None) -> None:
        self.add_cloud()
        hint = tr("Filled for some features and empty for the rest. Leave it out for footprints.")
        labels.add_known(self, tr("Features to predict"), hint)
        labels.add_reading(self)
        self._add_other_labels()
        self._add_model()
        add_language(self)
        self._add_outputs()

    def _add_other_labels(self) -> None:
        any_geometry = [Qgis.ProcessingSourceType.VectorAnyGeometry]
        self.add(
            QgsProcessingParameterFeatureSource(
                "LABELS", tr("Another layer with the labels"), any_geometry, optional=True
            ),
            tr("For example sales at points, to predict a price for each building."),
            advanced=True,
        )
        self.add(
            QgsProcessingParameterField(
                "LABELS_FIELD", tr("That layer's field"), None, "LABELS", optional=True
            ),
            tr("The known values, in place of a field of the features to predict."),
            advanced=True,
        )
        labels.add_area(self, tr("Where all footprints were mapped. Left empty, it is their convex hull."))
        self.add(
            QgsProcessingParameterString("MORE_CLOUDS", tr("Further clouds"), multiLine=True, optional=True),
            tr("The folders of other clouds that the features lie on, one a line."),
            advanced=True,
        )

    def _add_model(self) -> None:
        predict, decimal = defaults("predict"), Qgis.ProcessingNumberParameterType.Double
        models = {key: tr(label) for key, label in predict["models"].items()}
        hint = tr("The default is quick, and is chosen by how it does in held-out districts.")
        self.add_choice("MODEL", tr("Model"), models, predict["model"], hint, advanced=True)
        quantities = {key: tr(label) for key, label in predict["quantities"].items()}
        hint = tr("A district's total is not predicted for buildings or cells, whose sum would be wrong.")
        self.add_choice(
            "QUANTITY", tr("Values by polygon are"), quantities, predict["quantity"], hint, advanced=True
        )
        levels = {level: tr(label) for level, label in enumerate(defaults("score")["level_choices"])}
        hint = tr("Regions suit buildings. Whole views suit the character of a district.")
        self.add_choice("LEVELS", tr("Sizes to learn from"), levels, None, hint, advanced=True, multiple=True)
        for parameter, hint in (
            (
                QgsProcessingParameterFile(
                    "SAVED_MODEL", tr("Or a saved model"), extension="npz", optional=True
                ),
                tr("Applies a model from an earlier run, and learns nothing. Leave the field empty."),
            ),
            (
                QgsProcessingParameterString("PROMPTS", tr("Helpful phrases"), multiLine=True, optional=True),
                tr("With very few labels, phrases such as “old building” may help. One a line."),
            ),
            (
                QgsProcessingParameterNumber(
                    "RADIUS",
                    tr("Radius in metres"),
                    decimal,
                    predict["radius"],
                    minValue=1,
                    maxValue=predict["max_radius"],
                ),
                tr("How far round a point or a line to look."),
            ),
            (
                QgsProcessingParameterNumber(
                    "CELL_SIZE", tr("Cell size in metres"), decimal, optional=True, minValue=1
                ),
                tr(
                    "Of the raster. By default {field:g} for a field, and {footprints:g} for footprints."
                ).format(**predict["cell_sizes"]),
            ),
            (
                QgsProcessingParameterString("PREFIX", tr("Name of the new column"), predict["prefix"]),
                tr("The other new columns start with it. Existing columns are never replaced."),
            ),
        ):
            self.add(parameter, hint, advanced=True)

    def _add_outputs(self) -> None:
        unasked = {"optional": True, "createByDefault": False}
        self.add(
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Predicted layer"), optional=True),
            tr("A copy with the new columns. Footprints give only the raster."),
        )
        self.add(
            QgsProcessingParameterRasterDestination("RASTER", tr("Predicted raster"), **unasked),
            tr("A prediction for every cell of the cloud."),
        )
        labels.add_report(self, "FIGURES")
        self.add(
            QgsProcessingParameterFileDestination(
                "SAVE_MODEL", tr("Saved model"), tr("Models (*.npz)"), **unasked
            ),
            tr("Keeps the model, to apply to another cloud."),
        )

    def execute(self, job: Job) -> dict[str, Any]:
        options = self._options(job)
        if options["field"] or options["saved_model"]:
            result, outputs = self._by_feature(job, options)
        else:
            result, outputs = self._by_cell(job, options)
        files = {name: job.value(name) for name in ("FIGURES", "SAVE_MODEL")}
        return {**outputs, **files, "REPORT": result["html"]}

    def _options(self, job: Job) -> dict[str, Any]:
        other = bool(job.value("LABELS"))
        field = "LABELS_FIELD" if other else "FIELD"
        reading = labels.reading_options(job, field)
        if other and not reading["field"]:
            raise QgsProcessingException(tr("Choose the field of the layer with the labels."))
        return {
            **reading,
            **job.options("MODEL", "LEVELS", "RADIUS", "CELL_SIZE", "PREFIX", "SAVED_MODEL", "SAVE_MODEL"),
            **job.options("QUANTITY"),
            **language_options(job),
            "labels": job.hand_over("LABELS", labels.known_fields(job, field)).path if other else None,
            "area": job.vector_file("AREA"),
            "more_clouds": job.lines("MORE_CLOUDS"),
            "prompts": job.lines("PROMPTS"),
            "report": job.value("FIGURES") or job.scratch("report.json"),
            "html": job.value("REPORT"),
        }

    def _by_feature(self, job: Job, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        # The backend has to see the names that are taken, to number its own past them.
        names, prefix = job.value("INPUT").fields().names(), (options["prefix"] or "").lower()
        fields = [name for name in names if name.lower().startswith(prefix)]
        features = job.hand_over("INPUT", [*fields, *([] if options["labels"] else labels.known_fields(job))])
        answer, raster = job.scratch("predicted.gpkg"), job.value("RASTER")
        result = job.backend(
            "predict", job.value("CLOUD"), features.path, output=answer, raster=raster, **options
        )
        outputs = {"RASTER": raster and job.show(raster, result["title"])}
        if job.parameters.get("OUTPUT"):
            classes = categories_like(QgsRasterLayer(str(raster))) if raster else categories
            style, title = classes if result["categorical"] else Graduated(), result["title"]
            notes = {"TITLE": title, "CAVEAT": result["caveat"] or ""}
            outputs["OUTPUT"] = job.write_back(
                "OUTPUT", features, answer, title, style, result["columns"][0], notes
            )
        return result, outputs

    def _by_cell(self, job: Job, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        asked = job.value("RASTER")
        raster = asked or QgsProcessingUtils.generateTempFilename("predicted.tif", job.context)
        result = job.backend(
            "predict", job.value("CLOUD"), job.hand_over("INPUT").path, output=raster, **options
        )
        title = result["title"]
        return result, {"RASTER": job.show(raster, title) if asked else job.load("RASTER", raster, title)}
