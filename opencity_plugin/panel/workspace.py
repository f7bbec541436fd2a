"""What the panel's parts share: the map, the chosen cloud, the backend and what the project remembers."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsProject,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QDir, QObject, QStandardPaths, QTemporaryDir, pyqtSignal

from .. import settings
from ..translation import tr
from .client import Client
from .link import Message
from .live_layer import LiveLayer
from .manifest_watch import ManifestWatch, is_draft
from .memory import Memory
from .widgets import delayed

_ENTRY = "opencity", "panel"
_PANNING_MILLISECONDS = 60
_MOST_IN_A_NAME = 40


@dataclass(frozen=True)
class OpenCloud:
    """What the backend says about a cloud."""

    path: str
    crs: QgsCoordinateReferenceSystem
    bounds: QgsRectangle
    square_km: float
    has_heights: bool
    source: str
    colours: dict[str, str]
    """It has the colour of each class of land cover, in their order."""
    is_draft: bool

    @staticmethod
    def of(path: str, reply: Message) -> OpenCloud:
        crs = QgsCoordinateReferenceSystem.fromWkt(reply["crs"])
        colours = {it["name"]: it["colour"] for it in reply["classes"]}
        bounds = QgsRectangle(*reply["bounds"])
        facts = reply["square_km"], reply["has_heights"], reply["source"]
        return OpenCloud(path, crs, bounds, *facts, colours, reply["draft"])


class Workspace(QObject):
    project_changed = pyqtSignal()
    """The project was closed or read, and `memory` is a new one."""
    cloud_changed = pyqtSignal()
    cloud_rebuilt = pyqtSignal()
    """A build has changed the chosen cloud. What the user is doing with it goes on."""
    view_changed = pyqtSignal()
    noted = pyqtSignal(str)
    """It carries the text for the panel's note. An empty one clears it."""

    def __init__(self, parent: QObject, iface: Any) -> None:
        super().__init__(parent)
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.project = QgsProject.instance()
        self.client = Client(self)
        self.live = LiveLayer(self, self.project, iface.layerTreeCanvasBridge())
        self.memory = Memory()
        self.cloud: OpenCloud | None = None
        self._maps: QTemporaryDir | None = None
        self._panned = delayed(self, _PANNING_MILLISECONDS, self.view_changed.emit)
        self.watch = ManifestWatch(self)
        self.watch.changed.connect(self._reopen)
        self.client.noted.connect(self.noted)
        self.canvas.extentsChanged.connect(self._panned.start)
        self.canvas.destinationCrsChanged.connect(self._panned.start)
        self.project.cleared.connect(self.read_project)
        self.project.readProject.connect(self.read_project)
        self.project.writeProject.connect(self._write_project)

    def read_project(self) -> None:
        """Drop all that belongs to the last project, and take up what this one remembers."""
        self.client.forget()
        self.live.remove()
        self.cloud = None
        self.watch.follow(None)
        self.memory = Memory()
        note = ""
        if text := self.project.readEntry(*_ENTRY)[0]:
            try:
                self.memory = Memory.from_text(text, lambda path: str(Path(self.project.readPath(path))))
            except ValueError:
                note = tr("The searches in this project are damaged, or from a newer OpenCity.")
        self.project_changed.emit()
        self.cloud_changed.emit()
        self.noted.emit(note)

    def use(self, cloud: OpenCloud | None) -> None:
        """Put all further questions to `cloud`."""
        self.client.forget("map", "review", "reopen")
        self.live.remove()
        self.cloud = cloud
        self.watch.follow(cloud.path if cloud else None)
        if cloud is not None:
            self.memory.cloud = cloud.path
            self.memory.examples.setdefault(cloud.path, {})
            settings.write(settings.LAST_CLOUD, cloud.path)
            if cloud.is_draft and not is_draft(cloud.path):  # Its build ended while it was being opened.
                self._reopen(cloud.path)
        self.cloud_changed.emit()

    def to_map(self, crs: QgsCoordinateReferenceSystem) -> QgsCoordinateTransform:
        return QgsCoordinateTransform(crs, self.canvas.mapSettings().destinationCrs(), self.project)

    def from_map(self, crs: QgsCoordinateReferenceSystem) -> QgsCoordinateTransform:
        return QgsCoordinateTransform(self.canvas.mapSettings().destinationCrs(), crs, self.project)

    def view(self, cloud: OpenCloud) -> Message | None:
        """Return the part of `cloud` that the map shows, as a request takes it, or None if there is none."""
        with suppress(QgsCsException):
            shown = self.canvas.extent().intersect(self.to_map(cloud.crs).transformBoundingBox(cloud.bounds))
            if not shown.isEmpty():
                box = self.from_map(cloud.crs).transformBoundingBox(shown)
                sides = shown.width(), shown.height()
                return {
                    "bounds": [box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()],
                    "pixels": [max(round(side / self.canvas.mapUnitsPerPixel()), 1) for side in sides],
                }
        return None

    def zoom_to(self, box: QgsRectangle, crs: QgsCoordinateReferenceSystem) -> None:
        if not self.project.count():
            self.project.setCrs(crs)
        with suppress(QgsCsException):
            self.canvas.setExtent(self.to_map(crs).transformBoundingBox(box))
            self.canvas.refresh()

    def map_folder(self) -> str:
        """Return the folder for the backend's maps.

        In the system's temporary folder, QGIS would warn at each closing that the live layer will be lost.
        """
        if self._maps is None or not self._maps.isValid() or not Path(self._maps.path()).is_dir():
            cache = QDir(QStandardPaths.writableLocation(QStandardPaths.StandardLocation.CacheLocation))
            cache.mkpath(".")
            self._maps = QTemporaryDir(cache.filePath("opencity-panel"))
        return self._maps.path()

    def close(self) -> None:
        """End the backend, and remove its maps."""
        self.watch.follow(None)
        self.client.close()
        self._maps = None

    def home(self) -> Path:
        """Return where clouds and results go: beside the project, or else among the user's documents."""
        return Path(self.project.homePath() or settings.documents_folder())

    def new_file(self, title: str, *endings: str) -> list[Path]:
        """Return a path in `home` for each ending. They share a stem, and none of them exists."""
        stem = file_stem(title)
        number = 1
        while True:
            numbered = stem if number == 1 else f"{stem}_{number}"
            paths = [self.home() / f"{numbered}{ending}" for ending in endings]
            if not any(os.path.lexists(it) for path in paths for it in (path, path.with_suffix(".qml"))):
                return paths
            number += 1

    def _reopen(self, path: str) -> None:
        def take(reply: Message) -> None:
            self.cloud = OpenCloud.of(path, reply)
            self.cloud_rebuilt.emit()

        self.client.ask("reopen", {"op": "open", "cloud": path}, take)

    def _write_project(self) -> None:
        if self.memory.examples:
            self.project.writeEntry(*_ENTRY, self.memory.to_text(self.project.writePath))


def file_stem(title: str) -> str:
    """Return `title` as a name that every system takes, and that a GeoPackage takes for its table."""
    stem = re.sub(r"[^\w-]+", "_", title)[:_MOST_IN_A_NAME].strip("_-")
    return re.sub(r"(?i)^(?=gpkg|sqlite|(con|prn|aux|nul|com\d|lpt\d)?$)", "my_", stem)
