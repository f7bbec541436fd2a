"""The search panel in the QGIS application: `PYTHONPATH=tests python -m benchmarks.panel [CLOUD]`.

Times run from the key or the click until QGIS has drawn the first map that answers it. With no cloud, it
makes one of 25 km² from copies of Wuhan. Each phrase is new to the model's cache.
"""

import sys
import time
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from benchmarks.cities import tiled_cloud
from benchmarks.live import QUALITIES, THINGS, own_cache, seen_points, view_of, wait_until_idle
from benchmarks.measure import scene_cloud, scratch, table

import opencity
from qgis_side.session import Window

_PLACES = (0.4, 0.35), (0.66, 0.7)
_WINDOW = 1600, 1000
_BACKDROP_PIXELS = 2000
_PAUSE_SECONDS = 0.4


def timed_steps(steps: list[list]) -> list[float]:
    """Inside QGIS: do the user's `steps`, and return the seconds until the map has changed, until nothing
    more comes, and of the window's longest stall.
    """
    import time
    from itertools import pairwise

    from qgis.PyQt.QtCore import QTimer

    from qgis_side.user import User

    user = User()
    live = user.panel.workspace.live

    def shown() -> tuple:
        limits = steps[-1][0] == "slide" and [number for number, _ in live.palette]
        return live.layer and live.layer.source(), limits

    before = shown()
    drawing = [before]
    drawn: list[float] = []
    beats = [time.perf_counter()]
    hooks = {
        user.canvas.renderStarting: lambda: drawing.append(shown()),
        user.canvas.mapCanvasRefreshed: lambda: drawing[-1] != before and drawn.append(time.perf_counter()),
    }
    for signal, hook in hooks.items():
        signal.connect(hook)
    pulse = QTimer(timeout=lambda: beats.append(time.perf_counter()))
    pulse.start(2)
    for name, *arguments in steps:
        getattr(user, name)(*arguments)
    user.until(lambda: drawn)
    user.wait()
    pulse.stop()
    for signal, hook in hooks.items():
        signal.disconnect(hook)
    stall = max(later - earlier for earlier, later in pairwise(beats))
    return [drawn[0] - beats[0], drawn[-1] - beats[0], stall]


def main(city: Path | None) -> None:
    with scratch() as name, own_cache(Path(name)):
        folder = Path(name)
        if not city:
            tiled_cloud(scene_cloud("wuhan"), city := folder / "city.opencity", 25)
        with Window(folder) as window:
            times = _use(window, opencity.open_cloud(city), folder)
            size = f"{window.get('workspace.canvas.width')} × {window.get('workspace.canvas.height')} px"
    rows = []
    for row, own in times.items():
        first, last, stall = np.transpose(own)
        rows.append([row, len(own), np.median(first), first.max(), np.median(last), stall.max()])
    table([[f"Seconds (target), map of {size}", "Times", "Median", "Slowest", "Last map", "Stall"], *rows])


def _use(window: Window, cloud: "opencity.Cloud", folder: Path) -> dict[str, list[list[float]]]:
    words = (f"{quality} {thing}".strip() for quality, thing in product(QUALITIES[::-1], THINGS))
    views = [view_of(cloud, place) for place in _PLACES]
    times: dict[str, list[list[float]]] = {}

    def timed(row: str, *steps: list[Any]) -> None:
        times.setdefault(row, []).append(window.call(timed_steps, steps))
        time.sleep(_PAUSE_SECONDS)

    window.resize(*_WINDOW)
    window.add_raster(_backdrop(cloud, folder / "backdrop.tif"))
    window.look_at(views[0])
    window.wait()
    timed("First phrase after opening (4)", ["open_panel"], ["choose", cloud.path], ["type", next(words)])
    wait_until_idle(window.backend_id())
    for bounds in views[::-1]:
        timed("A view of another place", ["look_at", bounds])
        for phrase in islice(words, 5):
            timed("New phrase, 1 km² in view (0.5)", ["type", phrase])
        timed("New phrase, 1 km² in view (0.5)", ["type", f"{next(words)}, building"])
        window.push("find.teaching.buttons:yes")
        for number, (x, y) in enumerate(seen_points(cloud, bounds)[:5].tolist()):
            timed("A click (0.3)", ["click_map", x, y, "RightButton" if number % 2 else "LeftButton"])
        window.push("find.teaching.buttons:yes")  # This releases it.
        for percent in (70, 90, 50):
            timed("The slider (0.1)", ["slide", percent])
    window.push("chooser.zoom")
    window.wait()
    for phrase in islice(words, 4):
        timed("New phrase, all 25 km² in view (2)", ["type", phrase])
    return times


def _backdrop(cloud: "opencity.Cloud", path: Path) -> Path:
    """Write a photo of noise under the whole cloud."""
    size = _BACKDROP_PIXELS
    transform = rasterio.transform.from_bounds(*cloud.bounds, size, size)
    with rasterio.open(path, "w", "GTiff", size, size, 3, cloud.crs, transform, "uint8") as raster:
        raster.write(np.random.default_rng(0).integers(60, 160, (3, size, size), np.uint8))
    return path


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
