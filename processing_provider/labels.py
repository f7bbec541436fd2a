"""The parameters that say what is known: shared by evaluate, calibrate and predict."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingException,
    QgsProcessingParameterBand,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
)

from ..opencity_plugin.files import defaults
from ..opencity_plugin.translation import tr
from .base import Algorithm
from .job import Job
from .values import RasterParameter


def add_known(algorithm: Algorithm, label: str, field_hint: str) -> None:
    """The layer INPUT, and its FIELD."""
    algorithm.add(
        QgsProcessingParameterFeatureSource("INPUT", label, [Qgis.ProcessingSourceType.VectorAnyGeometry]),
        tr("Polygons, lines or points, in any CRS."),
    )
    algorithm.add(_field("FIELD", tr("Field with the known values")), field_hint)


def add_reading(algorithm: Algorithm) -> None:
    """How the known values are read."""
    choices = defaults("labels")
    algorithm.add(
        _text("UNKNOWN", tr("Codes for unknown")),
        tr("Values that mean no value, with semicolons between them, such as 9999; 0; unsure."),
    )
    algorithm.add(
        QgsProcessingParameterBoolean("PER_KM2", tr("Divide counts by each polygon's area"), False),
        tr("Turns a population into people per km². A picture shows density, not a district's size."),
    )
    algorithm.add(
        QgsProcessingParameterFile(
            "TABLE",
            tr("Table with the known values"),
            optional=True,
            fileFilter=tr("Tables (*.csv *.xlsx *.txt *.tsv);;All files (*)"),
        ),
        tr("A CSV or XLSX file, in place of a field. It is joined by a key, which keeps its leading zeros."),
        advanced=True,
    )
    for parameter, hint in (
        (
            QgsProcessingParameterFeatureSource(
                "TABLE_LAYER",
                tr("Or a table of the project"),
                [Qgis.ProcessingSourceType.Vector],
                optional=True,
            ),
            tr("It is read as QGIS shows it, with its sheet, filter and encoding."),
        ),
        (_text("TABLE_FIELD", tr("Table: column with the values")), tr("As the table's header spells it.")),
        (_field("KEY", tr("Table: the layer's key")), tr("The field whose codes the table has too.")),
        (
            _text("TABLE_KEY", tr("Table: its key column")),
            tr("Only if its name differs from the layer's key."),
        ),
        (_text("ENCODING", tr("Table: encoding")), tr("Only if a CSV file is not UTF-8, such as cp1252.")),
        (
            _text("GENUINE", tr("Genuine values")),
            tr("Values, such as 0, that look like codes for unknown but are true."),
        ),
    ):
        algorithm.add(parameter, hint, advanced=True)
    algorithm.add_choice(
        "KIND",
        tr("The values are"),
        {key: tr(label) for key, label in choices["kinds"].items()},
        choices["kind"],
        tr("Choose categories where numbers are only codes, such as 1 for housing and 2 for trade."),
        advanced=True,
    )
    algorithm.add_choice(
        "DECIMAL",
        tr("Decimal mark"),
        {key: f"1{mark}5" for key, mark in choices["decimal_marks"].items()},
        None,
        tr("Needed only where numbers are stored as text and could be read either way, such as 1.234."),
        advanced=True,
    )


def add_area(algorithm: Algorithm, hint: str) -> None:
    polygons = [Qgis.ProcessingSourceType.VectorPolygon]
    area = QgsProcessingParameterFeatureSource("AREA", tr("Area"), polygons, optional=True)
    algorithm.add(area, hint, advanced=True)


def add_raster(algorithm: Algorithm) -> None:
    algorithm.add(
        RasterParameter("RASTER", tr("Score raster")),
        tr("The result of “Score a phrase”, or any other raster file."),
    )


def add_comparison(algorithm: Algorithm) -> None:
    """How RASTER meets the known values."""
    choices = defaults("evaluate")
    algorithm.add_choice(
        "BY",
        tr("Compare"),
        {key: tr(label) for key, label in choices["by_choices"].items()},
        None,
        tr("By feature each counts once, with its mean score. By cell, large features count for more."),
        advanced=True,
    )
    add_area(algorithm, tr("Polygons that limit the comparison, such as the part that was surveyed."))
    algorithm.add(
        QgsProcessingParameterNumber(
            "BINS", tr("Quantiles"), defaultValue=choices["bins"], minValue=2, maxValue=choices["max_bins"]
        ),
        tr("Into how many equally filled classes scores and values are split."),
        advanced=True,
    )
    algorithm.add(
        QgsProcessingParameterBand("BAND", tr("Band"), choices["band"], "RASTER"),
        tr("In a score raster, 1 is the score."),
        advanced=True,
    )


def add_report(algorithm: Algorithm, data: str) -> None:
    """The page REPORT, and the same figures as JSON under the name `data`."""
    algorithm.add(
        QgsProcessingParameterFileDestination("REPORT", tr("Report"), tr("HTML files (*.html)")),
        tr("A page with the figures and plots. It is listed in the results viewer."),
    )
    algorithm.add(
        QgsProcessingParameterFileDestination(
            data, tr("Figures as JSON"), tr("JSON files (*.json)"), optional=True, createByDefault=False
        ),
        tr("The report's figures, for other programs."),
    )


def known_fields(job: Job, field: str = "FIELD") -> list[str | None]:
    """The layer's fields that the backend needs."""
    return [job.value("KEY") if _table_parameter(job) else job.value(field)]


def reading_options(job: Job, field: str = "FIELD") -> dict[str, Any]:
    options = job.options("PER_KM2", "KIND", "DECIMAL")
    for name in ("UNKNOWN", "GENUINE"):
        options[name.lower()] = [code.strip() for code in (job.value(name) or "").split(";") if code.strip()]
    if not _table_parameter(job):
        return {**options, "field": job.value(field)}
    if not (job.value("TABLE_FIELD") and job.value("KEY")):
        raise QgsProcessingException(
            tr("A table needs the name of its column with the values, and the layer's key.")
        )
    return {
        **options,
        **job.options("KEY", "TABLE_KEY", "ENCODING"),
        "table": _table_file(job),
        "field": job.value("TABLE_FIELD"),
    }


def comparison_options(job: Job) -> dict[str, Any]:
    return {**reading_options(job), **job.options("BY", "BINS", "BAND"), "area": job.vector_file("AREA")}


def _table_parameter(job: Job) -> str | None:
    """Return the name of the parameter that holds the table, if one does."""
    given = [name for name in ("TABLE", "TABLE_LAYER") if job.value(name) is not None]
    if len(given) > 1:
        raise QgsProcessingException(tr("Choose the table either as a file or from the project, not both."))
    return next(iter(given), None)


def _table_file(job: Job) -> Path | str:
    """The backend reads a file itself, and so copes with title rows. A script may give TABLE a layer's id."""
    name = _table_parameter(job) or "TABLE"
    if name == "TABLE" and job.context.getMapLayer(job.value(name)) is None:
        return job.value(name)
    return job.hand_over(name, [job.value("TABLE_KEY") or job.value("KEY"), job.value("TABLE_FIELD")]).path


def _text(name: str, label: str) -> QgsProcessingParameterString:
    return QgsProcessingParameterString(name, label, optional=True)


def _field(name: str, label: str) -> QgsProcessingParameterField:
    return QgsProcessingParameterField(name, label, parentLayerParameterName="INPUT", optional=True)
