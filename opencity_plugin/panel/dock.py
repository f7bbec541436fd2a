"""The docked panel, which puts the parts together."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication, QgsProcessingException
from qgis.gui import QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtWidgets import QFrame, QLabel, QProgressBar, QPushButton, QTabWidget, QWidget

from ..dialogs import open_dialog
from ..install.folder import NeedsSetUp, find_backend
from ..translation import tr
from .build_offer import BuildOffer
from .clouds import CloudChooser
from .cover_page import CoverPage
from .draft_note import DraftNote
from .find_page import FindPage
from .sample_page import SamplePage
from .widgets import box, column, delayed, row, text
from .workspace import Workspace

_SLOW_MILLISECONDS = 400
"""Work that is done sooner shows no sign of waiting."""
_SET_UP_MILLISECONDS = 1000
_WIDTH_IN_LETTERS = 50


class Panel(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__("OpenCity")
        self.setObjectName("OpenCityPanel")
        self.workspace = workspace = Workspace(self, iface)
        self.chooser = CloudChooser(workspace)
        self.offer = BuildOffer(workspace, self.chooser.take_built)
        self.draft = DraftNote(self.offer)
        self.find = FindPage(workspace)
        self.cover = CoverPage(workspace)
        self.sample = SamplePage(workspace)
        self.pages = self.find, self.cover, self.sample
        self.tabs = QTabWidget()
        for page, title in zip(self.pages, (tr("Find"), tr("Land cover"), tr("Check"))):
            self.tabs.addTab(page, title)
        self.note = text()
        self.note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._note_row = box(row(_warning_sign(), self.note))
        self._note_row.layout().setStretch(1, 1)
        self._waiting = _waiting_bar()
        self.problem = text()
        self.set_up_button = QPushButton(tr("Set up OpenCity…"))
        self.set_up = box(column(self.problem, self.set_up_button, None))
        self.body = box(column(self.chooser, self._waiting, self.offer, self.draft, self.tabs))
        self.setWidget(_scrolling(self.set_up, self.body, self._note_row))
        self._slow = delayed(self, _SLOW_MILLISECONDS, self._waiting.show)
        self._recheck = delayed(self, _SET_UP_MILLISECONDS, self._update)
        self._is_open = False
        self.set_up_button.clicked.connect(self._open_set_up)
        self.tabs.currentChanged.connect(self._on_mode)
        self.visibilityChanged.connect(self._on_visibility)
        workspace.noted.connect(self._show_note)
        workspace.client.working.connect(self._show_work)
        workspace.cloud_changed.connect(self._show_offer)
        self.offer.run_changed.connect(self._show_offer)
        workspace.project_changed.connect(self._restore_mode)
        workspace.read_project()

    def search_for(self, phrase: str) -> None:
        """Open the panel, and ask."""
        self.setUserVisible(True)
        self.tabs.setCurrentWidget(self.find)
        self.find.search_for(phrase)

    def history(self) -> list[str]:
        return [search.phrase for search in self.workspace.memory.history]

    def shut_down(self) -> None:
        """Take everything off the map, and end the runs and the backend."""
        self.hide()
        self._on_visibility(False)
        for part in (self.offer, *self.pages):
            part.stop()
        self.workspace.close()

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().averageCharWidth() * _WIDTH_IN_LETTERS, super().sizeHint().height())

    def _on_visibility(self, is_visible: bool) -> None:
        """A panel behind another's tab, or in a minimized window, is still open."""
        was_open = self._is_open
        self._is_open = not self.isHidden()
        self._update()
        if is_visible and not was_open:
            self.find.field.setFocus()

    def _update(self) -> None:
        is_ready = self._is_open and self._has_backend()
        self._activate(self.tabs.currentWidget() if is_ready else None)
        if is_ready:
            self.chooser.resume()

    def _has_backend(self) -> bool:
        """Show the way to Set up in place of the panel, and look again until that has run."""
        problem = ""
        try:
            find_backend()
        except QgsProcessingException as error:
            problem = error.problem if isinstance(error, NeedsSetUp) else str(error)
            self._recheck.start()
        self.problem.setText(problem)
        self.set_up.setVisible(bool(problem))
        self.body.setVisible(not problem)
        return not problem

    def _activate(self, chosen: QWidget | None) -> None:
        if any(page.is_active for page in self.pages if page is not chosen):
            self.workspace.client.forget("map", "review", "estimate")
            self.workspace.live.remove()
        for page in sorted(self.pages, key=lambda page: page is chosen):
            page.set_active(page is chosen)

    def _on_mode(self, index: int) -> None:
        self.workspace.memory.mode = index
        self._show_note("")
        self._show_offer()
        self._update()

    def _restore_mode(self) -> None:
        self.tabs.setCurrentIndex(self.workspace.memory.mode % len(self.pages))

    def _show_offer(self) -> None:
        needs_cloud = not (self.workspace.cloud or self.chooser.opening)
        is_relevant = needs_cloud and self.tabs.currentWidget() is not self.sample
        self.offer.setVisible(is_relevant or self.offer.progress.run is not None)

    def _show_note(self, words: str) -> None:
        self.note.setText(words)
        self._note_row.setVisible(bool(words))

    def _show_work(self, is_working: bool) -> None:
        if not is_working:
            self._slow.stop()
            self._waiting.hide()
        elif not self._slow.isActive():
            self._slow.start()

    def _open_set_up(self) -> None:
        self.dialog = open_dialog("setup")


def _scrolling(*parts: QWidget) -> QWidget:
    content = QWidget()
    content.setLayout(column(*parts))
    content.layout().setContentsMargins(4, 4, 4, 4)
    area = QgsScrollArea()
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidgetResizable(True)
    area.setWidget(content)
    area.setVerticalOnly(True)
    return area


def _waiting_bar() -> QProgressBar:
    """It keeps its place while it is hidden, so that nothing jumps."""
    bar = QProgressBar()
    bar.setRange(0, 0)
    bar.setTextVisible(False)
    bar.setFixedHeight(4)
    policy = bar.sizePolicy()
    policy.setRetainSizeWhenHidden(True)
    bar.setSizePolicy(policy)
    bar.hide()
    return bar


def _warning_sign() -> QLabel:
    sign = QLabel()
    sign.setPixmap(QgsApplication.getThemeIcon("mIconWarning.svg").pixmap(16, 16))
    sign.setAlignment(Qt.AlignmentFlag.AlignTop)
    return sign
