"""Random points to label, with their drop-down."""

from __future__ import annotations

from functools import partial
from typing import Any

from qgis.core import QgsFeatureRenderer, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtXml import QDomDocument

from ...opencity_plugin.shared.io.label_form import label_form, labels_would_be_lost
from ...opencity_plugin.shared.options.table.measuring import LABEL_FIELD
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job
from ..run_files import destination


class DrawSample(Algorithm):
    step = "check"
    command = "draw_sample"

    def displayName(self) -> str:
        return tr("Draw points to check")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to get random points with which a map of classes or of finds can be checked. Next, label "
            "them, and run “Estimate areas from checked points”.\n"
            "Save the points to a file. Hide the map, so that it does not sway you, and show the imagery. "
            "Open the points' attribute table, start editing, and choose for each point the label of what "
            "lies at the centre of its ring. Go in the order of the ids: wherever you stop, the sample is "
            "sound.\n"
            "To narrow the intervals later, give the labelled points as the sample to extend. Never use them "
            "as examples: points that taught a map cannot also check it."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        _check_no_labels(job)
        earlier = job.value("EXTEND")
        drawn = job.scratch("points.gpkg")
        extend = job.hand_over("EXTEND", _own_fields(earlier.fields().names())).path if earlier else None
        result = job.run(output=drawn, extend=extend)
        title = tr("{}: points to check").format(result["title"])
        style = partial(labelling_style, label_form(result["labels"]))
        return {"OUTPUT": job.copy_back("OUTPUT", drawn, title, style, {})}


def labelling_style(form: str, layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
    """Give the layer the drop-down of `form`, which is QML, and return its marks."""
    document = QDomDocument()
    document.setContent(form)
    layer.importNamedStyle(document)
    return layer.renderer().clone()


def _own_fields(names: list[str]) -> list[str]:
    """A GeoPackage's key would be empty for the new points."""
    return [name for name in names if name.lower() != "fid"]


def _check_no_labels(job: Job) -> None:
    output = destination(job, "OUTPUT")
    if output is None or output.appends or not output.path.is_file():
        return
    source = f"{output.path}|layername={output.table}" if output.table else str(output.path)
    layer = QgsVectorLayer(source, "", "ogr", QgsVectorLayer.LayerOptions(loadDefaultStyle=False))
    index = layer.fields().lookupField(LABEL_FIELD.default)
    has_labels = index >= 0 and any(layer.uniqueValues(index))
    sip.delete(layer)
    if has_labels:
        raise labels_would_be_lost(output.path)
