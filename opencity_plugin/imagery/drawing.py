"""Having QGIS draw a window of a layer: within the service's limits, and again where it fails."""

from __future__ import annotations

import math
import time
from collections import Counter
from dataclasses import dataclass, field

from qgis.core import (
    QgsProcessingFeedback,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt

from ..child import POLL_SECONDS, check_cancel
from ..shared.errors import OpenCityError
from ..translation import tr
from .grid import BLOCK, Grid, Window
from .limits import largest_picture
from .picture import Picture
from .replies import Kind, Listener, Replies, TileFailure
from .service import Service

TRIES = {Kind.ABSENT: 2, Kind.DENIED: 2, Kind.BROKEN: 5, Kind.SILENT: 5, Kind.BUSY: 8, Kind.LOGIN: 1}
FIRST_PAUSE = 0.25
"""These seconds lie between the first two tries. Each further pause is twice as long."""
LONGEST_WAIT = 15 * 60
SLOWEST_PACE = 5.0
"""A service that keeps asking for a pause gets a request at least every so many seconds."""
_HAIR = 1e-3
_LEAST_REDRAWN = 16


@dataclass(frozen=True)
class Drawn:
    picture: Picture
    failures: dict[Window, TileFailure] = field(default_factory=dict)
    """These parts of it could not be read, or not all of them."""
    absent: set[str] = field(default_factory=set)
    """These are the addresses of tiles that the service does not have. They may hold a key."""


class Painter:
    """It draws with a copy of the layer's provider, which has the login and goes through QGIS's proxy."""

    def __init__(self, service: Service, feedback: QgsProcessingFeedback) -> None:
        self._service = service
        self._feedback = feedback
        self._provider = _provider(service.layer)
        self._renderer = service.layer.renderer().clone()
        self._renderer.setOpacity(1)
        self._renderer.setInput(self._provider)
        self._largest = largest_picture(self._provider)
        self._pace = 0.0

    def requests(self, grid: Grid, window: Window) -> int:
        """Return how many requests `draw` takes if none fails and none is cached."""
        parts = window.cut(grid.tile) if grid.tile else self._pieces(grid, window)
        return sum(1 for _ in parts) if self._service.is_remote else 0

    def draw(self, grid: Grid, window: Window) -> Drawn:
        with Listener(self._service.sends_pictures) as listener:
            drawn = self._draw(grid, window, self._pieces(grid, window), listener)
            if grid.tile and self._provider.name() == "wms" and not drawn.failures:
                self._unstretch(grid, drawn.picture, listener)
            return drawn

    def _unstretch(self, grid: Grid, picture: Picture, listener: Listener) -> None:
        """Draw each tile again from QGIS's cache, so that its pixels are the service's own.

        QGIS rounds a tile's edges outwards, which stretches it by a pixel or two. That cancels out only for
        an extent that lies a little less than a pixel inside the tile. So its outermost pixels stay.
        """
        for tile in picture.window.cut(grid.tile):
            inner = tile.grown(-1)
            if (
                min(inner.width, inner.height) >= _LEAST_REDRAWN
                and not picture.part(inner.grown(-1)).is_clear
            ):
                exact, replies = self._once(grid, inner, _widened(grid, inner), listener)
                if not replies.failures:
                    picture.paste(exact)

    def _draw(self, grid: Grid, window: Window, pieces: list[Window], listener: Listener) -> Drawn:
        whole = Drawn(Picture.empty(window))
        for piece in pieces:
            drawn = self._with_tries(grid, piece, listener)
            whole.picture.paste(drawn.picture)
            whole.failures.update(drawn.failures)
            whole.absent.update(drawn.absent)
        return whole

    def _pieces(self, grid: Grid, window: Window) -> list[Window]:
        """QGIS asks for all of a piece's tiles at once: four, or one if the service has asked for a pause."""
        if grid.tile:
            return list(window.cut(grid.tile * (1 if self._pace else 2)))
        side = BLOCK
        while side > max(self._largest, 64):
            side //= 2
        return list(window.cut(side))

    def _with_tries(self, grid: Grid, piece: Window, listener: Listener) -> Drawn:
        """After a failure the tiles are tried one by one. Those that came are in QGIS's cache."""
        tries: Counter[Kind] = Counter()
        absences: Counter[str] = Counter()
        # QGIS also fetches the tiles that only touch an extent.
        extent = grid.extent(piece).buffered(-_HAIR * grid.across if grid.tile else 0)
        while True:
            self._wait(self._pace)
            picture, replies = self._once(grid, piece, extent, listener)
            if picture.is_opaque:
                return Drawn(picture)
            absences += replies.absences
            # Having no tile is how a tile service says NoData, but it has to say so twice.
            last = dict(replies.failures)
            absent = {tile for tile in last if last[tile].kind is Kind.ABSENT and absences[tile] >= 2}
            failures = [last[tile] for tile in last if not (grid.tile and tile in absent)]
            if not failures:
                return Drawn(picture, absent=absent)
            worst = max(failures, key=lambda failure: (failure.kind.value, failure.seconds or 0))
            tries[worst.kind] += 1
            is_last = tries[worst.kind] >= TRIES[worst.kind]
            if worst.kind is Kind.LOGIN:
                raise self._service.login_error(worst.reason)
            if worst.kind is Kind.BUSY:
                self._slow_down(worst, tries[Kind.BUSY], is_last)
            if grid.tile and len(tiles := list(piece.cut(grid.tile))) > 1:
                return self._draw(grid, piece, tiles, listener)
            if is_last:
                return Drawn(picture, {piece: worst})
            if worst.kind in (Kind.BROKEN, Kind.SILENT):
                self._wait(FIRST_PAUSE * 2 ** (tries[worst.kind] - 1))

    def _once(
        self, grid: Grid, piece: Window, extent: QgsRectangle, listener: Listener
    ) -> tuple[Picture, Replies]:
        extent = extent.intersect(self._provider.extent())
        drawing = QgsRasterBlockFeedback()
        replies = listener.replies = Replies(extent, grid.tile * grid.across, drawing.cancel)
        self._feedback.canceled.connect(drawing.cancel, Qt.ConnectionType.DirectConnection)
        try:
            block = self._renderer.block(1, extent, piece.width, piece.height, drawing)
        finally:
            listener.replies = None
            self._feedback.canceled.disconnect(drawing.cancel)
        check_cancel(self._feedback)
        if replies.failures and not grid.tile:
            self._provider.reloadData()  # Some providers would hand out their last picture again.
        is_whole = block.isValid() and not block.isEmpty() and (grid.tile or not drawing.errors())
        if (drawing.errors() or not is_whole) and not replies.failures:
            replies.add("", TileFailure(Kind.BROKEN, tr("QGIS cannot read it")))
        return Picture.of(piece, block.image()) if is_whole else Picture.empty(piece), replies

    def _slow_down(self, failure: TileFailure, times: int, is_last: bool) -> None:
        seconds = 2.0 ** (times - 1) if failure.seconds is None else failure.seconds
        if is_last or seconds > LONGEST_WAIT:
            cause = tr("the service takes no more requests for now ({})").format(failure.reason)
            if seconds > LONGEST_WAIT:
                cause += tr(", and asks for a pause of {:,} minutes").format(math.ceil(seconds / 60))
            remedy = tr("Run this again later: it goes on where it stopped.")
            raise OpenCityError(self._service.name, cause, remedy)
        self._feedback.pushInfo(tr("The service asks for a pause. Waiting {:.0f} s.").format(seconds))
        self._pace = min(max(1.5 * self._pace, 0.02), SLOWEST_PACE)
        self._wait(seconds)

    def _wait(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        check_cancel(self._feedback)
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))
            check_cancel(self._feedback)


def _widened(grid: Grid, window: Window) -> QgsRectangle:
    """Return the window's extent, a little larger on each side, and with square pixels."""
    extent = grid.extent(window)
    west = extent.xMinimum() - 5 * _HAIR * grid.across
    north = extent.yMaximum() + 5 * _HAIR * grid.down
    times = 1 + 0.4 / grid.tile
    return QgsRectangle(west, north - extent.height() * times, west + extent.width() * times, north)


def _provider(layer: QgsRasterLayer) -> QgsRasterDataProvider:
    """A file's pixels are averaged, as the backend does. A service's are taken as they come."""
    provider = layer.dataProvider().clone()
    provider.enableProviderResampling(
        layer.providerType() == "gdal" and layer.renderer().type() != "paletted"
    )
    provider.setZoomedOutResamplingMethod(QgsRasterDataProvider.ResamplingMethod.Average)
    return provider
