"""A source's coordinates, checked and brought into the frame."""

from collections.abc import Iterable, Sequence

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from opencity.errors import OpenCityError
from opencity.geometry import Box, Frame
from opencity.io.datum import check_datum_shift
from opencity.sources.files import Entry
from opencity.sources.fingerprint import digest
from opencity.sources.model import Part, Source, SourceOptions
from opencity.sources.place.frame import choose_frame
from opencity.sources.place.georeference import Georeference, geodetic, horizontal, metres_per_height_unit
from opencity.sources.place.plausible import check_plausible, longitude_latitude
from opencity.sources.primitive import moved

EARTH_RADIUS = 6.37e6
WIDEST_METRES = 1_000_000
SLACK_METRES = 5.0


class Placement:
    """`point` is one place in the scene, in its file's coordinates. Heights keep their own datum."""

    def __init__(
        self,
        file: Entry,
        place: Georeference,
        point: np.ndarray,
        options: SourceOptions,
        frame: Frame | None = None,
    ) -> None:
        self.file = file
        self.place = place
        crs = horizontal(place.crs)
        xyz = moved(point[None], place.matrix)
        try:
            longitude, latitude = self._located(crs, xyz)
            self.frame = frame or choose_frame(crs, longitude, latitude, options.output_crs)
            target = CRS.from_wkt(self.frame.crs)
            self._transformer = None if crs == target else Transformer.from_crs(crs, target, always_xy=True)
        except ProjError as error:
            raise OpenCityError(
                file, f"its CRS, {crs.name}, cannot be placed on Earth", "Give another with --crs."
            ) from error
        self._height_unit = 1.0 if crs.is_geocentric else metres_per_height_unit(place.crs)
        check_datum_shift(file, crs, target, xyz[0].tolist(), "--crs")

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        """Return (n, 3) positions in the frame's metres."""
        xyz = moved(points, self.place.matrix)
        if self._transformer and self.place.crs.is_geocentric:
            xyz = np.column_stack(self._transformer.transform(*xyz.T))
        elif self._transformer:
            xyz[:, 0], xyz[:, 1] = self._transformer.transform(xyz[:, 0], xyz[:, 1])
        if not np.isfinite(xyz).all():
            raise OpenCityError(
                self.file, "has coordinates that are nowhere on the map", "Check the file and CRS."
            )
        return xyz * (self.frame.metres_per_unit, self.frame.metres_per_unit, self._height_unit)

    def bounds(self, points: np.ndarray) -> Box:
        """Return a box that holds all that lies between `points`, with room for rounding and for the Earth's
        curve.
        """
        xyz = self.to_frame(points)
        across = float(np.linalg.norm(np.ptp(xyz, axis=0)))
        room = 0.05 + across / 1000 + (across**2 / (4 * EARTH_RADIUS) if self._transformer else 0)
        return Box.around(np.array([xyz.min(axis=0) - room, xyz.max(axis=0) + room]))

    def is_upright(self, corners: np.ndarray) -> bool:
        """Return whether a box stands level enough for its eight corners to give tight heights."""
        heights = self.to_frame(corners)[:, 2]
        return bool(np.sort(np.abs(heights[[1, 2, 4]] - heights[0]))[:2].sum() < SLACK_METRES)

    def source(
        self,
        format: str,
        parts: Sequence[Part],
        content_digest: str,
        missing: Sequence[str],
        warnings: Sequence[str],
        files: Iterable[Entry] = (),
    ) -> Source:
        """Return the parts as a source.

        A sidecar is one of its files, so the place goes into the fingerprint.
        """
        box = Box.union(part.bounds for part in parts)
        if max(box.east - box.west, box.north - box.south, box.top - box.bottom) > WIDEST_METRES:
            raise OpenCityError(
                self.file,
                f"reaches over more than {WIDEST_METRES // 1000:,} km",
                "Choose one city's files, and check that they share their CRS and offset.",
            )
        return Source(
            self.file.path,
            format,
            self.frame,
            self.place.said,
            parts,
            digest([content_digest, self.place.crs.srs, self.place.matrix.round(6).tolist()]),
            missing=tuple(missing),
            warnings=tuple(warnings),
            files=tuple(sorted({file.on_disk for file in (*files, *self.place.sidecars)})),
        )

    def _located(self, crs: CRS, xyz: np.ndarray) -> tuple[float, float]:
        if not crs.is_geocentric:
            x, y = xyz[0, :2].tolist()
            check_plausible(self.file, crs, x, y, self.place.offset_known)
            if abs(xyz[0, 2]) > 40_000:
                raise OpenCityError(
                    self.file, f"lies at a height of {xyz[0, 2]:,.0f}", "Check its CRS, offset and up axis."
                )
            return longitude_latitude(crs, x, y)
        longitude, latitude, height = geodetic(xyz)[0].tolist()
        if not abs(height) < 20_000:
            raise OpenCityError(
                self.file,
                f"lies {abs(height) / 1000:,.0f} km from the Earth's surface",
                "Check the CRS, and give any offset with --origin X,Y,Z.",
            )
        return longitude, latitude
