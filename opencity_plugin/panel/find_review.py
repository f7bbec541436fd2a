"""The review of finds, in which each verdict becomes an example."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsApplication, QgsGeometry, QgsSpatialIndex
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QPushButton, QWidget

from ..translation import tr
from .link import Message
from .memory import Example
from .review import Item, Review
from .teaching import Teaching, yes_and_no
from .widgets import area_text, box, column, number_text, row
from .workspace import Workspace

_LARGE_SQUARE_KM = 4
"""The list for a whole cloud takes about a second a km², so a larger one is reviewed view by view."""


class FindReview(QWidget):
    """After each verdict the list is asked for again, since one verdict may settle many finds or add some."""

    toggled = pyqtSignal(bool)

    def __init__(self, workspace: Workspace, teaching: Teaching, question: Callable[[], Message]) -> None:
        super().__init__()
        self.workspace = workspace
        self._teaching = teaching
        self._question = question
        self._view: Message | None = None
        self.button = QPushButton(
            QgsApplication.getThemeIcon("algorithms/mAlgorithmCheckGeometry.svg"), tr("Review")
        )
        self.button.setToolTip(tr("Step through the finds by keyboard, the least sure first"))
        self.in_view = QCheckBox(tr("In view only"))
        self.card = Review(workspace, tr("Find {place} of {count}: is it right?"))
        self._closed = box(row(self.button, self.in_view))
        self._closed.layout().setStretch(0, 1)
        self.setLayout(column(self._closed, self.card))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.button.clicked.connect(self._begin)
        self.card.labelled.connect(self._on_verdict)
        self.card.ended.connect(self._on_end)
        workspace.cloud_changed.connect(self._suit_cloud)

    def end(self) -> None:
        self.card.end()

    def leave(self) -> None:
        self.card.leave()

    def _suit_cloud(self) -> None:
        if cloud := self.workspace.cloud:
            self.in_view.setChecked(cloud.square_km > _LARGE_SQUARE_KM)

    def _begin(self) -> None:
        if (cloud := self.workspace.cloud) is None:
            return
        self._view = self.workspace.view(cloud) if self.in_view.isChecked() else None
        self._teaching.put_down()
        self._closed.hide()
        self.card.begin(yes_and_no(), cloud.crs)
        self.toggled.emit(True)
        if self.in_view.isChecked() and self._view is None:
            self.card.extend([])
        else:
            self._ask()

    def _ask(self) -> None:
        cloud = self.workspace.memory.cloud
        request = {"op": "review", "cloud": cloud, "question": self._question(), "view": self._view}
        self.card.expect_more()
        self.workspace.client.ask("review", request, self._on_list, self._on_error)

    def _on_list(self, reply: Message) -> None:
        """A find that was passed, and has changed its outline since, is not shown a second time."""
        passed = self.card.passed()
        index = QgsSpatialIndex()
        for place, item in enumerate(passed):
            index.addFeature(place, item.shape.boundingBox())
        items = []
        for find in reply["finds"]:
            place = QgsGeometry.fromWkt(find["example"])
            near = (passed[it] for it in index.intersects(place.boundingBox()))
            if find["verdict"] is None and not any(item.shape.intersects(place) for item in near):
                details = tr("Confidence {confidence}, {area}").format(
                    confidence=number_text(find["confidence"], 2), area=area_text(find["area_m2"])
                )
                items.append(Item(QgsGeometry.fromWkt(find["wkt"]), place.asPoint(), details))
        self.card.extend(items)

    def _on_error(self, problem: str) -> None:
        self.end()
        self.workspace.noted.emit(problem)

    def _on_verdict(self, item: Item, is_undo: bool) -> None:
        if is_undo or item.label is None:
            self._teaching.undo()
        else:
            self._teaching.add(Example(item.key.x(), item.key.y(), item.label))
        self._ask()

    def _on_end(self) -> None:
        self.workspace.client.forget("review")
        self._closed.show()
        self.toggled.emit(False)
