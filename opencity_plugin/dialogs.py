"""An algorithm's dialog, and the loading of its results. Both differ between releases of QGIS."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication, QgsProcessingAlgorithm, QgsProcessingContext, QgsProcessingFeedback
from qgis.PyQt.QtWidgets import QWidget


def open_dialog(name: str, parameters: dict[str, Any] | None = None) -> QWidget:
    """Show an algorithm's dialog with these values. The caller keeps it alive.

    From QGIS 4.2 on it is a widget inside a window or a dock, which `show` would not bring up.
    """
    from processing import createAlgorithmDialog

    dialog = createAlgorithmDialog(f"opencity:{name}", parameters or {})
    getattr(dialog, "showWidget", dialog.show)()
    return dialog


def load_results(
    algorithm: QgsProcessingAlgorithm,
    context: QgsProcessingContext,
    feedback: QgsProcessingFeedback,
    parameters: dict[str, Any],
) -> None:
    """Add a run's layers to the project, as its dialog would. After QGIS 4.2 the registry does it."""
    registry = QgsApplication.processingRegistry()
    if hasattr(registry, "handleAlgorithmResults"):
        registry.handleAlgorithmResults(algorithm, context, parameters, feedback)
    else:
        from processing.gui.Postprocessing import handleAlgorithmResults

        handleAlgorithmResults(algorithm, context, feedback, parameters)
