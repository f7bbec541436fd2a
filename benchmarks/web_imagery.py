"""Austin through a real WMS and Kampala through XYZ tiles, built in QGIS, beside the clouds of their files.

It needs MapServer's `mapserv` on the PATH (Debian's cgi-mapserver), which it runs on loopback.
Its sections are `austin` and `kampala`. OPENCITY_CASES names some of the cases, with semicolons between them.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import rasterio
from benchmarks import truth
from benchmarks.measure import ROOT, SCENES, megabytes, run_sections, scene_cloud, scratch, table
from rasterio.merge import merge
from rasterio.warp import Resampling, reproject
from scipy import ndimage, optimize

import opencity
from opencity.reporting import Reporter

sys.path.insert(0, str(ROOT / "tests"))
from qgis_side.session import Qgis
from support import imagery
from support.server import Reply, Request, Server

Answer = Callable[[Request], Reply | None]

CASES = ("Plain", "A login", "One request in ten fails", "Cancel halfway", "All three", "JPEG")
MAP = """MAP NAME "town" EXTENT {0} {1} {2} {3} MAXSIZE 1024 PROJECTION "init={crs}" END
WEB METADATA "wms_title" "Town" "wms_srs" "{crs}" "wms_enable_request" "*" "wms_onlineresource" "{root}/wms?"
END END LAYER NAME "photo" TYPE RASTER STATUS ON DATA "{photo}" PROJECTION "init={crs}" END END END"""


def austin() -> None:
    """MapServer has its defaults: PNG, and the nearest pixel."""
    _compare("austin", "WMS")


def kampala() -> None:
    """The tiles are averaged from the photo. Round it they are transparent, black in JPEG, or missing."""
    _compare("kampala-a", "XYZ")
    _compare("kampala-b", "XYZ")


def _compare(scene: str, kind: str) -> None:
    (photo,) = SCENES[scene]
    header = [
        "ROC-AUC",
        "Shift in the file's pixels",
        "Pixels with data",
        "Requests told",
        "Made",
        "Reading, s",
        "Pictures, MB",
    ]
    rows: list[list[Any]] = [[scene, *header], ["The file", _auc(scene_cloud(scene), photo), *[""] * 6]]
    for case in os.environ.get("OPENCITY_CASES", ";".join(CASES)).split(";"):
        with scratch() as name, Qgis(Path(name, "profile")) as qgis, Server() as server:
            rows.append([f"{kind}: {case}", *_built(qgis, server, photo, kind, case, Path(name))])
        print(*rows[-1], file=sys.stderr)
    table(rows)


def _built(qgis: Qgis, server: Server, photo: Path, kind: str, case: str, folder: Path) -> list[Any]:
    with rasterio.open(photo) as file:
        bounds = file.bounds
        crs = f"EPSG:{file.crs.to_epsg()}"
    answer: Answer = imagery.Imagery(photo, deepest=21, resampling="average")
    if kind == "WMS":
        answer = _mapserver(photo, bounds, crs, server, folder)
    login = ""
    if case in (CASES[1], CASES[4]):
        answer = imagery.behind_login(answer)
        login = f"&authcfg={qgis.call(imagery.store_login, imagery.USER, imagery.PASSWORD)}"
    server.answer = answer
    source, provider = imagery.layer_source(kind, server, crs, login)
    if case == "JPEG":
        source = source.replace(".png", ".jpg").replace("image/png", "image/jpeg")
    layer = qgis.call(imagery.add_layer, source, provider)
    given = {"ORTHOPHOTO": layer, "EXTENT": "{0},{2},{1},{3} [{crs}]".format(*bounds, crs=crs)}
    told = qgis.run("opencity:inspect", **given, OUTPUT=None).outputs["REQUESTS"]
    if case in (CASES[2], CASES[4]):
        server.answer = _failing(answer)
    first = len(server.requests)
    start = time.monotonic()
    if case in CASES[3:5]:
        halfway = f"picture {(told // 16 if kind == 'XYZ' else told) // 2 + 1} of"
        assert qgis.attempt("opencity:build", halfway, **given, OUTPUT=folder).error
        assert not list(folder.glob("*.opencity")), "Cancel came only after the layer was read"
    cloud = Path(qgis.run("opencity:build", **given, OUTPUT=folder).outputs["OUTPUT"])
    (pictures,) = cloud.with_suffix(".pictures").iterdir()
    made = len(server.requests) - first
    seconds = server.requests[-1].time - start
    return [
        _auc(cloud, photo),
        _shift(pictures, photo),
        f"{np.count_nonzero(merge(sorted(pictures.glob('*.tif')))[0][3]):,}",
        told,
        made,
        f"{seconds:.0f}",
        f"{megabytes(pictures):.1f}",
    ]


def _mapserver(photo: Path, bounds: Any, crs: str, server: Server, folder: Path) -> Answer:
    root = f"http://127.0.0.1:{server.server_port}"
    (folder / "town.map").write_text(MAP.format(*bounds, crs=crs.lower(), root=root, photo=photo))
    (folder / "mapserver.conf").write_text(f'CONFIG ENV MS_MAPFILE "{folder / "town.map"}" END END')
    environment = {"PATH": os.environ["PATH"], "MAPSERVER_CONFIG_FILE": str(folder / "mapserver.conf")}

    def answer(request: Request) -> Reply:
        asked = {"REQUEST_METHOD": "GET", "QUERY_STRING": urlsplit(request.path).query}
        head, _, body = subprocess.check_output("mapserv", env=environment | asked).partition(b"\r\n\r\n")
        return Reply(body, 200, dict(line.split(": ", 1) for line in head.decode().splitlines()))

    return answer


def _failing(answer: Answer) -> Answer:
    """Every tenth request for a picture fails, from the fourth on, and each time in another way."""
    numbers = count(7)
    ways = list(imagery.TROUBLES.values())

    def failing(request: Request) -> Reply | None:
        reply = answer(request)
        if reply is None or not imagery.is_picture(request):
            return reply
        turn, rest = divmod(next(numbers), 10)
        return reply if rest else ways[turn % len(ways) if reply.status == 200 else 0](reply)

    return failing


def _auc(cloud: Path, photo: Path) -> float:
    with scratch() as folder:
        scores = opencity.score(cloud, Path(folder, "a.tif"), positive="building", reporter=Reporter()).raster
        return truth.auc(truth.on_pixels(scores, photo), truth.labels_of(photo) == 1)


def _shift(pictures: Path, photo: Path) -> float:
    """The largest shift that fits the pictures best to the file, of those in the nine parts of the scene."""
    mosaic, transform = merge(sorted(pictures.glob("*.tif")))
    with rasterio.open(photo) as file:
        own = file.read(2).astype(np.float32)
        drawn = np.zeros_like(own)
        place = {"src_crs": file.crs, "dst_crs": file.crs, "dst_transform": file.transform}
    green = mosaic[1].astype(np.float32)
    reproject(green, drawn, src_transform=transform, resampling=Resampling.bilinear, **place)
    parts = [
        [
            part
            for rows in np.array_split(ndimage.gaussian_filter(it, 2), 3)
            for part in np.array_split(rows, 3, 1)
        ]
        for it in (own, drawn)
    ]
    return max(map(_best_shift, *parts))


def _best_shift(own: np.ndarray, drawn: np.ndarray) -> float:
    def misfit(shift: np.ndarray) -> np.ndarray:
        return (ndimage.shift(drawn, shift, np.float64, order=1) - own)[12:-12:3, 12:-12:3].ravel()

    return float(np.hypot(*optimize.least_squares(misfit, [0.3, 0.3], diff_step=0.01).x))


if __name__ == "__main__":
    run_sections(austin, kampala)
