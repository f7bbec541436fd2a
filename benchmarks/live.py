"""How fast the panel's backend answers: `python -m benchmarks.live [panel] [memory] [python] [overview]`.

Times run from writing a request to reading the reply that names its map, so QGIS's drawing comes on top.
Each phrase is new to the model's cache. The phrases and the places were not used while tuning.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import psutil
from benchmarks.cities import city_cloud
from benchmarks.measure import megabytes, plain_pass, run_sections, scene_cloud, scratch, table
from scipy import ndimage

import opencity
from opencity.analysis.viewing import screen
from opencity.analysis.viewing.screen import Screen
from opencity.analysis.viewing.search import Answer
from opencity.encoders.converted import converted
from opencity.encoders.text import embed_prompts
from opencity.geometry import Box
from opencity.reporting import Reporter
from opencity.resources import cache_folder
from opencity.scoring.contest import vocabulary_captions
from opencity.scoring.evidence import Evidence

THINGS = (
    *("warehouse", "hedge", "footpath", "lorry", "pond", "roof", "running track", "crane", "lawn", "bus"),
    *("vegetation", "greenhouse", "bridge", "construction site", "street", "tent", "courtyard", "bush"),
    *("apartment block", "water tank"),
)
QUALITIES = "small", "large", "old", "new", "white", "dark", "long", "round", "green", "tall"
PIXELS = 1200, 900
_PLACES = (0.31, 0.62), (0.7, 0.27), (0.52, 0.8)
_HELD_OUT = {
    "quito": ["roof", "tree", "street"],
    "austin": ["house", "tree", "car"],
    "kampala-a": ["roof", "lawn"],
}
_PAUSE_SECONDS = 0.4


class Backend:
    """The process, and one cloud to ask it about."""

    def __init__(self, cloud: Path, folder: Path) -> None:
        self.common = {"cloud": str(cloud)}
        self.folder = folder
        self.is_patient = True
        """Otherwise the next request follows the first map, as when a user types on."""
        self._number = 0
        self.process = subprocess.Popen(
            [sys.executable, "-m", "opencity.live"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def ask(self, op: str, **content: Any) -> tuple[float, float, float]:
        """Return the seconds until the first map, until one in cells of 1 m, and until the result."""
        assert self.process.stdin and self.process.stdout
        self._number += 1
        start = time.perf_counter()
        print(
            json.dumps({"id": self._number, "op": op, **self.common, **content}),
            file=self.process.stdin,
            flush=True,
        )
        first = detailed = 0.0
        for reply in map(json.loads, self.process.stdout):
            if reply["id"] != self._number:
                continue
            if reply["event"] in ("preview", "result"):
                first = first or time.perf_counter() - start
                if reply["event"] == "preview" or not detailed:
                    detailed = time.perf_counter() - start
            if reply["event"] == "result" or (first and not self.is_patient):
                return first, detailed, time.perf_counter() - start
            if reply["event"] == "error":
                sys.exit(str(reply))
        sys.exit("The backend has ended.")

    def find(self, bounds: Sequence[float], phrase: str, **more: Any) -> tuple[float, float, float]:
        question = {"positive": [phrase], "language": "en", **more}
        view = {"bounds": bounds, "pixels": PIXELS}
        return self.ask("find", question=question, view=view, folder=str(self.folder))


def wait_until_idle(pid: int) -> None:
    """Wait until a backend has done its work ahead."""
    while psutil.Process(pid).cpu_percent(1) > 5:
        pass


def panel() -> None:
    """The targets on 25 km² of copies of Wuhan. A view holds 1 km² of points, and gaps besides."""
    city = city_cloud()
    with scratch() as name, own_cache(Path(name)):
        folder = Path(name)
        cloud = opencity.open_cloud(city)
        views = [view_of(cloud, place) for place in _PLACES]
        words = (f"{quality} {thing}" for quality, thing in product(QUALITIES, THINGS))
        times: dict[str, list[Any]] = {}

        def timed(row: str, bounds: Sequence[float], phrase: str, **more: Any) -> None:
            times.setdefault(row, []).append(backend.find(bounds, phrase, **more))
            time.sleep(_PAUSE_SECONDS)

        start = time.perf_counter()
        backend = Backend(city, folder)
        backend.ask("open")
        opened = time.perf_counter() - start
        times["First phrase, from the start (4 s)"] = [np.add(opened, backend.find(views[0], next(words)))]
        for phrase in islice(words, 4):
            timed("New phrase, while the overview is made (0.5 s)", views[0], phrase)
        wait_until_idle(backend.process.pid)
        making = time.perf_counter() - start
        for bounds in views:
            timed("A view of another place", bounds, phrase)
            for phrase in islice(words, 5):
                timed("New phrase, 1 km² in view (0.5 s)", bounds, phrase)
            examples: list[dict[str, Any]] = []
            for x, y in islice(seen_points(cloud, bounds), 6):
                examples.append({"wkt": f"POINT ({x} {y})", "yes": len(examples) % 2 == 0})
                timed("A click (0.3 s)", bounds, phrase, examples=examples)
            timed(
                "The slider at rest; moving it asks nothing", bounds, phrase, examples=examples, threshold=0.3
            )
        for phrase in islice(words, 6):
            timed("New phrase, all 25 km² in view (2 s)", cloud.bounds, phrase)
        backend.process.communicate()
        rows = [
            [row, len(own), np.max(own, axis=0)[0], *np.median(own, axis=0)] for row, own in times.items()
        ]
        table(
            [["Seconds (target)", "Times", "Slowest first map", "First map", "In 1 m cells", "Exact"], *rows]
        )
        area = sum(entry.square_metres for entry in cloud.manifest.chunks) / 1e6
        sizes = megabytes(city) / area, megabytes(cache_folder("overviews")) / area
        table([["Overview, s", "Cloud, MB a km²", "Overview"], [making, *sizes]])


def memory(phrases: int = 200) -> None:
    """The backend's memory on 25 km², after new phrases in close and wide views, with land cover between.

    It takes the views of commit c71e3bf, which are the most that a default cloud has.
    """
    city = city_cloud(baseline=True)
    cloud = opencity.open_cloud(city)
    views = [view_of(cloud, place) for place in _PLACES]
    words = (f"{quality} {thing}" for quality, thing in product(QUALITIES, THINGS))
    print("| Phrases | GB | At most (target 1.5) |\n| --- | --- | --- |")
    with scratch() as name:
        backend = Backend(city, Path(name))
        backend.ask("open")
        for number, phrase in enumerate(islice(words, phrases), 1):
            bounds = cloud.bounds if number % 20 == 0 else views[number // 7 % len(views)]
            backend.is_patient = number % 5 == 0
            backend.find(bounds, phrase)
            if number % 30 == 0:
                backend.ask("classify", land_cover={}, view={"bounds": bounds, "pixels": PIXELS}, folder=name)
            if number % 10 == 0:
                status = Path(f"/proc/{backend.process.pid}/status").read_text().split()
                now, most = (int(status[status.index(key) + 1]) * 1024 / 1e9 for key in ("VmRSS:", "VmHWM:"))
                print(f"| {number} | {now:.2f} | {most:.2f} |", flush=True)
        backend.process.communicate()


def python() -> None:
    """`cloud.find` for new phrases on Wuhan, after a first one."""
    with scratch() as folder, own_cache(Path(folder)):
        cloud = opencity.open_cloud(scene_cloud("wuhan"))
        seconds = []
        for phrase in "tree", *map(" ".join, zip(QUALITIES * 2, THINGS, strict=True)):
            start = time.perf_counter()
            cloud.find(phrase, language="en", reporter=Reporter())
            seconds.append(time.perf_counter() - start)
    figures = np.median(seconds[1:]), max(seconds[1:])
    passes = (figure / plain_pass() for figure in figures)
    table([["Wuhan", "Median", "Slowest"], ["Seconds", *figures], ["Plain passes (2)", *passes]])


def overview() -> None:
    """How much of the exact map the overview shows, on scenes that its settings were not chosen on."""
    rows: list[list[Any]] = [["Scene", "Phrase", "Finds", "Of them shown", "Shown, and true", "Area ratio"]]
    for scene, phrases in _HELD_OUT.items():
        cloud = opencity.open_cloud(scene_cloud(scene))
        for phrase in phrases:
            answer = Answer(Evidence(cloud, cloud.question(phrase, language="en"), Reporter()))
            view = Screen.of(cloud, cloud.box, 1)
            assert view
            exact = list(answer.maps(view, Reporter()))[-1].percents >= 50
            with patch.object(screen, "MOST_EXACT_M2", 0):
                coarse = list(answer.maps(view, Reporter()))[-1].percents >= 50
            count, shown = _touched(exact, coarse)
            rows.append(
                [scene, phrase, count, shown, _touched(coarse, exact)[1], coarse.sum() / max(exact.sum(), 1)]
            )
    table(rows)


def _touched(own: np.ndarray, other: np.ndarray) -> tuple[int, float]:
    """Return the number of patches in `own`, and the share of them that `other` touches."""
    labels, count = ndimage.label(own)
    return count, len(set(labels[other].tolist()) - {0}) / max(count, 1)


@contextmanager
def own_cache(folder: Path) -> Iterator[None]:
    """Use an empty cache, but for the converted text model and the built-in vocabulary's vectors."""
    model = opencity.open_cloud(scene_cloud("wuhan")).manifest.model
    tower = converted(model, "text", Reporter())
    copy = folder / "cache" / tower.relative_to(cache_folder(""))
    copy.mkdir(parents=True)
    for file in tower.iterdir():
        if not file.name.startswith("prompt-"):
            (copy / file.name).symlink_to(file)
    with patch.dict(os.environ, OPENCITY_CACHE=str(folder / "cache")):
        embed_prompts(model, vocabulary_captions())
        yield


def view_of(cloud: "opencity.Cloud", place: tuple[float, float]) -> list[float]:
    """Return bounds that hold about 1 km² of points, round a place between 0 and 1."""
    west, south, east, north = cloud.bounds
    share = sum(entry.square_metres for entry in cloud.manifest.chunks) / cloud.box.area
    half = np.divide(PIXELS, 2) * (1e6 / share / np.prod(PIXELS)) ** 0.5
    middle = np.add((west, south), np.multiply(place, (east - west, north - south)))
    return [*(middle - half).tolist(), *(middle + half).tolist()]


def seen_points(cloud: "opencity.Cloud", bounds: Sequence[float]) -> np.ndarray:
    box = Box(*bounds)
    points = np.vstack([it.positions[it.top & box.holds(it.positions), :2] for it in cloud.chunks(box)])
    return np.random.default_rng(0).permutation(points)


if __name__ == "__main__":
    run_sections(panel, memory, python, overview)
