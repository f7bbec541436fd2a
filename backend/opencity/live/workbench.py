"""The one cloud that is open, and the work that is done ahead for it while nothing is asked."""

import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from opencity.analysis.viewing.land_cover import LandCoverSearch
from opencity.analysis.viewing.search import Search
from opencity.api.cloud import Cloud
from opencity.cloud.manifest import MANIFEST
from opencity.cloud.overview import Overview, trim_cache
from opencity.cloud.reader import cloud_folder
from opencity.cloud.tiles import TiledCloud
from opencity.encoders.text import load_text_encoder
from opencity.reporting import Reporter
from opencity.scoring.evidence import top_scene

_TILES_BYTES = 270e6
_OVERVIEW_BYTES = 100e6
_QUIET_SECONDS = 0.3
"""A request often follows close on another, so work ahead waits this long after each."""


class Opened:
    """A cloud as it was when it was opened, with its searches."""

    def __init__(self, folder: Path) -> None:
        self._stamp = _stamp(folder)
        self.cloud = Cloud.open(folder)
        self.search = Search(self.cloud)
        self.land_cover = LandCoverSearch(self.cloud)
        if self.cloud.manifest.properties.point_spacing:
            TiledCloud.of(self.cloud).memory.most_bytes = _TILES_BYTES
            Overview.of(self.cloud).memory.most_bytes = _OVERVIEW_BYTES

    @property
    def is_current(self) -> bool:
        """Whether no build has touched it since. Each build writes the manifest."""
        return _stamp(self.cloud.path) == self._stamp

    def steps(self) -> Iterator[object]:
        """Do what later requests would else wait for, in short steps."""
        if self.cloud.manifest.properties.point_spacing:
            yield top_scene(self.cloud).spread
            yield from Overview.of(self.cloud).chunks()
            trim_cache()


class Workbench:
    """It opens a cloud again once that has changed."""

    def __init__(self) -> None:
        self._opened: Opened | None = None
        self._unprepared: queue.SimpleQueue[None] = queue.SimpleQueue()

    def open(self, path: str) -> Opened:
        folder = cloud_folder(path)
        if not (self._opened and self._opened.cloud.path == folder and self._opened.is_current):
            self._opened = None
            self._opened = Opened(folder)
            self._unprepared.put(None)
        return self._opened

    def prepare(self, is_wanted: threading.Event) -> None:
        """Work ahead for each cloud that is opened. An error is left to the request that meets it again."""
        while True:
            self._unprepared.get()
            with suppress(Exception):
                self._prepare(is_wanted)

    def _prepare(self, is_wanted: threading.Event) -> None:
        if not (opened := self._opened):
            return
        load_text_encoder(opened.cloud.manifest.model, Reporter())
        steps = opened.steps()
        while True:
            while not is_wanted.is_set():
                is_wanted.wait()
                time.sleep(_QUIET_SECONDS)
            if opened is not self._opened or not opened.is_current or next(steps, None) is None:
                return


def _stamp(folder: Path) -> object:
    try:
        status = (folder / MANIFEST).stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino
