"""The line that says that the chosen cloud is a draft, and how it is finished."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QFrame, QPushButton

from ..translation import tr
from .build_offer import BuildOffer
from .widgets import column, hint


class DraftNote(QFrame):
    def __init__(self, offer: BuildOffer) -> None:
        super().__init__()
        self._offer = offer
        self.words = hint()
        self.button = QPushButton(tr("Finish the cloud"))
        self.setFrameShape(QFrame.Shape.StyledPanel)
        self.setLayout(column(self.words, self.button))
        self.hide()
        self.button.clicked.connect(offer.finish)
        offer.run_changed.connect(self._show)
        offer.workspace.cloud_changed.connect(self._show)
        offer.workspace.cloud_rebuilt.connect(self._show)

    def _show(self) -> None:
        cloud = self._offer.workspace.cloud
        self.setVisible(bool(cloud and cloud.is_draft))
        is_own = cloud is not None and cloud.path == self._offer.last_cloud
        is_running = self._offer.progress.run is not None
        sentences = [tr("These answers come from a draft, which has fewer views of each place.")]
        if is_own and is_running:
            sentences.append(tr("They are renewed when the build ends."))
        elif not is_own:
            sentences.append(tr("They are renewed when “Build a cloud” has run without “Only a draft”."))
        self.words.setText(" ".join(sentences))
        self.button.setVisible(is_own and not is_running)
