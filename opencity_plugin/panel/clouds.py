"""Choosing the cloud: from the project's, the recent ones or the disk."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QWidget

from .. import settings
from ..files import ICON
from ..leftovers import open_raster
from ..translation import tr
from .link import Message
from .widgets import caption, delayed, narrow, row, tool_button, tooltip
from .workspace import OpenCloud, Workspace

SUFFIX = ".opencity"
_BUILD = "build"
_BROWSE = "browse"
_SETTLING_MILLISECONDS = 300
"""The map zooms to a project's first layer a moment after that was added."""


class CloudChooser(QWidget):
    """While it is hidden it opens no cloud, so that the backend starts only on demand."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self.opening: str | None = None
        self.wants_build = False
        self.list = narrow(QComboBox())
        self.zoom = tool_button("mActionZoomToLayer.svg", tr("Zoom to the cloud"), self._zoom)
        self.setLayout(row(caption(tr("Cloud")), self.list, self.zoom))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._settled = delayed(self, _SETTLING_MILLISECONDS, self.resume)
        self.list.activated.connect(self._on_choice)
        workspace.cloud_changed.connect(self._fill)
        workspace.project_changed.connect(self._on_project)
        workspace.project.layersAdded.connect(self._on_layers)

    def choose(self, path: str, zoom: bool = True) -> None:
        """Open a cloud. With `zoom`, the map goes there unless it shows a part of it."""
        self.opening = path
        self.wants_build = False
        self.workspace.noted.emit("")
        self.workspace.use(None)
        request = {"op": "open", "cloud": path}
        self.workspace.client.ask("open", request, partial(self._take, path, zoom), self._refuse)

    def take_built(self, path: str) -> None:
        """Open the cloud that a build has drafted or finished. If it is open, the search goes on."""
        if self.workspace.cloud and self.workspace.cloud.path == path:
            self.workspace.watch.look()
        else:
            self.choose(path)

    def resume(self) -> None:
        """Open the project's cloud. If it has none, take the first in the list, if the map shows that."""
        workspace = self.workspace
        self._fill()
        if workspace.cloud or self.opening or self.wants_build or not self.isVisible():
            return
        if workspace.memory.cloud:
            self.choose(workspace.memory.cloud, zoom=False)
        elif (clouds := self._own() + settings.recent_clouds()) and workspace.project.count():
            request = {"op": "open", "cloud": clouds[0]}
            workspace.client.ask("open", request, partial(self._consider, clouds[0]), on_error=len)

    def _consider(self, path: str, reply: Message) -> None:
        cloud = OpenCloud.of(path, reply)
        if self.workspace.view(cloud) and not self.wants_build:
            self.workspace.use(cloud)

    def _take(self, path: str, zoom: bool, reply: Message) -> None:
        cloud = OpenCloud.of(path, reply)
        self.opening = None
        is_blank = zoom and not self.workspace.project.count()
        if is_blank or (zoom and not self.workspace.view(cloud)):
            self.workspace.zoom_to(cloud.bounds, cloud.crs)
        self.workspace.use(cloud)
        if is_blank:
            self._add_imagery(cloud.source)

    def _add_imagery(self, source: str) -> None:
        """Finds on an empty map cannot be judged."""
        if Path(source).is_file() and (layer := open_raster(source)).isValid():
            layer.setName(Path(source).stem)
            self.workspace.project.addMapLayer(layer)
        else:
            advice = tr("The map has no imagery yet. Add an orthophoto, or render the mesh with the toolbox.")
            self.workspace.noted.emit(advice)

    def _refuse(self, problem: str) -> None:
        self.opening = None
        self.workspace.use(None)
        self.workspace.noted.emit(problem)

    def _own(self) -> list[str]:
        """Return the clouds that the project has used, and those in its folder."""
        clouds = list(self.workspace.memory.examples)
        if home := self.workspace.project.homePath():
            with suppress(OSError):
                clouds += sorted(map(str, Path(home).glob(f"*{SUFFIX}")))
        return list(dict.fromkeys(clouds))

    def _fill(self) -> None:
        cloud = self.workspace.cloud
        chosen = self.opening or (cloud.path if cloud else _BUILD)
        own = self._own()
        recent = [path for path in settings.recent_clouds() if path not in own]
        if chosen not in (*own, *recent, _BUILD):
            recent.insert(0, chosen)
        self.list.clear()
        for paths in filter(None, (own, recent)):
            for path in paths:
                name = Path(path).name.removesuffix(SUFFIX)
                is_ambiguous = sum(Path(it).name == Path(path).name for it in own + recent) > 1
                label = f"{name} ({Path(path).parent.name})" if is_ambiguous else name
                self.list.addItem(QIcon(str(ICON)), label, path)
                self.list.setItemData(self.list.count() - 1, tooltip(path), Qt.ItemDataRole.ToolTipRole)
            self.list.insertSeparator(self.list.count())
        self.list.addItem(QgsApplication.getThemeIcon("mActionAdd.svg"), tr("A new cloud"), _BUILD)
        self.list.addItem(QgsApplication.getThemeIcon("mActionFileOpen.svg"), tr("Open a cloud…"), _BROWSE)
        self.list.setCurrentIndex(self.list.findData(chosen))
        self.zoom.setEnabled(cloud is not None)

    def _on_choice(self, index: int) -> None:
        choice = self.list.itemData(index)
        if choice == _BUILD:
            self.opening = None
            self.wants_build = True
            self.workspace.client.forget("open")
            self.workspace.use(None)
        elif choice != _BROWSE:
            self.choose(choice)
        elif folder := QFileDialog.getExistingDirectory(self, tr("Open a cloud"), str(self.workspace.home())):
            self.choose(str(Path(folder)))
        else:
            self._fill()

    def _on_project(self) -> None:
        self.opening = None
        self.wants_build = False
        self._settled.start()

    def _on_layers(self) -> None:
        """A build from the toolbox ends by adding its outline."""
        if not self.workspace.memory.cloud:
            self._settled.start()
        else:
            self._fill()

    def _zoom(self) -> None:
        if cloud := self.workspace.cloud:
            self.workspace.zoom_to(cloud.bounds, cloud.crs)
