"""What the panel's modes share."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtWidgets import QPushButton, QWidget

from ..dialogs import open_dialog
from ..shared.errors import OpenCityError
from ..translation import tr
from .link import Message
from .runs import Outputs, Run, RunView
from .widgets import box, column, hint, row, text, tool_button, tooltip
from .workspace import OpenCloud, Workspace


class Page(QWidget):
    """A mode of the panel. Only the one that the user sees is active, and has anything on the map."""

    algorithm = ""
    """The page's last button runs this."""
    output: str | None = "OUTPUT"
    """This output of `algorithm` is added to the project."""

    def __init__(self, workspace: Workspace, action: str, tip: str) -> None:
        super().__init__()
        self.workspace = workspace
        self.is_active = False
        self.keep_button = QPushButton(QgsApplication.getThemeIcon("mActionFileSave.svg"), action)
        self.keep_button.setToolTip(tip)
        more = tr("Open the algorithm's dialog with these values, to choose files and further options")
        self.dialog_button = tool_button("processingAlgorithm.svg", more, self._open_dialog)
        self.kept = hint()
        self.kept.hide()
        self.keep_row = box(row(self.keep_button, self.dialog_button))
        self.keeping = RunView(self.keep_row, workspace)
        self.footer = column(self.keeping, self.kept)
        self.dialog: QWidget | None = None
        self.keep_button.clicked.connect(self._keep)
        workspace.cloud_changed.connect(self.refresh)
        workspace.project_changed.connect(self.stop)

    def set_active(self, is_active: bool) -> None:
        if is_active != self.is_active:
            self.is_active = is_active
            self.refresh()

    def refresh(self) -> None:
        """Bring the page and the map in line with the cloud, and with whether the page is active."""
        raise NotImplementedError

    def parameters(self) -> Outputs:
        """Return the parameters of `algorithm`. Examples are written to a file for it."""
        raise NotImplementedError

    def on_kept(self, outputs: Outputs) -> None:
        """Tell what `algorithm` has written."""
        raise NotImplementedError

    def stop(self) -> None:
        """Cancel the page's runs, since their results belong to a project or a panel that is gone."""
        self.keeping.cancel()
        self.kept.hide()

    def tell_kept(self, words: str, path: str) -> None:
        self.kept.setText(f"{words} {tr('Saved as {}').format(Path(path).name)}".strip())
        self.kept.setToolTip(tooltip(path))
        self.kept.show()

    def _keep(self) -> None:
        self.kept.hide()
        if parameters := self._checked_parameters():
            self.keeping.start(Run(self.algorithm, parameters, self.output), self.on_kept)

    def _open_dialog(self) -> None:
        if parameters := self._checked_parameters():
            self.dialog = open_dialog(self.algorithm, parameters)

    def _checked_parameters(self) -> Outputs | None:
        try:
            return self.parameters()
        except OpenCityError as error:
            self.workspace.noted.emit(error.message)
            return None


class MapPage(Page):
    """A mode that shows the backend's map of the view in the live layer."""

    def __init__(self, workspace: Workspace, action: str, tip: str) -> None:
        super().__init__(workspace, action, tip)
        self.answer: Message | None = None
        self.result = text(scale=1.25, bold=True)
        self.scope = hint()
        workspace.view_changed.connect(self.ask)
        workspace.cloud_rebuilt.connect(self.ask)

    @property
    def cloud(self) -> OpenCloud | None:
        """It is None while the page is not active."""
        return self.workspace.cloud if self.is_active else None

    def request(self, cloud: OpenCloud) -> Message | None:
        """Return the operation and its question, or None if there is nothing to ask."""
        raise NotImplementedError

    def show_answer(self, answer: Message) -> None:
        """Show the figures of a map."""
        raise NotImplementedError

    def ask_anew(self) -> None:
        """Ask after the question has changed. A layer that the user has put away then comes back."""
        if self.is_active:
            self.kept.hide()
            self.workspace.noted.emit("")
            self.workspace.live.reveal()
        self.ask()

    def ask(self) -> None:
        workspace = self.workspace
        cloud = self.cloud
        request = cloud and self.request(cloud)
        self.keep_row.setEnabled(bool(request))
        if not self.is_active:
            return
        if cloud is None or not request:
            self._show_nothing("", self.advice() if cloud else "")
        elif view := workspace.view(cloud):
            request |= {"cloud": cloud.path, "view": view, "folder": workspace.map_folder()}
            workspace.client.ask("map", request, self._on_answer, self._on_error)
            if self.answer is None and workspace.client.is_waiting("map"):
                self.result.setText(tr("Looking…"))
        else:
            self._show_nothing(tr("The cloud is out of view"), tr("Zoom to it with the button above."))

    def advice(self) -> str:
        """Return what to do while there is nothing to ask."""
        return ""

    def on_kept(self, outputs: Outputs) -> None:
        self.workspace.live.set_visible(False)  # It would cover what was kept.

    def _on_answer(self, answer: Message) -> None:
        self.answer = answer
        title = tr("{}, draft").format(answer["title"]) if answer["draft"] else answer["title"]
        self.workspace.live.show(answer["raster"], title)
        self.show_answer(answer)
        if answer["exact"]:
            self.scope.setText(tr("In this view"))
        elif answer["event"] == "preview":
            self.scope.setText(tr("In this view, at a first look"))
        else:
            self.scope.setText(tr("In this view, roughly"))
        self.scope.setToolTip(tooltip(answer["summary"]))

    def _on_error(self, problem: str) -> None:
        self._show_nothing("", "")
        self.workspace.noted.emit(problem)

    def _show_nothing(self, result: str, scope: str) -> None:
        self.answer = None
        self.workspace.client.forget("map")
        self.workspace.live.remove()
        self.result.setText(result)
        self.scope.setText(scope)
