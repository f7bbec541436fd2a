"""Writing LAS 1.4 and LAZ, a chunk at a time."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList
from rasterio.crs import CRS

from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.io.outputs import SOFTWARE, atomic_write, writing

_WITH_COLOURS = 7
_STEP = 0.01
_INDEX = ".copc.laz"
"""QGIS draws NAME.laz from an index of this name. It never compares that with the file, and while it runs it
keeps the points in memory under that name, even if the index is made anew."""


class Writer:
    def __init__(self, file: laspy.LasWriter, path: Path, metres_per_unit: np.ndarray) -> None:
        self._file = file
        self._path = path
        self._metres_per_unit = metres_per_unit
        self.count = 0

    def add(self, xyz: np.ndarray, colours: np.ndarray, values: Mapping[str, np.ndarray]) -> None:
        """Add points in the frame's metres, their 8-bit colours, and each extra attribute."""
        points = laspy.ScaleAwarePointRecord.zeros(len(xyz), header=self._file.header)
        points.x, points.y, points.z = (xyz / self._metres_per_unit).T
        points.red, points.green, points.blue = colours.T.astype(np.uint16) * 257
        points.return_number = points.number_of_returns = np.ones(len(xyz), np.uint8)
        for name, column in values.items():
            points[name] = column
        self._file.write_points(points)
        self.count += len(xyz)

    def add_style(self, qml: str) -> None:
        self._path.with_suffix(".qml").write_text(qml, encoding="utf-8")


def check_las_output(path: Path) -> None:
    """Refuse a name under which QGIS would show other points than those that are written."""
    if path.name.lower().endswith(_INDEX):
        raise OpenCityError(
            path, "COPC is not written", "End the name in plain .laz: QGIS indexes it itself."
        )
    if os.path.lexists(path.with_suffix(_INDEX)):
        cause = f"QGIS would show the earlier points in {path.with_suffix(_INDEX).name} in its place"
        raise OpenCityError(path, cause, "Choose another name, or close QGIS and delete that file.")


@contextmanager
def las_writer(
    path: Path, frame: Frame, box: Box, attributes: Sequence[str], tags: Mapping[str, str]
) -> Iterator[Writer]:
    """`attributes` become float32 extra bytes, as QGIS drops some integer ones. `tags` go into a record."""
    crs = CRS.from_wkt(frame.crs)
    across = frame.metres_per_unit
    metres_per_unit = np.array([across, across, crs.linear_units_factor[1]])
    header = laspy.LasHeader(version="1.4", point_format=_WITH_COLOURS)
    _add_attributes(header, attributes)
    header.offsets = (box.corners().mean(axis=0) / metres_per_unit).round()
    header.scales = np.full(3, _STEP)
    header.generating_software = SOFTWARE
    header.global_encoding.wkt = True
    header.vlrs.append(WktCoordinateSystemVlr(crs.to_wkt()))  # The standard wants WKT 1; laspy writes WKT 2.
    is_compressed = path.suffix.lower() == ".laz"
    with (
        writing(path, lazrs.LazrsError),
        atomic_write(path) as scratch,
        scratch.open("w+b") as stream,  # After a failed write laspy would leave it open, and so undeletable.
        laspy.open(stream, "w", header=header, do_compress=is_compressed, closefd=False) as file,
    ):
        yield Writer(file, scratch, metres_per_unit)
        file.write_evlrs(VLRList([laspy.VLR(SOFTWARE, 1, "Tags as JSON", json.dumps(tags).encode())]))


def _add_attributes(header: laspy.LasHeader, names: Sequence[str]) -> None:
    """Each is followed by as many undescribed zeros, which the standard allows and which compress to nothing.

    QGIS with PDAL 2.9 or later counts the described bytes twice, and refuses a file whose points are shorter
    (QGIS#62496).
    """
    spare = [f"spare {name}" for name in names]
    header.add_extra_dims([laspy.ExtraBytesParams(name, np.float32) for name in (*names, *spare)])
    del header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs[len(names) :]
