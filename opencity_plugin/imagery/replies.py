"""What a service really answered while QGIS drew.

QGIS's providers draw a tile that failed as transparent, just as they draw a place with no imagery, and most
of them report nothing. So the replies are read as they arrive, before the provider gets them.
"""

from __future__ import annotations

import math
import re
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial

from qgis.core import QgsNetworkAccessManager, QgsRectangle
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QRectF, Qt, QThread
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

from ..shared.io.addresses import retry_after
from ..translation import tr

_INITIATOR = QNetworkRequest.Attribute(4000)
"""Under this attribute, `AttributeInitiatorClass`, QGIS notes which of its classes made a request."""
_ARCGIS = "QgsArcGisRestUtils"
_INITIATORS = (
    *("QgsWmsImageDownloadHandler", "QgsWmsTiledImageDownloadHandler", "QgsWcsDownloadHandler"),
    *("QgsAmsTiledImageDownloadHandler", _ARCGIS),
)
_TILE_EXTENT = QNetworkRequest.Attribute(1002)
"""Under this attribute, the third of its own, the WMS provider notes where a tile lies."""
_JPEG_START = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_ERROR_CODE = re.compile(rb'(?:xceptionCode| code)="([A-Za-z]{1,40})"|"code"\s*:\s*(\d{3})\b')
_ESRI_LOGIN_CODES = ("498", "499")


class Kind(Enum):
    ABSENT = auto()
    """The service has no such tile."""
    DENIED = auto()
    """It refuses this request, as some do for a tile that they lack."""
    BROKEN = auto()
    """It answered with an error, or with something that is no whole picture."""
    SILENT = auto()
    BUSY = auto()
    LOGIN = auto()


@dataclass(frozen=True)
class TileFailure:
    """The reason quotes no address and no free text of the service, since either may hold a key."""

    kind: Kind
    reason: str
    seconds: float | None = None
    """The service asked for this pause."""


@dataclass
class Replies:
    """The replies to one try at drawing `extent`. `stop` is called when no more requests should be sent."""

    extent: QgsRectangle
    tile_width: float
    """It is in the layer's units, and 0 for a service with no tiles."""
    stop: Callable[[], None]
    failures: dict[str, TileFailure] = field(default_factory=dict)
    """It holds each address whose last reply failed."""
    absences: Counter[str] = field(default_factory=Counter)
    """It says how often each address had no tile."""
    is_stopped: bool = False

    def needs(self, tile: QRectF) -> bool:
        """Return whether a tile is of this place and level, where the map may be asking for others."""
        middle = tile.center()
        near = self.extent.buffered(tile.width() / 2)
        return 0.4 < tile.width() / (self.tile_width or math.inf) < 4.5 and near.contains(
            middle.x(), middle.y()
        )

    def add(self, address: str, failure: TileFailure | None) -> None:
        if failure is None:
            self.failures.pop(address, None)
            return
        self.failures[address] = failure
        self.absences[address] += failure.kind is Kind.ABSENT
        if failure.kind in (Kind.BUSY, Kind.LOGIN):
            self.is_stopped = True  # Or QGIS would ask again at once, three times.
            self.stop()


class Listener:
    """Within its block it adds the replies of a provider that draws on this thread to `replies`.

    QGIS 3.44 fetches all layers' tiles on one thread of its own, which only a reply preprocessor reaches.
    """

    def __init__(self, are_pictures: bool) -> None:
        self.replies: Replies | None = None
        self._are_pictures = are_pictures
        self._thread = threading.get_ident()
        self._is_main = QThread.currentThread() == QCoreApplication.instance().thread()

    def __enter__(self) -> Listener:
        self._name = QgsNetworkAccessManager.setReplyPreprocessor(self._follow)
        return self

    def __exit__(self, *error: object) -> None:
        self.replies = None
        QgsNetworkAccessManager.removeReplyPreprocessor(self._name)

    def _follow(self, request: QNetworkRequest, reply: QNetworkReply) -> None:
        initiator = request.attribute(_INITIATOR)
        tile = request.attribute(_TILE_EXTENT)
        if initiator not in _INITIATORS:  # It may be that of a login, or of another plugin.
            return
        # For the main thread, QGIS makes a request to ArcGIS on another one.
        is_export = initiator == _ARCGIS and request.url().path().endswith(("/export", "/exportImage"))
        is_own = threading.get_ident() == self._thread or (self._is_main and is_export)
        if is_own or isinstance(tile, QRectF):
            # PyQt learns late that another thread has deleted an object, and would then spoil the wrapper of
            # the next reply at that address. So no wrapper is kept.
            read = partial(self._read, sip.unwrapinstance(reply), None if is_own else tile)
            reply.finished.connect(read, Qt.ConnectionType.DirectConnection)

    def _read(self, pointer: int, tile: QRectF | None) -> None:
        reply = sip.wrapinstance(pointer, QNetworkReply)
        replies = self.replies
        is_wanted = replies is not None and (tile is None or replies.needs(tile))
        failure = _failure(reply, self._are_pictures or tile is not None)
        if failure and failure.kind in (Kind.BROKEN, Kind.ABSENT):
            # Neither of QGIS's caches may keep it, or the next try would take it for good.
            reply.readAll()
            reply.manager().cache().remove(reply.url())
        was_cut_short = reply.error() == QNetworkReply.NetworkError.OperationCanceledError
        if replies and is_wanted and not (replies.is_stopped and was_cut_short):
            replies.add(reply.request().url().toString(), failure)


def _failure(reply: QNetworkReply, is_picture: bool) -> TileFailure | None:
    status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute) or 0
    errors = QNetworkReply.NetworkError
    said = f"HTTP {status}"
    seconds = retry_after(bytes(reply.rawHeader(b"Retry-After")).decode("latin-1"))
    if status == 429 or (status == 503 and seconds is not None):
        return TileFailure(Kind.BUSY, said, seconds)
    if status in (401, 407) or reply.error() == errors.AuthenticationRequiredError:
        return TileFailure(Kind.LOGIN, tr("HTTP 407, from the proxy") if status == 407 else "HTTP 401")
    if status == 204 or reply.error() == errors.ContentNotFoundError:
        return TileFailure(Kind.ABSENT, said if status else tr("no such file"))
    if status >= 400:
        return TileFailure(Kind.DENIED if status < 500 else Kind.BROKEN, said)
    if reply.error() != errors.NoError:
        return TileFailure(Kind.SILENT, _silence(reply.error()))
    if status >= 300:  # The provider follows it.
        return None
    body = bytes(reply.peek(reply.bytesAvailable()))
    is_good = _is_picture(reply, body) if is_picture else body.lstrip()[:1] not in (b"", b"<")
    return None if is_good else _stated_failure(body)


def _is_picture(reply: QNetworkReply, body: bytes) -> bool:
    """QGIS drops an image that is called something else, and draws a cut-off JPEG with a grey rest."""
    said = bytes(reply.rawHeader(b"Content-Type")).lower() or b"image/"
    is_cut_off = body.startswith(_JPEG_START) and _JPEG_END not in body[-1024:]
    is_image = said.startswith((b"image/", b"application/octet-stream"))
    return is_image and not is_cut_off and not QImage.fromData(body).isNull()


def _stated_failure(body: bytes) -> TileFailure:
    found = _ERROR_CODE.search(body[:4096])
    if found is None:
        return TileFailure(Kind.BROKEN, tr("the answer is no whole picture"))
    code = (found[1] or found[2]).decode()
    return TileFailure(Kind.LOGIN if code in _ESRI_LOGIN_CODES else Kind.BROKEN, tr("error {}").format(code))


def _silence(error: QNetworkReply.NetworkError) -> str:
    errors = QNetworkReply.NetworkError
    return {
        errors.HostNotFoundError: tr("the host is not known"),
        errors.ConnectionRefusedError: tr("the connection is refused"),
        errors.SslHandshakeFailedError: tr("the certificate is not trusted"),
        errors.OperationCanceledError: tr("no answer in time"),
        errors.TimeoutError: tr("no answer in time"),
        errors.ProxyConnectionRefusedError: tr("the proxy refuses the connection"),
        errors.ProxyNotFoundError: tr("the proxy is not known"),
    }.get(error, tr("the connection broke"))
