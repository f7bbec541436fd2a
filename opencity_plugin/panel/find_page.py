"""The mode that finds things: a phrase, a slider, clicks and a review."""

from __future__ import annotations

from dataclasses import replace

from qgis.core import QgsApplication
from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtWidgets import QMenu, QSlider, QToolButton

from ..translation import phrase_language, tr
from .conditions import Conditions
from .find_review import FindReview
from .link import Message
from .live_layer import hits_palette
from .memory import Search
from .page import MapPage
from .runs import Outputs
from .teaching import Teaching, write_examples, yes_and_no
from .widgets import area_text, box, button_text, caption, column, delayed, number_text, row
from .workspace import OpenCloud, Workspace

_TYPING_MILLISECONDS = 200
_SLIDING_MILLISECONDS = 300
_PERCENTS = 5, 95
_MOST_LETTERS = 200


class FindPage(MapPage):
    algorithm = "find"

    def __init__(self, workspace: Workspace) -> None:
        tip = tr("Run “Find things” with this question over the whole cloud, and save the finds as a layer")
        super().__init__(workspace, tr("Keep as a layer"), tip)
        self.field = _phrase_field()
        self.history = QMenu(self)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(*_PERCENTS)
        self.slider.setToolTip(
            tr("The least confidence of a find. Lower finds more, and is wrong more often.")
        )
        self.slider.setAccessibleName(tr("Threshold"))
        self.threshold = caption("")
        self.conditions = Conditions()
        advice = tr("Click on what is missed or wrong. The right button gives the opposite.")
        self.teaching = Teaching(workspace, advice)
        self.teaching.offer(yes_and_no())
        self.review = FindReview(workspace, self.teaching, self._question)
        sliding = row(caption(tr("More")), self.slider, caption(tr("Surer")), self.threshold)
        self.tuning = box(column(sliding, self.conditions, self.teaching))
        typing = row(self.field, _menu_button(self.history))
        self.setLayout(column(typing, self.result, self.scope, self.tuning, self.review, None, self.footer))
        self._typed = delayed(self, _TYPING_MILLISECONDS, self._change)
        self._slid = delayed(self, _SLIDING_MILLISECONDS, self.ask)
        self.field.installEventFilter(self)
        self.field.textEdited.connect(self._on_typing)
        self.field.cleared.connect(self._on_typing)
        self.field.returnPressed.connect(lambda: self.search_for(self.field.text()))
        self.history.aboutToShow.connect(self._fill_history)
        self.slider.valueChanged.connect(self._on_slider)
        self.conditions.edited.connect(self._on_conditions)
        self.teaching.changed.connect(self._on_teaching)
        self.review.toggled.connect(self._on_review)
        workspace.project_changed.connect(self._show_search)

    @property
    def search(self) -> Search:
        return self.workspace.memory.search

    def search_for(self, phrase: str) -> None:
        """Ask now, and put the question into the history. One that is there already has its settings back."""
        if Search(phrase).subject != self.search.subject:
            self._set(self.workspace.memory.recall(phrase) or self.search)
        self._set(replace(self.search, phrase=phrase))
        self._show_search()
        self.workspace.memory.remember()
        self._change()

    def refresh(self) -> None:
        self.review.end()
        self.conditions.offer_heights(bool(self.workspace.cloud and self.workspace.cloud.has_heights))
        self._change()

    def request(self, cloud: OpenCloud) -> Message | None:
        return {"op": "find", "question": self._question()} if self.search.subject else None

    def advice(self) -> str:
        return tr("Name what can be seen from the air.")

    def show_answer(self, answer: Message) -> None:
        percent = self.slider.value()
        count = answer["counts"][percent]
        self.result.setText(_found_text(count, answer["areas_m2"][percent]))

    def parameters(self) -> Outputs:
        workspace = self.workspace
        workspace.memory.remember()
        options = self._options()
        for name in ("positive", "negative"):
            options[name] = "\n".join(options[name])
        del options["language"]  # The algorithm takes that of QGIS too.
        output, examples = workspace.new_file(self.search.subject, ".gpkg", "_examples.gpkg")
        parameters = {name.upper(): value for name, value in options.items() if value != ""}
        for label in ("yes", "no"):
            points = [
                it for it in workspace.memory.examples_of(self.search.subject).items if it.label == label
            ]
            if points and workspace.cloud:
                parameters[label.upper()] = write_examples(examples, label, points, workspace.cloud.crs)
        return {"CLOUD": workspace.memory.cloud, **parameters, "OUTPUT": str(output)}

    def on_kept(self, outputs: Outputs) -> None:
        super().on_kept(outputs)
        self.review.leave()
        found = _found_text(outputs["COUNT"], outputs["AREA_M2"])
        self.tell_kept(tr("{} in the whole cloud.").format(found), outputs["OUTPUT"])

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """The arrow keys go through the history, as in a console."""
        steps = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}
        if event.type() != QEvent.Type.KeyPress or event.key() not in steps:
            return False
        history = self.workspace.memory.history
        subjects = [search.subject for search in history]
        place = subjects.index(self.search.subject) if self.search.subject in subjects else -1
        if 0 <= (place := place + steps[event.key()]) < len(history):
            self._set(history[place])
            self._show_search()
            self._change()
        return True

    def _options(self) -> Message:
        cloud = self.workspace.cloud
        search = self.search if cloud and cloud.has_heights else replace(self.search, conditions={})
        return {**search.options(), "language": phrase_language()}

    def _question(self) -> Message:
        examples = self.workspace.memory.examples_of(self.search.subject).items
        return {**self._options(), "examples": [{"wkt": it.wkt, "yes": it.label == "yes"} for it in examples]}

    def _set(self, search: Search) -> None:
        if search != self.search:
            if search.subject != self.search.subject:
                self.review.end()
            self.workspace.memory.search = search
            self.workspace.project.setDirty(True)

    def _show_search(self) -> None:
        if self.field.text() != self.search.phrase:
            self.field.setText(self.search.phrase)
        self.conditions.show_search(self.search)
        self.slider.blockSignals(True)
        self.slider.setValue(round(100 * self.search.threshold))
        self.slider.blockSignals(False)
        self.threshold.setText(number_text(self.search.threshold, 2))

    def _change(self) -> None:
        """Ask the question as it now stands."""
        self._typed.stop()
        self._slid.stop()
        subject = self.search.subject
        can_ask = bool(self.cloud and subject)
        self.teaching.edit(self.workspace.memory.examples_of(subject) if can_ask else None)
        self.review.setEnabled(can_ask)
        self._paint()
        self.ask_anew()

    def _paint(self) -> None:
        """During a review the things keep their own colours."""
        if self.is_active:
            self.workspace.live.paint(hits_palette(self.search.threshold, not self.review.card.is_open))

    def _on_typing(self) -> None:
        phrase = self.field.text()
        self._set(replace(self.workspace.memory.recall(phrase) or self.search, phrase=phrase))
        self._show_search()
        self._typed.start()

    def _on_slider(self, percent: int) -> None:
        """The map holds the candidates below the threshold too, so it needs only other colours."""
        self._set(replace(self.search, threshold=percent / 100))
        self.workspace.memory.remember()
        self.threshold.setText(number_text(self.search.threshold, 2))
        self._slid.start()
        self.workspace.live.reveal()
        self._paint()
        if self.answer:
            self.show_answer(self.answer)

    def _on_conditions(self) -> None:
        negative = self.conditions.negative.text()
        self._set(replace(self.search, negative=negative, conditions=self.conditions.conditions()))
        self.workspace.memory.remember()
        self._typed.start()

    def _on_teaching(self) -> None:
        self.workspace.memory.remember()
        self.ask_anew()

    def _on_review(self, is_open: bool) -> None:
        self.workspace.memory.remember()
        self.tuning.setVisible(not is_open)
        self._paint()

    def _fill_history(self) -> None:
        self.history.clear()
        for search in self.workspace.memory.history:
            action = self.history.addAction(button_text(search.phrase))
            action.triggered.connect(lambda _, phrase=search.phrase: self.search_for(phrase))
        if self.history.isEmpty():
            self.history.addAction(tr("No earlier phrases")).setEnabled(False)


def _found_text(count: int, square_metres: float) -> str:
    if not count:
        return tr("None found")
    return tr("{count} found, {area}").format(count=number_text(count), area=area_text(square_metres))


def _phrase_field() -> QgsFilterLineEdit:
    field = QgsFilterLineEdit()
    field.setShowSearchIcon(True)
    field.setMaxLength(_MOST_LETTERS)
    field.setPlaceholderText(tr("swimming pool, solar panels…"))
    field.setAccessibleName(tr("Look for"))
    return field


def _menu_button(menu: QMenu) -> QToolButton:
    button = QToolButton()
    button.setIcon(QgsApplication.getThemeIcon("mIconHistory.svg"))
    button.setToolTip(tr("Earlier phrases (↑ and ↓ in the field)"))
    button.setAutoRaise(True)
    button.setMenu(menu)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button
