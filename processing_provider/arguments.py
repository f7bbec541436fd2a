"""From a dialog's values to the arguments of the backend's command."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingException

from ..opencity_plugin.shared.options import Option
from ..opencity_plugin.translation import phrase_language, tr
from .run_files import read_manifest
from .values import chosen_bands, crs_text, raster_layer

if TYPE_CHECKING:
    from .job import Job

NOT_IN_NAMES = r"[^\w-]+"
_PHOTOS = ("ORTHOPHOTO", "GROUND")


def read_option(job: Job, option: Option) -> dict[str, Any]:
    """Return the option's value under its name, with the CRS that QGIS knows for an extent or a position."""
    name = option.dialog_name
    if name is None:
        return {}
    algorithm = job.algorithm
    where = job.parameters, name, job.context
    if option.kind == "extent" and job.parameters.get(name):
        box = algorithm.parameterAsExtent(*where)
        corners = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
        return {option.name: corners, "extent_crs": crs_text(algorithm.parameterAsExtentCrs(*where))}
    if option.kind == "position" and job.value(name):
        first = "AT" if job.value("AT") else name
        crs = algorithm.parameterAsPointCrs(job.parameters, first, job.context)
        point = algorithm.parameterAsPoint(*where, crs)
        return {option.name: (point.x(), point.y()), "at_crs": crs_text(crs)}
    value = job.value(name)
    if option.kind in ("layer", "polygons") and value:
        value = job.hand_over(name).path
    elif option.kind == "code":
        value = [code.strip() for code in (value or "").split(";") if code.strip()]
    elif option.many and option.kind in ("text", "cloud"):
        value = job.lines(name)
    elif option.kind == "bands" and not value and (photo := next(filter(job.parameters.get, _PHOTOS), None)):
        value = chosen_bands(raster_layer(algorithm, job.parameters, photo, job.context))
    elif option.name == "language" and not value:
        value = phrase_language()
    return {option.name: value}


def label_arguments(job: Job, field: str = "FIELD") -> dict[str, Any]:
    """Return the arguments that name the known values, which are in `field` or in a table."""
    if not _table_parameter(job):
        return {"field": job.value(field), "table": None, "key": None, "table_key": None, "encoding": None}
    if not (job.value("TABLE_FIELD") and job.value("KEY")):
        raise QgsProcessingException(
            tr("A table needs the name of its column with the values, and the layer's key.")
        )
    return {"field": job.value("TABLE_FIELD"), "table": _table_file(job)}


def known_fields(job: Job, field: str = "FIELD") -> list[str | None]:
    """Return the layer's fields that the backend needs."""
    return [job.value("KEY") if _table_parameter(job) else job.value(field)]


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


def question_notes(job: Job, title: str, options: Sequence[str] = (), cloud: str = "CLOUD") -> dict[str, str]:
    """Return what a sheet says about finds or answers. A saved question is known only by its `title`."""
    listed = {
        "POSITIVE": [] if options else job.lines("POSITIVE") or [title],
        "NEGATIVE": job.lines("NEGATIVE"),
        "CLASSES": list(options),
    }
    notes = {name: json.dumps(texts, ensure_ascii=False) for name, texts in listed.items() if texts}
    model = read_manifest(job.value(cloud))["model"]
    name = model["name"] if model.get("revision") else Path(model["name"]).name
    return {**notes, "MODEL": name, "DECIDED": "yes"}


def taken_names(job: Job) -> list[str]:
    """Return the fields of INPUT that the backend has to see, to number its new columns past them."""
    prefix = (job.value("PREFIX") or "").lower()
    return [name for name in job.value("INPUT").fields().names() if name.lower().startswith(prefix)]
