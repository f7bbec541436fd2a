"""Noticing that a build has changed a cloud, whether it runs in this QGIS, in another, or in a terminal."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

_LOOKING_MILLISECONDS = 1000
_MANIFEST = "cloud.json"


class ManifestWatch(QObject):
    """It looks each second, since network drives and replaced files escape Qt's watcher of files."""

    changed = pyqtSignal(str)
    """It carries the cloud's path."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.cloud: str | None = None
        self._stamp: object = None
        self._timer = QTimer(self)
        self._timer.setInterval(_LOOKING_MILLISECONDS)
        self._timer.timeout.connect(self.look)

    def follow(self, cloud: str | None) -> None:
        """Watch this cloud from now on, or none."""
        self.cloud = cloud
        if cloud is None:
            self._timer.stop()
        else:
            self._stamp = _stamp(cloud)
            self._timer.start()

    def look(self) -> None:
        if self.cloud and (stamp := _stamp(self.cloud)) not in (None, self._stamp):
            self._stamp = stamp
            self.changed.emit(self.cloud)


def is_draft(cloud: str) -> bool:
    """Return whether the folder holds a draft that can be searched."""
    with suppress(OSError, ValueError, AttributeError):
        return bool(json.loads(Path(cloud, _MANIFEST).read_bytes()).get("draft"))
    return False


def _stamp(cloud: str) -> object:
    try:
        status = Path(cloud, _MANIFEST).stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
