"""Work on the main thread, above all closing the layers that show an earlier result.

Windows replaces no file that GDAL has open.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from qgis.core import (
    QgsDataProvider,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProject,
    QgsReadWriteContext,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QObject, Qt, QThread, pyqtSignal, pyqtSlot
from qgis.PyQt.QtXml import QDomDocument

from .layer_files import layer_path
from .shared.errors import OpenCityError
from .shared.io.guard import identities
from .translation import tr

T = TypeVar("T")


class _MainThread(QObject):
    """Runs functions on the thread that owns the project's layers."""

    call = pyqtSignal(object)
    post = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.moveToThread(QCoreApplication.instance().thread())
        self.call.connect(self._run, Qt.ConnectionType.BlockingQueuedConnection)
        self.post.connect(self._run, Qt.ConnectionType.QueuedConnection)

    @pyqtSlot(object)
    def _run(self, function: Callable[[], None]) -> None:
        function()


_main_thread = _MainThread()


def on_main_thread(function: Callable[[], T]) -> T:
    """Wait for `function` to run on the main thread, and return or raise what it does."""
    if QThread.currentThread() == _main_thread.thread():
        return function()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    _main_thread.call.emit(run)
    return outcome.result()


@contextmanager
def closed_layers(files: Collection[Path], context: QgsProcessingContext) -> Iterator[None]:
    """Keep the layers that read `files` closed within the block. They keep their place and their style."""
    layers = _layers_of(files, context)
    for layer in layers:
        if layer.isEditable():
            raise OpenCityError(layer_path(layer), tr("it is being edited"), tr("Name a new file."))
    sources = [(layer, layer.source()) for layer in layers]
    for layer, _ in sources:
        _on_thread_of(layer, partial(_close, layer), _main_thread.call)
    try:
        yield
    finally:
        for layer, source in sources:
            if not sip.isdeleted(layer):  # Not waited for: a QGIS that is quitting waits for this thread.
                _on_thread_of(layer, partial(_open, layer, source), _main_thread.post)


def _layers_of(files: Collection[Path], context: QgsProcessingContext) -> list[QgsMapLayer]:
    wanted = {identity for file in files if file.is_file() for identity in identities(file)}
    if not wanted:
        return []
    project = context.project() or QgsProject.instance()
    layers = [*project.mapLayers().values(), *context.temporaryLayerStore().mapLayers().values()]
    layers = [layer for layer in layers if layer.isValid()]
    return [layer for layer in layers if (path := layer_path(layer)) and identities(path) & wanted]


def _on_thread_of(layer: QgsMapLayer, function: Callable[[], None], signal: pyqtSignal) -> None:
    if layer.thread() == QThread.currentThread():
        function()
    else:
        signal.emit(function)


def _close(layer: QgsMapLayer) -> None:
    """A project that is saved meanwhile stores a layer that has no data as its original XML."""
    document = QDomDocument()
    element = document.createElement("maplayer")
    context = QgsReadWriteContext()
    context.setPathResolver((layer.project() or QgsProject.instance()).pathResolver())
    layer.writeLayerXml(element, document, context)
    document.appendChild(element)
    layer.setOriginalXmlProperties(document.toString())
    layer.reload()  # This closes the pooled connections, which would else outlive the provider for a moment.
    _open(layer, "")


def _open(layer: QgsMapLayer, source: str) -> None:
    if not sip.isdeleted(layer):
        layer.setDataSource(source, layer.name(), layer.providerType(), QgsDataProvider.ProviderOptions())
