"""The offer to build a cloud from the active raster layer and the map's extent."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from contextlib import suppress

from qgis.core import QgsCsException, QgsMapLayer, QgsRasterLayer, QgsReferencedRectangle, QgsTiledSceneLayer
from qgis.PyQt.QtCore import QEvent, pyqtSignal
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QCheckBox, QFrame, QPushButton

from ..files import ICON
from ..shared.options.table import COMMANDS
from ..translation import tr
from .clouds import SUFFIX
from .manifest_watch import ManifestWatch, is_draft
from .runs import Outputs, Run, RunView
from .widgets import area_text, box, column, delayed, hint, number_text, text, tooltip
from .workspace import Workspace, file_stem

_RESTING_MILLISECONDS = 500
_MINUTES_IN_HOURS = 90
"""A longer time is given in hours."""


class BuildOffer(QFrame):
    """Its button works only once “Inspect a source” has told the time."""

    run_changed = pyqtSignal()
    """A build has begun or ended."""

    def __init__(self, workspace: Workspace, on_built: Callable[[str], object]) -> None:
        super().__init__()
        self.workspace = workspace
        self._on_built = on_built
        self._source: Outputs | None = None
        self._inspection: Run | None = None
        self._last: Outputs = {}
        self._watch = ManifestWatch(self)
        self.title = text(bold=True)
        self.details = hint()
        self.button = QPushButton(QIcon(str(ICON)), tr("Build the cloud"))
        self.only_draft = QCheckBox(tr("Only a draft"))
        self.only_draft.setToolTip(tooltip(tr(COMMANDS["build"].options["draft"].help)))
        self.progress = RunView(box(column(self.details, self.only_draft, self.button)), workspace)
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setLayout(column(self.title, self.progress))
        self._rested = delayed(self, _RESTING_MILLISECONDS, self._inspect)
        self.button.clicked.connect(self._build)
        self._watch.changed.connect(self._try_draft)
        workspace.view_changed.connect(self._update)
        workspace.iface.currentLayerChanged.connect(self._update)
        workspace.project.layersWillBeRemoved.connect(self._on_removal)
        workspace.project.layersRemoved.connect(self._update)
        workspace.project_changed.connect(self.stop)

    @property
    def last_cloud(self) -> str | None:
        """Return the cloud of the last build from here, which `finish` would go on with."""
        return self._last.get("OUTPUT")

    def finish(self) -> None:
        """Run the last build again, in full."""
        self._start({**self._last, "DRAFT": False})

    def stop(self) -> None:
        self._last = {}
        self._watch.follow(None)
        self._stop_inspecting()
        self.progress.cancel()

    def showEvent(self, event: QEvent) -> None:
        self._update()

    def hideEvent(self, event: QEvent) -> None:
        self._stop_inspecting()

    def _layer(self) -> QgsMapLayer | None:
        """Return the active layer if it is a raster or a scene, and else the topmost such on the map."""
        layers = [self.workspace.iface.activeLayer(), *self.workspace.canvas.layers()]
        sources = (
            it for it in layers if isinstance(it, (QgsRasterLayer, QgsTiledSceneLayer)) and it.isValid()
        )
        return next((it for it in sources if it is not self.workspace.live.layer), None)

    def _in_view(self, layer: QgsMapLayer) -> Outputs | None:
        """Return the parameters for what the map shows of `layer`, or None if that is nothing."""
        canvas = self.workspace.canvas
        source = {"ORTHOPHOTO" if isinstance(layer, QgsRasterLayer) else "SCENE": layer.id()}
        with suppress(QgsCsException):
            whole = self.workspace.to_map(layer.crs()).transformBoundingBox(layer.extent())
            if canvas.extent().contains(whole):
                return source
            if not canvas.extent().intersects(whole):
                return None
        crs = canvas.mapSettings().destinationCrs()
        return {**source, "EXTENT": QgsReferencedRectangle(canvas.extent(), crs)}

    def _update(self) -> None:
        if self.progress.run or not self.isVisible():
            return
        layer = self._layer()
        source = self._in_view(layer) if layer is not None else None
        if source and source == self._source:
            return
        self._stop_inspecting()
        self._source = source
        self.button.setEnabled(False)
        if layer is None:
            self.title.setText(tr("Start with an orthophoto"))
            self.details.setText(tr("Add one to the map. For a 3D mesh, run “Build a cloud” in the toolbox."))
            return
        self.title.setText(tr("Prepare “{}” for searching").format(layer.name()))
        if source:
            self.details.setText(tr("Estimating the time…"))
            self._rested.start()
        else:
            self.details.setText(tr("Move the map to the part that you want to search."))

    def _inspect(self) -> None:
        self._inspection = Run("inspect", {**(self._source or {}), "OUTPUT": None}, quiet=True)
        self._inspection.succeeded.connect(self._show_time)
        self._inspection.failed.connect(self._show_problem)
        self._inspection.start()

    def _stop_inspecting(self) -> None:
        self._rested.stop()
        self._source = None
        if self._inspection:
            self._inspection.cancel()
            self._inspection = None

    def _show_time(self, found: Outputs) -> None:
        sentences = [
            tr("A cloud of the {area} in view takes {time} to build, and {size} MB.").format(
                area=area_text(found["SQUARE_KM"] * 1e6),
                time=_time_text(found["MINUTES"]),
                size=number_text(found["MEGABYTES"]),
            )
        ]
        if found["MINUTES"] >= 1:
            sentences.append(tr("Its draft takes {}.").format(_time_text(found["DRAFT_MINUTES"])))
        if requests := found.get("REQUESTS"):
            terms = tr("That is {} requests to the provider, whose terms must allow analysis.")
            sentences.append(terms.format(number_text(requests)))
        sentences += self._inspection.feedback.warnings if self._inspection else []
        self.details.setText(" ".join(sentences))
        self.button.setToolTip(tooltip(tr("It goes into {}").format(self.workspace.home())))
        self.button.setEnabled(True)

    def _show_problem(self, problem: str) -> None:
        if problem:
            self.details.setText(problem)

    def _build(self) -> None:
        """A layer always gets the same folder, so that a second build goes on from the first."""
        layer = self.workspace.project.mapLayer(self._layer_id())
        mark = hashlib.sha256(layer.source().encode(errors="replace")).hexdigest()[:4]
        cloud = self.workspace.home() / f"{file_stem(layer.name())}-{mark}{SUFFIX}"
        self._start({**(self._source or {}), "DRAFT": self.only_draft.isChecked(), "OUTPUT": str(cloud)})

    def _start(self, parameters: Outputs) -> None:
        self._last = parameters
        self._watch.follow(parameters["OUTPUT"])
        run = Run("build", parameters)
        self.progress.start(run, self._on_success)
        run.failed.connect(self._on_end)
        self.run_changed.emit()
        self._try_draft(parameters["OUTPUT"])

    def _try_draft(self, path: str) -> None:
        """Search the cloud as soon as it has a draft, unless the user has chosen another."""
        if not (self.workspace.cloud or self.workspace.client.is_waiting("open")) and is_draft(path):
            self._on_built(path)

    def _on_success(self, outputs: Outputs) -> None:
        self._on_built(outputs["OUTPUT"])
        self._on_end()

    def _on_end(self) -> None:
        self._watch.follow(None)
        self.run_changed.emit()
        self._update()

    def _on_removal(self, layer_ids: list[str]) -> None:
        if self._layer_id() in layer_ids:
            self._stop_inspecting()

    def _layer_id(self) -> str:
        source = self._source or {}
        return source.get("ORTHOPHOTO") or source.get("SCENE", "")


def _time_text(minutes: float) -> str:
    if minutes < 1:
        return tr("under a minute")
    if minutes < _MINUTES_IN_HOURS:
        return tr("about {} min").format(number_text(minutes))
    return tr("about {} h").format(number_text(minutes / 60, 1))
