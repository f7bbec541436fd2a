"""Running one of the toolbox's algorithms in the background, as its dialog would."""

from __future__ import annotations

from collections.abc import Callable
from html import escape
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsTask,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QProgressBar, QWidget

from ..dialogs import load_results
from ..translation import tr
from .widgets import box, column, hint, row, tool_button
from .workspace import Workspace

Outputs = dict[str, Any]
_running: set[Run] = set()
"""A task does not own its context and its feedback, and may outlive the panel."""


class _Feedback(QgsProcessingFeedback):
    status_changed = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self.errors.append(error)
        super().reportError(error, fatalError)

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)
        super().pushWarning(warning)

    def setProgressText(self, text: str) -> None:
        self.status_changed.emit(text)


class Run(QObject):
    """One run. Its output `load` is added to the project. A `quiet` one leaves no trace in QGIS."""

    succeeded = pyqtSignal(object)
    failed = pyqtSignal(str)

    def __init__(self, name: str, parameters: Outputs, load: str | None = None, quiet: bool = False) -> None:
        super().__init__()
        self.algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"opencity:{name}")
        self.parameters = dict(parameters)
        self.feedback = _Feedback()
        self.context = QgsProcessingContext()
        self.context.setProject(QgsProject.instance())
        self._load = load
        self._is_quiet = quiet
        self._entry: tuple[int, Outputs] | None = None
        if load:
            self.parameters[load] = QgsProcessingOutputLayerDefinition(
                parameters[load], QgsProject.instance()
            )

    def start(self) -> None:
        is_valid, problem = self.algorithm.checkParameterValues(self.parameters, self.context)
        if not is_valid:
            self.failed.emit(problem)
            return
        flags = QgsTask.Flags(QgsTask.Flag.CanCancel)
        if self._is_quiet:
            flags |= QgsTask.Flag.Hidden | QgsTask.Flag.Silent | QgsTask.Flag.CancelWithoutPrompt
        else:
            self._enter_in_history()
        task = QgsProcessingAlgRunnerTask(self.algorithm, self.parameters, self.context, self.feedback, flags)
        task.executed.connect(self._finish)
        _running.add(self)
        QgsApplication.taskManager().addTask(task)

    def cancel(self) -> None:
        """Stop the run. It then sends no signal but `failed` with no text, and loads nothing."""
        self.feedback.cancel()

    def _enter_in_history(self) -> None:
        given = self.parameters, self.context
        details = {
            "algorithm_id": self.algorithm.id(),
            "parameters": self.algorithm.asMap(*given),
            "python_command": self.algorithm.asPythonCommand(*given),
        }
        command, has_command = self.algorithm.asQgisProcessCommand(*given)
        if has_command:
            details["process_command"] = command
        self._entry = QgsGui.historyProviderRegistry().addEntry("processing", details)[0], details
        QgsGui.processingRecentAlgorithmLog().push(self.algorithm.id())

    def _finish(self, is_done: bool, outputs: Outputs) -> None:
        _running.discard(self)
        if self._entry:
            number, details = self._entry
            ending = {"results": outputs, "log": self.feedback.htmlLog()}
            QgsGui.historyProviderRegistry().updateEntry(number, details | ending)
        if self.feedback.isCanceled():
            self.failed.emit("")
        elif not is_done:
            self.failed.emit("\n".join(self.feedback.errors))
        else:
            if self._load:
                load_results(self.algorithm, self.context, self.feedback, self.parameters)
            self.succeeded.emit(outputs)


class RunView(QWidget):
    """It stands in the place of `idle` during a run, with its progress and a button that cancels it."""

    def __init__(self, idle: QWidget, workspace: Workspace) -> None:
        super().__init__()
        self.run: Run | None = None
        self._idle = idle
        self._workspace = workspace
        self._on_success: Callable[[Outputs], object] = len
        self._bar = QProgressBar()
        self._status = hint()
        self.cancel_button = tool_button("mTaskCancel.svg", tr("Cancel"), self.cancel)
        self._busy = box(column(self._status, row(self._bar, self.cancel_button)))
        self._busy.hide()
        self.setLayout(column(idle, self._busy))
        self.layout().setContentsMargins(0, 0, 0, 0)

    def start(self, run: Run, on_success: Callable[[Outputs], object]) -> None:
        self.run = run
        self._on_success = on_success
        self._workspace.noted.emit("")
        self._bar.setValue(0)
        self._status.setText(run.algorithm.displayName())
        self._idle.hide()
        self._busy.show()
        run.feedback.progressChanged.connect(self._show_progress)
        run.feedback.status_changed.connect(self._status.setText)
        run.failed.connect(self._end)
        run.succeeded.connect(self._succeed)
        run.start()

    def cancel(self) -> None:
        if self.run:
            self.run.cancel()

    def _show_progress(self, percent: float) -> None:
        self._bar.setValue(round(percent))

    def _succeed(self, outputs: Outputs) -> None:
        for warning in self.run.feedback.warnings if self.run else ():
            self._workspace.iface.messageBar().pushWarning("OpenCity", escape(warning))
        self._end("")
        self._on_success(outputs)

    def _end(self, note: str) -> None:
        self.run = None
        self._busy.hide()
        self._idle.show()
        self._workspace.noted.emit(note)
