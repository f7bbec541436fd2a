"""A sheet of the views behind a score."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    Qgis,
    QgsFeatureRenderer,
    QgsPalLayerSettings,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)

from ...opencity_plugin.shared.options.palettes import HIGHLIGHT
from ...opencity_plugin.styles import outline
from ...opencity_plugin.translation import tr
from ..base import Algorithm
from ..job import Job


class Explain(Algorithm):
    step = "check"
    command = "explain"

    def displayName(self) -> str:
        return tr("Show the views behind a score")

    def shortHelpString(self) -> str:
        return tr(
            "Use it to see what the model took your phrase for, before you trust a map. Next, reword the "
            "phrase, or give the mistakes as counter-examples.\n"
            "It makes a page of the images that a score rests on, with each place outlined, the best and "
            "the worst first. Choose features or click a place to see those. With neither, the best and "
            "the worst places of the whole cloud are shown.\n"
            "The images are rendered again, so the mesh or orthophoto must still be there."
        )

    def execute(self, job: Job) -> dict[str, Any]:
        label = job.value("LABEL") if job.value("FEATURES") else None
        features = job.hand_over("FEATURES", [label]).path if job.value("FEATURES") else None
        result = job.run(features=features, label=label)
        if places := job.value("PLACES"):
            job.show(places, tr("{}: places shown").format(result["title"]), _ranked_outlines)
        return {"OUTPUT": result["html"], "PLACES": places}


def _ranked_outlines(layer: QgsVectorLayer, column: str) -> QgsFeatureRenderer:
    """Each is labelled as on the page, with a halo to stand out from any raster."""
    labels = QgsPalLayerSettings()
    labels.fieldName = "rank"
    text = labels.format()
    text.buffer().setEnabled(True)
    labels.setFormat(text)
    labels.placement = Qgis.LabelPlacement.OutsidePolygons
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
    return outline(HIGHLIGHT, 0.6)(layer, column)
