"""The operations of the protocol, each a thin call of the library."""

import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import Any, TypeVar

import numpy as np
import shapely

from opencity.analysis.viewing.land_cover import ClassesMap
from opencity.analysis.viewing.review import for_review
from opencity.analysis.viewing.running import RunningEstimate
from opencity.analysis.viewing.screen import Screen
from opencity.analysis.viewing.search import Answer, FindsMap
from opencity.cloud.reader import StoredCloud, is_replaced
from opencity.errors import OpenCityError
from opencity.live import requests
from opencity.live.maps import UNSEEN, with_rims, write_map
from opencity.live.server import Job, bad_request
from opencity.live.workbench import Workbench
from opencity.options.table.finding import USUAL_THRESHOLD
from opencity.scoring.classes import LAND_COVER, Legend
from opencity.scoring.covers import land_covers
from opencity.scoring.heights import has_heights
from opencity.scoring.question import check_question_output

Fields = dict[str, Any]
Map = TypeVar("Map", FindsMap, ClassesMap)

_NO_MAP = {"raster": None, "summary": "The cloud lies outside the view.", "exact": True}


class Operations:
    """What the server asks for each request."""

    def __init__(self) -> None:
        self._bench = Workbench()
        self._running = RunningEstimate()

    def prepare(self, is_wanted: threading.Event) -> None:
        self._bench.prepare(is_wanted)

    def answer(self, job: Job) -> Fields:
        operations: dict[str, tuple[type, Callable[[Any, Job], Fields]]] = {
            "open": (requests.Open, self._open),
            "find": (requests.Find, self._find),
            "review": (requests.Review, self._review),
            "save": (requests.Save, self._save),
            "classify": (requests.Classify, self._classify),
            "estimate": (requests.Estimate, self._estimate),
            "cancel": (dict, lambda request, job: {}),
        }
        if str(job.op) not in operations:
            raise bad_request("it is no JSON object with a known op")
        kind, operation = operations[job.op]
        request: object = requests.read_request(kind, job.content)
        try:
            return operation(request, job)
        except OpenCityError as error:
            if not is_replaced(error.subject):
                raise
        return operation(request, job)  # A build has ended under it, so the cloud is opened again.

    def _open(self, request: requests.Open, job: Job) -> Fields:
        cloud = self._bench.open(request.cloud).cloud
        return {
            "crs": cloud.frame.crs,
            "bounds": cloud.bounds,
            "square_km": sum(entry.square_metres for entry in cloud.manifest.chunks) / 1e6,
            "draft": cloud.is_draft,
            "has_heights": has_heights(cloud),
            "source": cloud.manifest.source.path,
            "can_find": bool(cloud.manifest.properties.pooled_levels),
            "classes": [{"name": cover.name, "colour": cover.colour} for cover in land_covers()],
            "threshold": USUAL_THRESHOLD,
        }

    def _find(self, request: requests.Find, job: Job) -> Fields:
        answer = self._asked(request.cloud, request.question, job)
        question = answer.evidence.question
        screen = _screen(answer.evidence.cloud, request.view)

        def fields(found: FindsMap) -> Fields:
            assert screen  # nosec B101
            count, area = found.totals(question.threshold)
            counts, areas = zip(*(found.totals(percent / 100) for percent in range(100)), strict=True)
            return {
                "raster": write_map(request.folder, screen.grid, with_rims(found.percents, found.seen)),
                "summary": found.summary(question),
                "exact": not found.doubt,
                "count": count,
                "area_m2": area,
                "counts": counts,
                "areas_m2": areas,
            }

        nothing = {"count": 0, "area_m2": 0, "counts": [0] * 100, "areas_m2": [0] * 100}
        maps = answer.maps(screen, job) if screen else iter(())
        known = {"title": question.title, "draft": answer.evidence.cloud.is_draft}
        return _shown(maps, fields, _NO_MAP | nothing | known, job)

    def _classify(self, request: requests.Classify, job: Job) -> Fields:
        opened = self._bench.open(request.cloud)
        asked = request.land_cover
        legend = Legend.of(
            asked.classes, asked.preset or (None if asked.classes else LAND_COVER), asked.language
        )
        shapes = _in_frame(opened.cloud, asked.examples)
        screen = _screen(opened.cloud, request.view)

        def fields(found: ClassesMap) -> Fields:
            assert screen  # nosec B101
            pixels = np.where(found.numbers, found.numbers, np.uint8(UNSEEN))
            raster = write_map(request.folder, screen.grid, pixels)
            return {
                "raster": raster,
                "summary": found.summary,
                "exact": not found.doubt,
                "classes": found.classes,
            }

        labels = [example.label for example in asked.examples]
        maps = opened.land_cover.maps(legend, shapes, labels, screen, job) if screen else iter(())
        known = {"classes": [], "title": legend.title, "draft": opened.cloud.is_draft}
        return _shown(maps, fields, _NO_MAP | known, job)

    def _review(self, request: requests.Review, job: Job) -> Fields:
        answer = self._asked(request.cloud, request.question, job)
        finds = answer.finds(request.view.box(answer.evidence.cloud.frame) if request.view else None, job)
        return {"count": len(finds.table), "finds": list(map(asdict, for_review(finds)))}

    def _save(self, request: requests.Save, job: Job) -> Fields:
        check_question_output(request.path)
        return {
            "path": self._asked(request.cloud, request.question, job).evidence.question.save(request.path)
        }

    def _estimate(self, request: requests.Estimate, job: Job) -> Fields:
        return self._running.figures(request.raster, request.table(), request.crs, job)

    def _asked(self, path: str, asked: requests.Asked, job: Job) -> Answer:
        opened = self._bench.open(path)
        verdicts = [example.yes for example in asked.examples]
        shapes = _in_frame(opened.cloud, asked.examples)
        return opened.search.answer(asked.question(opened.cloud), shapes, verdicts, job)


def _shown(maps: Iterator[Map], fields: Callable[[Map], Fields], usual: Fields, job: Job) -> Fields:
    """Send each map but the last as a preview, and return the last."""
    for found in maps:
        if found.is_last:
            job.check_wanted()
            return usual | fields(found)
        if job.wants_preview(found.doubt):
            job.emit("preview", **usual | fields(found))
    return usual


def _screen(cloud: StoredCloud, view: requests.View) -> Screen | None:
    return Screen.of(cloud, view.box(cloud.frame), view.pixel_metres(cloud.frame))


def _in_frame(cloud: StoredCloud, examples: list[requests.Verdict] | list[requests.Labelled]) -> np.ndarray:
    return shapely.transform(requests.shapes_of(examples), cloud.frame.from_crs)
